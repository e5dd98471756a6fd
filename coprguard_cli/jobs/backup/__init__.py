"""One backup of all that a computer knows, and restoring it beside what another one knows."""

from coprguard_cli.jobs.backup.due import is_due, suggested_name
from coprguard_cli.jobs.backup.restoring import Restored, restore
from coprguard_cli.jobs.backup.writing import Backup, write

__all__ = ["Backup", "Restored", "is_due", "restore", "suggested_name", "write"]

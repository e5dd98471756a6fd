"""Writes marked copies of pictures, and keeps the folder of copies up to date."""

from coprguard_cli.jobs.protect.result import ProtectedFile, ProtectOptions, ProtectResult
from coprguard_cli.jobs.protect.run import protect

__all__ = ["ProtectOptions", "ProtectResult", "ProtectedFile", "protect"]

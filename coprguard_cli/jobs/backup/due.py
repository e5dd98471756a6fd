"""Keeps a note of what has been backed up, and says when a new backup is due."""

import hashlib
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key
from coprguard_cli.ledger import stamps
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures

DUE_AFTER = timedelta(days=30)


def is_due() -> bool:
    """Whether a key or a timestamp is in no backup, or an old backup lacks newer pictures.

    Keys and timestamps cannot be made again. The records of pictures mostly can.
    """
    time, saved = _last_backup()
    if {key.fingerprint for key in keyring.stored()} - saved:
        return True
    is_old = time < (datetime.now(UTC) - DUE_AFTER).isoformat()
    with suppress(LedgerError), Ledger(create=False) as ledger:
        has_newer = is_old and (Pictures(ledger).last_time() or "") > time
        return has_newer or bool(stamp_hashes(ledger) - saved)
    return False


def suggested_name(folder: Path = Path()) -> Path:
    """A name for a backup that is free in the folder."""
    return storage.free_name(folder / "coprguard-backup.json", date.today().isoformat())


def stamp_hashes(ledger: Ledger) -> set[str]:
    """Name each timestamp by its content, since its time is by another computer's clock."""
    return {hashlib.sha256(stamp.reply).hexdigest() for stamp in stamps.stored(ledger)}


def note_saved(time: str, keys: list[Key], stamped: set[str]) -> None:
    """Record that a backup of this time holds these keys, and the timestamps with these hashes."""
    earlier, saved = _last_backup()
    saved |= stamped | {key.fingerprint for key in keys}
    fields = {"time": max(time, earlier), "saved": sorted(saved)}
    with suppress(OSError):  # at worst the user is reminded again
        storage.write_atomically(_note_path(), documents.dump("last backup", fields), private=True)


def _last_backup() -> tuple[str, set[str]]:
    """When the last backup was made, and the keys' fingerprints and stamps' hashes in any."""
    with suppress(CoprGuardError), documents.opened(_note_path(), "last backup") as fields:
        return str(fields["time"]), set(map(str, fields["saved"]))
    return "", set()


def _note_path() -> Path:
    return storage.home() / "last-backup.json"

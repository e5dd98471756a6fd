"""One backup of all that a computer knows, and restoring it beside what another one knows."""

import base64
import hashlib
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys import backups, claimant, files, keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.ledger import merging, stamps
from coprguard_cli.ledger.database import DamagedLedgerError, Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.statistics import calibration

DUE_AFTER = timedelta(days=30)
DOCUMENTS = {r"calibrations/[\w-]+\.json": "calibration", r"claimant\.json": "claimant"}
"""The other files of the state folder that a backup holds, and the kind of each."""


@dataclass(frozen=True)
class Backup:
    data: bytes
    time: str
    keys: list[Key]
    pictures: int
    problems: list[str]
    """What could not be read, and so is not in the backup."""
    stamps: set[str]


@dataclass(frozen=True)
class Restored:
    keys: list[Key]
    """The backup's keys, under their names on this computer."""
    marking: Key | None
    """The key that marks now. None if damage to another key hides which."""
    displaced: Key | None
    """The key that marked until now, if the backup's took over."""
    pictures: int | None
    """In the ledger now. None if the backup had no ledger."""
    repaired: list[str]
    problems: list[str]


def make(passphrase: str | None = None) -> Backup:
    """Back up all that can be read: damage to one part must not keep the keys from safety."""
    keys, choice, time = keyring.select(None), keyring.current_choice(), now()
    problems = [file.message for file in keyring.damaged()]
    fields: dict[str, Any] = {
        "created": time,
        "marks": choice and asdict(choice),
        "keys": [files.to_fields(key) for key in keys],
        "documents": _documents(problems),
        "ledger": None,
    }
    pictures, stamped = 0, _stamp_hashes()
    try:
        # zlib for its checksum alone: a ledger is mostly JPEG, which does not shrink.
        fields["ledger"] = base64.b64encode(zlib.compress(merging.snapshot(), 0)).decode()
        pictures = _count_pictures()
    except LedgerError as error:
        problems.append(str(error))
    data = documents.dump("backup", fields)
    del fields  # the ledger can be hundreds of megabytes
    if passphrase is not None:
        data = backups.lock(data, passphrase, "locked backup")
    return Backup(data, time, keys, pictures, problems, stamped)


def write(path: Path, passphrase: str | None = None) -> Backup:
    """Make a backup in a new file."""
    backup = make(passphrase)
    backups.write_new(path, backup.data)
    note_saved(backup)
    return backup


def note_saved(backup: Backup) -> None:
    """Tell `is_due` that this backup has been saved."""
    if not backup.problems:
        _note(backup.time, backup.keys, backup.stamps)


def is_due() -> bool:
    """Whether a key or a timestamp is in no backup, or an old backup lacks newer pictures.

    Keys and timestamps cannot be made again. The records of pictures mostly can.
    """
    time, saved = _last_backup()
    if ({key.fingerprint for key in keyring.stored()} | _stamp_hashes()) - saved:
        return True
    is_old = time < (datetime.now(UTC) - DUE_AFTER).isoformat()
    with suppress(LedgerError), Ledger(create=False) as ledger:
        return is_old and (Pictures(ledger).last_time() or "") > time
    return False


def suggested_name() -> Path:
    """A name for a backup that is free in the working folder."""
    return storage.free_name(Path("coprguard-backup.json"), date.today().isoformat())


def restore(
    source: Path | bytes, ask_passphrase: Callable[[], str], name: str | None = None
) -> Restored:
    """Add a backup, or a single exported key, to what is here. Nothing sound is replaced.

    `name` renames the key that marked where the backup was made.
    """
    label = str(source) if isinstance(source, Path) else "That file"
    contents = _read(
        documents.read(source) if isinstance(source, Path) else source, label, ask_passphrase
    )
    before, damaged = _marking_key(), keyring.damaged()
    keys = keyring.restore(contents.keys, contents.choice, name)
    left = {file.path for file in keyring.damaged()}
    repaired = [
        f"The damaged {file.path} was set aside, and its key restored."
        for file in damaged
        if file.path not in left
    ]
    problems = [file.message for file in keyring.damaged()]
    for relative, document in contents.documents.items():
        repaired += _restore_document(relative, document)
    pictures = None
    if contents.ledger is not None:
        try:
            own_stamps = _stamp_hashes()
            repaired += _restore_ledger(contents.ledger, label)
            pictures = _count_pictures()
            _note(contents.time, keys, _stamp_hashes() - own_stamps)
        except CoprGuardError as error:
            problems.append(str(error))
    after = _marking_key()
    return Restored(keys, after, None if before == after else before, pictures, repaired, problems)


@dataclass(frozen=True)
class _Contents:
    keys: list[Key]
    choice: keyring.Choice | None
    documents: dict[str, dict[str, Any]]
    ledger: str | None = None
    time: str = ""


def _read(data: bytes, label: str, ask_passphrase: Callable[[], str]) -> _Contents:
    with documents.parsed(data, label, "backup", "key", *backups.LOCKED_KINDS) as fields:
        if fields["coprguard"] in backups.LOCKED_KINDS:
            return _read(backups.unlock(fields, label, ask_passphrase), label, ask_passphrase)
        if fields["coprguard"] == "key":
            key = files.from_fields(fields)
            return _Contents([key], keyring.Choice.implied_by(key), {})
        return _Contents(
            [files.from_fields(key) for key in fields["keys"]],
            fields["marks"] and keyring.Choice.from_fields(fields["marks"]),
            {path: dict(body) for path, body in dict(fields["documents"]).items()},
            fields["ledger"] and str(fields["ledger"]),
            str(fields["created"]),
        )


def _kind_of(relative: str) -> str | None:
    return next((kind for name, kind in DOCUMENTS.items() if re.fullmatch(name, relative)), None)


def stored_documents() -> dict[Path, str]:
    """The calibrations and the claimant's details on this computer, with the kind of each."""
    home = storage.home()
    paths = sorted([*home.glob("*.json"), *home.glob("*/*.json")])
    return {path: kind for path in paths if (kind := _kind_of(path.relative_to(home).as_posix()))}


def _documents(problems: list[str]) -> dict[str, Any]:
    found = {}
    for path, kind in stored_documents().items():
        try:
            check_document(path, kind)
            with documents.opened(path, kind) as fields:
                found[path.relative_to(storage.home()).as_posix()] = fields
        except CoprGuardError as error:
            problems.append(f"{error} Run 'coprguard doctor --repair'.")
    return found


def _restore_document(relative: str, document: dict[str, Any]) -> list[str]:
    """Restore one file, unless a sound one is here. Returns what was repaired."""
    if not (kind := _kind_of(relative)):
        return []
    path, repaired = storage.home() / relative, []
    if path.exists():
        try:
            check_document(path, kind)
        except (documents.DamagedFileError, documents.OtherKindError):
            storage.set_aside_damaged(path)
            repaired.append(f"The damaged {path} was set aside, and restored.")
        else:
            return []
    storage.write_atomically(path, documents.dump(kind, document), private=True)
    return repaired


def check_document(path: Path, kind: str) -> None:
    """Raise CoprGuardError if one of `stored_documents` cannot be used."""
    if kind == "calibration":
        calibration.read(path)
    else:
        claimant.load()


def _restore_ledger(packed: str, label: str) -> list[str]:
    try:
        data = zlib.decompress(base64.b64decode(packed))
    except (ValueError, zlib.error) as error:
        raise CoprGuardError(
            f"The ledger in {label} is damaged: import another backup, or protect your folders "
            "again."
        ) from error
    repaired = []
    try:
        merging.check()
    except DamagedLedgerError:
        repaired.append(
            f"The ledger was damaged, and was rebuilt. The old one is {merging.repair()}."
        )
    merging.absorb(data)
    return repaired


def _count_pictures() -> int:
    with Ledger(create=False) as ledger:
        return Pictures(ledger).count()


def _marking_key() -> Key | None:
    with suppress(CoprGuardError):
        return keyring.marking_key()
    return None


def _stamp_hashes() -> set[str]:
    """Timestamps go by content, since their times are by another clock than this computer's."""
    with suppress(LedgerError), Ledger(create=False) as ledger:
        return {hashlib.sha256(stamp.reply).hexdigest() for stamp in stamps.stored(ledger)}
    return set()


def _last_backup() -> tuple[str, set[str]]:
    """When the last backup was made, and the keys' fingerprints and stamps' hashes in any."""
    with suppress(CoprGuardError), documents.opened(_note_path(), "last backup") as fields:
        return str(fields["time"]), set(map(str, fields["saved"]))
    return "", set()


def _note(time: str, keys: list[Key], stamped: set[str]) -> None:
    earlier, saved = _last_backup()
    saved |= stamped | {key.fingerprint for key in keys}
    fields = {"time": max(time, earlier), "saved": sorted(saved)}
    with suppress(OSError):  # at worst the user is reminded again
        storage.write_atomically(_note_path(), documents.dump("last backup", fields), private=True)


def _note_path() -> Path:
    return storage.home() / "last-backup.json"

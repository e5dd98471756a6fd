"""Makes a backup."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coprguard_cli import documents
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs import stored_documents
from coprguard_cli.jobs.backup import due, file
from coprguard_cli.keys import exports, keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.keys.locks import Lock
from coprguard_cli.ledger import merging
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures


@dataclass(frozen=True)
class Backup:
    keys: list[Key]
    pictures: int
    problems: list[str]
    """What could not be read, and so is not in the backup."""


def write(path: Path, passphrase: str | None = None) -> Backup:
    """Back up all that can be read, to a new file. Damage to one part does not hold the keys up."""
    keys, choice, time = keyring.select(None), keyring.current_choice(), now()
    lock = None if passphrase is None else Lock.new(passphrase)
    stored, unreadable = _documents()
    problems = [*(key_file.message for key_file in keyring.damaged()), *unreadable]
    with merging.scratch() as snapshot:
        pictures, stamped, sha256 = 0, set[str](), None
        try:
            merging.snapshot(snapshot)
            with Ledger(file=snapshot) as ledger:
                pictures, stamped = Pictures(ledger).count(), due.stamp_hashes(ledger)
            with snapshot.open("rb") as opened:
                sha256 = hashlib.file_digest(opened, "sha256").hexdigest()
        except LedgerError as error:
            problems.append(str(error))
        contents = file.Contents(keys, choice, stored, time, sha256)
        exports.write_new(path, file.lines(contents, snapshot if sha256 else None, lock))
    if not problems:
        due.note_saved(time, keys, stamped)
    return Backup(keys, pictures, problems)


def _documents() -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The fields of each sound document, and a sentence for each other one."""
    found, problems = {}, []
    for document in stored_documents.present():
        try:
            document.check()
            with documents.opened(document.path, document.kind) as fields:
                found[document.relative] = fields
        except CoprGuardError as error:
            problems.append(str(error))
    return found, problems

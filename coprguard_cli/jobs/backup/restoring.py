"""Adds a backup to what this computer knows."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs import stored_documents
from coprguard_cli.jobs.backup import due, file
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key
from coprguard_cli.ledger import merging
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures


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


def restore(
    source: Path | bytes, ask_passphrase: Callable[[], str], name: str | None = None
) -> Restored:
    """Add a backup, or a single exported key, to what is here. Nothing sound is replaced.

    `name` renames the key that marked where the backup was made.
    """
    if isinstance(source, bytes):
        return _restore(file.Reader(io.BytesIO(source), "That file", ask_passphrase), name)
    with documents.stream(source) as stream:
        return _restore(file.Reader(stream, str(source), ask_passphrase), name)


def _restore(reader: file.Reader, name: str | None) -> Restored:
    contents, before, damaged = reader.contents, _marking_key(), keyring.damaged()
    keys = keyring.restore(contents.keys, contents.choice, name)
    still_damaged = keyring.damaged()
    problems = [key_file.message for key_file in still_damaged]
    repaired = [
        f"The damaged {key_file.path} was set aside, and its key restored."
        for key_file in damaged
        if key_file not in still_damaged
    ]
    for relative, fields in contents.documents.items():
        repaired += _restore_document(relative, fields)
    pictures = None
    if contents.ledger_sha256:
        try:
            with merging.scratch() as snapshot:
                reader.save_ledger(snapshot)
                if old := merging.repair():
                    repaired.append(f"The damaged ledger was rebuilt. The old one is {old}.")
                with Ledger(file=snapshot) as source, Ledger() as ledger:
                    merging.merge(source, ledger)
                    pictures = Pictures(ledger).count()
                    due.note_saved(contents.time, keys, due.stamp_hashes(source))
        except CoprGuardError as error:
            problems.append(str(error))
    after = _marking_key()
    return Restored(keys, after, None if before == after else before, pictures, repaired, problems)


def _restore_document(relative: str, fields: dict[str, Any]) -> list[str]:
    """Restore one file, unless a sound one is here. Returns what was repaired."""
    if not (document := stored_documents.at(relative)):
        return []
    was_damaged = document.set_aside_if_damaged()
    if not document.path.exists():
        storage.write_atomically(document.path, documents.dump(document.kind, fields), private=True)
    return [f"The damaged {document.path} was set aside, and restored."] if was_damaged else []


def _marking_key() -> Key | None:
    with suppress(CoprGuardError):
        return keyring.marking_key()
    return None

"""A backup's file: JSON that ends with the ledger in parts, one on each line.

A ledger can take hundreds of megabytes, so it is written and read a line at a time. The keys come
first, so a file that was cut short still restores them.
"""

import base64
import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from coprguard_cli import documents
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys import files, keyring, locks
from coprguard_cli.keys.key import Key
from coprguard_cli.keys.locks import Lock

PART_BYTES = 3 * 2**18
"""One megabyte in base64."""
LEDGER_START = b'"ledger": ['


@dataclass(frozen=True)
class Contents:
    """All that a backup holds besides its ledger."""

    keys: list[Key]
    choice: keyring.Choice | None
    documents: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By their paths in the state folder."""
    time: str = ""
    ledger_sha256: str | None = None
    """None if there is no ledger."""


def lines(contents: Contents, ledger: Path | None, lock: Lock | None) -> Iterator[bytes]:
    """The file, piece by piece."""
    fields = {
        "created": contents.time,
        "marks": contents.choice and asdict(contents.choice),
        "keys": [files.to_fields(key) for key in contents.keys],
        "documents": contents.documents,
        "ledger_sha256": contents.ledger_sha256,
    }
    head = documents.dump("backup", fields)
    if lock:
        head = lock.document("locked backup", head)
    yield head.removesuffix(b"\n}\n") + b",\n" + LEDGER_START
    for number, part in enumerate(_parts(ledger) if ledger else ()):
        text = base64.b64encode(lock.seal(part) if lock else part)
        yield (b',\n"%s"' if number else b'\n"%s"') % text
    yield b"\n]}\n"


class Reader:
    """Opens a backup, or a single exported key. Messages call the file `name`."""

    def __init__(self, stream: BinaryIO, name: str, ask_passphrase: Callable[[], str]) -> None:
        self._name, self._lock = name, None
        with documents.parsed(_head(stream), name, "backup", "key", *locks.KINDS) as fields:
            # An editor that lays the JSON out anew leaves the parts in the head.
            later = (json.loads(line.rstrip(b",\r\n")) for line in stream if line[:1] == b'"')
            self._parts: Iterable[str] = itertools.chain(fields.get("ledger", ()), later)
            if fields["coprguard"] not in locks.KINDS:
                self.contents = _contents(fields)
                return
            self._lock, plain = locks.unlock(fields, name, ask_passphrase)
        with documents.parsed(plain, name, "backup", "key") as fields:
            self.contents = _contents(fields)

    def save_ledger(self, path: Path) -> None:
        """Write the ledger to a file. Raises CoprGuardError unless it is whole."""
        digest = hashlib.sha256()
        try:
            with path.open("wb") as file:
                for part in map(base64.b64decode, self._parts):
                    plain = self._lock.open(part) if self._lock else part
                    digest.update(plain)
                    file.write(plain)
            if digest.hexdigest() != self.contents.ledger_sha256:
                raise ValueError("a part is missing or changed")
        except (ValueError, TypeError) as error:
            raise CoprGuardError(
                f"The ledger in {self._name} is damaged: import another backup, or protect your "
                "folders again."
            ) from error


def _parts(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while part := file.read(PART_BYTES):
            yield part


def _head(stream: BinaryIO) -> bytes:
    """The JSON as far as the ledger's parts, with its list left empty."""
    head = bytearray()
    for line in stream:
        head += line
        if line.rstrip() == LEDGER_START:
            return bytes(head) + b"]}"
    return bytes(head)


def _contents(fields: dict[str, Any]) -> Contents:
    if fields["coprguard"] == "key":
        key = files.from_fields(fields)
        return Contents([key], keyring.Choice.implied_by(key))
    return Contents(
        [files.from_fields(key) for key in fields["keys"]],
        fields["marks"] and keyring.Choice.from_fields(fields["marks"]),
        {path: dict(body) for path, body in dict(fields["documents"]).items()},
        str(fields["created"]),
        fields["ledger_sha256"],
    )

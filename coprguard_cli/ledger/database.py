"""The record of what was protected and what was audited."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError

FORMAT_VERSION = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS pictures (
    time TEXT NOT NULL, fingerprint TEXT NOT NULL, mark_version INTEGER NOT NULL,
    settings TEXT NOT NULL, original BLOB NOT NULL, original_sha256 TEXT NOT NULL,
    output BLOB NOT NULL, output_sha256 TEXT NOT NULL, psnr REAL, weak INTEGER NOT NULL,
    thumbnail BLOB NOT NULL, stamp TEXT NOT NULL,
    UNIQUE (output, output_sha256, original_sha256, settings));
CREATE INDEX IF NOT EXISTS by_output_hash ON pictures (output_sha256);
CREATE INDEX IF NOT EXISTS by_original_hash ON pictures (original_sha256);
CREATE TABLE IF NOT EXISTS audits (
    time TEXT NOT NULL, fingerprint TEXT NOT NULL, mark_version INTEGER NOT NULL,
    verdict TEXT NOT NULL, p_value REAL, hashes BLOB NOT NULL, traits BLOB NOT NULL,
    scores BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class LedgerError(CoprGuardError):
    """The ledger cannot be read or written."""


@dataclass(frozen=True)
class Protection:
    time: str
    fingerprint: str
    mark_version: int
    settings: str
    original: bytes
    """Paths are bytes, since a file's name need not be valid text."""
    original_sha256: str
    output: bytes
    output_sha256: str
    psnr: float | None
    weak: bool
    thumbnail: bytes
    """Of the unmarked picture, for recognising copies."""
    stamp: str = ""
    """Sizes and times of both files when they were last seen to match these hashes."""


@dataclass(frozen=True)
class PastAudit:
    time: str
    fingerprint: str
    mark_version: int
    verdict: str
    p_value: float | None
    hashes: bytes
    """32 bytes of SHA-256 for each image."""
    traits: bytes
    """A row of int8 for each image, which recognises it after a rename or a new save."""
    scores: bytes
    """A little-endian float32 for each image."""


def path() -> Path:
    return storage.home() / "ledger.sqlite"


class Ledger:
    """Safe to share between threads. Without `create`, a missing ledger reads as empty."""

    def __init__(self, *, create: bool = True) -> None:
        self._lock = threading.Lock()
        with self._guarded():
            if create:
                storage.home().mkdir(0o700, parents=True, exist_ok=True)
                os.close(os.open(path(), os.O_CREAT | os.O_WRONLY, 0o600))
            name = path() if path().exists() else ":memory:"
            self._db = sqlite3.connect(name, 60, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise LedgerError(f"{path()} was written by a newer coprguard: upgrade to open it.")
            if version == 0:
                self._db.executescript(SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add_protection(self, record: Protection) -> None:
        """A repeat keeps its first date."""
        self._run(
            "INSERT INTO pictures VALUES (?,?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT "
            "(output, output_sha256, original_sha256, settings) "
            "DO UPDATE SET stamp = excluded.stamp, original = excluded.original",
            *astuple(record),
        )

    def written_to(self, output: Path) -> list[Protection]:
        rows = self._run("SELECT * FROM pictures WHERE output = ?", os.fsencode(output))
        return [Protection(*row) for row in rows]

    def with_output_hash(self, sha256: str) -> list[Protection]:
        rows = self._run("SELECT * FROM pictures WHERE output_sha256 = ?", sha256)
        return [Protection(*row) for row in rows]

    def is_original(self, sha256: str) -> bool:
        query = "SELECT 1 FROM pictures WHERE original_sha256 = ? AND output_sha256 != ? LIMIT 1"
        return bool(self._run(query, sha256, sha256))

    def protections(self) -> list[Protection]:
        return [Protection(*row) for row in self._run("SELECT * FROM pictures ORDER BY time")]

    def add_audit(self, record: PastAudit) -> None:
        self._run("INSERT INTO audits VALUES (?,?,?,?,?,?,?,?)", *astuple(record))

    def audits(self, fingerprint: str) -> Iterator[PastAudit]:
        """The first audit of each set, oldest first, read one at a time."""
        query = "SELECT min(rowid) FROM audits WHERE fingerprint = ? GROUP BY hashes ORDER BY 1"
        for (number,) in self._run(query, fingerprint):
            yield PastAudit(*self._run("SELECT * FROM audits WHERE rowid = ?", number)[0])

    def _run(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._guarded():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise LedgerError(f"The ledger {path()} cannot be used: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise LedgerError(
                f"The ledger {path()} is damaged: restore it from a backup, or move it away "
                "to start a new one."
            ) from error

"""The ledger's file: its connection, its locks, its format and what to say when it fails.

Each module beside this one owns its tables, and creates them with `Ledger.ensure`. A table has a
natural unique key and refers to no row by its number, so that two ledgers can be merged.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError

FORMAT_VERSION = 2
LOCK_WAIT_SECONDS = 5.0
"""Far longer than any of our own writes takes, and short enough not to look like a hang."""

_FROM_FORMAT_1 = """
ALTER TABLE pictures RENAME TO pictures_1;
DROP INDEX IF EXISTS by_output_hash;
DROP INDEX IF EXISTS by_original_hash;
CREATE TABLE pictures (
    time TEXT NOT NULL, fingerprint TEXT NOT NULL, mark_version INTEGER NOT NULL,
    settings TEXT NOT NULL, original BLOB NOT NULL, original_sha256 TEXT NOT NULL,
    output BLOB NOT NULL, output_sha256 TEXT NOT NULL, psnr REAL, weak INTEGER NOT NULL,
    shows TEXT NOT NULL, file_state TEXT NOT NULL, height INTEGER NOT NULL, width INTEGER NOT NULL,
    UNIQUE (output, output_sha256, original, original_sha256, settings));
INSERT INTO pictures SELECT time, fingerprint, mark_version, settings, original, original_sha256,
    output, output_sha256, psnr, weak, '', stamp, 0, 0 FROM pictures_1;
CREATE TABLE thumbnails (original_sha256 TEXT PRIMARY KEY, thumbnail BLOB NOT NULL);
INSERT OR IGNORE INTO thumbnails SELECT original_sha256, thumbnail FROM pictures_1 ORDER BY time;
DROP TABLE pictures_1;
"""
_creating = threading.Lock()


class LedgerError(CoprGuardError):
    """The ledger cannot be read or written."""


class DamagedLedgerError(LedgerError):
    """The file is not a sound database."""

    @classmethod
    def of(cls, file: Path, finding: object) -> Self:
        return cls(
            f"The ledger {file} is damaged ({finding}). Run 'coprguard doctor --repair', which "
            "keeps all that can still be read."
        )


def path() -> Path:
    return storage.home() / "ledger.sqlite"


class Ledger:
    """An open ledger, in the current format. Threads may share it, and `with` closes it.

    Without `create`, a missing ledger reads as empty. A `trial` works on a temporary copy, and
    leaves the file as it is. `file` is by default the user's own.
    """

    def __init__(
        self, *, create: bool = True, trial: bool = False, file: Path | None = None
    ) -> None:
        self.file = file or path()
        self._lock = threading.RLock()
        self._ensured: set[str] = set()
        with self._explained():
            if create and not trial:
                _create_privately(self.file)
            self._db = _connect(self.file if self.file.exists() else ":memory:")
        try:
            if trial:
                self._switch_to_copy()
            self._migrate()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def query(self, statement: str, *values: object) -> list[Any]:
        """Run one statement and return its rows. Outside a transaction it commits at once."""
        with self._lock, self._explained():
            return self._db.execute(statement, values).fetchall()

    def each(self, statement: str, *values: object) -> Iterator[Any]:
        """Like `query`, but a row at a time. Other threads wait until the last is taken."""
        with self._lock, self._explained():
            yield from self._db.execute(statement, values)

    def ensure(self, schema: str) -> None:
        """Run `CREATE ... IF NOT EXISTS` statements, separated by semicolons. A repeat is free."""
        with self._lock:
            if schema not in self._ensured:
                for statement in schema.split(";"):
                    self.query(statement)
                self._ensured.add(schema)

    def tables(self) -> list[str]:
        rows = self.query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
        return [name for (name,) in rows if not name.startswith("sqlite_")]

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """Keep all of the block's changes or none. Other writers wait. Blocks may nest.

        Without `writing`, the block only sees one state of the ledger, even on a read-only disk.
        """
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self.query("BEGIN IMMEDIATE" if writing else "BEGIN")
            try:
                yield
                self.query("COMMIT")
            except BaseException:
                self._ensured.clear()
                self._db.rollback()
                raise

    def _switch_to_copy(self) -> None:
        copy = _connect("")  # SQLite deletes a database without a name when it is closed
        with self.transaction(writing=False), self._explained():
            self._format()  # takes the lock, for which the copying would wait without end
            self._db.backup(copy)
        self._db.close()
        self._db = copy

    def _format(self) -> int:
        version: int = self.query("PRAGMA user_version")[0][0]
        if version > FORMAT_VERSION:
            raise LedgerError(f"{self.file} was written by a newer coprguard: upgrade to open it.")
        return version

    def _migrate(self) -> None:
        if self._format() == FORMAT_VERSION:
            return
        with self.transaction():
            if self._format() == 1:  # read again, as another run may have been first
                self.ensure(_FROM_FORMAT_1)
            self.query(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn a failure of the file into a sentence that says what to do."""
        name = f"The ledger {self.file}"
        try:
            yield
        except sqlite3.ProgrammingError, sqlite3.IntegrityError:
            raise  # a wrong statement says nothing about the file
        except OSError as error:
            raise LedgerError(f"{name} cannot be used: {error.strerror}.") from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
                case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                    advice = "is locked by another program: close that program, and try again."
                case sqlite3.SQLITE_FULL:
                    advice = "cannot grow, as its disk is full: free some space, and try again."
                case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_IOERR:
                    advice = f"cannot be used ({error}): check that you may write in its folder."
                case _:
                    raise DamagedLedgerError.of(self.file, error) from error
            raise LedgerError(f"{name} {advice}") from error


def _connect(name: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(
        name, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )


def _create_privately(file: Path) -> None:
    """Make the file if it is missing. Opening one that exists would drop SQLite's locks on it."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with _creating, suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)

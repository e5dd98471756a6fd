"""Copies rows between ledgers, whatever their tables: for backups, restores and repairs."""

import math
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from coprguard_cli import storage
from coprguard_cli.ledger import database
from coprguard_cli.ledger.database import DamagedLedgerError, Ledger

DERIVED = {"reference_features", "reminders"}
"""Tables that are made again when they are missing, and so stay out of backups."""
FIRST_DATE_HOLDS = {"pictures"}
MOST_MISSING_ROWS = 10_000
"""In a damaged table whose last row cannot be found, a gap this long is taken for its end."""
_SCHEMA = (
    "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE type IN ('table', 'index') "
    "AND sql IS NOT NULL AND name NOT LIKE 'sqlite_%' ORDER BY type DESC"
)


@contextmanager
def scratch() -> Iterator[Path]:
    """A name for a ledger beside the user's own, where it is as private and on the same disk."""
    storage.home().mkdir(0o700, parents=True, exist_ok=True)
    storage.remove_abandoned(storage.home())
    with tempfile.TemporaryDirectory(prefix=storage.PARTIAL_PREFIX, dir=storage.home()) as folder:
        yield Path(folder, "ledger.sqlite")


def snapshot(file: Path) -> None:
    """Copy the user's ledger to a new file, without the derived tables."""
    with (
        Ledger(create=False) as ledger,
        Ledger(file=file) as copy,
        ledger.transaction(writing=False),
    ):
        merge(ledger, copy)


def merge(source: Ledger, target: Ledger) -> None:
    """Add to `target` every table and row that it lacks. Its own rows stay."""
    with target.transaction():
        present = {name for _, name, _, _ in target.query(_SCHEMA)}
        for kind, name, table, statement in source.query(_SCHEMA):
            if table in DERIVED:
                continue
            if name not in present:
                target.query(statement)
            if kind == "table":
                shared = [c for c in _columns(source, table) if c in _columns(target, table)]
                rows = source.each(f"SELECT {', '.join(shared)} FROM {_quoted(table)}")
                _insert(target, table, shared, rows)


def check() -> None:
    """Read all of the user's ledger, and raise LedgerError if it is damaged or cannot be used."""
    with Ledger(create=False) as ledger, ledger.transaction():
        if (finding := ledger.query("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise DamagedLedgerError.of(ledger.file, finding.splitlines()[-1])
        for table in ledger.tables():
            for _ in ledger.each(f"SELECT * FROM {_quoted(table)}"):
                pass


def repair() -> Path | None:
    """Rebuild the user's ledger if it is damaged. Returns where the old file then is."""
    try:
        check()
    except DamagedLedgerError:
        return _rebuild()
    return None


def _rebuild() -> Path:
    """Make the ledger anew from the rows that can be read."""
    with scratch() as file:
        with Ledger(file=file) as new, closing(sqlite3.connect(database.path())) as old:
            _salvage(old, new)
        try:
            Ledger(file=file).close()
        except DamagedLedgerError:  # too little of an older format was left to migrate
            file.unlink()
            Ledger(file=file).close()
        aside = storage.set_aside_damaged(database.path())
        file.replace(database.path())
    return aside


def _salvage(old: sqlite3.Connection, new: Ledger) -> None:
    try:
        old.execute("PRAGMA writable_schema = ON")  # else a file that was cut short is refused
        schema = old.execute(_SCHEMA).fetchall()
        (version,) = old.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError, UnicodeDecodeError:
        return
    for kind, _, table, statement in schema:
        with suppress(DamagedLedgerError), new.transaction():
            new.query(statement)
            if kind == "table" and table not in DERIVED:
                _insert(new, table, _columns(new, table), _readable_rows(old, table))
    if version == 1:
        new.query("PRAGMA user_version = 1")


def _readable_rows(old: sqlite3.Connection, table: str) -> Iterator[Sequence[Any]]:
    """Fetch each row by itself, so that one bad page costs only the rows on it."""
    last, latest, number = math.inf, 0, 0
    with suppress(sqlite3.DatabaseError):
        last = old.execute(f"SELECT coalesce(max(rowid), 0) FROM {_quoted(table)}").fetchone()[0]
    while (number := number + 1) <= min(last, latest + MOST_MISSING_ROWS):
        with suppress(sqlite3.DatabaseError):
            for row in old.execute(f"SELECT * FROM {_quoted(table)} WHERE rowid = ?", [number]):
                latest = number
                yield row


def _insert(ledger: Ledger, table: str, columns: list[str], rows: Iterable[Sequence[Any]]) -> None:
    places = [f"?{number}" for number in range(1, len(columns) + 1)]
    statement = (
        f"INSERT OR IGNORE INTO {_quoted(table)} ({', '.join(columns)}) SELECT {', '.join(places)}"
    )
    if table in FIRST_DATE_HOLDS:
        statement += " WHERE true ON CONFLICT DO UPDATE SET time = min(time, excluded.time)"
    elif not ledger.query('SELECT 1 FROM pragma_index_list(?) WHERE "unique"', table):
        same = " AND ".join(f"{c} IS {place}" for c, place in zip(columns, places, strict=True))
        statement += f" WHERE NOT EXISTS (SELECT 1 FROM {_quoted(table)} WHERE {same})"
    for row in rows:
        ledger.query(statement, *row)


def _columns(ledger: Ledger, table: str) -> list[str]:
    names = ledger.query("SELECT name FROM pragma_table_info(?)", table)
    return [_quoted(name) for (name,) in names]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

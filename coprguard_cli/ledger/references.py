"""The ledger's reference of each picture, and the features that reposts are found by.

`reference_pictures` is a record. `reference_features` is derived from it by the first search that
needs a row, since most pictures are protected long before any audit.
"""

import itertools
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from coprguard_cli import workers
from coprguard_cli.images import batch, read
from coprguard_cli.ledger import pictures
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.matching import features, reference
from coprguard_cli.matching.features import FEATURE
from coprguard_cli.matching.finder import Finder, describe
from coprguard_cli.matching.index import Index
from coprguard_cli.matching.reference import DamagedReferenceError, Reference, Source
from coprguard_cli.progress import Progress, silent

SCHEMA = f"""{pictures.SCHEMA}
CREATE TABLE IF NOT EXISTS reference_pictures (
    original_sha256 TEXT NOT NULL, source TEXT NOT NULL, crc32 INTEGER NOT NULL,
    jpeg BLOB NOT NULL, PRIMARY KEY (original_sha256, source));
CREATE TABLE IF NOT EXISTS reference_features (
    original_sha256 TEXT PRIMARY KEY, version INTEGER NOT NULL, source TEXT NOT NULL,
    files_tried TEXT NOT NULL, features BLOB NOT NULL);
"""
ROWS_AT_ONCE = 500


class _Indexed(NamedTuple):
    """A row of `reference_features`."""

    original_sha256: str
    version: int
    source: str
    files_tried: str
    features: bytes


def add(ledger: Ledger, original_sha256: str, jpeg: bytes, source: Source = "original") -> None:
    """Store what `reference.make` gave. A picture keeps its first sound reference."""
    if _stored(ledger, original_sha256, source) is None:
        with ledger.transaction():
            _store(ledger, original_sha256, source, jpeg)
            outdated = "DELETE FROM reference_features WHERE original_sha256 = ?"
            ledger.query(outdated, original_sha256)


def has(ledger: Ledger, original_sha256: str) -> bool:
    """Whether there is a sound reference that was made from the original."""
    return _stored(ledger, original_sha256, "original") is not None


def get(ledger: Ledger, original_sha256: str) -> Reference | None:
    """The best sound picture that the ledger has of this original."""
    for source in get_args(Source):
        if data := _stored(ledger, original_sha256, source):
            with suppress(DamagedReferenceError):
                return Reference(original_sha256, reference.pixels(data), source)
    return None


def finder(ledger: Ledger, progress: Progress = silent) -> Finder:
    """A finder of every picture in the ledger, which must stay open while it is used."""
    ledger.ensure(SCHEMA)
    unsaved = _index_due(ledger, progress)
    saved = (row for row in _saved_rows(ledger) if row.original_sha256 not in unsaved)
    indexed, counts, found = [], [], bytearray()
    for row in itertools.chain(saved, unsaved.values()):
        indexed.append((row.original_sha256, row.source))
        counts.append(len(row.features) // FEATURE.itemsize)
        found += row.features[: counts[-1] * FEATURE.itemsize]

    def load(number: int) -> Reference | None:
        sha256, source = indexed[number]
        if not (best := get(ledger, sha256)) or best.source != source:
            _save(ledger, _index(ledger, sha256))  # it is damaged, but its files may still be there
            best = get(ledger, sha256)
        return best if best and best.source == source else None

    return Finder(Index(np.frombuffer(found, FEATURE), np.array(counts, int)), load)


def _index_due(ledger: Ledger, progress: Progress) -> dict[str, _Indexed]:
    """Make and save the rows that are missing or outdated. Returns those that could not be saved.

    A ledger that can only be read must still find reposts. Saving stops at the first failure, as a
    lock would make each row wait.
    """
    due, unsaved = list(_due(ledger)), dict[str, _Indexed]()
    for done, row in enumerate(workers.in_order(lambda sha256: _index(ledger, sha256), due), 1):
        if unsaved or not _save(ledger, row):
            unsaved[row.original_sha256] = row
        progress("Indexing your pictures", done, len(due))
    return unsaved


def _saved_rows(ledger: Ledger) -> Iterator[_Indexed]:
    """Read a few at a time, so that they are never in memory twice."""
    query = (
        "SELECT rowid, original_sha256, version, source, files_tried, "
        "CAST(coalesce(features, '') AS BLOB) "
        "FROM reference_features WHERE rowid > ? ORDER BY rowid LIMIT ?"
    )
    last = 0
    while rows := ledger.query(query, last, ROWS_AT_ONCE):
        last = rows[-1][0]
        yield from (_Indexed(*row[1:]) for row in rows)


def _stored(ledger: Ledger, sha256: str, source: Source) -> bytes | None:
    ledger.ensure(SCHEMA)
    if source == "thumbnail":
        query = "SELECT CAST(thumbnail AS BLOB) FROM thumbnails WHERE original_sha256 = ?"
        return next((data for (data,) in ledger.query(query, sha256)), None)
    query = (
        "SELECT crc32, CAST(jpeg AS BLOB) FROM reference_pictures "
        "WHERE original_sha256 = ? AND source = ?"
    )
    rows = ledger.query(query, sha256, source)
    return next((data for crc32, data in rows if data and zlib.crc32(data) == crc32), None)


def _due(ledger: Ledger) -> Iterator[str]:
    """The pictures that have no current features, or whose reference may now be bettered."""
    query = """
        SELECT original_sha256, version, files_tried, f.source != 'original' AND EXISTS (
            SELECT 1 FROM reference_pictures r
            WHERE r.original_sha256 = f.original_sha256 AND r.source IN ('original', 'copy')
            AND r.source != f.source)
        FROM (SELECT original_sha256 FROM pictures
            UNION SELECT original_sha256 FROM reference_pictures)
        LEFT JOIN reference_features f USING (original_sha256)
        WHERE version IS NOT ? OR f.source != 'original'"""
    version = features.version()
    for sha256, made_by, tried, has_better in ledger.query(query, version):
        if made_by != version or has_better or tried != _state(_files(ledger, sha256)):
            yield sha256


def _index(ledger: Ledger, sha256: str) -> _Indexed:
    """Make a reference from the best file that is still on disk, and features from the best one."""
    files = _files(ledger, sha256)
    tried = _state(files)
    for source, path, expected in files:
        if has(ledger, sha256) or _stored(ledger, sha256, source):
            break
        try:
            data = read.load(path)
            if batch.sha256(data) != expected:
                continue
            with workers.budget.holding(read.workload(data)):
                jpeg = reference.of_file(data)
        except Exception:  # whatever is wrong with one file, the next may do
            continue
        _store(ledger, sha256, source, jpeg)
    best = get(ledger, sha256)
    found = describe(best.pixels).tobytes() if best else b""
    return _Indexed(sha256, features.version(), best.source if best else "", tried, found)


def _files(ledger: Ledger, sha256: str) -> list[tuple[Source, Path, str]]:
    """Where the picture was, and the hash that each file had. Unmarked originals come first."""
    records = pictures.Pictures(ledger).of_original(sha256)
    files: list[tuple[Source, Path, str]] = [
        ("copy" if r.psnr is None else "original", r.original_path, sha256) for r in records
    ]
    files += [("copy", r.output_path, r.output_sha256) for r in records]
    return sorted(dict.fromkeys(files), key=lambda file: file[0] != "original")


def _state(files: list[tuple[Source, Path, str]]) -> str:
    """Sizes and times, so that a file is tried again only when it has changed or come back."""
    states = []
    for _, path, _ in files:
        with suppress(OSError, ValueError):
            status = path.stat()
            states.append(f"{status.st_size}:{status.st_mtime_ns}")
    return " ".join(states)


def _store(ledger: Ledger, sha256: str, source: Source, jpeg: bytes) -> None:
    row = sha256, source, zlib.crc32(jpeg), jpeg
    ledger.query("INSERT OR REPLACE INTO reference_pictures VALUES (?,?,?,?)", *row)


def _save(ledger: Ledger, row: _Indexed) -> bool:
    """Whether the ledger could be written."""
    try:
        ledger.query("INSERT OR REPLACE INTO reference_features VALUES (?,?,?,?,?)", *row)
    except LedgerError:
        return False
    return True

"""The ledger's record of what was audited, from which each later audit's price follows.

See `statistics/looks.py` for looks, batches and prices.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from coprguard_cli.keys.key import now
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.mark.v1 import SIGNATURE_SIZE, WATERMARK_SIDE
from coprguard_cli.mark.version import Reading
from coprguard_cli.statistics import duplicates, looks
from coprguard_cli.statistics.training import ImageSet

SCHEMA = """
CREATE TABLE IF NOT EXISTS verdicts (
    time TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, mark_version INTEGER NOT NULL,
    verdict TEXT NOT NULL, p_value REAL);
CREATE TABLE IF NOT EXISTS looks (time TEXT PRIMARY KEY, subject TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS audited_images (
    sha256 TEXT PRIMARY KEY, look TEXT NOT NULL, batch INTEGER NOT NULL, traits BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS readings (sha256 TEXT PRIMARY KEY, reading BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS audited_reposts (sha256 TEXT PRIMARY KEY);
"""
STORED: np.dtype[Any] = np.dtype("<f2")
"""Half precision: 9 kB for a reading."""
PICTURE_SIZE = WATERMARK_SIDE**2
TRAITS_SIZE = duplicates.LAYOUT_SIDE**2 + SIGNATURE_SIZE


class AuditedImage(NamedTuple):
    sha256: str
    folder: str
    """Only tells the batches of one look apart, and is not stored."""
    traits: duplicates.Traits
    reading: Reading


class _Known(NamedTuple):
    sha256: str
    look: str
    batch: int
    traits: bytes


class Audits:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        ledger.ensure(SCHEMA)
        if "audits" in ledger.tables():
            self._take_over_format_1()

    def add_verdict(self, time: str, key: str, version: int, verdict: str, p: float | None) -> None:
        query = "INSERT OR IGNORE INTO verdicts VALUES (?,?,?,?,?)"
        self._ledger.query(query, time, key, version, verdict, p)

    def count_look(self, subject: str) -> int:
        """Record a test of anything but images, and return its number. A repeat keeps it."""
        with self._ledger.transaction():
            self._ledger.query("INSERT OR IGNORE INTO looks VALUES (?,?)", self._now(), subject)
        ((time,),) = self._ledger.query("SELECT time FROM looks WHERE subject = ?", subject)
        return self._look_numbers()[time]

    def count_reposts(self, hashes: Iterable[str]) -> int:
        """Record these reposts, and return how many images of any kind were ever audited."""
        with self._ledger.transaction():
            for sha256 in hashes:
                self._ledger.query("INSERT OR IGNORE INTO audited_reposts VALUES (?)", sha256)
        both = "SELECT sha256 FROM audited_reposts UNION SELECT sha256 FROM audited_images"
        count: int = self._ledger.query(f"SELECT count(*) FROM ({both})")[0][0]
        return count

    def count_images(self, images: Sequence[AuditedImage]) -> ImageSet:
        """Record the new ones among these distinct images, and return every batch that they touch.

        An image that was audited before counts with its first reading, so a batch never changes.
        """
        with self._ledger.transaction():
            known, found, new = self._add(images, self._now())
            numbers = self._look_numbers()
        taken = {(row.look, row.batch) for row in found | set(new)}
        batches = Counter(look for look, _ in {(row.look, row.batch) for row in [*known, *new]})
        choices = [
            looks.Choice(numbers[look], batches[look], batches[look] - count)
            for look, count in Counter(look for look, _ in taken).items()
        ]
        earlier = [self._reading(row) for row in known if (row.look, row.batch) in taken]
        return ImageSet(
            given=[image.reading for image in images],
            counted=[*earlier, *new.values()] if earlier else None,
            left_out=len(earlier) - len(found),
            look=max(choice.look for choice in choices),
            price=looks.price(choices),
        )

    def _add(
        self, images: Sequence[AuditedImage], time: str
    ) -> tuple[list[_Known], set[_Known], dict[_Known, Reading]]:
        """Store the new images as a look. Returns the earlier ones, those met again, the new."""
        rows = self._ledger.query("SELECT * FROM audited_images ORDER BY look, sha256")
        known = [_Known(*row) for row in rows if len(row[-1]) == TRAITS_SIZE]
        by_hash = {row.sha256: row for row in known}
        stored = _traits(b"".join(row.traits for row in known))
        alike = duplicates.find(np.array([image.traits for image in images]), stored)
        found, new, folders = set[_Known](), dict[_Known, Reading](), dict[str, int]()
        for image, index in zip(images, alike, strict=True):
            if earlier := by_hash.get(image.sha256) or (index is not None and known[index]):
                found.add(earlier)
                continue
            batch = folders.setdefault(image.folder, len(folders))
            row = _Known(image.sha256, time, batch, image.traits.tobytes())
            packed = np.concatenate(image.reading).astype(STORED).tobytes()
            self._ledger.query("INSERT OR REPLACE INTO audited_images VALUES (?,?,?,?)", *row)
            self._ledger.query("INSERT OR REPLACE INTO readings VALUES (?,?)", row.sha256, packed)
            new[row] = image.reading
        if new:
            self._ledger.query("INSERT OR IGNORE INTO looks VALUES (?,NULL)", time)
        return known, found, new

    def _now(self) -> str:
        """A time after every earlier look's, since a look goes by its time.

        Windows' clock can give two looks the same one, and any clock can be put back.
        """
        time, last = now(), max(self._look_numbers(), default="")
        with suppress(ValueError):  # there is none, or it is damaged
            later = datetime.fromisoformat(last) + timedelta.resolution
            return max(time, later.isoformat(timespec="microseconds"))
        return time

    def _look_numbers(self) -> dict[str, int]:
        query = "SELECT time FROM looks UNION SELECT look FROM audited_images ORDER BY 1"
        return {time: number for number, (time,) in enumerate(self._ledger.query(query), 1)}

    def _reading(self, row: _Known) -> Reading:
        """An image's stored reading; or, if that is damaged, what its traits hold of it."""
        query = "SELECT reading FROM readings WHERE sha256 = ? AND length(reading) = ?"
        size = (SIGNATURE_SIZE + 2 * PICTURE_SIZE) * STORED.itemsize
        for (packed,) in self._ledger.query(query, row.sha256, size):
            values = np.frombuffer(packed, STORED)
            if np.isfinite(values).all():
                return Reading(*np.split(values, [SIGNATURE_SIZE, SIGNATURE_SIZE + PICTURE_SIZE]))
        return _reading_from(_traits(row.traits)[0])

    def _take_over_format_1(self) -> None:
        """Turn each audit of a version 1 ledger into a look. It kept traits, but no readings."""
        query = (
            "SELECT rowid FROM audits WHERE time NOT IN (SELECT time FROM verdicts) ORDER BY time"
        )
        for (number,) in self._ledger.query(query):
            with self._ledger.transaction():
                (row,) = self._ledger.query("SELECT * FROM audits WHERE rowid = ?", number)
                time, *about, hashes, packed, _ = row
                rows = _traits(packed)
                images = [
                    AuditedImage(hashes[32 * i :][:32].hex(), "", rows[i], _reading_from(rows[i]))
                    for i in duplicates.distinct(rows)
                ]
                self._add(images, time)
                self.add_verdict(time, *about)


def _traits(packed: bytes) -> duplicates.Traits:
    count = len(packed) // TRAITS_SIZE
    return np.frombuffer(packed, np.int8, count * TRAITS_SIZE).reshape(count, TRAITS_SIZE)


def _reading_from(traits: duplicates.Traits) -> Reading:
    nothing = np.zeros(PICTURE_SIZE, np.float32)
    return Reading(duplicates.signature_in(traits), nothing, nothing)

"""The ledger's record of each copy that `protect` wrote: from what, when, and with which key."""

import os
from dataclasses import astuple, dataclass
from pathlib import Path

from coprguard_cli.ledger.database import Ledger

SCHEMA = """
CREATE TABLE IF NOT EXISTS pictures (
    time TEXT NOT NULL, fingerprint TEXT NOT NULL, mark_version INTEGER NOT NULL,
    settings TEXT NOT NULL, original BLOB NOT NULL, original_sha256 TEXT NOT NULL,
    output BLOB NOT NULL, output_sha256 TEXT NOT NULL, psnr REAL, weak INTEGER NOT NULL,
    shows TEXT NOT NULL, file_state TEXT NOT NULL, height INTEGER NOT NULL, width INTEGER NOT NULL,
    UNIQUE (output, output_sha256, original, original_sha256, settings));
CREATE INDEX IF NOT EXISTS by_output_hash ON pictures (output_sha256);
CREATE INDEX IF NOT EXISTS by_original_hash ON pictures (original_sha256);
CREATE INDEX IF NOT EXISTS by_original ON pictures (original);
CREATE TABLE IF NOT EXISTS thumbnails (original_sha256 TEXT PRIMARY KEY, thumbnail BLOB NOT NULL);
"""


@dataclass(frozen=True)
class Protection:
    """One copy at one place. A picture that moved has a record for each place, of the same date."""

    time: str
    """When the copy was first made, in ISO 8601 and UTC."""
    fingerprint: str
    mark_version: int
    settings: str
    """All that decided the copy, besides its original."""
    original: bytes
    """Paths are bytes, since a file's name need not be valid text."""
    original_sha256: str
    output: bytes
    output_sha256: str
    psnr: float | None
    """None if the input carried the mark already, and so is no unmarked original."""
    weak: bool
    shows: str = ""
    """What the mark can show, as words separated by spaces. Empty if it was not recorded."""
    file_state: str = ""
    """Sizes and times of both files when they were last seen to match these hashes."""
    height: int = 0
    width: int = 0
    """Of the upright picture as it was marked, in pixels. 0 if it was not recorded."""

    @property
    def original_path(self) -> Path:
        return Path(os.fsdecode(self.original))

    @property
    def output_path(self) -> Path:
        return Path(os.fsdecode(self.output))

    @property
    def name(self) -> str:
        """The original's file name, even if the record was made on another kind of computer."""
        text = os.fsdecode(self.original)
        return text.rpartition("/" if text.startswith("/") else "\\")[2]


class Pictures:
    """Every list of records is oldest first."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        ledger.ensure(SCHEMA)

    def add(self, record: Protection) -> None:
        """Store a record. A repeat keeps its first date."""
        self._ledger.query(
            "INSERT INTO pictures VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT "
            "(output, output_sha256, original, original_sha256, settings) "
            "DO UPDATE SET file_state = excluded.file_state",
            *astuple(record),
        )

    def of_original(self, sha256: str) -> list[Protection]:
        return self._select("original_sha256 = ?", sha256)

    def of_copy(self, sha256: str) -> list[Protection]:
        return self._select("output_sha256 = ?", sha256)

    def read_from(self, original: Path) -> list[Protection]:
        return self._select("original = ?", os.fsencode(original))

    def written_to(self, output: Path) -> list[Protection]:
        return self._select("output = ?", os.fsencode(output))

    def all(self) -> list[Protection]:
        return self._select("true")

    def outputs(self) -> list[str]:
        """Every path that a copy has had, as the computer that wrote it spells paths."""
        rows = self._ledger.query("SELECT DISTINCT output FROM pictures")
        return [os.fsdecode(output) for (output,) in rows]

    def first_time(self) -> str | None:
        """When the first picture was protected, or None if none was."""
        time: str | None = self._ledger.query("SELECT min(time) FROM pictures")[0][0]
        return time

    def last_time(self) -> str | None:
        time: str | None = self._ledger.query("SELECT max(time) FROM pictures")[0][0]
        return time

    def count(self) -> int:
        """How many different originals were protected."""
        return int(self._ledger.query("SELECT count(DISTINCT original_sha256) FROM pictures")[0][0])

    def keys(self) -> set[str]:
        """The fingerprints of the keys that have marked any."""
        return {key for (key,) in self._ledger.query("SELECT DISTINCT fingerprint FROM pictures")}

    def _select(self, condition: str, *values: object) -> list[Protection]:
        query = f"SELECT * FROM pictures WHERE {condition} ORDER BY time, rowid"
        return [Protection(*row) for row in self._ledger.query(query, *values)]

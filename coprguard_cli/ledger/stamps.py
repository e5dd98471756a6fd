"""The ledger's timestamps. A row holds all that its proofs need, and cannot be made again."""

import hashlib
import json

from coprguard_cli.keys import keyring
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.stamps.stamp import Contents, Stamp, StampedPicture

SCHEMA = """
CREATE TABLE IF NOT EXISTS stamps (
    time TEXT NOT NULL, authority TEXT NOT NULL, reply BLOB NOT NULL, secret BLOB NOT NULL,
    keys TEXT NOT NULL, pictures TEXT NOT NULL, checksum TEXT PRIMARY KEY)
"""


def add(ledger: Ledger, stamp: Stamp) -> None:
    ledger.ensure(SCHEMA)
    contents = stamp.contents
    lists = json.dumps(contents.keys), json.dumps(contents.pictures)
    row: list[str | bytes] = [stamp.time, stamp.authority, stamp.reply, contents.secret, *lists]
    ledger.query("INSERT INTO stamps VALUES (?,?,?,?,?,?,?)", *row, _checksum(row))


def stored(ledger: Ledger) -> list[Stamp]:
    """Oldest first.

    A damaged row is left out, as its proof would fail a whole report. Its pictures then count as
    unstamped.
    """
    ledger.ensure(SCHEMA)
    stamps = []
    for *row, checksum in ledger.query("SELECT * FROM stamps ORDER BY time, rowid"):
        if checksum == _checksum(row):
            time, authority, reply, secret, keys, pictures = row
            covered = [StampedPicture(*picture) for picture in json.loads(pictures)]
            contents = Contents(json.loads(keys), covered, secret)
            stamps.append(Stamp(time, authority, reply, contents))
    return stamps


def as_stamped(record: Protection) -> StampedPicture:
    return StampedPicture(
        record.fingerprint, record.mark_version, record.original_sha256, record.output_sha256
    )


def unstamped(ledger: Ledger) -> list[StampedPicture]:
    """The protected pictures that no timestamp covers."""
    covered = {picture for stamp in stored(ledger) for picture in stamp.contents.pictures}
    protected = dict.fromkeys(map(as_stamped, Pictures(ledger).all()))
    return [picture for picture in protected if picture not in covered]


def count_keys(ledger: Ledger) -> int:
    """How many keys an audit pays for: the stored ones, and any other that was once stamped.

    `verify` refuses a report that pays for fewer keys than its timestamp counts.
    """
    stamped = {key for stamp in stored(ledger) for key in stamp.contents.keys}
    return len(stamped | {key.fingerprint for key in keyring.stored()})


def _checksum(row: list[str | bytes]) -> str:
    parts = (part if isinstance(part, bytes) else str(part).encode() for part in row)
    return hashlib.sha256(b"\0".join(parts)).hexdigest()

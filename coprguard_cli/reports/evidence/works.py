"""The artist's pictures that a report relies on, with their dates and their marked copies."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import batch, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.ledger.stamps import as_stamped
from coprguard_cli.reports.evidence import comparisons
from coprguard_cli.reports.evidence.case import Address, urls
from coprguard_cli.stamps.stamp import StampedPicture


@dataclass(frozen=True)
class Work:
    number: int
    """Its only name in a report. An original's file name is private."""
    records: list[Protection] = field(repr=False)
    """Of each of its copies under one key, oldest first."""
    addresses: list[Address] = field(repr=False)
    """All that the artist gave, for any work."""

    @property
    def hashes(self) -> list[str]:
        """Of the original and of each copy."""
        return [self.picture.original_sha256, *(record.output_sha256 for record in self.records)]

    @property
    def urls(self) -> list[str]:
        return urls(self.addresses, self.hashes)

    @property
    def chosen(self) -> bool:
        """Whether the artist named it. Then it may be shown though no test singles it out."""
        return any(address.sha256 in self.hashes for address in self.addresses)

    @property
    def picture(self) -> StampedPicture:
        return as_stamped(self.records[0])

    @property
    def protected(self) -> str:
        return self.records[0].time

    def marked_copy(self, short_side_px: int) -> Pixels | None:
        """A copy's pixels, or None if none is where it was written. Never the original's."""
        for record in self.records:
            if data := _unchanged(record.output_path, record.output_sha256):
                return comparisons.decoded(data, short_side_px)
        return None


def collect(
    pictures: Pictures, used: Iterable[tuple[str, str]], addresses: list[Address], key: str
) -> list[Work]:
    """The `used` pictures, each a key's fingerprint and an original's hash, then the chosen ones.

    A picture that the ledger lacks is left out, and so is a chosen one that `key` never marked.
    """
    chosen = [(key, original_of(pictures, a)) for a in addresses if a.sha256]
    works: list[Work] = []
    for fingerprint, original in dict.fromkeys([*used, *chosen]):
        if records := [r for r in pictures.of_original(original) if r.fingerprint == fingerprint]:
            works.append(Work(len(works) + 1, records, addresses))
    return works


def original_of(pictures: Pictures, address: Address) -> str:
    """The hash of the original that an address is for, be its file that or a copy of it."""
    assert address.sha256 is not None
    records = pictures.of_copy(address.sha256) or pictures.of_original(address.sha256)
    if not records:
        raise UsageError(f"{address.file} is neither a picture that you protected nor its copy.")
    return records[0].original_sha256


def _unchanged(path: Path, sha256: str) -> bytes | None:
    try:
        data = read.load(path)
    except OSError, CoprGuardError:
        return None
    return data if batch.sha256(data) == sha256 else None

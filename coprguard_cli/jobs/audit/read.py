"""Stage 1 of an audit: measure each image, and find the artist's pictures in it. It has no key."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, display, find
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import private
from coprguard_cli.mark.canvas import Vector
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.version import Reading, Version
from coprguard_cli.matching.alignment import Match
from coprguard_cli.progress import Progress
from coprguard_cli.statistics import duplicates

HALF: np.dtype[Any] = np.dtype(np.float16)
"""Readings are kept in half precision, as a set may have ten thousand."""
SEARCH_SIDE = 1024
"""Short side, in pixels, at which an image is searched for the artist's pictures."""


class Originals(Protocol):
    """The artist's pictures, as a ledger or a folder holds them."""

    def find(self, image: Pixels) -> list[Match]: ...

    def copied_in(self, sha256: str) -> str | None:
        """The hash of the original whose protected copy is exactly this file."""

    def shape(self, original_sha256: str) -> tuple[int, int] | None:
        """Its height and width as it was marked, if it got a private layer."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """One of the artist's pictures in an image."""

    original_sha256: str
    transform: NDArray[np.float64] | None = None
    """(2, 3), from pixels of the picture's reference to pixels of the image as it was searched."""
    aligned: Reading | None = None
    """Of the image, once it is put back into the picture's frame."""
    private: Vector | None = None
    """A feature for each sign of the picture's private layer."""
    shape: tuple[int, int] | None = None
    """Of the picture, on which the number of those signs depends."""


@dataclass(frozen=True, slots=True)
class ReadImage:
    """Holds 10 kB, and no pixels."""

    name: str
    folder: str
    source: find.Found
    sha256: str
    reading: Reading
    traits: duplicates.Traits
    sightings: tuple[Sighting, ...]


Entry = ReadImage | batch.Unread


def read(
    paths: find.PathLike | Iterable[find.PathLike],
    version: Version,
    device: Device,
    progress: Progress,
    originals: Originals | None = None,
) -> list[Entry]:
    """An entry for each file. Raises if none is an image."""
    measure = partial(_measure, version, version.networks(device), originals)
    side = SEARCH_SIDE if originals else None
    entries = list(batch.each_image(paths, measure, progress, "Reading", side))
    if not images_in(entries):
        raise CoprGuardError(batch.nothing_readable(unread_in(entries)))
    return entries


def _measure(
    version: Version, networks: Networks, originals: Originals | None, image: batch.LoadedImage
) -> ReadImage:
    reading, sightings = _blind(version, networks, image.view), []
    if originals:
        sightings = [
            _sighting(version, networks, match, originals.shape(match.original_sha256))
            for match in originals.find(image.pixels)
        ]
        exact = originals.copied_in(image.sha256)
        if exact and all(found.original_sha256 != exact for found in sightings):
            sightings.insert(0, Sighting(exact))
    traits = duplicates.traits(image.view, reading.signature)
    about = image.name, str(image.folder), image.source, image.sha256
    return ReadImage(*about, reading, traits, tuple(sightings))


def _sighting(
    version: Version, networks: Networks, match: Match, shape: tuple[int, int] | None
) -> Sighting:
    """Read every layer of the aligned image, where the reference allows that."""
    if match.source != "original":  # a thumbnail is too coarse, and a copy holds the key
        return Sighting(match.original_sha256, match.transform)
    features = None
    if shape:
        features = private.Layer(match.reference, shape).repost_features(match.aligned, match.cover)
    aligned = _blind(version, networks, match.aligned)
    return Sighting(match.original_sha256, match.transform, aligned, features, shape)


def _blind(version: Version, networks: Networks, pixels: Pixels) -> Reading:
    """Read the layers that need no original."""
    reading = version.read(networks, display.shrink(pixels, version.view_side))
    return Reading(*(part.astype(HALF) for part in reading))


def images_in(entries: Iterable[Entry]) -> list[ReadImage]:
    return [entry for entry in entries if isinstance(entry, ReadImage)]


def unread_in(entries: Iterable[Entry]) -> list[batch.Unread]:
    return [entry for entry in entries if isinstance(entry, batch.Unread)]

"""What mark version 1 is made of. A change here would lose the marks in published pictures."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

MARK_VERSION = 1
TILE = 160
"""The signature layer works on square tiles of this side, as wide as the picture's short side."""
FRAME = 96
"""The picture layer works on the picture's centre square, at this side."""
WATERMARK_SIDE = FRAME // 2

Source = Literal["luma", "edges"]
LUMA, ORANGE, MAGENTA = 0, 1, 2


class Filter(NamedTuple):
    """One key sign adds or subtracts this: a plane of the picture, filtered, into a channel."""

    source: Source
    channel: int
    harmonic: int
    """Turns of the response around the origin of the spectrum."""
    sine: bool
    band: int
    """0 to 2 are wide and 3 to 5 narrow, coarse to fine; 6 and 7 are differences of narrow ones."""


def _filters() -> list[Filter]:
    rows: list[tuple[Source, tuple[int, ...], tuple[int, ...], tuple[int, ...]]] = [
        ("luma", (ORANGE, MAGENTA), (1, 2, 3, 4, 5, 6), (0, 1, 2)),
        ("luma", (ORANGE, MAGENTA), (7,), (1, 2)),
        ("edges", (ORANGE, MAGENTA), (1, 2, 3, 4), (0, 1)),
        ("edges", (LUMA,), (1, 2, 3, 4, 5, 6), (1, 2)),
        ("luma", (LUMA,), (6, 10), (3, 4, 5)),
    ]
    found = [
        Filter(source, channel, harmonic, sine, band)
        for source, channels, harmonics, bands in rows
        for channel in channels
        for harmonic in harmonics
        for band in bands
        for sine in (False, True)
    ]
    # Upright and level strokes swamp the cosines of these harmonics, alike in every band.
    for harmonic in (2, 4, 8):
        found += [Filter("luma", LUMA, harmonic, True, band) for band in (1, 3, 4, 5)]
        found += [Filter("luma", LUMA, harmonic, False, band) for band in (6, 7)]
    return found


FILTERS = _filters()
SIGNATURE_SIZE = len(FILTERS)
MIRROR = np.array([(-1) ** (f.harmonic + f.sine) for f in FILTERS], np.float32)
"""What a left-right mirror multiplies each feature by."""
IN_LUMA = np.array([f.channel == LUMA for f in FILTERS])


class Layers(NamedTuple):
    """A key's signs, each +1 or -1."""

    signature: Vector
    picture: Vector


class Reading(NamedTuple):
    """What the extractor finds in an image, without any key: a number for each sign."""

    signature: Vector
    picture: Vector
    mirrored: Vector
    """The picture layer of the mirrored image."""

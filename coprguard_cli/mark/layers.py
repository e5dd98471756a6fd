"""What mark version 1 is made of. A change here would lose the marks in published pictures."""

from collections.abc import Sequence
from itertools import product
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
    profile: int
    """How the response varies with frequency: flat, sloping or arched over the coarse bands (0 to
    2), the same over the fine ones (3 to 5), or the middle coarse band alone (6)."""
    amplitude: float
    """Its part of the budget. Only the embedder knows it, so it is not fixed by the version."""


def _filters() -> list[Filter]:
    """The budget goes where training was measured to pass on the most, for a generator's bias."""
    colours, both, sines, cosines = (ORANGE, MAGENTA), (False, True), (True,), (False,)
    even = 2, 4, 6, 8, 10
    rows: list[tuple[Source, Sequence[int], Sequence[int], Sequence[bool], Sequence[int], float]]
    rows = [
        ("luma", colours, (1, 2, 3, 5), both, (0,), 1.4),
        ("luma", colours, (4, 6), both, (0,), 1.0),
        ("luma", colours, (7,), both, (0,), 0.5),
        ("luma", colours, (1, 2, 3), both, (1,), 1.35),
        ("luma", colours, (4, 5), both, (1,), 0.6),
        ("luma", colours, (1, 2, 3), both, (2,), 0.7),
        ("edges", colours, (2, 3, 5), both, (0,), 1.05),
        ("edges", (MAGENTA,), (1, 4), both, (0,), 0.55),
        ("edges", (MAGENTA,), (3,), both, (1,), 0.8),
        ("edges", (LUMA,), (2, 3, 4, 5, 6), both, (0,), 0.6),
        ("edges", (LUMA,), (1, 3, 4), both, (1,), 0.5),
        ("luma", (LUMA,), even, both, (4, 5), 1.2),
        ("luma", (LUMA,), even, sines, (3,), 0.9),
        ("luma", (LUMA,), even, sines, (6,), 1.2),
        # Upright and level strokes swamp these cosines at the harmonics 2, 4 and 8.
        ("luma", (LUMA,), (6, 10), cosines, (3,), 0.7),
        ("luma", (LUMA,), (6, 10), cosines, (6,), 1.1),
    ]
    return [
        Filter(row[0], channel, harmonic, sine, profile, row[5])
        for row in rows
        for channel, harmonic, sine, profile in product(*row[1:5])
    ]


FILTERS = _filters()
SIGNATURE_SIZE = len(FILTERS)
MIRROR = np.array([(-1) ** (f.harmonic + f.sine) for f in FILTERS], np.float32)
"""What a left-right mirror multiplies each feature by."""
IN_LUMA = np.array([f.channel == LUMA for f in FILTERS])


def _weight(item: Filter) -> float:
    by_profile = (1.0, 1.6, 1.3, 0.9, 1.3, 2.0, 1.8)[item.profile]
    by_harmonic = {1: 0.7, 2: 0.85, 7: 0.45}.get(item.harmonic, 1.0)
    return by_profile * by_harmonic * (0.55 if item[:2] == ("edges", LUMA) else 1.0)


WEIGHTS = np.array([_weight(f) for f in FILTERS], np.float32)
"""How far each feature is trusted. A generator's own bias is smooth, and so is a picture's: both
are largest for flat profiles and low harmonics."""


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

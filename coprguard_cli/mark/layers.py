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


def _filters() -> list[Filter]:
    """Those that training was measured to pass on well, for the bias that generators have."""
    colours, both, sines = (ORANGE, MAGENTA), (False, True), (True,)
    rows: list[tuple[Source, Sequence[int], Sequence[int], Sequence[bool], Sequence[int]]] = [
        ("luma", colours, (1, 2, 3, 4, 5), both, (0, 1, 2)),
        ("luma", colours, (6, 7), both, (0, 1)),
        ("luma", colours, (9, 10), both, (0,)),
        ("edges", colours, (1, 2, 3, 5), both, (0,)),
        ("edges", (MAGENTA,), (1, 2, 3), both, (1, 2)),
        ("edges", (MAGENTA,), (4,), both, (0,)),
        ("edges", (LUMA,), (1, 2, 3), both, (1, 2)),
        ("edges", (LUMA,), (2, 3, 4, 5, 6), both, (0,)),
        ("edges", (LUMA,), (4,), both, (1,)),
        # Upright and level strokes swamp the flat cosines of the harmonics 2, 4 and 8.
        ("luma", (LUMA,), (6, 10), both, (3, 4, 5)),
        ("luma", (LUMA,), (4, 8), both, (4, 5)),
        ("luma", (LUMA,), (4, 8), sines, (3, 6)),
        ("luma", (LUMA,), (2,), sines, (3, 4, 5, 6)),
        ("luma", (LUMA,), (6,), both, (6,)),
    ]
    return [Filter(row[0], *rest) for row in rows for rest in product(*row[1:])]


FILTERS = _filters()
SIGNATURE_SIZE = len(FILTERS)
MIRROR = np.array([(-1) ** (f.harmonic + f.sine) for f in FILTERS], np.float32)
"""What a left-right mirror multiplies each feature by."""
IN_LUMA = np.array([f.channel == LUMA for f in FILTERS])


def _trust(item: Filter) -> float:
    by_profile = (1.0, 1.45, 2.0, 1.0, 1.4, 1.7, 1.7)[item.profile]
    by_harmonic = {1: 0.45, 2: 0.85, 3: 0.95}.get(item.harmonic, 1.2)
    return by_profile * by_harmonic * {LUMA: 0.7, ORANGE: 0.6, MAGENTA: 1.0}[item.channel]


GENERATED = np.array([_trust(f) for f in FILTERS], np.float32)
"""Weights for a model's samples. Training smooths the filters, and a generator's own bias is
smooth too, so both are largest for flat profiles and low harmonics. This evens them out."""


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

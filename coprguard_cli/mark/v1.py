"""What mark version 1 is made of. A change here would lose the marks in published pictures."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.keys import logos
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.canvas import Canvas, Vector
from coprguard_cli.mark.version import Reading, Search, Signs, Version

TILE, FRAME = 160, 96
WATERMARK_SIDE = FRAME // 2
LEVELS = 200
"""The signature is rounded to this many steps each way, so that sums can be counted."""
CLIP = 3.5
"""No feature counts for more than this many typical ones, or a style's own peaks would rule."""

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


def scrambler(seed: Seed) -> Vector:
    """The signs that turn the logo into the watermark, and back."""
    return seed.signs("mark 1 picture", WATERMARK_SIDE**2)


def _signs(seed: Seed) -> Signs:
    watermark = scrambler(seed) * logos.cells(seed.logo)
    return Signs(seed.signs("mark 1 signature", SIGNATURE_SIZE), watermark)


def _steps(reading: Reading, used: NDArray[np.bool_] | bool = True) -> Vector:
    """The signature's `used` features: weighted, clipped and rounded to whole numbers."""
    features = reading.signature * WEIGHTS * used
    present = np.sort(np.abs(features[features != 0]))
    middle = present[(len(present) - 1) // 2 : len(present) // 2 + 1]  # np.median is far slower
    limit = CLIP * (middle.sum() / len(middle)) if len(present) else 1.0
    steps: Vector = np.rint(np.clip(features / limit, -1, 1) * LEVELS).astype(np.float32)
    return steps


V1 = Version(
    number=1,
    private=False,
    view_side=384,
    canvas=Canvas(tile_side=TILE, least_overlap=20, frame_side=FRAME),
    searches=(
        Search("signature", "signature", 0.35, _steps),
        # Training with flips cancels the features that a mirror negates.
        Search("signature, after flips", "signature", 0.3, lambda r: _steps(r, MIRROR > 0)),
        Search("signature, luma alone", "signature", 0.25, lambda r: _steps(r, IN_LUMA)),
        Search("signature, mirrored", "signature", 0.05, lambda r: _steps(r) * MIRROR),
        Search("picture", "picture", 0.025, lambda r: r.picture),
        Search("picture, mirrored", "picture", 0.025, lambda r: r.mirrored),
    ),
    signs=_signs,
    score_scale=WATERMARK_SIDE,  # which makes the picture layer's score the paper's cosine
)

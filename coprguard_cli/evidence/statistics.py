"""From readings of images to a p-value.

A reading owes nothing to the key. If the images do not either, then the key's signs are fair
coin tosses whatever the images are, and the chance of each agreement can be worked out.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.mark.layers import (
    IN_LUMA,
    MIRROR,
    WATERMARK_SIDE,
    WEIGHTS,
    Layers,
    Reading,
    Vector,
)

Verdict = Literal["detected", "suspicious", "not_detected", "withheld"]

DETECTED, SUSPICIOUS = 1e-6, 1e-3
TAIL_FACTOR = 3.18
"""P(z >= t) <= 3.18 Q(t) for any weights on fair signs (Bentkus and Dzindzalieta, 2015)."""
MARGIN = 3.0
"""The exact count has no slack of its own, and people audit more than once."""
LEVELS = 200
"""The pooled signature is rounded to this many steps each way, so that sums can be counted."""
CLIP = 3.5
"""No feature counts for more than this many typical ones, or a style's own peaks would rule."""
SMALLEST_P = 1e-300
REPOST_Z = 6.0
"""Of one image's picture layer. Most reposts are far above it, and no sample has come near."""


class Search(NamedTuple):
    name: str
    layer: Literal["signature", "picture"]
    share: float
    """Of the chance of a false alarm. The shares add up to 1, which pays for searching."""


SEARCHES = (
    Search("signature", "signature", 0.35),
    Search("signature, after flips", "signature", 0.3),
    Search("signature, luma alone", "signature", 0.25),
    Search("signature, mirrored", "signature", 0.05),
    Search("picture", "picture", 0.025),
    Search("picture, mirrored", "picture", 0.025),
)


@dataclass(frozen=True)
class Finding:
    p_value: float
    """With every search paid for."""
    z: float
    search: str
    """The one that gave the p-value."""
    by_search: dict[str, float]
    """Each search's z."""


def verdict_for(p_value: float) -> Verdict:
    if p_value <= DETECTED:
        return "detected"
    return "suspicious" if p_value <= SUSPICIOUS else "not_detected"


def vectors(reading: Reading) -> list[Vector]:
    """What each search correlates with the key's signs."""
    weighted = reading.signature * WEIGHTS
    whole = _steps(weighted)
    flipped = _steps(weighted * (MIRROR > 0))  # training with flips cancels the other half
    luma = _steps(weighted * IN_LUMA)
    return [whole, flipped, luma, whole * MIRROR, reading.picture, reading.mirrored]


def _steps(features: Vector) -> Vector:
    present = np.abs(features[features != 0])
    limit = CLIP * np.median(present) if len(present) else 1.0
    steps: Vector = np.rint(np.clip(features / limit, -1, 1) * LEVELS).astype(np.float32)
    return steps


def z_scores(reading: Reading, signs: Layers) -> NDArray[np.float64]:
    """(searches,), or (searches, keys) if `signs` holds a row for each of several keys."""
    return np.array(
        [
            getattr(signs, search.layer) @ vector / (np.linalg.norm(vector) + 1e-12)
            for search, vector in zip(SEARCHES, vectors(reading), strict=True)
        ],
        np.float64,
    )


def score(z: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cosine with the watermark; or the signature's, scaled to the same spread, if higher."""
    best: NDArray[np.float64] = z.max(axis=0) / WATERMARK_SIDE
    return best


def has_picture_layer(z: NDArray[np.float64]) -> bool:
    """Its signs are independent of the signature's, so this is no way of picking by signature."""
    return bool(z[[search.layer == "picture" for search in SEARCHES]].max() >= REPOST_Z)


def score_p_value(image_score: float) -> float:
    """At most this share of keys give an unrelated image such a score."""
    return min(1.0, len(SEARCHES) * tail_bound(image_score * WATERMARK_SIDE))


def safe_threshold(rate: float) -> float:
    """The score whose p-value is `rate`."""
    return -NormalDist().inv_cdf(rate / len(SEARCHES) / TAIL_FACTOR) / WATERMARK_SIDE


def tail_bound(z: float) -> float:
    return max(SMALLEST_P, TAIL_FACTOR * math.erfc(z / math.sqrt(2)) / 2)


def exact_tail(steps: Vector, totals: Vector) -> NDArray[np.float64]:
    """The share of all keys whose signs, times the whole numbers `steps`, reach each total."""
    sizes = np.abs(steps).astype(int)
    chance = np.zeros(sizes.sum() + 1)  # of each sum of the steps that a key agrees with
    chance[0] = 1
    for size in sizes[sizes > 0]:
        chance[size:] += chance[:-size].copy()
        chance /= 2
    at_least = np.cumsum(chance[::-1])[::-1]
    return np.asarray(at_least[(np.rint(totals).astype(int) + sizes.sum()) // 2])


def p_values(reading: Reading, signs: Layers) -> NDArray[np.float64]:
    """Shaped like `z_scores`. Each is divided by its share, so the smallest is a valid p-value."""
    rows = []
    for search, vector, z in zip(SEARCHES, vectors(reading), z_scores(reading, signs), strict=True):
        if search.layer == "signature":
            tail = MARGIN * exact_tail(vector, signs.signature @ vector)
        else:
            tail = np.vectorize(tail_bound)(z)
        rows.append(tail / search.share)
    return np.array(rows)


def judge(pooled: Reading, signs: Layers, tries: int = 1) -> Finding:
    """`tries` pays for searches beyond these, such as other keys."""
    z, p = z_scores(pooled, signs), p_values(pooled, signs)
    best = int(p.argmin())
    by_search = {search.name: float(value) for search, value in zip(SEARCHES, z, strict=True)}
    return Finding(min(1.0, float(p[best]) * tries), float(z[best]), SEARCHES[best].name, by_search)


class Pool:
    """The mean reading of a set. The key plays no part in it."""

    def __init__(self) -> None:
        self.count = 0
        self._sums = [np.zeros(1)] * len(Reading._fields)

    def add(self, reading: Reading) -> None:
        self.count += 1
        self._sums = [total + part for total, part in zip(self._sums, reading, strict=True)]

    def __add__(self, other: "Pool") -> "Pool":
        both = Pool()
        both.count = self.count + other.count
        both._sums = [ours + theirs for ours, theirs in zip(self._sums, other._sums, strict=True)]
        return both

    def mean(self) -> Reading:
        return Reading(*((total / self.count).astype(np.float32) for total in self._sums))


def less(pooled: Reading, baseline: Reading) -> Reading:
    return Reading(*(ours - theirs for ours, theirs in zip(pooled, baseline, strict=True)))


def leans_on_key(baseline: Reading, signs: Layers) -> bool:
    """In either direction: subtracting images that oppose the key would fake a detection."""
    opposite = Reading(*(-part for part in baseline))
    return min(judge(side, signs, 2).p_value for side in (baseline, opposite)) <= SUSPICIOUS

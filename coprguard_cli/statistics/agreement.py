"""From readings of images to a p-value.

A reading owes nothing to the key. If the images do not either, then the key's signs are fair
coin tosses whatever the images are, and the chance of each agreement can be worked out.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.mark.canvas import Vector
from coprguard_cli.mark.version import Reading, Signs, Version

Verdict = Literal["detected", "suspicious", "not_detected", "withheld"]

DETECTED, SUSPICIOUS = 1e-6, 1e-3
TAIL_FACTOR = 3.18
"""P(z >= t) <= 3.18 Q(t) for any weights on fair signs (Bentkus and Dzindzalieta, 2015)."""
MARGIN = 3.0
"""The exact count has no slack of its own, and people audit more than once."""
SMALLEST_P = 1e-300
REPOST_Z = 6.0
"""Of one image's picture layer. Most reposts are far above it, and no sample has come near."""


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


def z_scores(version: Version, reading: Reading, signs: Signs) -> NDArray[np.float64]:
    """(searches,), or (searches, keys) if `signs` holds a row for each of several keys."""
    vectors = [search.vector(reading) for search in version.searches]
    return np.array(
        [
            getattr(signs, search.layer) @ vector / (np.linalg.norm(vector) + 1e-12)
            for search, vector in zip(version.searches, vectors, strict=True)
        ],
        np.float64,
    )


def score(version: Version, z: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cosine with the watermark; or the signature's, scaled to the same spread, if higher."""
    best: NDArray[np.float64] = z.max(axis=0) / version.score_scale
    return best


def has_picture_layer(version: Version, z: NDArray[np.float64]) -> bool:
    """Its signs are independent of the signature's, so this is no way of picking by signature."""
    return bool(z[[search.layer == "picture" for search in version.searches]].max() >= REPOST_Z)


def score_p_value(version: Version, image_score: float) -> float:
    """At most this share of keys give an unrelated image such a score."""
    return min(1.0, len(version.searches) * tail_bound(image_score * version.score_scale))


def safe_threshold(version: Version, rate: float) -> float:
    """The score whose p-value is `rate`."""
    return -NormalDist().inv_cdf(rate / len(version.searches) / TAIL_FACTOR) / version.score_scale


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


def p_values(version: Version, reading: Reading, signs: Signs) -> NDArray[np.float64]:
    """Shaped like `z_scores`. Each is divided by its share, so the smallest is a valid p-value."""
    rows = []
    for search, z in zip(version.searches, z_scores(version, reading, signs), strict=True):
        if search.layer == "signature":
            vector = search.vector(reading)
            tail = MARGIN * exact_tail(vector, signs.signature @ vector)
        else:
            tail = np.vectorize(tail_bound)(z)
        rows.append(tail / search.share)
    return np.array(rows)


def judge(version: Version, pooled: Reading, signs: Signs, tries: int = 1) -> Finding:
    """`tries` pays for searches beyond these, such as other keys."""
    z, p = z_scores(version, pooled, signs), p_values(version, pooled, signs)
    best = int(p.argmin())
    by_search = {
        search.name: float(value) for search, value in zip(version.searches, z, strict=True)
    }
    return Finding(
        min(1.0, float(p[best]) * tries), float(z[best]), version.searches[best].name, by_search
    )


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


def leans_on_key(version: Version, baseline: Reading, signs: Signs) -> bool:
    """In either direction: subtracting images that oppose the key would fake a detection."""
    opposite = Reading(*(-part for part in baseline))
    return (
        min(judge(version, side, signs, 2).p_value for side in (baseline, opposite)) <= SUSPICIOUS
    )

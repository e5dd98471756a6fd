"""From a reading to a p-value: how well it agrees with a key.

A reading owes nothing to the key. If the images do not either, then the key's signs are fair
coin tosses whatever the images are, and the chance of each agreement can be worked out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.version import Reading, Search, Signs, Version
from coprguard_cli.statistics import tails

Verdict = Literal["detected", "suspicious", "not_detected"]

DETECTED, SUSPICIOUS = 1e-6, 1e-3
"""The highest p-value of each verdict."""


@dataclass(frozen=True)
class Agreement:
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


def stacked(version: Version, seeds: Iterable[Seed]) -> Signs:
    """A row of signs for each seed, to test many keys at once."""
    return Signs(*map(np.array, zip(*map(version.signs, seeds), strict=True)))


def z_scores(version: Version, reading: Reading, signs: Signs) -> NDArray[np.float64]:
    """(searches,), or (searches, keys) for `stacked` signs."""
    return np.array([_z(search, reading, signs) for search in version.searches], np.float64)


def p_values(version: Version, reading: Reading, signs: Signs) -> NDArray[np.float64]:
    """Shaped like `z_scores`. Each is divided by its share, so the smallest is a valid p-value."""
    return np.array([_p_value(search, reading, signs) for search in version.searches])


def judge(version: Version, reading: Reading, signs: Signs, tries: float = 1) -> Agreement:
    """Test one reading in every search. `tries` pays for others, such as other keys."""
    return judge_each(version, [reading] * len(version.searches), signs, tries)


def judge_each(
    version: Version, readings: Sequence[Reading], signs: Signs, tries: float = 1
) -> Agreement:
    """Like `judge`, with a reading of its own for each search."""
    pairs = list(zip(version.searches, readings, strict=True))
    by_search = {search.name: float(_z(search, reading, signs)) for search, reading in pairs}
    p_value, name = min((float(_p_value(*pair, signs)), pair[0].name) for pair in pairs)
    return Agreement(min(1.0, p_value * tries), by_search[name], name, by_search)


def score(version: Version, z: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cosine with the watermark; or the signature's, scaled to the same spread, if higher."""
    best: NDArray[np.float64] = z.max(axis=0) / version.score_scale
    return best


def score_p_value(version: Version, image_score: float) -> float:
    """At most this share of keys give an unrelated image such a score."""
    return min(1.0, len(version.searches) * tails.bound(image_score * version.score_scale))


def safe_threshold(version: Version, rate: float) -> float:
    """The score whose p-value is `rate`."""
    return tails.z_for(rate / len(version.searches)) / version.score_scale


def _z(search: Search, reading: Reading, signs: Signs) -> NDArray[np.float32]:
    vector = np.asarray(search.vector(reading), np.float32)
    return np.asarray(getattr(signs, search.layer) @ vector / (np.linalg.norm(vector) + 1e-12))


def _p_value(search: Search, reading: Reading, signs: Signs) -> NDArray[np.float64]:
    """One search's p-value over its share. Exact for the signature, where the bound is loose."""
    if search.layer == "picture":
        return np.asarray(np.vectorize(tails.bound)(_z(search, reading, signs)) / search.share)
    vector = search.vector(reading)
    return tails.exact(vector, signs.signature @ vector) / search.share

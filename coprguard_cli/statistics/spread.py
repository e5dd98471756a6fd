"""Asks whether the mark is spread over a set, as training spreads it, or sits in some of it.

A repost carries the mark with no training at all, and not every repost is recognised. The key
ranks the images here, but only to take the best ones out, in a test that can only lower a verdict.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.mark.version import Reading, Signs, Version
from coprguard_cli.statistics import agreement, pools, tails
from coprguard_cli.statistics.agreement import SUSPICIOUS, Agreement

FEWEST_DROPPED = 4
"""So many images never carry a verdict, however small the set is."""
SPREAD_P = 1e-4
"""What the weaker half must reach for the whole set's p-value to stand."""


def weaker_half(version: Version, readings: Sequence[Reading], signs: Signs) -> Agreement | None:
    """Test what is left without the best-scoring half. None if too little is left.

    If at least half of the images owe nothing to the key, the half that scores lowest scores no
    more than they do, whatever the others are.
    """
    z = _z_scores(version, readings, signs)
    dropped = max(math.ceil(len(z) / 2), FEWEST_DROPPED)
    if dropped >= len(z):
        return None
    halves = [pools.mean(readings[i] for i in order[:-dropped]) for order in z.argsort(axis=0).T]
    return agreement.judge_each(version, halves, signs)


def carriers(version: Version, readings: Sequence[Reading], signs: Signs) -> list[int]:
    """The indices of the fewest best-scoring images without which the rest shows nothing."""
    ranked = np.argsort(-_z_scores(version, readings, signs).max(axis=1)).tolist()
    limit, fewest, most = tails.z_for(SUSPICIOUS), 1, len(ranked)
    while fewest < most:
        middle = (fewest + most) // 2
        rest = pools.mean(readings[index] for index in ranked[middle:])
        shows = agreement.z_scores(version, rest, signs).max() >= limit
        fewest, most = (middle + 1, most) if shows else (fewest, middle)
    return list(ranked[:fewest])


def _z_scores(version: Version, readings: Sequence[Reading], signs: Signs) -> NDArray[np.float64]:
    """(images, searches)."""
    return np.array([agreement.z_scores(version, reading, signs) for reading in readings])

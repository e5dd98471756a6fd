"""The chance that fair signs agree with a given vector at least so well."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.mark.canvas import Vector

TAIL_FACTOR = 3.18
"""P(z >= t) <= 3.18 Q(t) for any weights on fair signs (Bentkus and Dzindzalieta, 2015)."""
SMALLEST_P = 1e-300


def bound(z: float) -> float:
    """At most this share of all keys reach `z`, whatever the vector is."""
    return max(SMALLEST_P, TAIL_FACTOR * math.erfc(z / math.sqrt(2)) / 2)


def z_for(p_value: float) -> float:
    """The inverse of `bound`."""
    return -NormalDist().inv_cdf(p_value / TAIL_FACTOR)


def exact(steps: Vector, totals: Vector) -> NDArray[np.float64]:
    """The share of all keys whose signs, times the whole numbers `steps`, reach each total."""
    sizes = np.abs(steps).astype(int)
    chance = np.zeros(sizes.sum() + 1)  # of each sum of the steps that a key agrees with
    chance[0] = 1
    for size in sizes[sizes > 0]:
        chance[size:] += chance[:-size].copy()
        chance /= 2
    at_least = np.cumsum(chance[::-1])[::-1]
    return np.asarray(at_least[(np.rint(totals).astype(int) + sizes.sum()) // 2])

"""Averages readings. The key plays no part in it.

Pooling comes before the test, since a model's samples share a bias that does not average out: a
test across images would mistake it for the mark.
"""

from collections.abc import Iterable

import numpy as np

from coprguard_cli.mark.version import Reading


def mean(readings: Iterable[Reading]) -> Reading:
    totals, count = [np.zeros(1)] * len(Reading._fields), 0
    for reading in readings:
        totals = [total + part for total, part in zip(totals, reading, strict=True)]
        count += 1
    return Reading(*((total / count).astype(np.float32) for total in totals))


def normalised(reading: Reading) -> Reading:
    """Scale the signature to length 1, as the other parts are, so that every image weighs alike."""
    signature = reading.signature.astype(np.float32)
    return reading._replace(signature=signature / (np.linalg.norm(signature) + 1e-12))


def subtract(reading: Reading, baseline: Reading) -> Reading:
    return Reading(*(ours - theirs for ours, theirs in zip(reading, baseline, strict=True)))

"""Tests whether a set of images shows that a model learned one key's mark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.mark.version import Reading, Signs, Version
from coprguard_cli.statistics import agreement, looks, pools, spread
from coprguard_cli.statistics.agreement import SUSPICIOUS, Agreement

LEANING = SUSPICIOUS / 6
"""The p-value, in either direction, at which a baseline is refused."""
PLAIN_SHARE, BASELINE_SHARE, MEMORY_SHARE = 0.5, 0.25, 0.25
"""Of the chance of a false alarm: for a set by itself, for a set less a baseline, and for pictures
that a model reproduced from memory."""


@dataclass(frozen=True)
class ImageSet:
    """The readings of distinct images, and what the ledger adds to them."""

    given: Sequence[Reading]
    counted: Sequence[Reading] | None = None
    """Every batch that they touch, whole. None if that is just the given ones."""
    left_out: int = 0
    """Images of those batches that are not among the given ones."""
    look: int = 1
    price: float = looks.price_of_fresh(1)


@dataclass(frozen=True)
class SetTest:
    """What a set of images shows for one key."""

    p_value: float
    """With the searches, the looks and the other keys paid for."""
    p_value_if_generated: float
    """The same, were the mark not required to be spread over the set."""
    whole: Agreement
    """Of the given images, with no baseline and only the searches paid for."""
    weaker_half: Agreement | None
    less_baseline: Agreement | None


class _Tested(NamedTuple):
    whole: Agreement
    weaker_half: Agreement | None
    p_whole: float
    p_spread: float


def judge_set(version: Version, readings: Sequence[Reading], signs: Signs) -> Agreement:
    """Test images that are known to be generated, and were not chosen. Only searches are paid."""
    return agreement.judge(version, pools.mean(map(pools.normalised, readings)), signs)


def set_test(
    version: Version,
    suspects: ImageSet,
    baseline: ImageSet | None,
    signs: Signs,
    *,
    keys: float = 1,
    generated: bool = False,
) -> SetTest:
    """Test a set for training. Unless it is known to be `generated`, the mark must be spread.

    `keys` is how many the artist has.
    """
    price = suspects.price * keys
    tests = [_test(version, suspects, None, signs, price / PLAIN_SHARE, generated)]
    if baseline:
        check_baseline(version, baseline.given, signs)
        price *= baseline.price / BASELINE_SHARE
        tests.append(_test(version, suspects, baseline, signs, price, generated))
    return SetTest(
        p_value=min(test.p_spread for test in tests),
        p_value_if_generated=min(test.p_whole for test in tests),
        whole=tests[0].whole,
        weaker_half=tests[0].weaker_half,
        less_baseline=tests[1].whole if baseline else None,
    )


def memory_p_value(reposts_p_value: float, tried: float) -> float:
    """The p-value of training, from generated images that would otherwise be reposts.

    The reposts' p-value has paid n for being the best of n. With n + 1 more, the reciprocals of the
    prices of all the images that will ever be tried add up to 1.
    """
    return min(1.0, reposts_p_value * (tried + 1) / MEMORY_SHARE)


def check_baseline(version: Version, readings: Sequence[Reading], signs: Signs) -> None:
    """Refuse a baseline that leans either way, as subtracting it could plant the key."""
    opposite = Signs(*(-layer for layer in signs))
    if min(judge_set(version, readings, s).p_value for s in (signs, opposite)) <= LEANING:
        raise CoprGuardError(
            "The baseline is refused, as it correlates with your key itself: use fresh images "
            "from a model that never saw your marked pictures, or leave --baseline out."
        )


def _test(
    version: Version,
    suspects: ImageSet,
    baseline: ImageSet | None,
    signs: Signs,
    price: float,
    generated: bool,
) -> _Tested:
    """Test the given images, and their whole batches. The higher p-value counts.

    The batches make the p-value valid; the given images keep the verdict about this set.
    """
    sets = [_normalised(suspects.given, baseline.given if baseline else None)]
    if suspects.counted or (baseline and baseline.counted):
        base = (baseline.counted or baseline.given) if baseline else None
        sets.append(_normalised(suspects.counted or suspects.given, base))
    wholes = [agreement.judge(version, pools.mean(readings), signs) for readings in sets]
    p_whole = min(1.0, price * max(whole.p_value for whole in wholes))
    if generated or p_whole > SUSPICIOUS:
        return _Tested(wholes[0], None, p_whole, p_whole)
    halves = [spread.weaker_half(version, readings, signs) for readings in sets]
    p_halves = price * max(half.p_value if half else 1.0 for half in halves)
    p_spread = p_whole if p_halves <= spread.SPREAD_P else min(1.0, max(p_whole, p_halves))
    return _Tested(wholes[0], halves[0], p_whole, p_spread)


def _normalised(readings: Sequence[Reading], baseline: Sequence[Reading] | None) -> list[Reading]:
    """The readings at equal weight, less the baseline's mean if there is one."""
    normalised = [pools.normalised(reading) for reading in readings]
    if baseline is None:
        return normalised
    bias = pools.mean(map(pools.normalised, baseline))
    return [pools.subtract(reading, bias) for reading in normalised]

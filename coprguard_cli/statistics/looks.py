"""The price of choosing what to test, among all that was ever audited on this computer.

A look is an audit that brought something new, and a batch is the new images of one folder in one
look. Every possible choice of batches has a price, and the reciprocals of all the prices add up
to 1. So if each choice's p-value is multiplied by its price, the chance that any audit ever
reaches a level falsely is within that level, however the choices were made (the union bound).
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

HIGHEST_PRICE = 10**300


class Choice(NamedTuple):
    """What a set takes from one look."""

    look: int
    """From 1 up."""
    batches: int = 1
    """How many the look has."""
    left_out: int = 0
    """How many of those are not taken."""


def price(choices: Iterable[Choice]) -> float:
    """What the p-value of a set made of these choices is multiplied by."""
    taken = list(choices)
    last = max(choice.look for choice in taken)
    total = last * (last + 1) * _ways(last - 1, len(taken) - 1, most=last - 1)
    for choice in taken:
        total *= _ways(choice.batches, choice.left_out, most=choice.batches - 1)
    return float(min(total, HIGHEST_PRICE))


def price_of_fresh(look: int) -> float:
    """The price of testing all of one look, and nothing else."""
    return price([Choice(look)])


def _ways(among: int, chosen: int, most: int) -> int:
    """The price of choosing some of `among` things, where up to `most` may be chosen.

    Choosing none is what people usually do, and has half of the chance. The other sizes share the
    other half equally, and so do the choices of one size.
    """
    if not most:
        return 1
    return 2 * most * math.comb(among, chosen) if chosen else 2

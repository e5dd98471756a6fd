"""Finds any of many pictures in an image: the index proposes, features place, and pixels decide."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from coprguard_cli import workers
from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import alignment, features, placing, reference
from coprguard_cli.matching.alignment import Hit, Match
from coprguard_cli.matching.features import FEATURE, Features, Query
from coprguard_cli.matching.index import Index
from coprguard_cli.matching.reference import Reference

LEAST_VOTES, ALWAYS_TRIED, TRIED_FEATURES = 1.0, 2, 1_200
"""A picture with fewer votes is tried only if it is among the first two, or among the first
1,200 / n for a suspect with n features: a plain image gives few votes, and is quick to try."""
PATIENCE, FAILED_COMPARISON = 16, 3
"""The search ends after 16 misses in a row. A failed comparison takes longer, and counts as 3."""
MOST_VERSIONS = 8
"""Of one picture, at one place in the image."""
SAME_PLACE = 0.8
"""The share of one picture's place that must lie in another's for the two to be rivals."""
CLEARLY_BETTER = 0.05
"""The lead in likeness by which a picture puts its rivals out."""


class Finder:
    """Threads may share it. `load` gives the picture of a number in the index, if it still can."""

    def __init__(self, index: Index, load: Callable[[int], Reference | None]) -> None:
        self._index, self._load = index, load

    @classmethod
    def of(cls, references: Mapping[str, bytes]) -> Self:
        """For references by their originals' SHA-256, with no ledger."""
        names = list(references)

        def load(number: int) -> Reference:
            return Reference(names[number], reference.pixels(references[names[number]]))

        found = workers.in_order(lambda number: describe(load(number).pixels), range(len(names)))
        return cls(_index(list(found)), load)

    def find(self, rgb: Pixels) -> list[Match]:
        """The pictures that an image shows, best first.

        There is one for each place in the image, or several if they are versions of one picture
        that the image fits equally: only the mark can tell those apart.
        """
        if self._index.empty or min(rgb.shape[:2]) < alignment.SMALLEST_SIDE_PX:
            return []
        found = self._hits(alignment.grey(rgb))
        best: dict[str, Hit] = {}  # a symmetrical picture is found mirrored too
        for hit in sorted(found, key=lambda one: -one.comparison.likeness):
            if not _outdone(hit, found):
                best.setdefault(hit.reference.original_sha256, hit)
        return [alignment.match(hit, rgb) for hit in best.values()]

    def _hits(self, grey: Pixels) -> list[Hit]:
        found: list[Hit] = []
        misses = 0
        for number, query in self._candidates(grey):
            if misses >= PATIENCE:
                break
            placement = placing.estimate(self._index.features_of(number), query)
            if not placement or len(_rivals(placement.places, found)) >= MOST_VERSIONS:
                misses += 1
                continue
            picture = self._load(number)
            hit = picture and alignment.confirm(picture, grey, placement.transform)
            if hit:
                found.append(hit)
                misses = 0
            else:
                misses += FAILED_COMPARISON
        return found

    def _candidates(self, grey: Pixels) -> Iterator[tuple[int, Query]]:
        """Pictures by their votes, each with the suspect as it is or mirrored."""
        queries = features.of_suspect(grey)
        votes = np.array([self._index.votes(query) for query in queries])
        affordable = TRIED_FEATURES // max(len(queries[0].codes), 1)
        count = max(ALWAYS_TRIED, affordable, int(np.count_nonzero(votes >= LEAST_VOTES)))
        for cell in np.argsort(-votes, axis=None, kind="stable")[:count]:
            side, number = divmod(int(cell), votes.shape[1])
            yield number, queries[side]


def describe(rgb: Pixels) -> Features:
    return features.of_picture(alignment.grey(rgb))


def _rivals(places: features.Places, hits: Sequence[Hit]) -> list[Hit]:
    return [other for other in hits if other.holds(places).mean() > SAME_PLACE]


def _outdone(hit: Hit, others: Sequence[Hit]) -> bool:
    bar = hit.comparison.likeness + CLEARLY_BETTER
    return any(rival.comparison.likeness > bar for rival in _rivals(hit.places(), others))


def _index(found: Sequence[Features]) -> Index:
    return Index(np.concatenate([np.empty(0, FEATURE), *found]), np.array([*map(len, found)], int))

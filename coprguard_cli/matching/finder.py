"""Finds any of many pictures in an image: the index proposes, features place, and pixels decide."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np

from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import alignment, features, placing, reference
from coprguard_cli.matching.alignment import Match, Sighting
from coprguard_cli.matching.features import FEATURE, Features
from coprguard_cli.matching.index import Index
from coprguard_cli.matching.placing import Placement
from coprguard_cli.matching.reference import Reference

CANDIDATES = 12
LEAST_SUPPORT = 4
MOST_FAILURES = 4
CLEARLY_BETTER, SAME_PLACE = 0.05, 0.8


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

        return cls(_index([describe(load(number).pixels) for number in range(len(names))]), load)

    @classmethod
    def of_pixels(cls, rgb: Pixels) -> Self:
        return cls(_index([describe(rgb)]), lambda _: Reference("", rgb))

    def find(self, rgb: Pixels) -> list[Match]:
        """The pictures that an image shows, best first.

        There is one for each place in the image, or several if they are versions of one picture
        that the image fits equally: only the mark can tell those apart.
        """
        grey = alignment.grey(rgb)
        sightings: list[Sighting] = []
        failures = 0
        for number, placement in self._placements(grey):
            picture = self._load(number)
            sighting = picture and alignment.confirm(picture, grey, placement.transform)
            if sighting and sighting.comparison.same:
                sightings.append(sighting)
            elif (failures := failures + 1) == MOST_FAILURES:
                break
        sightings.sort(key=lambda sighting: -sighting.comparison.likeness)
        return [alignment.match(s, rgb) for s in sightings if not _outdone(s, sightings)]

    def _placements(self, grey: Pixels) -> list[tuple[int, Placement]]:
        queries = features.of_suspect(grey)
        votes = np.array([self._index.votes(query) for query in queries])
        placements = []
        for cell in np.argsort(-votes, axis=None)[:CANDIDATES]:
            side, number = divmod(int(cell), votes.shape[1])
            placement = placing.place(self._index.features_of(number), queries[side])
            if placement and placement.support >= LEAST_SUPPORT:
                placements.append((number, placement))
        return sorted(placements, key=lambda pair: -pair[1].support)


def describe(rgb: Pixels) -> Features:
    return features.of_picture(alignment.grey(rgb))


def _outdone(sighting: Sighting, others: Sequence[Sighting]) -> bool:
    """Whether another picture fits the same place clearly better."""
    bar = sighting.comparison.likeness + CLEARLY_BETTER
    rivals = (other for other in others if other.comparison.likeness > bar)
    return any(rival.holds(sighting.places()).mean() > SAME_PLACE for rival in rivals)


def _index(found: Sequence[Features]) -> Index:
    return Index(np.concatenate([np.empty(0, FEATURE), *found]), np.array([*map(len, found)], int))

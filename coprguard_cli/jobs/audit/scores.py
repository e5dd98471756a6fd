"""How well a single image agrees with a key."""

from typing import NamedTuple

from coprguard_cli.jobs.audit.read import ReadImage, Sighting
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark import private
from coprguard_cli.mark.version import Reading, Version
from coprguard_cli.statistics import agreement, tails


class Score(NamedTuple):
    value: float
    p_value: float
    """With all that was tried on this image paid for, but not other images or keys."""
    by_original: dict[str, float]
    """The same for each picture in it, since one in a collage says nothing of the others."""


class Scorer:
    """Scores images for one key."""

    def __init__(self, version: Version, seed: Seed) -> None:
        self._version, self._seed, self._signs = version, seed, version.signs(seed)

    def __call__(self, image: ReadImage) -> Score:
        """The best z of the image as it is, and of each picture in it once that is aligned."""
        as_it_is = self._blind(image.reading)
        of_sightings = [self._in_frame(found) for found in image.sightings]
        every = [*as_it_is, *(z for of_one in of_sightings for z in of_one)]

        def p_value(z: list[float]) -> float:
            return min(1.0, len(every) * tails.bound(max(z, default=0.0)))

        by_original = dict[str, float]()
        for found, z in zip(image.sightings, of_sightings, strict=True):
            own = p_value(every if len(of_sightings) == 1 else z)
            by_original[found.original_sha256] = min(own, by_original.get(found.original_sha256, 1))
        return Score(max(every) / self._version.score_scale, p_value(every), by_original)

    def _blind(self, reading: Reading) -> list[float]:
        return [float(z) for z in agreement.z_scores(self._version, reading, self._signs)]

    def _in_frame(self, found: Sighting) -> list[float]:
        z = self._blind(found.aligned) if found.aligned else []
        if found.shape and found.private is not None:
            signs = private.signs(self._seed, found.original_sha256, found.shape)
            z.append(private.z(signs, found.private))
        return z

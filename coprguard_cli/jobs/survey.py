"""Reads a set of images once, and weighs it against a key. Audit, calibrate and verify share it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import picking
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.version import Reading, Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import copies
from coprguard_cli.progress import Progress
from coprguard_cli.statistics import agreement
from coprguard_cli.statistics.agreement import Finding, Pool

CopyFinder = Callable[[str, Pixels, NDArray[np.float64]], str | None]
"""From an image's hash, thumbnail and z-scores to the name of the original that it copies."""
UNRECORDED = "a picture that is not in the ledger"


@dataclass(frozen=True, slots=True)
class Surveyed:
    name: str
    path: Path
    sha256: str
    scores: NDArray[np.float64]
    """For each key."""
    traits: picking.Traits
    copy_of: str | None


@dataclass
class Survey:
    """Holds under a kilobyte for each image."""

    entries: list[Surveyed | batch.Unread] = field(default_factory=list)
    copies: Pool = field(default_factory=Pool)
    others: Pool = field(default_factory=Pool)

    @property
    def images(self) -> list[Surveyed]:
        return [entry for entry in self.entries if isinstance(entry, Surveyed)]

    @property
    def unread(self) -> list[batch.Unread]:
        return [entry for entry in self.entries if isinstance(entry, batch.Unread)]

    @property
    def subject(self) -> Literal["images", "copies"]:
        """Copies say nothing about training, so they count only when there is nothing else."""
        return "images" if self.others.count else "copies"

    def place(self, unrecorded: Pool) -> None:
        """Among other images they are taken for reposts, which must not convict the rest. Alone,
        they may be the work of a model that was trained on whole frames."""
        if self.others.count:
            self.copies += unrecorded
            return
        self.others = unrecorded
        for index, entry in enumerate(self.entries):
            if isinstance(entry, Surveyed) and entry.copy_of == UNRECORDED:
                self.entries[index] = replace(entry, copy_of=None)

    def pooled(self) -> Reading:
        return (self.others if self.others.count else self.copies).mean()


def stacked(seeds: Iterable[Seed]) -> Signs:
    """A row of signs for each seed."""
    return Signs(*map(np.array, zip(*(CURRENT.signs(seed) for seed in seeds), strict=True)))


def survey(
    paths: find.PathLike | Iterable[find.PathLike],
    seeds: list[Seed],
    networks: Networks,
    progress: Progress,
    find_copy: CopyFinder = lambda digest, thumbnail, z: None,
) -> Survey:
    signs = stacked(seeds)

    def study(image: batch.Seen) -> tuple[Reading, Surveyed]:
        reading, small = CURRENT.read(networks, image.view), copies.thumbnail(image.view)
        z, traits = (
            agreement.z_scores(CURRENT, reading, signs),
            picking.traits(small, reading.signature),
        )
        scores, original = agreement.score(CURRENT, z), find_copy(image.sha256, small, z)
        return reading, Surveyed(image.name, image.path, image.sha256, scores, traits, original)

    result, unrecorded = Survey(), Pool()
    pools = {None: result.others, UNRECORDED: unrecorded}
    for outcome in batch.each_image(paths, study, progress, "Reading"):
        if isinstance(outcome, batch.Unread):
            result.entries.append(outcome)
        else:
            reading, entry = outcome
            pools.get(entry.copy_of, result.copies).add(reading)
            result.entries.append(entry)
    result.place(unrecorded)
    if not result.images:
        raise CoprGuardError(batch.nothing_readable(result.unread))
    return result


@dataclass(frozen=True)
class Weighing:
    alone: Finding
    less_baseline: Finding | None

    @property
    def best(self) -> Finding:
        return min(self.alone, self.less_baseline or self.alone, key=lambda found: found.p_value)


def weigh(suspects: Survey, baseline: Survey | None, seed: Seed, keys: int) -> Weighing:
    """`keys` is how many were tried. Trying with and without a baseline is paid for too."""
    signs, pooled = CURRENT.signs(seed), suspects.pooled()
    if baseline is None:
        return Weighing(agreement.judge(CURRENT, pooled, signs, keys), None)
    if agreement.leans_on_key(CURRENT, baseline.pooled(), signs):
        raise CoprGuardError(
            "The baseline is refused, as it correlates with your key itself: use fresh images "
            "from a model that never saw your marked pictures, or leave --baseline out."
        )
    less = agreement.less(pooled, baseline.pooled())
    return Weighing(
        *(agreement.judge(CURRENT, reading, signs, 2 * keys) for reading in (pooled, less))
    )

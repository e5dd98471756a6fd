"""Reads the private layer out of a model's weights, with the unmarked originals and no key."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coprguard_cli.generators import search, trials
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.metadata import Training
from coprguard_cli.generators.originals import Original, Probed
from coprguard_cli.generators.response import MOVES_PX, PULL_DRAWS, PULL_RATIOS, Responses
from coprguard_cli.generators.suspect import Suspect
from coprguard_cli.generators.work import Work
from coprguard_cli.progress import Progress

TRAINERS_SIDES = 512, 768, 1024
SMALLEST_SIDE = 128
"""In pixels. Below this a picture has no room for its signs."""


@dataclass(frozen=True)
class Effort:
    encodings: float
    passes: float
    """Of the denoiser, over two latents at once."""


class Probe:
    def __init__(
        self,
        suspect: Suspect,
        originals: Sequence[Original],
        training: Training,
        caption: str,
        work: Work,
        progress: Progress,
    ) -> None:
        self._originals, self._progress = originals, progress
        self._at = "Reading the prompt", 0, 0
        self._gauge = Responses(suspect, originals, caption, work, lambda: progress(*self._at))
        self._ways = search.ways(training, sides(suspect.model), suspect.model.unit)
        self._try_flips = training.flips is None

    def run(self) -> list[Probed]:
        """A row for each original, in their order."""
        gauge, count = self._gauge, len(self._originals)
        way = search.choose(
            gauge,
            self._ways,
            try_flips=self._try_flips,
            done=lambda done, total: self._stage("Finding how it was trained", done, total),
        )
        views: list[dict[Framing, float]] = []
        for picture in range(count):
            self._stage("Looking for your pictures in it", picture, count)
            views.append({at: gauge.peak(picture, at) for at in search.views(gauge, picture, way)})
        floor, found = _noise_floor([peak for peaks in views for peak in peaks.values()]), []
        for picture, peaks in enumerate(views):
            self._stage("Probing", picture, count)
            rows = [
                (p - floor) * gauge.features(picture, at) for at, p in peaks.items() if p > floor
            ]
            model, base = np.array(rows, np.float32).sum(0) if rows else (None, None)
            best = max(peaks, key=peaks.__getitem__)
            found.append(
                Probed(self._originals[picture], best, gauge.gap(picture, best), model, base)
            )
        return found

    def effort(self) -> tuple[Effort, Effort]:
        """The least and the most that `run` may take, were every picture remembered."""
        count = len(self._originals)
        steps = np.array(
            [
                np.mean([search.steps(self._gauge, p, w) for p in range(count)], 0)
                for w in self._ways
            ]
        )
        choosing = np.zeros(2)
        if self._ways[1:] or self._try_flips:
            choosing = count + min(count, search.PILOTS) * (
                steps.sum(0) + steps.max(0) * self._try_flips
            )
        passes, views = len(PULL_RATIOS) * PULL_DRAWS, 1 + self._ways[0].flips
        pairs = 2 * len(MOVES_PX), len(trials.CODES)
        drawing, painting = np.array([[2 * number, passes] for number in pairs]) * views
        least = choosing + count * (steps.min(0) + drawing)
        most = choosing + count * (steps.max(0) + painting) * (1 + self._try_flips)
        return Effort(least[0], 2 * least[1]), Effort(most[0], 2 * most[1])

    def _stage(self, stage: str, done: int, total: int) -> None:
        self._at = stage, done, total
        self._progress(*self._at)


def sides(model: Generator) -> list[int]:
    """Those at which a model may have been trained, its own first."""
    usual = TRAINERS_SIDES if model.pipeline and model.side in TRAINERS_SIDES else ()
    return list(dict.fromkeys([max(model.side, SMALLEST_SIDE), *usual]))


def _noise_floor(peaks: list[float]) -> float:
    """A picture that was never trained on peaks up or down by chance, and the dips tell by how
    much. Most of a portfolio is in no training set, and would otherwise dilute the rest."""
    dips = [peak for peak in peaks if peak < 0]
    return float(np.sqrt(np.mean(np.square(dips)))) if dips else 0.0

"""How a model and its base respond to one crop of an unmarked picture.

Noise is added, and each guesses the clean picture. A model that learned the marked copy by heart
guesses better than its base (the gap), and errs towards that copy (the pull).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import trials
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.generator import Generator, stack
from coprguard_cli.generators.originals import Original
from coprguard_cli.generators.pull import Reader
from coprguard_cli.generators.suspect import Suspect
from coprguard_cli.generators.work import Work
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import private
from coprguard_cli.mark.canvas import Vector

GAP_RATIOS = (0.35,)
PULL_RATIOS, PULL_DRAWS = (0.2, 0.35, 0.6), 2
"""Noise over picture: about Stable Diffusion's timesteps 40, 100 and 210. And the draws at each."""
MOVES_PX = 0.35, 1.0
"""A drawing is also encoded this far across and down, both ways. A move about as small as the
mark's stirs the autoencoder as the mark does, and a whole pixel stands out more from the chaos."""
WARP_SPREAD_CELLS = 0.375
"""How far one sign of the warp reaches beyond its cell: a sigma, in such cells."""
LONGEST_STRIP = 2
"""In crops. A longer frame is not encoded whole."""


class Responses:
    """A `search.Gauge` for real models. `tick` is called before each run of a network."""

    def __init__(
        self,
        suspect: Suspect,
        originals: Sequence[Original],
        caption: str,
        work: Work,
        tick: Callable[[], None],
    ) -> None:
        self.cell, self.period = suspect.model.cell, suspect.model.period
        self.sizes: Sequence[tuple[int, int]] = [original.shape[::-1] for original in originals]
        self._originals, self._caption, self._work, self._tick = originals, caption, work, tick
        self._model = suspect.model
        self._sides = [(side, side.condition(caption)) for side in (suspect.model, suspect.base)]
        self._shown = lru_cache(8)(lambda picture: originals[picture].pixels())
        self._without_alpha = lru_cache(8)(lambda picture: originals[picture].without_alpha())

    def is_transparent(self, picture: int) -> bool:
        return self._without_alpha(picture) is not None

    def gap(self, picture: int, at: Framing, *, sliding: bool = False) -> float:
        """`sliding` cuts the crop out of the whole frame's latent, which saves most encoding."""

        def compute() -> float:
            latent = self._cut(picture, at) if sliding else self._encode(picture, at)
            errors = self._errors(picture, at, latent, GAP_RATIOS)
            model, base = (float(error.square().mean()) for error in errors)
            return 1 - model / base

        return float(self._work.numbers(self._name("gap", picture, at, sliding), compute))

    def peak(self, picture: int, at: Framing) -> float:
        half = max(1, self.cell // 2)
        return self.gap(picture, at) - self.gap(picture, at.nudged(half, half))

    def features(self, picture: int, at: Framing) -> Vector:
        """Two rows of length 1: from the model's own pull, and from the base's."""
        name = self._name("features", picture, at)
        return self._work.numbers(name, lambda: self._features(picture, at))

    def _features(self, picture: int, at: Framing) -> list[Vector]:
        latent, pixels = self._encode(picture, at), self._pixels(picture, at)
        model, base = (
            [_planes(draws.mean((0, 1))) for draws in errors.split(PULL_DRAWS)]
            for errors in self._errors(picture, at, latent, sorted(PULL_RATIOS * PULL_DRAWS))
        )
        tone_cell, warp_cell, _ = (min(at.scaled) / cells / self.cell for cells in private.CELLS)
        reader = Reader(at.apply(pixels), _planes(latent), max(1.0, tone_cell))
        layer = private.Layer(self._shown(picture), self._originals[picture].shape)
        slopes = [0 * _planes(latent)] * 2
        if layer.masks.drawing:
            slopes = [self._slope(pixels, at, axis) for axis in np.eye(2, dtype=np.float32)]
        is_painting = layer.masks.drawing <= trials.MOST_DRAWING
        tried = trials.Trials(layer, pixels, at) if is_painting else None
        changes = [self._difference(*pair) for pair in tried.pairs()] if tried else []

        def row(errors: list[Vector], explained_by: list[Vector]) -> Vector:
            pull = reader.pull(
                np.tensordot(np.array(PULL_RATIOS, np.float32) ** -0.5, errors, 1), explained_by
            )
            moved = reader.along(pull, slopes, WARP_SPREAD_CELLS * warp_cell)
            planes = [reader.brighter(pull), *moved]
            found = _unit(layer.model_features(*map(at.undo, planes)))
            if tried:  # they read a faint memory better, and the filter a strong one
                found += _unit(tried.features(reader.along(pull, changes)))
            return _unit(found)

        return [row(model, base), row(base, [])]

    def _slope(self, pixels: Pixels, at: Framing, axis: Vector) -> Vector:
        """The latent's change for each pixel that the original is read further along an axis."""
        slopes = []
        for distance in MOVES_PX:
            move = axis * distance * len(pixels) / at.scaled[1]
            crops = (at.apply(_moved(pixels, way * move)) for way in (1, -1))
            slopes.append(self._difference(*crops) / (2 * distance))
        return np.asarray(np.mean(slopes, 0))

    def _difference(self, first: Pixels, second: Pixels) -> Vector:
        self._tick()
        return _planes(self._model.difference(Image.fromarray(first), Image.fromarray(second)))

    def _name(self, kind: str, picture: int, *details: object) -> tuple[object, ...]:
        original = self._originals[picture]
        return kind, original.sha256, original.shape, self._caption, *details

    def _encode(self, picture: int, at: Framing) -> Tensor:
        self._tick()
        return self._model.encode(Image.fromarray(at.apply(self._pixels(picture, at))))

    def _pixels(self, picture: int, at: Framing) -> Pixels:
        colour = self._without_alpha(picture) if at.without_alpha else None
        return self._shown(picture) if colour is None else colour

    def _cut(self, picture: int, at: Framing) -> Tensor:
        if max(at.scaled) > LONGEST_STRIP * max(at.bucket):
            return self._encode(picture, at)
        strip = at.slid(at.offset % self.cell)
        width, height = at.scaled[0] - strip.left, at.scaled[1] - strip.top
        whole = width - width % self.cell, height - height % self.cell
        return self._window(self._encode(picture, replace(strip, bucket=whole)), at)

    def _window(self, planes: Tensor, at: Framing) -> Tensor:
        left, top, width, height = (n // self.cell for n in (at.left, at.top, *at.bucket))
        return planes[..., top : top + height, left : left + width]

    def _errors(
        self, picture: int, at: Framing, latent: Tensor, ratios: Sequence[float]
    ) -> list[Tensor]:
        """Each side's guess less the picture: (draws, 2, channels, height, width).

        Each draw is used with both signs, so that the noise cancels to first order. It is fixed to
        the picture and not to the crop, so that crops differ in nothing else. For the same reason
        SDXL is not told where the crop lies.
        """
        original = self._originals[picture]
        chance = torch.Generator().manual_seed(int(original.sha256[:8], 16))
        frame = (side // self.cell + 2 for side in reversed(at.scaled))
        draws = self._window(torch.randn(len(ratios), len(latent), *frame, generator=chance), at)
        errors = []
        for side, condition in self._sides:
            guesses = []
            for ratio, noise in zip(ratios, draws, strict=True):
                self._tick()
                guesses.append(_guess(side, latent, noise, ratio, condition))
            errors.append(torch.stack(guesses) - latent)
        return errors


@torch.no_grad()
def _guess(
    side: Generator, latent: Tensor, noise: Tensor, ratio: float, told: dict[str, Tensor]
) -> Tensor:
    times = torch.tensor([side.schedule.time_at(ratio)] * 2)
    noisy = side.schedule.noised(latent, torch.stack([noise, -noise]), times)
    output = side.predict(noisy, times, stack([told, told])).cpu()
    if not output.isfinite().all():
        raise CoprGuardError("The model gives no numbers on this device: try --device cpu.")
    return side.schedule.clean_guess(noisy, output, times)


def _moved(pixels: Pixels, move: Vector) -> Pixels:
    """Each pixel is taken from this far across and down."""
    matrix = np.column_stack([np.eye(2), -move])
    return cv2.warpAffine(pixels, matrix, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _unit(values: Vector) -> Vector:
    return np.asarray(values / (np.linalg.norm(values) + 1e-12))


def _planes(latent: Tensor) -> Vector:
    return np.asarray(latent.permute(1, 2, 0).contiguous().numpy())

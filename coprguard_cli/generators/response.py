"""How a model and its base respond to one crop of an unmarked picture.

Noise is added, and each guesses the clean picture. A model that learned the marked copy by heart
guesses better than its base (the gap), and errs towards that copy (the pull).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators.autoencoder import to_tensor
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.generator import Generator, stack
from coprguard_cli.generators.originals import Original
from coprguard_cli.generators.suspect import Suspect
from coprguard_cli.generators.work import Work
from coprguard_cli.mark import private
from coprguard_cli.mark.canvas import Vector, blurred

GAP_RATIOS = (0.35,)
PULL_RATIOS = (0.25, 0.25, 0.35, 0.35, 0.47, 0.47)
"""Noise over picture, for each draw: Stable Diffusion's timesteps 60, 100 and 150."""
DETAIL_CELLS, LATENT_ENERGY_CELLS = 1.5, 2.0
SMOOTHING_CELLS, PIXEL_ENERGY_CELLS = 0.25, 0.5
"""Sigmas of the filters on the pull and on its pixels, in cells of the private layer."""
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
        self.sizes: Sequence[tuple[int, int]] = [original.size for original in originals]
        self._originals, self._caption, self._work, self._tick = originals, caption, work, tick
        self._model = suspect.model
        self._sides = [(side, side.condition(caption)) for side in (suspect.model, suspect.base)]
        self._pixels = lru_cache(8)(lambda picture: originals[picture].pixels())

    def gap(self, picture: int, at: Framing, *, sliding: bool = False) -> float:
        """`sliding` cuts the crop out of the whole frame's latent, which saves most encoding."""

        def compute() -> float:
            latent = self._cut(picture, at) if sliding else self._encode(picture, at)
            errors = self._errors(picture, at, latent, GAP_RATIOS)
            model, base = (float(error.square().mean()) for error in errors)
            return 1 - model / base

        return float(self._work.numbers(self._name("gap", picture, at, sliding), compute))

    def peak(self, picture: int, at: Framing) -> float:
        return self.gap(picture, at) - self.gap(picture, at.nudged(max(1, self.cell // 2)))

    def features(self, picture: int, at: Framing) -> Vector:
        """Two rows of length 1: from the model's own pull, and from the base's."""

        def compute() -> list[Vector]:
            cell = max(1.0, min(at.scaled) / private.CELLS[0] / self.cell)
            errors = self._errors(picture, at, self._encode(picture, at), PULL_RATIOS)
            both = pulls(errors[0].mean(1), errors[1].mean(1), cell)
            if self._model.autoencoder:
                self._tick()
                both = self._model.autoencoder.pull_back(to_tensor(self._image(picture, at)), both)
            layer = private.Layer(self._pixels(picture), self._originals[picture].shape)
            planes = (at.undo(_levelled(pull, cell * self.cell)) for pull in both)
            rows = [layer.evened(layer.features(plane)) for plane in planes]
            return [row / (np.linalg.norm(row) + 1e-12) for row in rows]

        return self._work.numbers(self._name("features", picture, at), compute)

    def _name(self, kind: str, picture: int, *details: object) -> tuple[object, ...]:
        original = self._originals[picture]
        return kind, original.sha256, original.shape, self._caption, *details

    def _image(self, picture: int, at: Framing) -> Image.Image:
        return Image.fromarray(at.apply(self._pixels(picture)))

    def _encode(self, picture: int, at: Framing) -> Tensor:
        self._tick()
        return self._model.encode(self._image(picture, at))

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
        the picture and not to the crop, so that crops differ in nothing else.
        """
        original = self._originals[picture]
        chance = torch.Generator().manual_seed(int(original.sha256[:8], 16))
        frame = (side // self.cell + 2 for side in reversed(at.scaled))
        draws = self._window(torch.randn(len(ratios), len(latent), *frame, generator=chance), at)
        place = [*reversed(original.size), at.top, at.left, *reversed(at.bucket)]
        errors = []
        for side, condition in self._sides:
            told = condition | ({"time_ids": torch.tensor([place]) * 1.0} if side.is_sdxl else {})
            guesses = []
            for ratio, noise in zip(ratios, draws, strict=True):
                self._tick()
                guesses.append(_guess(side, latent, noise, ratio, told))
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


def pulls(model: Tensor, base: Tensor, cell: float) -> list[Tensor]:
    """From each side's mean errors, (draws, channels, height, width): the model's own pull, and
    the base's. `cell` is the private layer's, in latent values.

    A model that remembers a picture sheds part of its base's error. Subtracting all of that error
    would add it back, so only the part that the model still shares is taken away.
    """
    own = inherited = np.zeros((*model.shape[2:], model.shape[1]), np.float32)
    for errors in torch.stack([model, base], 1).permute(0, 1, 3, 4, 2).contiguous().numpy():
        ours, theirs = (error - blurred(error, DETAIL_CELLS * cell) for error in errors)
        shared = np.vdot(ours, theirs) / (np.vdot(theirs, theirs) + 1e-30)
        own = own + _evened(ours - shared * theirs, LATENT_ENERGY_CELLS * cell)
        inherited = inherited + _evened(theirs, LATENT_ENERGY_CELLS * cell)
    return [torch.from_numpy(pull).permute(2, 0, 1) for pull in (own, inherited)]


def _evened(planes: Vector, sigma: float) -> Vector:
    """Equally strong everywhere."""
    energy = (planes**2).mean(2)
    local = blurred(energy, sigma) + 0.1 * energy.mean() + 1e-30
    return np.asarray(planes / np.sqrt(local)[..., None], np.float32)


def _levelled(gradient: Tensor, cell: float) -> Vector:
    """An encoder's gradient is mostly a few spikes and fine noise, which would drown the rest."""
    planes = blurred(gradient.permute(1, 2, 0).contiguous().numpy(), SMOOTHING_CELLS * cell)
    energy = blurred((planes**2).mean(2), PIXEL_ENERGY_CELLS * cell)
    return np.asarray(planes / np.sqrt(energy + 0.05 * np.median(energy) + 1e-30)[..., None])

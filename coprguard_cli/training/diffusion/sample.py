"""Draws a run's images. Image number n always starts from the same noise."""

from collections.abc import Iterator

import torch
from PIL import Image
from torch import Tensor

from coprguard_cli.generators import sampling
from coprguard_cli.generators.generator import Generator
from coprguard_cli.training.diffusion.settings import Settings

SEEDS_PER_RUN = 1_000_000


def draw(model: Generator, settings: Settings, number: int) -> Image.Image:
    *_, (_, planes) = _denoise(model, settings, number)
    return model.decode(planes)


def trajectory(model: Generator, settings: Settings, number: int) -> dict[int, Image.Image]:
    """The image at evenly spaced points of its sampling, by timestep."""
    states = list(_denoise(model, settings, number))
    points = torch.linspace(0, len(states) - 1, settings.trajectory).long().tolist()
    return {states[point][0]: model.decode(states[point][1]) for point in points}


def _denoise(model: Generator, settings: Settings, number: int) -> Iterator[tuple[int, Tensor]]:
    how = sampling.Sampling(
        settings.resolution,
        settings.sampling_steps,
        settings.guidance,
        stochastic=settings.sampler == "ddpm",
        across=settings.resolution // settings.crop if settings.tiled else 1,
    )
    wanted = model.condition(settings.prompt, 1 + number % max(model.classes, 1))
    seed = settings.seed * SEEDS_PER_RUN + number
    return sampling.denoise(model, how, wanted, model.condition(), seed)

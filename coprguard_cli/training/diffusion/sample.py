"""Draws a run's images. Image number n always starts from the same noise."""

from PIL import Image

from coprguard_cli.generators import sampling
from coprguard_cli.generators.generator import Generator
from coprguard_cli.training.diffusion.settings import Settings

SEEDS_PER_RUN = 1_000_000


def draw(model: Generator, settings: Settings, number: int) -> Image.Image:
    how = sampling.Sampling(
        settings.resolution,
        settings.sampling_steps,
        settings.guidance,
        stochastic=settings.sampler == "ddpm",
        across=settings.resolution // settings.crop if settings.tiled else 1,
    )
    wanted = model.condition(settings.prompt, 1 + number % max(model.classes, 1))
    seed = settings.seed * SEEDS_PER_RUN + number
    *_, (_, planes) = sampling.denoise(model, how, wanted, model.condition(), seed)
    return model.decode(planes)

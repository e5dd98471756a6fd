"""Draws images from a model. Image number n always starts from the same noise."""

from collections.abc import Iterator

import torch
from diffusers import DDIMScheduler, DDPMScheduler
from PIL import Image
from torch import Tensor

from coprguard_cli.training.autoencoder import has_bfloat16
from coprguard_cli.training.diffusion.models import Model, stack
from coprguard_cli.training.diffusion.settings import Settings


def draw(model: Model, settings: Settings, number: int) -> Image.Image:
    *_, (_, planes) = _denoise(model, settings, number)
    return model.decode(planes)


def trajectory(model: Model, settings: Settings, number: int) -> dict[int, Image.Image]:
    """The image at evenly spaced points of its sampling, by timestep."""
    states = list(_denoise(model, settings, number))
    points = torch.linspace(0, len(states) - 1, settings.trajectory).long().tolist()
    return {states[point][0]: model.decode(states[point][1]) for point in points}


@torch.no_grad()
def _denoise(model: Model, settings: Settings, number: int) -> Iterator[tuple[int, Tensor]]:
    kind = DDIMScheduler if settings.sampler == "ddim" else DDPMScheduler
    scheduler = kind.from_config(model.scheduler.config)
    scheduler.set_timesteps(settings.sampling_steps)
    across = settings.resolution // settings.crop if settings.tiled else 1
    side, device = settings.resolution // across // model.cell, model.unet.device
    generator = torch.Generator().manual_seed(settings.seed * 1_000_000 + number)
    shape = across**2, model.unet.config.in_channels, side, side
    state = torch.randn(shape, generator=generator).to(device)

    conditions = [model.condition(settings.prompt, 1 + number % max(model.classes, 1))] * len(state)
    if model.guided:
        conditions += [model.condition()] * len(state)
    arguments = stack(conditions, device)
    for time in scheduler.timesteps:
        batch = torch.cat([state, state]) if model.guided else state
        batch = batch.contiguous(memory_format=torch.channels_last)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            predicted = model.unet(batch, time, **arguments).sample.float()
        if model.guided:
            wanted, plain = predicted.chunk(2)
            predicted = plain + settings.guidance * (wanted - plain)
        state = scheduler.step(predicted, time, state, generator=generator).prev_sample
        rows = [torch.cat(list(row), dim=2) for row in state.split(across)]
        yield int(time), torch.cat(rows, dim=1)

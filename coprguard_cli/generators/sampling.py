"""Draws images from a model. The same seed always starts from the same noise, on any device."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from diffusers.pipelines.flux.pipeline_flux import calculate_shift
from torch import Tensor

from coprguard_cli.generators.devices import has_bfloat16
from coprguard_cli.generators.generator import FLUX_PATCH, Condition, Generator, stack


@dataclass(frozen=True)
class Sampling:
    side: int
    """Of the square image, in pixels."""
    steps: int
    guidance: float
    stochastic: bool = False
    """DDPM, not DDIM. A flow model has one sampler, Euler's."""
    across: int = 1
    """Draw a mosaic of this many tiles along each side, for a model of a fixed small size."""


def denoise(
    generator: Generator, sampling: Sampling, wanted: Condition, plain: Condition, seed: int
) -> Iterator[tuple[int, Tensor]]:
    """Each timestep and the planes after it. Guidance leads away from the `plain` condition."""
    side, across = sampling.side // sampling.across // generator.cell, sampling.across
    scheduler, device = _scheduler(generator, sampling, side), generator.memory.device
    chance = torch.Generator().manual_seed(seed)
    state = torch.randn(across**2, generator.channels, side, side, generator=chance).to(device)
    if generator.is_flux:
        wanted = wanted | {"guidance": torch.tensor([sampling.guidance])}
    given = stack([wanted] * len(state) + [plain] * len(state) * generator.guided)
    mixed = has_bfloat16(device) and generator.denoiser.dtype == torch.float32

    for time in scheduler.timesteps:
        batch = torch.cat([state, state]) if generator.guided else state
        batch = batch.contiguous(memory_format=torch.channels_last)
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            predicted = generator.predict(batch, time, given)
        if generator.guided:
            with_it, without = predicted.chunk(2)
            predicted = without + sampling.guidance * (with_it - without)
        state = scheduler.step(predicted, time, state, generator=chance).prev_sample
        rows = [torch.cat(list(row), dim=2) for row in state.split(across)]
        yield int(time), torch.cat(rows, dim=1)


def _scheduler(generator: Generator, sampling: Sampling, latent_side: int) -> Any:
    config, steps = (
        generator.schedule.scheduler.config,
        min(sampling.steps, len(generator.schedule)),
    )
    if generator.schedule.prediction == "flow":
        scheduler = type(generator.schedule.scheduler).from_config(config)
        names = ("base_image_seq_len", "max_image_seq_len", "base_shift", "max_shift")
        shift = calculate_shift((latent_side // FLUX_PATCH) ** 2, *(config[n] for n in names))
        scheduler.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps), mu=shift)
        return scheduler
    # With every timestep in use, Stable Diffusion's offset of 1 would start beyond the last.
    changes = {"steps_offset": 0} if steps == len(generator.schedule) else {}
    kind = DDPMScheduler if sampling.stochastic else DDIMScheduler
    scheduler = kind.from_config(config, **changes)
    scheduler.set_timesteps(steps)
    return scheduler

"""How long an audit of a model will take, from one timed run of each network on this device."""

import time
from collections.abc import Callable

import torch

from coprguard_cli.generators.generator import Generator, stack
from coprguard_cli.generators.probe import Effort
from coprguard_cli.generators.sampling import Sampling

DECODE_ENCODINGS = 2.3
"""A decoding's arithmetic, over an encoding's."""


@torch.no_grad()
def seconds(model: Generator, how: Sampling, samples: int, probing: list[Effort]) -> list[float]:
    """For each of the efforts that probing may take, with the samples."""
    side = how.side // model.cell
    noisy, given = torch.zeros(2, model.channels, side, side), stack([model.condition()] * 2)
    device = model.memory.bring(model.denoiser)
    each_pass = _timed(lambda: model.predict(noisy, torch.tensor([1, 1]), given), device)
    coder, pixels = model.autoencoder, torch.zeros(3, how.side, how.side)
    if coder:
        coder.latent(pixels[:, : 8 * model.cell, : 8 * model.cell])  # which loads it
    each_encoding = _timed(lambda: coder.latent(pixels), device) if coder else 0.0
    drawing = (
        how.steps * each_pass * (1 if model.guided else 0.5) + DECODE_ENCODINGS * each_encoding
    )
    return [e.passes * each_pass + e.encodings * each_encoding + samples * drawing for e in probing]


def _timed(work: Callable[[], torch.Tensor], device: torch.device) -> float:
    if device.type != "cpu":
        work().cpu()  # a card's first run is spent choosing and loading its kernels
    start = time.perf_counter()
    work().cpu()  # which waits for the device
    return time.perf_counter() - start

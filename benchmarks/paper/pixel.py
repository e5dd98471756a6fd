"""The pixel models: what each is trained on, and its samples."""

from typing import NamedTuple

import numpy as np
import torch

from benchmarks.paper import data, fit
from benchmarks.paper.data import Share
from benchmarks.paper.unet import UNet
from coprguard_cli.mark.v1 import FRAME

MARKED_SIDE = 128
"""The smallest that `protect` takes. The models work at the picture layer's own FRAME."""
PATCH = 4
SAMPLING_STEPS, SAMPLING_BATCH = 12, 50


class Run(NamedTuple):
    pictures: int
    shares: tuple[Share, ...]
    steps: int
    samples: int
    start: str | None = None
    """The run whose model it goes on from."""
    positions: bool = True
    """Whether the biases of the positions learn."""
    rate: float = fit.LEARNING_RATE


HUNDREDTHS = (
    Share("1%, tuning", 0.01),
    *(Share(f"1%, key {letter}", 0.01) for letter in "ABC"),
    Share("1%, strong", 0.01, "strong"),
    *(Share(f"1%, {gain} times", 0.01, gain=gain) for gain in (2, 3)),
)
WHOLE = Run(2000, (Share("100%", 1),), 500, 500, "hundredths")
CLEAN = Run(WHOLE.pictures // 10, (), 0, 200, "whole")
CLEAN_RUNS = {
    name: CLEAN._replace(steps=epochs * CLEAN.pictures // fit.BATCH, rate=rate)
    for name, epochs, rate in [
        ("10 clean epochs", 10, fit.LEARNING_RATE),
        ("50 clean epochs", 50, fit.LEARNING_RATE),
        ("50 clean epochs at the paper's rate", 50, 1e-4),
    ]
}
# A large share is noise in the test of a small one, so they are trained apart.
RUNS = {
    "hundredths": Run(32_000, HUNDREDTHS, 6000, 10_000),
    "whole": WHOLE,
    "half": Run(4000, (Share("50%", 0.5),), 500, 500, "hundredths"),
    "tenths": Run(12_000, (Share("10%", 0.1), Share("5%", 0.05)), 1000, 2000, "hundredths"),
    "control": Run(32_000, (), 1000, 2000),
    "no-positions": WHOLE._replace(positions=False),
    **CLEAN_RUNS,
}


def training_set(run):
    name = f"pictures {run.pictures} {run.shares[0].name if run.shares else 'unmarked'}"
    return data.kept(name, lambda: data.training_set(run.pictures, run.shares, MARKED_SIDE, FRAME))


def model(name):
    def train():
        run = RUNS[name]
        images, labels = map(training_set(run).get, ("images", "labels"))
        if run.start:
            unet = model(run.start)
        else:
            unet = UNet(data.to_planes(images[-1000:]), PATCH, data.CLASSES)
        unet.positions.requires_grad_(run.positions)
        fit.fit(unet, lambda i: data.to_planes(images[i]), labels, run.steps, run.rate)
        return unet

    return data.kept(f"{name} model", train)


def paths(name, count, sampler="dpm", steps=SAMPLING_STEPS, guidance=1.0):
    """Yields the model and a sampling path for each batch. Classes are as common as in training."""
    unet, labels = model(name), training_set(RUNS[name])["labels"]
    torch.manual_seed(0)
    for wanted in labels[torch.randint(len(labels), (count,))].split(SAMPLING_BATCH):
        yield unet, unet.denoise(wanted, sampler, steps, guidance)


def draw(name, count, *how):
    """(count, FRAME, FRAME, 3) in levels."""
    batches = []
    for unet, path in paths(name, count, *how):
        *_, (_, components) = path
        batches.append(data.to_levels(unet.images(components)))
    return np.concatenate(batches)


def samples(name):
    return data.kept(f"{name} samples", lambda: draw(name, RUNS[name].samples))

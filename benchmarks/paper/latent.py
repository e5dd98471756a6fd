"""The latent models: the same U-Net, on Stable Diffusion's autoencoder.

That costs two seconds for each picture that goes in and comes out, so the sets are small.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from benchmarks.paper import data, fit
from benchmarks.paper.data import Share
from benchmarks.paper.pixel import SAMPLING_STEPS
from benchmarks.paper.unet import UNet
from coprguard_cli.generators.autoencoder import Autoencoder

PICTURES, SIDE, PATCH, STEPS = 300, 256, 2, 500
SHARES = tuple(Share(f"latent {part:.0%}", part) for part in (0.5, 0.1, 0.05, 0.01))
HALF, MARKED = 150, 198
"""Where the first share ends in the training set, and the last."""


class Run(NamedTuple):
    pictures: slice
    samples: int


RUNS = {
    "whole": Run(slice(HALF), 48),
    "whole again": Run(slice(HALF), 240),
    "shares": Run(slice(PICTURES), 48),
    "control": Run(slice(MARKED, PICTURES), 24),
}


@cache
def autoencoder():
    return Autoencoder(torch.device("cpu"))


def training_set():
    return data.kept("latent pictures", lambda: data.training_set(PICTURES, SHARES, SIDE, SIDE))


def encoded(chosen):
    images = training_set()["images"][chosen]
    return torch.stack([autoencoder().encode(Image.fromarray(image)) for image in images])


def decoded(latents):
    return np.array([autoencoder().decode(latent, keep=False) for latent in latents])


def round_trips(first, last):
    """These pictures of the training set, after the autoencoder alone."""
    return data.kept(f"latent round trips {first}", lambda: decoded(encoded(slice(first, last))))


def samples(name):
    def train_and_draw():
        run = RUNS[name]
        latents, labels = encoded(run.pictures), training_set()["labels"][run.pictures]
        unet = UNet(latents, PATCH, data.CLASSES)
        fit.fit(unet, latents.__getitem__, labels, STEPS)
        wanted = labels[torch.arange(run.samples) % len(labels)]
        *_, (_, components) = unet.denoise(wanted, "dpm", SAMPLING_STEPS)
        return decoded(unet.images(components))

    return data.kept(f"latent {name} samples", train_and_draw)

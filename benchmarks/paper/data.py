"""Training sets in which disjoint shares are marked, each with a key of its own."""

import io
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks import pictures
from coprguard_cli import storage
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.jobs import marking
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.training.diffusion.data import public_key

FOLDER = Path("runs/paper")
CLASSES = 1 + len(pictures.CAMPAIGNS)


class Share(NamedTuple):
    name: str
    """Also that of its public key."""
    part: float
    """Of the training set."""
    strength: str = "standard"
    gain: float = 1.0
    """Multiplies the change, to go beyond what `protect` offers."""

    @property
    def key(self):
        return public_key(f"paper {self.name}")


def kept(name, compute):
    """What `compute()` gave the first time, so that a stopped benchmark goes on where it was."""
    path = FOLDER / f"{name}.pt"
    if not path.exists():
        buffer = io.BytesIO()
        with torch.random.fork_rng(devices=[]):  # as one `compute` may call for another
            torch.manual_seed(0)
            torch.save(compute(), buffer, pickle_protocol=4)
        storage.write_atomically(path, buffer.getvalue())
    return torch.load(path, weights_only=False)


def owners(count, shares):
    """The share of each marked picture. These come first in a training set of `count`."""
    return [share for share in shares for _ in range(round(share.part * count))]


def training_set(count, shares, marked_side, side):
    """`images`, (count, side, side, 3) in levels; their `labels`; and each share's `psnr`s."""
    waiting = iter(owners(count, shares))
    images, labels, psnr = [], [], {share.name: [] for share in shares}
    for label, image in pictures.scenes(count, marked_side):
        pixels = original = np.array(image)
        if (share := next(waiting, None)) and (copy := _marked(image, share)) is not None:
            pixels = cv2.addWeighted(copy, share.gain, original, 1 - share.gain, 0)
            psnr[share.name].append(cv2.PSNR(pixels, original))
        images.append(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA))
        labels.append(label)
    return {"images": np.array(images), "labels": torch.tensor(labels), "psnr": psnr}


def _marked(image, share):
    """None if `protect` refuses the picture, which then stays unmarked."""
    buffer = io.BytesIO()
    image.save(buffer, "BMP")
    try:
        recipe = marking.Recipe(share.strength, format="png")
        copy = marking.mark(buffer.getvalue(), share.key, recipe, CURRENT.networks())
    except UnsuitableError:
        return None
    return np.array(Image.open(io.BytesIO(copy.data)).convert("RGB"))


def to_planes(images):
    """From (count, side, side, 3) in levels to (count, 3, side, side) in [-1, 1]."""
    return torch.from_numpy(images).movedim(-1, 1) / 127.5 - 1


def to_levels(planes):
    return ((planes + 1) * 127.5).round().clamp(0, 255).byte().movedim(1, -1).contiguous().numpy()

"""Fits the IEM on marked pictures that went through the real autoencoder."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from coprguard_cli.generators.autoencoder import Autoencoder
from coprguard_cli.images.picture import Picture, Pixels
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark import embed, private, render, visibility
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.training import journey, loop
from coprguard_cli.training.watermark import losses
from coprguard_cli.training.watermark.hinet import PictureLayer

RESOLUTION = 512
STEPS_PER_TRIP, BATCH, LEARNING_RATE = 12, 6, 1e-3


class RoundTrips(NamedTuple):
    received: Tensor
    marked: Tensor
    watermarks: Tensor


def collect(
    views: list[Pixels], networks: Networks, autoencoder: Autoencoder, progress: Progress
) -> RoundTrips:
    rows = []
    for number, view in enumerate(views):
        seed, shape = Seed.public(f"round trip {number}"), (len(view), view.shape[1])
        signs, picture = CURRENT.signs(seed), Picture(view.copy(), None, "PNG")
        marks, masks = embed.Marks(signs, private.signs(seed, "", shape)), visibility.masks(view)
        render.apply(picture, embed.design(networks, view, masks, shape, marks, "standard"))
        uploaded = journey.square(journey.upload(Image.fromarray(picture.colour)), RESOLUTION, None)
        received = np.asarray(autoencoder.round_trip(uploaded))
        watermark = signs.picture.reshape(1, 1, WATERMARK_SIDE, WATERMARK_SIDE)
        rows.append(
            (CURRENT.canvas.frame(received), CURRENT.canvas.frame(picture.colour), watermark)
        )
        progress("Autoencoder round trips", number + 1, len(views))
    return RoundTrips(*(torch.from_numpy(np.concatenate(part)) for part in zip(*rows, strict=True)))


def fit_iem(
    layer: PictureLayer, trips: RoundTrips, frames: Tensor, masks: Tensor, progress: Progress
) -> None:
    """Only the IEM learns. Half of each batch is simulated, so that plain reposts still read."""
    layer.embedder.requires_grad_(False)
    optimiser = torch.optim.Adam(layer.iem.parameters())
    steps = STEPS_PER_TRIP * len(trips.marked)
    for step in range(steps):
        real, simulated = (torch.randint(len(part), (BATCH,)) for part in (trips.marked, frames))
        loss = losses.reveal(layer, *(part[real] for part in trips)).loss
        loss += losses.conceal_and_reveal(layer, frames[simulated], masks[simulated]).loss
        loop.descend(loss, optimiser, loop.learning_rate(LEARNING_RATE, step, steps))
        progress("Fitting the IEM", step + 1, steps)


@torch.no_grad()
def mean_z(layer: PictureLayer, trips: RoundTrips) -> dict[str, float]:
    def z(frames: Tensor) -> float:
        cosines = losses.similarity(layer.hinet.reveal(frames), trips.watermarks)
        return round(float(cosines.mean()) * WATERMARK_SIDE, 2)

    return {"with_iem": z(layer.iem(trips.received)), "without_iem": z(trips.received)}

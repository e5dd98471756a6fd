"""Does the IEM help to read what has been through the autoencoder, and can it be made to?"""

import copy

import torch

from benchmarks.paper import data, latent, scores
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.training import loop
from coprguard_cli.training.watermark import export, losses, round_trips
from coprguard_cli.training.watermark.hinet import PictureLayer


def layers():
    """The picture layer with the shipped IEM, with none, and with one fitted to this setting."""
    shipped = PictureLayer()
    export.with_shipped_extractor(shipped)
    without = copy.deepcopy(shipped)
    without.iem = torch.nn.Identity()
    refitted = data.kept("refitted IEM", lambda: _refitted(copy.deepcopy(shipped)))
    return {"shipped": shipped, "none": without, "refitted": refitted}


@torch.no_grad()
def read(layer, images):
    frames = torch.from_numpy(scores.frames(images))
    return scores.unit(layer.hinet.reveal(layer.iem(frames)).numpy())


def _refitted(layer):
    """Fit the IEM on round trips of the small shares, so that the large one can test it."""
    marked = latent.training_set()["images"][latent.HALF : latent.MARKED]
    received = latent.round_trips(latent.HALF, latent.MARKED)
    signs = [
        torch.from_numpy(CURRENT.signs(share.key.seed).picture).view(1, -1, WATERMARK_SIDE)
        for share in data.owners(latent.PICTURES, latent.SHARES)[latent.HALF :]
    ]
    trips = *(torch.from_numpy(scores.frames(i)) for i in (received, marked)), torch.stack(signs)
    optimiser = torch.optim.Adam(layer.iem.requires_grad_().parameters())
    steps = round_trips.STEPS_PER_TRIP * len(marked)
    for step in range(steps):
        chosen = torch.randint(len(marked), (round_trips.BATCH,))
        loss = losses.reveal(layer, *(part[chosen] for part in trips)).loss
        loop.descend(loss, optimiser, loop.learning_rate(round_trips.LEARNING_RATE, step, steps))
    return layer

"""Trains the picture layer's embedder, and on request the extractor, and exports the graphs."""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from coprguard_cli import storage
from coprguard_cli.generators.autoencoder import Autoencoder
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import V1
from coprguard_cli.progress import Progress
from coprguard_cli.training import loop
from coprguard_cli.training.watermark import data, head, losses, round_trips
from coprguard_cli.training.watermark.export import export, with_shipped_extractor
from coprguard_cli.training.watermark.hinet import PictureLayer

BATCH, LEARNING_RATE = 8, 4e-3
VALIDATIONS = 16
Frames = tuple[Tensor, Tensor]


def train(
    folder: Path | None,
    output: Path,
    steps: int,
    trips: int,
    seed: int,
    progress: Progress,
    *,
    extractor: bool = False,
) -> dict[str, Any]:
    """Returns what it writes to model.json about the training.

    Published pictures are read by the shipped extractor, so it stays as it is unless `extractor`
    asks for a new one.
    """
    about: dict[str, Any] = {"pictures": folder.name if folder else "open corpus"}
    about |= {"steps": steps, "seed": seed, "extractor": extractor}
    loop.claim(output, about)
    chance, pictures = np.random.default_rng(seed), data.sources(folder)
    held_out = data.squares(pictures[::10], chance, progress)
    views = data.squares([p for index, p in enumerate(pictures) if index % 10], chance, progress)
    training = data.frames(views)

    torch.manual_seed(seed)
    layer = PictureLayer()
    readout = head.fit(head.slots(views, progress)) if extractor else with_shipped_extractor(layer)
    curve = _fit(layer, training, data.frames(held_out), output, steps, seed, progress)
    left = head.bias_left(readout, head.slots(held_out, progress))
    about |= {"squares": len(views), "validation_z": curve, "validation_bias_left": left}
    card = {"training": about} | ({} if extractor else {"extractor_of": V1.number})
    error = export(layer, readout, output, held_out[:3], card)
    if not trips:
        return about | {"onnx_difference": error}

    autoencoder = Autoencoder(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    networks = Networks("cpu", output)

    def collected(pool: list[Pixels], count: int) -> round_trips.RoundTrips:
        chosen = data.roomiest(pool, count, chance)
        return round_trips.collect(chosen, networks, autoencoder, progress)

    tested = collected(held_out, max(1, trips // 5))
    after = round_trips.mean_z(layer, tested)
    if extractor:
        torch.manual_seed(seed)
        round_trips.fit_iem(layer, collected(views, trips), *training, progress)
        after = round_trips.mean_z(layer, tested) | {"with_unfitted_iem": after["with_iem"]}
    about |= {"round_trips": trips, "validation_z_after_autoencoder": after}
    return about | {"onnx_difference": export(layer, readout, output, held_out[:3], card)}


def _fit(
    result: PictureLayer,
    training: Frames,
    validation: Frames,
    output: Path,
    steps: int,
    seed: int,
    progress: Progress,
) -> dict[str, float]:
    """Returns the validation curve: mean z by step."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    layer = copy.deepcopy(result).to(device)
    layer.to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam([weight for weight in layer.parameters() if weight.requires_grad])
    checkpoint, log = output / "checkpoint.pt", output / "validation.json"
    start = loop.resume(checkpoint, layer, optimiser)
    curve: dict[str, float] = json.loads(log.read_bytes()) if start else {}
    for step in range(start, steps):
        torch.manual_seed(seed * 10**7 + step)
        chosen = torch.randint(len(training[0]), (BATCH,))
        frames, masks = _turned(*(part[chosen].to(device) for part in training))
        loss = losses.conceal_and_reveal(layer, frames, masks).loss
        loop.descend(loss, optimiser, loop.learning_rate(LEARNING_RATE, step, steps))
        done = step + 1
        if done % max(1, steps // VALIDATIONS) == 0 or done == steps:
            curve[str(done)] = _validate(layer, *(part.to(device) for part in validation))
            storage.write_atomically(log, json.dumps(curve).encode())
            loop.save(checkpoint, done, layer, optimiser)
        progress("Training", done, steps)
    result.load_state_dict(layer.state_dict())
    return curve


def _turned(frames: Tensor, masks: Tensor) -> Frames:
    sides = [side for side in (2, 3) if torch.rand(()) < 0.5]
    return frames.flip(sides), masks.flip(sides)


@torch.no_grad()
def _validate(layer: PictureLayer, frames: Tensor, masks: Tensor) -> float:
    torch.manual_seed(0)
    batches = zip(frames.split(BATCH), masks.split(BATCH), strict=True)
    z = torch.cat([losses.conceal_and_reveal(layer, *batch).z for batch in batches])
    return round(float(z.mean()), 2)

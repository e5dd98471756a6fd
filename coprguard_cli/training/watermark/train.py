"""Trains the picture layer and its IEM, fits the signature's head, and exports both layers."""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from coprguard_cli import storage
from coprguard_cli.mark.networks import Networks
from coprguard_cli.progress import Progress
from coprguard_cli.training import loop
from coprguard_cli.training.autoencoder import Autoencoder
from coprguard_cli.training.watermark import data, head, losses, round_trips
from coprguard_cli.training.watermark.export import export
from coprguard_cli.training.watermark.hinet import PictureLayer

BATCH, LEARNING_RATE = 8, 4e-3
VALIDATIONS = 16
Frames = tuple[Tensor, Tensor]


def train(
    folder: Path | None, output: Path, steps: int, trips: int, seed: int, progress: Progress
) -> dict[str, Any]:
    """Returns what it writes to model.json about the training."""
    about: dict[str, Any] = {"pictures": folder.name if folder else "open corpus"}
    about |= {"steps": steps, "seed": seed}
    loop.claim(output, about)
    chance, pictures = np.random.default_rng(seed), data.sources(folder)
    held_out = data.squares(pictures[::10], chance, progress)
    views = data.squares([p for index, p in enumerate(pictures) if index % 10], chance, progress)
    training = data.frames(views)

    torch.manual_seed(seed)
    layer = PictureLayer()
    curve = _fit(layer, training, data.frames(held_out), output, steps, seed, progress)
    readout = head.fit(head.slots(views, progress))
    left = head.bias_left(readout, head.slots(held_out, progress))
    about |= {"squares": len(views), "validation_z": curve, "validation_bias_left": left}
    export(layer, readout, output, held_out[:3], {"training": about})

    if trips:
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        fitted, tested = (
            round_trips.collect(
                data.roomiest(pool, count, chance),
                Networks("cpu", output),
                Autoencoder(device),
                progress,
            )
            for pool, count in [(views, trips), (held_out, max(1, trips // 5))]
        )
        before = round_trips.mean_z(layer, tested)["with_iem"]
        torch.manual_seed(seed)
        round_trips.fit_iem(layer, fitted, *training, progress)
        after = round_trips.mean_z(layer, tested) | {"with_unfitted_iem": before}
        about |= {"round_trips": trips, "validation_z_after_autoencoder": after}
    error = export(layer, readout, output, held_out[:3], {"training": about})
    return about | {"onnx_difference": error}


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
    layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(layer.parameters())
    checkpoint, log = output / "checkpoint.pt", output / "validation.json"
    start = loop.resume(checkpoint, layer, optimiser)
    curve: dict[str, float] = json.loads(log.read_bytes()) if start else {}
    for step in range(start, steps):
        torch.manual_seed(seed * 10**7 + step)
        chosen = torch.randint(len(training[0]), (BATCH,))
        frames, rooms = _turned(*(part[chosen].to(device) for part in training))
        loss = losses.conceal_and_reveal(layer, frames, rooms).loss
        loop.descend(loss, optimiser, loop.learning_rate(LEARNING_RATE, step, steps))
        done = step + 1
        if done % max(1, steps // VALIDATIONS) == 0 or done == steps:
            curve[str(done)] = _validate(layer, *(part.to(device) for part in validation))
            storage.write_atomically(log, json.dumps(curve).encode())
            loop.save(checkpoint, done, layer, optimiser)
        progress("Training", done, steps)
    result.load_state_dict(layer.state_dict())
    return curve


def _turned(frames: Tensor, rooms: Tensor) -> Frames:
    sides = [side for side in (2, 3) if torch.rand(()) < 0.5]
    return frames.flip(sides), rooms.flip(sides)


@torch.no_grad()
def _validate(layer: PictureLayer, frames: Tensor, rooms: Tensor) -> float:
    torch.manual_seed(0)
    batches = zip(frames.split(BATCH), rooms.split(BATCH), strict=True)
    z = torch.cat([losses.conceal_and_reveal(layer, *batch).z for batch in batches])
    return round(float(z.mean()), 2)

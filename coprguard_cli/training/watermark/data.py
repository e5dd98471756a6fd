"""Squares to train on: crops of real pictures, and drawn ones that stand for flat art."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, read
from coprguard_cli.images.display import VIEW_SIDE, check_content, shrink, view
from coprguard_cli.images.drawing import drawn
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import canvas, visibility
from coprguard_cli.mark.v1 import FRAME
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.training import corpus

LEAST_ROOM = 0.05


def sources(folder: Path | None) -> list[tuple[Path, int]]:
    """Each picture with the number of crops to take, which balances photographs and clip art."""
    if folder is not None:
        return [(path, 8) for path in sorted(folder.rglob("*")) if path.is_file()]
    return [(path, 20) for path in corpus.wallpapers()] + [(p, 1) for p in corpus.clip_art()[::3]]


def squares(
    pictures: list[tuple[Path, int]], chance: np.random.Generator, progress: Progress
) -> list[Pixels]:
    found = []
    for done, (path, count) in enumerate(pictures, 1):
        progress("Reading pictures", done, len(pictures))
        try:
            picture = read.decode(read.load(path))
            pixels = view(picture, 4 * VIEW_SIDE)
            check_content(picture, pixels)
        except batch.FILE_ERRORS:
            continue
        crops = [_crop(pixels, chance) for _ in range(count)]
        found += [crop for crop in crops if visibility.masks(crop).room.mean() >= LEAST_ROOM]
    if not found:
        raise CoprGuardError("Too few usable pictures to train on: pass a folder with 10 or more.")
    return found + [drawn(chance) for _ in range(len(found) // 6)]


def frames(views: list[Pixels]) -> tuple[Tensor, Tensor]:
    """Each square's luma and its room for a mark, as the picture layer sees them."""
    rooms = [canvas.resized(visibility.masks(square).room, (FRAME, FRAME)) for square in views]
    lumas = np.concatenate([CURRENT.canvas.frame(square) for square in views])
    return torch.from_numpy(lumas), torch.from_numpy(np.array(rooms))[:, None]


def _crop(pixels: Pixels, chance: np.random.Generator) -> Pixels:
    short = min(pixels.shape[:2])
    side = int(chance.integers(min(short, VIEW_SIDE), short + 1))
    top, left = (chance.integers(length - side + 1) for length in pixels.shape[:2])
    return np.ascontiguousarray(shrink(pixels[top : top + side, left : left + side], VIEW_SIDE))


def roomiest(views: list[Pixels], count: int, chance: np.random.Generator) -> list[Pixels]:
    """A draw that favours detailed squares, since a round trip is too costly to spend on sky."""
    rooms = np.array([visibility.masks(square).room.mean() for square in views], np.float64)
    chosen = chance.choice(len(views), min(count, len(views)), False, rooms / rooms.sum())
    return [views[index] for index in chosen]

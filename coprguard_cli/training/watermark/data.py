"""Squares to train on: crops of real pictures, and drawn ones that stand for flat art."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import read
from coprguard_cli.images.display import VIEW_SIDE, shrink, view
from coprguard_cli.images.drawing import drawn
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import embed, private, visibility
from coprguard_cli.mark.canvas import Vector
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress
from coprguard_cli.training import corpus

LEAST_LEVELS = 0.1
"""A square whose mask has a lower mean teaches nothing."""
PUBLISHED_SHAPE = 1200, 1200
"""Each square stands for a picture of this size, which limits how far its edges may move."""
EVALUATED = {"people", "transportation", "buildings", "recreation"}
"""The clip art on which the mark is measured."""


def sources(folder: Path | None) -> list[tuple[Path, int]]:
    """Each picture with the number of crops to take, which balances photographs and clip art."""
    if folder is not None:
        return [(path, 8) for path in sorted(folder.rglob("*")) if path.is_file()]
    drawings = [path for path in corpus.clip_art() if EVALUATED.isdisjoint(path.parts)]
    return [(path, 20) for path in corpus.wallpapers()] + [(path, 1) for path in drawings[::3]]


def squares(
    pictures: list[tuple[Path, int]], chance: np.random.Generator, progress: Progress
) -> list[Pixels]:
    found = []
    for done, (path, count) in enumerate(pictures, 1):
        progress("Reading pictures", done, len(pictures))
        try:
            pixels = view(read.decode(read.load(path)), 4 * VIEW_SIDE)
        except Exception:
            continue
        crops = [_crop(pixels, chance) for _ in range(count)]
        found += [crop for crop in crops if _mask(crop).mean() >= LEAST_LEVELS]
    if not found:
        raise CoprGuardError("Too few usable pictures to train on: pass a folder with 10 or more.")
    return found + [drawn(chance) for _ in range(len(found) // 6)]


def frames(views: list[Pixels]) -> tuple[Tensor, Tensor]:
    """Each square's luma as the picture layer sees it, and the levels that it may change."""
    lumas = np.concatenate([CURRENT.canvas.frame(square) for square in views])
    return torch.from_numpy(lumas), torch.from_numpy(np.array(list(map(_mask, views))))[:, None]


def _mask(square: Pixels) -> Vector:
    masks = visibility.masks(square)
    return embed.picture_mask(masks, private.amplitudes(masks, PUBLISHED_SHAPE))


def _crop(pixels: Pixels, chance: np.random.Generator) -> Pixels:
    short = min(pixels.shape[:2])
    side = int(chance.integers(min(short, VIEW_SIDE), short + 1))
    top, left = (chance.integers(length - side + 1) for length in pixels.shape[:2])
    return np.ascontiguousarray(shrink(pixels[top : top + side, left : left + side], VIEW_SIDE))


def roomiest(views: list[Pixels], count: int, chance: np.random.Generator) -> list[Pixels]:
    """A draw that favours detailed squares, since a round trip is too costly to spend on sky."""
    rooms = np.array([_mask(square).mean() for square in views], np.float64)
    chosen = chance.choice(len(views), min(count, len(views)), False, rooms / rooms.sum())
    return [views[index] for index in chosen]

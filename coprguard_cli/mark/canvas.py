"""Cuts a view into the networks' fixed-size inputs, and lays their outputs back over it."""

import math

import cv2
import numpy as np

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.layers import FRAME, TILE, Vector

LEAST_OVERLAP = 20


def tiles(view: Pixels) -> Vector:
    """(tiles, 3, TILE, TILE) in levels, overlapping along the picture's long side."""
    canvas = resized(view.astype(np.float32), _size(view)).transpose(2, 0, 1)
    return np.stack([canvas[:, rows, columns] for rows, columns in _places(view)])


def join(parts: Vector, view: Pixels) -> Vector:
    """The inverse of `tiles`, cross-faded and at the view's size: (3, height, width)."""
    width, height = _size(view)
    total, weight = np.zeros((3, height, width), np.float32), np.zeros((height, width), np.float32)
    ramp = np.minimum(np.arange(1, TILE + 1), np.arange(TILE, 0, -1)).astype(np.float32) ** 2
    fade = ramp[:, None] if height > width else ramp
    for part, (rows, columns) in zip(parts, _places(view), strict=True):
        total[:, rows, columns] += part * fade
        weight[rows, columns] += fade
    return np.array([resized(plane, (view.shape[1], view.shape[0])) for plane in total / weight])


def centre(plane: Pixels) -> Pixels:
    """The centre square, which shares the plane's memory."""
    height, width = plane.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    return plane[top : top + side, left : left + side]


def frame(view: Pixels) -> Vector:
    """(1, 1, FRAME, FRAME): the luma of the centre square, in levels."""
    small = resized(centre(view).astype(np.float32), (FRAME, FRAME))
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.float32)[None, None]


def resized(plane: Vector, size: tuple[int, int]) -> Vector:
    method = cv2.INTER_AREA if size[0] < plane.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(plane, size, interpolation=method), np.float32)


def _size(view: Pixels) -> tuple[int, int]:
    height, width = view.shape[:2]
    scale = TILE / min(height, width)
    return round(width * scale), round(height * scale)


def _places(view: Pixels) -> list[tuple[slice, slice]]:
    width, height = _size(view)
    spare = max(width, height) - TILE
    starts = np.linspace(0, spare, math.ceil(spare / (TILE - LEAST_OVERLAP)) + 1).astype(int)
    spans = [slice(start, start + TILE) for start in starts]
    return [(span, slice(None)) if height > width else (slice(None), span) for span in spans]

"""Cuts a view into the networks' fixed-size inputs, and lays their outputs back over it."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels

Vector = NDArray[np.float32]
"""Signs, features, or a batch of the networks' inputs or outputs."""
Plane = NDArray[Any]
"""A float32 image. The stubs of numpy and OpenCV lose that type in arithmetic."""


@dataclass(frozen=True)
class Canvas:
    """Sizes are in pixels."""

    tile_side: int
    """The signature layer works on square tiles, each as wide as the picture's short side."""
    least_overlap: int
    """Of neighbouring tiles."""
    frame_side: int
    """The picture layer works on the picture's centre square, at this side."""

    def tiles(self, view: Pixels) -> Vector:
        """(tiles, 3, side, side) in levels, overlapping along the picture's long side."""
        canvas = resized(view.astype(np.float32), self._size(view)).transpose(2, 0, 1)
        return np.stack([canvas[:, rows, columns] for rows, columns in self._places(view)])

    def join(self, parts: Vector, view: Pixels) -> Vector:
        """The inverse of `tiles`, cross-faded and at the tiles' scale: (3, height, width)."""
        (width, height), side = self._size(view), self.tile_side
        total = np.zeros((3, height, width), np.float32)
        weight = np.zeros((height, width), np.float32)
        ramp = np.minimum(np.arange(1, side + 1), np.arange(side, 0, -1)).astype(np.float32) ** 2
        fade = ramp[:, None] if height > width else ramp
        for part, (rows, columns) in zip(parts, self._places(view), strict=True):
            total[:, rows, columns] += part * fade
            weight[rows, columns] += fade
        return total / weight

    def frame(self, view: Pixels) -> Vector:
        """(1, 1, side, side): the luma of the centre square, in levels."""
        small = resized(centre(view).astype(np.float32), (self.frame_side, self.frame_side))
        return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.float32)[None, None]

    def square(self, plane: Vector) -> Vector:
        """(1, 1, side, side): the part of a plane that `frame` takes of a view."""
        return resized(centre(plane), (self.frame_side, self.frame_side))[None, None]

    def _size(self, view: Pixels) -> tuple[int, int]:
        return scaled(view.shape, self.tile_side)

    def _places(self, view: Pixels) -> list[tuple[slice, slice]]:
        width, height = self._size(view)
        spare = max(width, height) - self.tile_side
        count = math.ceil(spare / (self.tile_side - self.least_overlap)) + 1
        starts = np.linspace(0, spare, count).astype(int)
        spans = [slice(start, start + self.tile_side) for start in starts]
        return [(span, slice(None)) if height > width else (slice(None), span) for span in spans]


def centre(plane: Pixels) -> Pixels:
    """The centre square, which shares the plane's memory."""
    height, width = plane.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    return plane[top : top + side, left : left + side]


def resized(plane: Plane, size: tuple[int, int]) -> Plane:
    method = cv2.INTER_AREA if size[0] < plane.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(plane, size, interpolation=method), np.float32)


def blurred(plane: Plane, sigma: float) -> Plane:
    width = 2 * math.ceil(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(plane, (width, width), sigma), np.float32)


def scaled(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The (width, height) of a plane of this shape, once its short side is `side`."""
    height, width = shape[:2]
    scale = side / min(height, width)
    return round(width * scale), round(height * scale)

"""SIFT features, in 24 bytes each, so that those of 10,000 pictures fit in memory.

A descriptor is kept as the signs of 128 projections. The axes are in axes.npy, which
`python -m benchmarks.descriptor_axes` fits. The first are principal components, whose signs noise
seldom flips, so the index files a feature under them.
"""

import math
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import geometry

Floats = NDArray[np.float32]
Features = NDArray[np.void]
Places = NDArray[np.complex64]
"""x + iy, in px."""
FEATURE = np.dtype(
    [("code", "<u8", 2), ("x", "<u2"), ("y", "<u2"), ("size", "<f2"), ("angle", "<f2")]
)
"""Place and size are in px of the picture, and the angle is in radians."""

AXES = Path(__file__).with_name("axes.npy")
PICTURE_SIDE_PX, PICTURE_FEATURES = 200, 250
"""A picture is analysed at the area of this square, and gives at most this many features."""
FEW_FEATURES, SPARSE_SIDE_PX = 120, 340
"""A picture with fewer features, such as a sticker, is analysed again at this larger size."""
SUSPECT_SIDES_PX, SUSPECT_SHRINK, SUSPECT_FEATURES = (224, 480), 4.8, 600
"""A large suspect is analysed at a larger size, as the picture may be a small part of it."""
STRIP_WIDTH_PX = 136
"""A strip is analysed no narrower than this, and gives more features, as sites cut it in parts."""
FINEST_BLUR_PX = 1.2
"""SIFT's sigma. It finds about what the usual 1.6 finds in a larger image, in half the time."""
MOST_PIXELS, LONGEST_PX = 1_500_000, 16_000
"""Of the analysed size. SIFT doubles it, and OpenCV 4 warps no side of 32,767 px."""
LEAST_CONTRAST = 0.004
"""A tenth of SIFT's usual threshold, for mist and for thin lines."""
MIRRORED_BINS = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
"""A mirror reverses a descriptor's rows and its directions."""


@dataclass(frozen=True)
class Query:
    """A suspect's features, as they are or as they would be in a mirror at x = 0."""

    places: Places
    frames: NDArray[np.complex64]
    """Size and angle as one number, so that the ratio of two is a scale and a turn."""
    projections: Floats
    codes: NDArray[np.uint64]
    mirrored: bool


@cache
def axes() -> Floats:
    """(129, 128): an axis in each column, and its threshold in the last row."""
    return np.asarray(np.load(AXES), np.float32)


@cache
def version() -> int:
    """Changes with the axes and the sizes, so that stored features are made again."""
    settings = PICTURE_SIDE_PX, SPARSE_SIDE_PX, STRIP_WIDTH_PX, PICTURE_FEATURES, FINEST_BLUR_PX
    return zlib.crc32(axes().tobytes() + repr(settings).encode())


def of_picture(grey: Pixels) -> Features:
    points, descriptors = sift(grey, PICTURE_SIDE_PX, PICTURE_FEATURES)
    if len(points) < FEW_FEATURES:
        points, descriptors = sift(grey, SPARSE_SIDE_PX, PICTURE_FEATURES)
    found = np.empty(len(points), FEATURE)
    found["code"] = _codes(_project(descriptors))
    found["x"], found["y"] = np.rint(points[:, :2].T).clip(0, 2**16 - 1)
    found["size"], found["angle"] = points[:, 2:].T
    return found


def of_suspect(grey: Pixels) -> tuple[Query, Query]:
    side = float(np.clip(math.sqrt(grey.size) / SUSPECT_SHRINK, *SUSPECT_SIDES_PX))
    count = SUSPECT_FEATURES * (side / SUSPECT_SIDES_PX[0]) ** 2
    points, descriptors = sift(grey, side, count)
    x, y, size, angle = points.T
    at, frames = x + 1j * y, size * np.exp(1j * angle)
    plain, mirrored = _project(descriptors), _project(descriptors[:, MIRRORED_BINS])
    return (
        Query(at, frames, plain, _codes(plain), mirrored=False),
        Query(-at.conj(), -frames.conj(), mirrored, _codes(mirrored), mirrored=True),
    )


def places(found: Features) -> Places:
    return np.asarray(found["x"] + np.complex64(1j) * found["y"], np.complex64)


def frames(found: Features) -> NDArray[np.complex64]:
    return np.asarray(found["size"] * np.exp(np.complex64(1j) * found["angle"]), np.complex64)


def sift(grey: Pixels, side: float, count: float) -> tuple[Floats, Floats]:
    """(n, 4) of x, y, size and angle, and (n, 128) RootSIFT descriptors, of the strongest."""
    height, width = grey.shape
    usual = side / math.sqrt(grey.size)
    for_strip = min(STRIP_WIDTH_PX / min(height, width), math.sqrt(MOST_PIXELS / grey.size))
    scale = min(max(usual, for_strip), LONGEST_PX / max(height, width))
    small = geometry.resized(grey, scale)
    detector = cv2.SIFT.create(
        round(count * max(scale / usual, 1) ** 2),
        contrastThreshold=LEAST_CONTRAST,
        sigma=FINEST_BLUR_PX,
        enable_precise_upscale=True,
    )
    keypoints, descriptors = detector.detectAndCompute(small, None)
    if not keypoints:
        return np.empty((0, 4), np.float32), np.empty((0, 128), np.float32)
    points = np.array([(*k.pt, k.size / scale, math.radians(k.angle)) for k in keypoints], "f4")
    points[:, :2] = (points[:, :2] + 0.5) * np.divide(grey.shape, small.shape)[::-1] - 0.5
    return points, np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1))


def _project(descriptors: Floats) -> Floats:
    # Row by row, as one large product wakes BLAS's threads, which spin and slow the other images.
    return np.asarray((descriptors[:, None] @ axes()[:-1])[:, 0] - axes()[-1], np.float32)


def _codes(projections: Floats) -> NDArray[np.uint64]:
    return np.packbits(projections > 0, axis=1, bitorder="little").view("<u8")

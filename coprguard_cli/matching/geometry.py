"""Resizing and warping that keep track of each pixel. Pixel centres are whole numbers."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels

Transform = NDArray[np.float64]
"""(3, 3), affine. Unless said otherwise, from px of a picture to px of a suspect."""
Box = tuple[slice, slice]

ANTIALIAS_PX = 0.42
"""The blur before shrinking, in px of the result. Averaging alone turns screentone into moiré."""
MARGIN = 0.2
"""How much of the suspect is kept around a picture, as the placement may still move."""


def resized(pixels: Pixels, scale: float) -> Pixels:
    """The same frame at another size. Halving comes first, as it is far faster."""
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    while pixels.shape[1] >= 3 * size[0] and pixels.shape[0] >= 3 * size[1]:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    ratio = pixels.shape[1] / size[0]
    if ratio <= 1:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(
        cv2.GaussianBlur(pixels, (0, 0), ANTIALIAS_PX * math.sqrt(ratio**2 - 1)), size
    )


def part(pixels: Pixels, box: Box, scale: float) -> tuple[Pixels, Transform]:
    """A box of an image, shrunk if `scale` is below 1, and the transform from it to the image."""
    whole = pixels[box]
    small = resized(whole, scale) if scale < 1 else whole
    down, across = np.divide(whole.shape[:2], small.shape[:2])
    x, y = box[1].start + (across - 1) / 2, box[0].start + (down - 1) / 2
    return small, np.array([[across, 0, x], [0, down, y], [0, 0, 1]])


def box_around(points: NDArray[np.float64], within: Pixels, margin: float = 0) -> Box:
    """The rows and columns of an image that hold some points: at least one of each."""
    low, high = points.min(0)[1::-1] + 0.5, points.max(0)[1::-1] + 0.5
    spare, shape = margin * (high - low).min(), np.array(within.shape[:2])
    top, left = first = np.rint(low - spare).clip(0, shape - 1).astype(int)
    bottom, right = np.rint(high + spare).clip(first + 1, shape).astype(int)
    return slice(top, bottom), slice(left, right)


def around(suspect: Pixels, transform: Transform, picture: Pixels) -> tuple[Pixels, Transform]:
    """The part of the suspect that holds a picture, no finer than that, and the way back."""
    box = box_around(corners(picture) @ transform.T, suspect, MARGIN)
    return part(suspect, box, 1 / scale(transform))


def warped(suspect: Pixels, transform: Transform, picture: Pixels, *, fine: bool = False) -> Pixels:
    """The suspect in the picture's frame. Its edges are repeated where it does not reach."""
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if fine else cv2.INTER_LINEAR)
    size = picture.shape[1::-1]
    return cv2.warpAffine(
        suspect, transform[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def reach(suspect: Pixels, transform: Transform, picture: Pixels) -> NDArray[np.bool_]:
    """Which of the picture's pixels fall within the suspect."""
    flags, size = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST, picture.shape[1::-1]
    return (
        cv2.warpAffine(np.ones(suspect.shape[:2], np.uint8), transform[:2], size, flags=flags) > 0
    )


def corners(pixels: Pixels) -> NDArray[np.float64]:
    """(4, 3), homogeneous, clockwise from the top left."""
    bottom, right = np.subtract(pixels.shape[:2], 0.5)
    return np.array([[-0.5, -0.5, 1], [right, -0.5, 1], [right, bottom, 1], [-0.5, bottom, 1]])


def scale(transform: Transform) -> float:
    return math.sqrt(abs(np.linalg.det(transform[:2, :2])))

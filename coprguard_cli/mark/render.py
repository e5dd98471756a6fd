"""Applies a mark, which is worked out on small planes, to a picture's own samples."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from coprguard_cli.images import display
from coprguard_cli.images.picture import CMYK, GREY, RGB, Picture, Pixels
from coprguard_cli.mark.canvas import Plane, resized, scaled
from coprguard_cli.mark.visibility import local_range

HALO_LEVELS = 3
"""The most that a sample may leave the range of the original's 5 x 5 neighbourhood."""
RANGE_GAIN = 3
"""A sample changes by at most this many times its 3 x 3 range, so flat colour stays as it is."""
LEVEL_STEP, MOVE_STEP_PX = 1 / 4, 1 / 127
"""The units of the planes once they are packed into bytes, which resize fastest."""
ZERO = 128
PACKED_SIDE = 320
BAND_PIXELS = 2**17
"""Bands of this many pixels stay in the processor's cache."""
MARGIN_PX = 2
WIDEST_PX = 2**14
"""OpenCV cannot remap twice this."""
SQUARE, WIDE_SQUARE = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Change:
    """Planes over the whole frame, at a small size."""

    levels: Plane
    """(height, width, 3): added to red, green and blue."""
    moves: Plane | None = None
    """(height, width, 3): where each pixel is taken from, in pixels across, down and uphill."""
    floor: int = 0
    """Levels by which even flat colour may change."""
    alpha: bool = False
    """Whether the outlines of transparency move too."""


def apply(picture: Picture, change: Change) -> float:
    """Change the picture in place, and return the PSNR of its colour."""
    height, width, channels = picture.colour.shape
    red, green, blue = cv2.split(change.levels)
    planes = {GREY: [green], RGB: [red, green, blue], CMYK: [-red, -green, -blue, 0 * red]}
    levels = _enlarged(cv2.merge(planes[channels]), LEVEL_STEP, (width, height))
    moves = None if change.moves is None else _enlarged(change.moves, MOVE_STEP_PX, (width, height))

    # Each tile reads a margin of the original, so one is written only once the next row is done.
    error, rows = 0.0, max(8 * MARGIN_PX, BAND_PIXELS // width)
    waiting: list[tuple[Pixels, Pixels]] = []
    for top in range(0, height, rows):
        done: list[tuple[Pixels, Pixels]] = []
        for left in range(0, width, WIDEST_PX):
            down, across = _with_margin(top, rows), _with_margin(left, WIDEST_PX)
            outer, inner = (down[0], across[0]), (down[1], across[1])
            alpha = None if picture.alpha is None else picture.alpha[outer]
            tile = Picture(picture.colour[outer], alpha, picture.format)
            marked = _marked(tile, levels[outer], None if moves is None else moves[outer], change)
            error += cv2.norm(tile.colour[inner], marked.colour[inner], cv2.NORM_L2SQR)
            done.append((tile.colour[inner], marked.colour[inner]))
            if alpha is not None and marked.alpha is not None and marked.alpha is not alpha:
                error += channels * cv2.norm(alpha[inner], marked.alpha[inner], cv2.NORM_L2SQR)
                done.append((alpha[inner], marked.alpha[inner]))
        _write(waiting)
        waiting = done
    _write(waiting)
    return 10 * math.log10(picture.white**2 * picture.colour.size / max(error, 1.0))


def _write(pairs: list[tuple[Pixels, Pixels]]) -> None:
    for target, samples in pairs:
        target[:] = samples


def _with_margin(start: int, length: int) -> tuple[slice, slice]:
    """A span with its margins, and the span within that."""
    before = min(start, MARGIN_PX)
    return slice(start - before, start + length + MARGIN_PX), slice(before, before + length)


def _enlarged(planes: Plane, step: float, size: tuple[int, int]) -> Pixels:
    smooth = resized(planes, scaled(planes.shape, min(PACKED_SIDE, *size)))
    packed = cv2.addWeighted(smooth, 1 / step, smooth, 0, ZERO, dtype=cv2.CV_8U)
    return cv2.resize(packed, size)


def _marked(tile: Picture, levels: Pixels, moves: Pixels | None, change: Change) -> Picture:
    grey, unit = luma(tile), tile.white / 255
    colour, alpha = tile.colour, tile.alpha
    if moves is not None:
        colour, alpha = _moved(tile, _sources(grey, moves, unit), change.alpha)

    limit = cv2.convertScaleAbs(local_range(grey), alpha=RANGE_GAIN / LEVEL_STEP / unit)
    np.clip(limit, round(change.floor / LEVEL_STEP), ZERO - 1, out=limit)
    if tile.alpha is not None:
        limit[tile.alpha[..., 0] == 0] = 0
    limit = cv2.merge([limit] * tile.channels)
    steps = cv2.max(cv2.min(levels, limit + np.uint8(ZERO)), np.uint8(ZERO) - limit)
    kind, scale = cv2.CV_8U if tile.white == 255 else cv2.CV_16U, LEVEL_STEP * unit
    colour = cv2.addWeighted(colour, 1, steps, scale, -ZERO * scale, dtype=kind)

    slack = np.full_like(colour, HALO_LEVELS * unit)
    cv2.min(colour, cv2.add(cv2.dilate(tile.colour, WIDE_SQUARE), slack), colour)
    cv2.max(colour, cv2.subtract(cv2.erode(tile.colour, WIDE_SQUARE), slack), colour)
    if tile.channels == RGB and cv2.countNonZero(areas := cv2.erode(_neutral(tile.colour), SQUARE)):
        cv2.copyTo(tile.colour, areas & ~_neutral(colour), colour)  # grey stays grey
    return Picture(np.atleast_3d(colour), alpha, tile.format)


def _neutral(colour: Pixels) -> Pixels:
    """255 where red, green and blue are equal."""
    red, green, blue = cv2.split(colour)
    return cv2.min(cv2.compare(red, green, cv2.CMP_EQ), cv2.compare(green, blue, cv2.CMP_EQ))


def luma(tile: Picture) -> Pixels:
    """(height, width) in the picture's own depth, over paper. Brighter is higher, for inks too."""
    colour = display.over_paper(tile)
    if tile.channels == RGB:
        return cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    mean = cv2.transform(colour, np.full((1, tile.channels), 1 / tile.channels))
    return cv2.bitwise_not(mean) if tile.channels == CMYK else mean


def _sources(grey: Pixels, moves: Pixels, unit: float) -> tuple[Plane, Plane]:
    """The column and the row from which each pixel is taken: never beyond its neighbours."""
    across, down, uphill = ((p - np.float32(ZERO)) * MOVE_STEP_PX for p in cv2.split(moves))
    slope_x, slope_y = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    uphill /= cv2.magnitude(slope_x, slope_y) + 8 * unit
    height, width = grey.shape[:2]
    columns = np.clip(across + uphill * slope_x, -1, 1) + np.arange(width, dtype=np.float32)
    rows = np.clip(down + uphill * slope_y, -1, 1) + np.arange(height, dtype=np.float32)[:, None]
    return columns, rows


def _moved(
    tile: Picture, sources: tuple[Plane, Plane], with_alpha: bool
) -> tuple[Pixels, Pixels | None]:
    """Cubic, which keeps ink crisp, and held to the neighbours' range, which takes off its halo."""

    def mixed(samples: Pixels) -> Pixels:
        sharp = cv2.remap(samples, *sources, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        cv2.min(sharp, cv2.dilate(samples, SQUARE), sharp)
        return np.atleast_3d(cv2.max(sharp, cv2.erode(samples, SQUARE), sharp))

    colour, alpha = mixed(tile.colour), tile.alpha
    if alpha is not None:
        # The colour under full transparency is never shown, and must not be mixed in.
        np.copyto(colour, tile.colour, where=np.atleast_3d(cv2.erode(alpha, SQUARE)) == 0)
        if with_alpha:
            alpha = np.maximum(mixed(alpha), 1) * (alpha > 0)
    return colour, alpha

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
"""The byte that stands for no change."""
PACKED_SIDE = 320
"""Short side, in pixels, at which the planes are packed."""
BAND_PIXELS = 2**18
"""Bands of this many pixels stay in the processor's cache."""
MARGIN_PX = 2
WIDEST_PX = 2**14
"""OpenCV cannot remap twice this."""
SPARSE_SHARE = 0.45
"""Of a band's pixels: if fewer have to move, picking them out is faster than moving all."""
ROW_PX = 256
"""Pixels that were picked out are laid in rows this long, which OpenCV can remap."""
SOBEL_GAIN = 8
"""What Sobel's filter gives for one level a pixel. Fainter slopes have no sure direction."""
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
        colour, alpha = _moved(tile, grey, moves, change.alpha)

    kind, scale = cv2.CV_8U if tile.white == 255 else cv2.CV_16U, LEVEL_STEP * unit
    steps = _within_range(levels, tile, grey, change.floor)
    colour = cv2.addWeighted(colour, 1, steps, scale, -ZERO * scale, dtype=kind)

    slack = np.full_like(colour, HALO_LEVELS * unit)
    highest, lowest = cv2.dilate(tile.colour, WIDE_SQUARE), cv2.erode(tile.colour, WIDE_SQUARE)
    cv2.min(colour, cv2.add(highest, slack, highest), colour)
    cv2.max(colour, cv2.subtract(lowest, slack, lowest), colour)
    if tile.channels == RGB and cv2.countNonZero(areas := cv2.erode(_neutral(tile.colour), SQUARE)):
        cv2.copyTo(tile.colour, areas & ~_neutral(colour), colour)  # grey stays grey
    return Picture(np.atleast_3d(colour), alpha, tile.format)


def _within_range(levels: Pixels, tile: Picture, grey: Pixels, floor: int) -> Pixels:
    """The packed levels, each held to `RANGE_GAIN` times the range around its pixel."""
    gain = RANGE_GAIN / LEVEL_STEP / (tile.white / 255)
    most = cv2.convertScaleAbs(local_range(grey), alpha=gain, beta=ZERO)
    if floor:
        np.maximum(most, ZERO + round(floor / LEVEL_STEP), out=most)
    if tile.alpha is not None:
        most[tile.alpha[..., 0] == 0] = ZERO
    most = cv2.merge([most] * tile.channels)
    steps = cv2.min(levels, most)
    least = np.negative(most, out=most)  # bytes wrap round, so this is as far below ZERO
    return cv2.max(steps, least, steps)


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


def _moved(
    tile: Picture, grey: Pixels, moves: Pixels, with_alpha: bool
) -> tuple[Pixels, Pixels | None]:
    """The colour and the alpha, with their edges moved."""
    colour, alpha = _resampled(tile.colour, grey, moves), tile.alpha
    if alpha is not None:
        # The colour under full transparency is never shown, and must not be mixed in.
        np.copyto(colour, tile.colour, where=np.atleast_3d(cv2.erode(alpha, SQUARE)) == 0)
        if with_alpha:
            alpha = np.maximum(_resampled(alpha, grey, moves), 1) * (alpha > 0)
    return colour, alpha


def _resampled(samples: Pixels, grey: Pixels, moves: Pixels) -> Pixels:
    """Cubic, which keeps ink crisp, and held to the neighbours' range, which takes off its halo.

    That leaves flat colour as it is, so where most is flat only the other pixels are worked out.
    """
    highest, lowest = cv2.dilate(samples, SQUARE), cv2.erode(samples, SQUARE)
    varied = cv2.inRange(highest, lowest, lowest) == 0
    count = np.count_nonzero(varied)
    if not count:
        return samples.copy()
    depth = cv2.CV_16S if grey.itemsize == 1 else cv2.CV_32F
    planes = [*cv2.split(moves), cv2.Sobel(grey, depth, 1, 0), cv2.Sobel(grey, depth, 0, 1)]
    height, width = varied.shape
    if count > SPARSE_SHARE * varied.size:
        sharp = _cubic(samples, np.arange(width), np.arange(height)[:, None], planes)
    else:
        at = np.resize(np.flatnonzero(varied), (math.ceil(count / ROW_PX), ROW_PX))
        rows, sharp = at // width, samples.copy()
        moved = _cubic(samples, at - rows * width, rows, [plane.take(at) for plane in planes])
        pixel = np.dtype((np.void, samples.shape[2] * samples.itemsize))  # all channels at once
        sharp.reshape(-1).view(pixel).put(at, moved.reshape(-1).view(pixel))
    cv2.min(sharp, highest, sharp)
    return np.atleast_3d(cv2.max(sharp, lowest, sharp))


def _cubic(samples: Pixels, columns: Plane, rows: Plane, planes: list[Pixels]) -> Pixels:
    """The samples from near some columns and rows: never beyond their neighbours.

    `planes` has the three packed moves at those places, and luma's slopes across and down.
    """
    across, down, uphill = ((p - np.float32(ZERO)) * MOVE_STEP_PX for p in planes[:3])
    slope_x, slope_y = (slope.astype(np.float32) for slope in planes[3:])
    uphill /= cv2.magnitude(slope_x, slope_y) + SOBEL_GAIN * np.iinfo(samples.dtype).max / 255
    columns = np.clip(across + uphill * slope_x, -1, 1) + columns.astype(np.float32)
    rows = np.clip(down + uphill * slope_y, -1, 1) + rows.astype(np.float32)
    return cv2.remap(samples, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

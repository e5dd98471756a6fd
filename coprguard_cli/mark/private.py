"""The private layer: signs of a picture's own, which only the holder of its original can read.

Three grids of signs cover the frame. `tone` brightens or darkens texture and moves a drawing's
edges along their normal; `across` and `down` warp a drawing. Features never see a key, so
`z` has the tail of any weighted sum of fair signs. The grids are fixed by mark version 2.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images import display
from coprguard_cli.images.picture import Pixels
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark import residuals, visibility
from coprguard_cli.mark.canvas import Plane, Vector, blurred, resized, scaled

Shape = tuple[int, int]
"""(height, width) in pixels."""

CELLS = 64, 24, 24
"""Signs along the short side, in the grids tone, across and down."""
SHAPE_TOLERANCE = 0.01
"""A copy that was made smaller has its sides rounded, so their ratio moves by a little."""
HIGH_PASS_CELLS = 1.5
"""Each sign's surroundings are subtracted, so that a run of like signs makes no broad patch."""

# Amplitudes are for one unit of pattern, whose rms is 0.8, at the standard strength.
GRAIN_LEVELS = 2.1
DOTS_GAIN = 1.2
"""More grain in screentone, where half is lost to pure black and white, and no other layer is."""
SHIFT_SIDES, WARP_SIDES = 0.08e-3, 0.6e-3
"""How far an edge moves, in short sides. At twice this shift, ink looks uneven."""
INK_LEVELS, MOST_FAINTNESS = 200.0, 4.0
"""An edge with less contrast than ink shifts further in proportion, up to this many times."""
MOST_SHIFT_PX, MOST_WARP_PX = 0.45, 0.7
"""No pixel is taken from further than its neighbour, which leaves flat colour as it is."""
MOST_SHADE_LEVELS = 1.2
"""Moving the edges of lettering, hatching or dots changes their tone: by this much at most."""
RULED_SHIFT, RULED_WARP = 0.6, 0.06
"""The shares that straight lines get."""
FLOOR_LEVELS = 0.9
DETAIL_LEVELS = 0.5
"""A cell whose mean may change this much counts as one of detail."""
SPARSE_CELLS = 100
"""A picture with fewer cells of detail has nowhere to hide enough signs, so all of it may
move by `FLOOR_LEVELS`."""
SOUGHT_CELLS = 150
"""A reader counts the cells in a compressed reference, so it allows for more."""

READING_SIDE, READING_BLUR_PX = 512, 0.7
"""The blur takes off the detail in which one resize or JPEG differs from another."""
NOISE_LEVELS = 0.3
"""The least noise that a cell of a repost is taken to have."""


class Amplitudes(NamedTuple):
    """What one unit of pattern does at each point, on the planes of `visibility`."""

    grain: Plane
    """Levels."""
    shift: Plane
    """Short sides, along the normal."""
    across: Plane
    down: Plane
    """Short sides."""
    floor: float
    """Levels, on flat colour too."""


def signs(seed: Seed, original_sha256: str, shape: Shape) -> Vector:
    """The signs of the picture whose original file has this hash, for all three grids."""
    return seed.signs(f"mark 2 private {original_sha256}", count(shape))


def count(shape: Shape) -> int:
    return sum(width * height for width, height in _sizes(shape))


def checked_shape(stated: Sequence[int], own: Shape) -> Shape:
    """The height and width that a copy is said to have had, if they fit its original's `own`.

    Any other would be a free choice of signs.
    """
    height, width = stated
    fits = height > 0 and math.isclose(height * own[1], width * own[0], rel_tol=SHAPE_TOLERANCE)
    return (height, width) if fits else own


def z(signs: Vector, features: Vector) -> float:
    """0 if there is nothing to read."""
    return float(signs @ features / (np.linalg.norm(features) + 1e-12))


def grids(values: Vector, shape: Shape) -> list[Plane]:
    """Signs or features as the planes tone, across and down, which share their memory."""
    sizes = _sizes(shape)
    parts = np.split(values, np.cumsum([width * height for width, height in sizes[:-1]]))
    return [part.reshape(size[::-1]) for part, size in zip(parts, sizes, strict=True)]


def patterns(signs: Vector, shape: Shape, size: tuple[int, int]) -> list[Plane]:
    """The three grids as smooth planes of a (width, height)."""
    return [resized(_high_pass(grid), size) for grid in grids(signs, shape)]


def amplitudes(masks: visibility.Masks, shape: Shape, *, sought: bool = False) -> Amplitudes:
    """With `sought`, all that may be there: a compressed drawing can pass for a painting."""
    short, drawing = min(shape), 1.0 if sought else masks.drawing
    shade = MOST_SHADE_LEVELS / (blurred(masks.edges, 2.5) + 1)
    faintness = np.clip(INK_LEVELS / (masks.contrast + 1), 1, MOST_FAINTNESS)
    shift = SHIFT_SIDES * faintness * np.maximum(np.minimum(*masks.freehand), RULED_SHIFT)
    shift = drawing * np.minimum(shade, np.minimum(shift, MOST_SHIFT_PX / short))
    shift *= 1 - masks.dots  # moved dots would make moire
    warp = drawing * min(WARP_SIDES, MOST_WARP_PX / short) * (1 - masks.dots)
    across, down = (warp * np.maximum(free, RULED_WARP) for free in masks.freehand)
    grain = GRAIN_LEVELS * masks.luma * (1 + DOTS_GAIN * visibility.around(masks.dots))
    levels = resized(grain + shift * masks.edges, _sizes(shape)[0])
    sparse = np.minimum(levels / DETAIL_LEVELS, 1).sum() < (
        SOUGHT_CELLS if sought else SPARSE_CELLS
    )
    return Amplitudes(grain, shift, across, down, FLOOR_LEVELS * float(sparse))


class Layer:
    """Reads the private layer against one unmarked original. It holds no key."""

    def __init__(
        self, original: Pixels, shape: Shape, masks: visibility.Masks | None = None
    ) -> None:
        """`original` is 8-bit RGB or grey at any size, and `shape` that of the marked copy."""
        self.original, self.shape = _rgb(original), shape
        self.masks = masks or visibility.masks(
            display.shrink(self.original, display.VIEW_SIDE),
            cv2.cvtColor(self.original, cv2.COLOR_RGB2GRAY),
        )

    def model_features(self, brighter: Plane, across: Plane, down: Plane) -> Vector:
        """A number for each sign, from evidence over the whole frame at any one size.

        The planes speak for one level more, and for each pixel being taken from the next one across
        and down. Cells are brought half-way to equal weight, so that a few loud ones do not rule.
        """
        size, by = brighter.shape[::-1], amplitudes(self.masks, self.shape)
        luma = resized(cv2.cvtColor(self.original, cv2.COLOR_RGB2GRAY).astype(np.float32), size)
        moves = (np.maximum(resized(warp, size), 0) * min(size) for warp in (by.across, by.down))
        units = _carriers(luma, by)[0], *moves
        features = []
        for unit, plane, grid in zip(
            units, (brighter, across, down), _sizes(self.shape), strict=True
        ):
            cells = _high_pass(resized(unit * plane, grid)) * (plane.size / math.prod(grid))
            energy = blurred(cells**2, 2) + 0.05 * np.mean(cells**2) + 1e-20
            features.append((cells / energy**0.25).ravel())
        return np.concatenate(features)

    def repost_features(self, aligned: Pixels, cover: NDArray[Any] | None = None) -> Vector:
        """A number for each sign, from a suspect in the original's frame and where it covers that.

        Each is a Wiener estimate of its sign, so cells that hold no mark, or that an edit has
        spoilt, count for little.
        """
        before, after = (_luma(pixels) for pixels in (self.original, aligned))
        size = before.shape[::-1]
        shown: Plane = (
            np.ones_like(before) if cover is None else resized(cover.astype(np.float32), size)
        )
        shown = cv2.erode(shown, np.ones((5, 5), np.uint8))
        seen = (shown > 0.9).astype(np.float32)
        before, after = (
            blurred(before, READING_BLUR_PX),
            blurred(resized(after, size), READING_BLUR_PX),
        )
        residual = residuals.unexplained(before, after, seen)

        sought = amplitudes(self.masks, self.shape, sought=True)
        tone, *warp = (c * seen for c in _carriers(before, sought))
        estimates = [self._estimate(carrier, residual, 1) for carrier in warp]
        if self.masks.drawing:  # on the edge of a fill, the warp would swamp `tone`
            residual = residuals.less_flow(residual, before, seen)
        estimates.insert(0, self._estimate(tone, residual, 0))
        return np.concatenate([estimate.ravel() for estimate in estimates])

    def _estimate(self, carrier: Plane, residual: Plane, grid: int) -> Vector:
        size = _sizes(self.shape)[grid]
        product, energy = resized(carrier * residual, size), resized(carrier * carrier, size)
        energy = np.maximum(energy, 1e-9)
        # What is found in a cell and around it is mostly noise, unless the mark is there.
        found = product * product / energy
        noise = (found + 2 * blurred(found, 2)) / 3 + NOISE_LEVELS**2
        return _high_pass(product / (energy / 2 + noise))


def _carriers(luma: Plane, by: Amplitudes) -> list[Plane]:
    """The levels that one unit of each grid's pattern adds."""
    size, short = luma.shape[::-1], min(luma.shape)
    slope_x, slope_y = residuals.slopes(luma)
    outward = (slope_x * slope_x + slope_y * slope_y) / (cv2.magnitude(slope_x, slope_y) + 0.1)
    grain, shift, across, down = (np.maximum(resized(p, size), 0) for p in by[:4])
    tone = grain + by.floor + shift * short * outward
    return [tone, across * short * slope_x, down * short * slope_y]


def _sizes(shape: Shape) -> list[tuple[int, int]]:
    return [scaled(shape, cells) for cells in CELLS]


def _high_pass(grid: Plane) -> Plane:
    return cv2.subtract(grid, blurred(grid, HIGH_PASS_CELLS))


def _rgb(pixels: Pixels) -> Pixels:
    pixels = np.atleast_3d(pixels)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _luma(pixels: Pixels) -> Vector:
    small = display.shrink(_rgb(pixels), READING_SIDE)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.float32)

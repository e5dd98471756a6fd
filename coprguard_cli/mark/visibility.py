"""The visibility model: how large a change each part of a picture hides. No key is involved.

Its terms are the usual ones of a just-noticeable-difference model, and docs/mark.md gives their
sources. Everything is worked out from the view, and returned on planes of `PLANE_SIDE`.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from coprguard_cli.images import display
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.canvas import Plane, blurred, scaled

PLANE_SIDE = 160
"""Short side, in pixels, of the planes on which the mark is put together."""

MASKING_EXPONENT = 0.6
"""A threshold grows as this power of the masker's contrast (Legge and Foley, 1980)."""
ROUNDING_LEVELS, HIDING_LEVELS = 0.22, 2.4
"""Texture contrast: what rounding alone gives, and what hides the whole mark. Busier parts get no
more, as the extractor evens out contrast and gains little from them."""
ADAPTATION_EXPONENT = 0.2
"""The luminance curve was measured on even fields. In texture only this power of it is used."""
CHROMA_WEIGHT = 0.03
"""The growth of a colour tolerance with chroma: between CIE94's 0.015 for hue and 0.045."""
VARIETY_LEVELS = 0.5, 8.0
"""The local spread of a muted colour: from where it hides no tint to where it hides the mark's."""
NEUTRAL_LEVELS = 1.0, 6.0
"""Between a pixel's channels: from where it counts as grey to where it counts as coloured."""

FLAT_LEVELS, EDGE_LEVELS = 1, 12
"""A range, in 3 x 3 pixels of the view, that is still flat, and one that is an edge."""
OPEN_PX, OPEN_LEVELS = 21, (7.0, 9.0)
"""Faint grain hides nothing where no stronger detail is in this square of a plane: a sky."""
RINGING_SHARE = 0.03
"""Of a nearby edge's contrast: ripples this small are a JPEG's, and count as flat too."""
TEXTURE_WINDOW_PX = 9
"""Texture must fill a square of the view this wide, which no outline does."""
IRREGULAR_SHARE = 0.1, 0.25
"""Of pixels that differ from their median: from gradients and clean edges to paint."""
DRAWN_SHARE, PAINTED_SHARE = (0.55, 0.72), (0.62, 0.78)
"""Of the edges that lie in texture: where a picture stops being a drawing, and where it becomes a
painting. Shaded anime figures have about 0.6, and paintings 0.8 or more."""
COARSE_DOTS_LEVELS = 70.0, 90.0
"""The mean range at full size, from open line work to screentone."""
MID_TONES, MID_TONE_SHARE = (40, 215), (0.3, 0.4)
"""Levels, and their share of the pixels: from smoothed dots to busy paint."""
FINE_DOTS_RATIO = 1.3, 2.0
"""Of the range at full size to that in the view: from paint, which shrinking sharpens, to
screentone, which it turns grey."""
FILM_GRAIN_LEVELS = 15.0
"""Added to the view's range, so that film grain does not count as dots."""
LEAST_DOTS_SHARE = 0.01
"""Of the frame. Less is a painting's chain mail or lace."""
RULER_PX = 13
"""A line that stays straight for this many pixels of a plane may be ruled."""


@dataclass(frozen=True)
class Masks:
    """Planes are (height, width) with a short side of `PLANE_SIDE`."""

    luma: Plane
    """The share of the mark that is hidden, by contrast masking and luminance adaptation: 1 in a
    painting's texture, and 0 on flat colour, gradients and lone edges."""
    colour: Plane
    """The same for a change of colour, with colour masking. 0 on grey, and in drawings."""
    dots: Plane
    """1 in screentone, and in hatching that is too fine for the view."""
    edges: Plane
    """The mean slope of luma, in levels for each short side."""
    contrast: Plane
    """Of the strongest edge nearby, in levels."""
    freehand: tuple[Plane, Plane]
    """For moves across and down: 1 where a bend would not show, and 0 on straight lines."""
    drawing: float
    """1 for a picture made of outlines and fills, and 0 for a painting or photograph."""


def masks(view: Pixels, full: Pixels | None = None) -> Masks:
    """`view` is 8-bit RGB as displayed, with a short side of up to 384 px.

    `full` is the picture's luma at its own size, without which screentone goes unnoticed.
    """
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
    size, ranges = scaled(grey.shape, PLANE_SIDE), local_range(grey)
    small = _plane(view, size)
    strongest = cv2.dilate(ranges, np.ones((TEXTURE_WINDOW_PX, TEXTURE_WINDOW_PX), np.uint8))
    texture = _texture(grey, ranges, strongest, size)
    threshold = _contrast_masking(grey, size)
    threshold *= _luminance_adaptation(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
    contrast = _plane(strongest, size)
    nearby = cv2.dilate(contrast, np.ones((OPEN_PX, OPEN_PX), np.uint8))
    luma = np.minimum(threshold, 1) * texture * ramp(nearby, *OPEN_LEVELS)

    on_edge = _plane(cv2.threshold(ranges, EDGE_LEVELS, 255, cv2.THRESH_BINARY)[1], size)
    mean_range = _plane(ranges, size)
    edges, dots = mean_range * np.float32(min(grey.shape) / 2), np.zeros_like(texture)
    if full is not None:
        dots, fine = _screentone(full, mean_range)
        edges = np.maximum(edges, around(dots) * fine * np.float32(min(full.shape[:2]) / 2))
    paint = texture * (1 - around(dots))
    painted = float(np.vdot(on_edge, paint) / on_edge.sum()) if on_edge.any() else 1.0
    drawing = float(np.interp(painted, DRAWN_SHARE, (1, 0)))
    colour = luma * _colour_masking(small) * float(np.interp(painted, PAINTED_SHARE, (0, 1)))
    return Masks(luma, colour, dots, edges, contrast, _freehand(small), drawing)


def local_range(plane: Pixels) -> Pixels:
    """Of each pixel and its eight neighbours. OpenCV's own gradient takes longer."""
    square = np.ones((3, 3), np.uint8)
    highest = cv2.dilate(plane, square)
    return cv2.subtract(highest, cv2.erode(plane, square), highest)


def ramp(plane: Plane, low: float, high: float) -> Plane:
    """0 up to `low`, and 1 from `high`."""
    return np.asarray(np.clip((plane - low) / (high - low), 0, 1), np.float32)


def around(dots: Plane) -> Plane:
    """Screentone with the outlines that border on it."""
    return np.asarray(cv2.dilate(dots, np.ones((7, 7), np.uint8)), np.float32)


def _screentone(full: Pixels, view_range: Plane) -> tuple[Plane, Plane]:
    """Where there are dots, and the mean range at full size.

    Coarse dots are black and white all over an area; fine ones vanish in the view.
    """
    full, size = display.to_eight_bits(np.atleast_3d(full)), view_range.shape[::-1]

    def mean(plane: Pixels) -> Plane:
        return blurred(_plane(display.shrink(np.atleast_3d(plane), PLANE_SIDE), size), 0.7)

    fine_range = mean(local_range(full))
    coarse = ramp(fine_range, *COARSE_DOTS_LEVELS)
    if coarse.any():
        coarse *= 1 - ramp(mean(cv2.inRange(full, *MID_TONES)) / 255, *MID_TONE_SHARE)
    fine = ramp(fine_range / (blurred(view_range, 0.7) + FILM_GRAIN_LEVELS), *FINE_DOTS_RATIO)
    dots = cv2.morphologyEx(np.maximum(coarse, fine), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    return np.asarray(dots * (dots.mean() >= LEAST_DOTS_SHARE), np.float32), fine_range


def _texture(grey: Pixels, ranges: Pixels, strongest: Pixels, size: tuple[int, int]) -> Plane:
    """Where nothing is flat, and there is more than clean edges, which a median leaves alone."""
    window = np.ones((TEXTURE_WINDOW_PX, TEXTURE_WINDOW_PX), np.uint8)
    ringing = cv2.convertScaleAbs(strongest, alpha=RINGING_SHARE, beta=FLAT_LEVELS)
    filled = cv2.morphologyEx(cv2.compare(ranges, ringing, cv2.CMP_GT), cv2.MORPH_OPEN, window)
    irregular = _plane(cv2.compare(grey, cv2.medianBlur(grey, 3), cv2.CMP_NE), size) / 255
    return np.asarray(_plane(filled, size) / 255 * ramp(blurred(irregular, 2), *IRREGULAR_SHARE))


def _contrast_masking(grey: Pixels, size: tuple[int, int]) -> Plane:
    """The opening keeps a lone edge, which hides little, from counting as contrast."""
    luma = grey.astype(np.float32)
    activity = blurred(_plane(cv2.absdiff(luma, cv2.GaussianBlur(luma, (5, 5), 1)), size), 0.5)
    contrast = blurred(cv2.morphologyEx(activity, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)), 0.6)
    relative = np.maximum(contrast - ROUNDING_LEVELS, 0) / HIDING_LEVELS
    return np.asarray(relative**MASKING_EXPONENT, np.float32)


def _luminance_adaptation(luma: Plane) -> Plane:
    """The usual curve, relative to mid-grey: shadows hide the most, highlights a little."""
    luma = np.maximum(luma, 0)
    levels = np.where(luma < 127, 17 * (1 - np.sqrt(luma / 127)), 3 / 128 * (luma - 127)) + 3
    return np.asarray((levels / 3) ** ADAPTATION_EXPONENT, np.float32)


def _colour_masking(small: Plane) -> Plane:
    """Only varied colour hides a tint, and the better if it is vivid. Grey must stay grey."""
    red, green, blue = cv2.split(small)
    opponents = (red - blue) / 2, (red + blue) / 2 - green
    chroma = cv2.magnitude(*opponents)  # within a factor of two of CIELAB's
    orange, magenta = (np.square(plane - blurred(plane, 3)) for plane in opponents)
    variety = np.sqrt(blurred(orange + magenta, 2))
    coloured = ramp(cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green)), *NEUTRAL_LEVELS)
    return coloured * ramp(variety * (1 + CHROMA_WEIGHT * chroma), *VARIETY_LEVELS)


def _freehand(small: Plane) -> tuple[Plane, Plane]:
    """Finds straight lines at any angle by the structure tensor's coherence, and level or upright
    ones also where other strokes meet them, as at a panel's border."""
    luma = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    across, down = cv2.Scharr(luma, -1, 1, 0) / 32, cv2.Scharr(luma, -1, 0, 1) / 32
    xx, yy, xy = (blurred(p, RULER_PX / 4) for p in (across * across, down * down, across * down))
    curved = 1 - ramp(cv2.magnitude(xx - yy, 2 * xy) / (xx + yy + 0.01), 0.85, 0.95)

    def spared(slope: Plane, along: tuple[int, int]) -> Plane:
        steady = np.abs(cv2.blur(slope, along)) / np.sqrt(cv2.blur(slope * slope + 1, along))
        ruled = cv2.dilate(ramp(steady, 0.85, 0.95), np.ones((along[1] + 4, along[0] + 4), "u1"))
        return blurred(curved * (1 - ruled), 1.2)

    return spared(across, (1, RULER_PX)), spared(down, (RULER_PX, 1))


def _plane(pixels: Pixels, size: tuple[int, int]) -> Plane:
    """Averaged, or for a picture smaller than a plane interpolated without overshoot."""
    return np.asarray(cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA))

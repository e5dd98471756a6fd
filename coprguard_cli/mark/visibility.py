"""Where a picture can hide a change, and how much of it."""

from typing import NamedTuple

import cv2
import numpy as np

from coprguard_cli.images import display
from coprguard_cli.images.picture import RGB, Picture, Pixels
from coprguard_cli.mark.canvas import Vector

EDGE_SHARE = 0.7
MUTED_SHARE = 0.15
SMOOTH_SHARE = 0.35
SMALL_AND_LARGE = 700, 950
"""Short sides, in pixels."""


class Masks(NamedTuple):
    """Planes the size of the view."""

    room: Vector
    """0 on flat colour, skies and soft gradients; 1 in busy areas; less on a lone edge."""
    colour: Vector
    """0 where the picture is grey, which must stay grey; 1 where it has clear colour."""
    vividness: Vector
    """MUTED_SHARE where colour is muted and even, so a tint would show; 1 where it is vivid."""
    bustle: Vector
    """1 amid strong detail, which hides more colour than faint texture does."""
    hardness: Vector
    """1 on a hard edge."""
    peak: Vector
    """The most levels that a point may move."""
    tint: Vector
    """The most that the signature may move it: little on a lone edge, where colour would fringe."""


def masks(view: Pixels) -> Masks:
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
    luma = grey.astype(np.float32)
    activity = _blur(cv2.absdiff(luma, _blur(luma)))  # rounding alone gives about 0.22
    # The opening keeps a lone edge from counting as busy, so it grows no halo.
    busy = _blur(cv2.morphologyEx(activity, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))
    texture = np.sqrt(np.clip((busy - 0.22) / 1.2, 0, 1))
    contrast = _local_range(grey).astype(np.float32)
    edge = np.clip((contrast - 6) / 24, 0, 1) * EDGE_SHARE

    red, green, blue = cv2.split(view)
    spread = cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green))
    return Masks(
        room=np.maximum(texture, edge),
        colour=np.clip((spread - np.float32(1)) / 5, 0, 1),
        vividness=_vividness(view),
        bustle=np.clip(busy - 1.3, 0, 1),
        hardness=np.clip((contrast - 30) / 50, 0, 1),
        peak=np.clip(5 * activity - 0.95, 0.45, 9 + contrast / 10),
        tint=np.minimum(2.5 + 2.5 * busy, 11),
    )


def _vividness(view: Pixels) -> Vector:
    coarse = cv2.cvtColor(display.shrink(view, display.VIEW_SIDE // 4), cv2.COLOR_RGB2YCrCb)
    red, blue = (plane - np.float32(128) for plane in cv2.split(coarse)[1:])
    variety = _blur(np.add(*(np.square(p - cv2.GaussianBlur(p, (0, 0), 2)) for p in (red, blue))))
    share = np.clip(MUTED_SHARE + np.sqrt(variety) / 12 + cv2.magnitude(red, blue) / 120, 0, 1)
    return np.asarray(cv2.resize(share, view.shape[1::-1]), np.float32)


def allowed(picture: Picture, step: float) -> Pixels:
    """The peak at full size, in `step`s up to 127: none where a pixel's neighbours are alike."""
    colour = display.over_paper(picture)
    if picture.channels == RGB:
        grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    else:
        grey = cv2.transform(colour, np.full((1, picture.channels), 1 / picture.channels))
    steps = _local_range(grey)
    steps = cv2.convertScaleAbs(steps, steps, 3 / step * 255 / picture.white)
    if picture.alpha is not None:
        steps[picture.alpha[..., 0] == 0] = 0
    return cv2.threshold(steps, 127, 0, cv2.THRESH_TRUNC, steps)[1]


def movable(picture: Picture, allowed: Pixels) -> Vector:
    """For each point of the view, the share of its pixels that may move."""
    return _as_view(picture, cv2.threshold(allowed, 0, 255, cv2.THRESH_BINARY)[1]) / np.float32(255)


def grain(picture: Picture, allowed: Pixels) -> Vector | float:
    """The share of the colour change that detail at full size hides, from SMOOTH_SHARE to 1.

    In a small picture the change is itself fine. In a large one it spreads into patches, which
    show where the paint is smooth.
    """
    largeness = float(np.interp(min(picture.colour.shape[:2]), SMALL_AND_LARGE, (0, 1)))
    if not largeness:
        return 1.0
    smoothness = np.clip(1.2 - _as_view(picture, allowed) / 100, 0, 1 - SMOOTH_SHARE)
    return np.asarray(1 - largeness * smoothness, np.float32)


def _as_view(picture: Picture, plane: Pixels) -> Vector:
    small = display.upright(display.shrink(plane, display.VIEW_SIDE), picture.orientation)
    return np.atleast_3d(small)[..., 0].astype(np.float32)


def _local_range(plane: Pixels) -> Pixels:
    """Of each pixel and its eight neighbours. OpenCV's own gradient takes longer."""
    square = np.ones((3, 3), np.uint8)
    highest = cv2.dilate(plane, square)
    return cv2.subtract(highest, cv2.erode(plane, square), highest)


def _blur(plane: Pixels) -> Pixels:
    return cv2.GaussianBlur(plane, (5, 5), 1)

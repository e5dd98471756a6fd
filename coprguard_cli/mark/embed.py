"""Puts the three layers together on small planes, each within the visibility model's budget."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from coprguard_cli.choices import Strength
from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import canvas, private, visibility
from coprguard_cli.mark.canvas import Plane, blurred
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.render import Change
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.mark.version import Signs
from coprguard_cli.mark.versions import CURRENT

GAIN: dict[Strength, float] = {"subtle": 0.7, "standard": 1.0, "strong": 1.4}
# Amplitudes are the rms at the standard strength, where the visibility model gives 1.
PICTURE_SHARE = 0.8
"""Of the private layer's grain and shift."""
LUMA_LEVELS = 3.2, 3.9
"""The signature in luma: where colour carries its share, and where luma must carry all of it."""
ORANGE_LEVELS, MAGENTA_LEVELS = 3.5, 2.5
"""The eye sees green and magenta patches sooner than blue and orange ones."""
NIB_SHARE = 0.6
"""Of the private layer's shift: the signature as a line's weight, which varies with direction."""
CREST = 2.2
"""The signature's peaks, over its rms. It is the peaks that show as tints."""
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32)
TO_RGB = OPPONENTS.T / np.sqrt(np.mean(OPPONENTS**2, axis=1))
"""From luma, orange and magenta, each with an rms of 1 over red, green and blue."""


class Budget(NamedTuple):
    """The mark scales with the picture. In a small one it is fine grain, and in a large one it
    spreads into patches, which show sooner."""

    short_side_px: float
    mask_exponent: float
    """Below 1, faint texture gets more than its share of the signature."""
    colour_share: float
    lowest_psnr_db: float
    """The busiest pictures are held to this, whatever the model allows."""


SMALL, LARGE = Budget(600, 0.4, 1.0, 38.5), Budget(1000, 1.0, 0.78, 40.6)


class Marks(NamedTuple):
    """What is written into one picture."""

    blind: Signs
    private: Plane


def design(
    networks: Networks,
    view: Pixels,
    masks: visibility.Masks,
    shape: private.Shape,
    marks: Marks,
    strength: Strength,
    unmarked: Plane | float = 1.0,
) -> Change:
    """The change for a picture of this shape.

    `unmarked` is a plane that is 0 where the blind layers are there already, and 1 elsewhere.
    """
    by = private.amplitudes(masks, shape)
    signature, picture = _blind_patterns(networks, view, picture_mask(masks, by), marks.blind)
    allowed = unmarked * (1 - visibility.around(masks.dots))  # screentone drowns the blind layers
    signature *= allowed
    tone, across, down = private.patterns(marks.private, shape, picture.shape[::-1])
    shared = tone + PICTURE_SHARE * picture * allowed

    budget = _budget(min(shape))
    luma, colour = masks.luma**budget.mask_exponent, masks.colour**budget.mask_exponent
    colour *= budget.colour_share
    greyness = 1 - np.vdot(colour, luma) / (np.vdot(luma, luma) + 1e-6)
    in_luma = np.interp(greyness * (1 - masks.drawing), (0.3, 1), LUMA_LEVELS)
    opponents = [
        signature[0] * luma * float(in_luma) + shared * by.grain,
        signature[1] * colour * ORANGE_LEVELS,
        signature[2] * colour * MAGENTA_LEVELS,
    ]
    levels = np.asarray(cv2.transform(cv2.merge(opponents), TO_RGB), np.float32)
    rms = cv2.norm(levels) / math.sqrt(levels.size)
    most = 255 * 10 ** (-budget.lowest_psnr_db / 20)
    levels *= GAIN[strength] * min(1.0, most / (rms + 1e-6))
    if by.floor:
        levels += (by.floor * tone)[..., None]
    if not masks.drawing:
        return Change(levels, None, math.ceil(by.floor))
    moves = [across * by.across, down * by.down, (shared + NIB_SHARE * signature[0]) * by.shift]
    pixels = np.stack(moves, axis=2) * np.float32(GAIN[strength] * min(shape))
    return Change(levels, pixels, math.ceil(by.floor))


def picture_mask(masks: visibility.Masks, by: private.Amplitudes) -> Plane:
    """The levels of luma that one unit of the picture layer's pattern comes to at each point."""
    return np.asarray(PICTURE_SHARE * (by.grain + by.shift * masks.edges))


def _budget(short_side_px: int) -> Budget:
    sides = SMALL.short_side_px, LARGE.short_side_px
    pairs = zip(SMALL, LARGE, strict=True)
    return Budget(*(float(np.interp(short_side_px, sides, pair)) for pair in pairs))


def _blind_patterns(
    networks: Networks, view: Pixels, mask: Plane, signs: Signs
) -> tuple[Plane, Plane]:
    """The signature, (3, height, width), and the picture layer, each with an rms near 1."""
    cut = CURRENT.canvas
    watermark = signs.picture.reshape(1, 1, WATERMARK_SIDE, WATERMARK_SIDE)
    tiles, frames = networks.embed(
        cut.tiles(view), signs.signature, cut.frame(view), watermark, cut.square(mask)
    )
    picture = np.zeros_like(mask)
    square = canvas.centre(picture)
    square[:] = canvas.resized(frames[0, 0], square.shape[::-1])
    return np.stack([_evened(plane) for plane in cut.join(tiles, view)]), picture


def _evened(plane: Plane) -> Plane:
    """The filters' output follows the picture's contrast, which is the visibility model's job."""
    even = plane / np.sqrt(blurred(plane * plane, 4) + 1.0)
    return np.asarray(np.clip(even, -CREST, CREST), np.float32)

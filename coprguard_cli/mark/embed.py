"""Works out the mark on a small view, and adds it to the full picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from coprguard_cli.choices import Strength
from coprguard_cli.images import display
from coprguard_cli.images.picture import CMYK, GREY, Picture, Pixels
from coprguard_cli.mark import canvas, visibility
from coprguard_cli.mark.canvas import Vector
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.mark.version import Signs
from coprguard_cli.mark.versions import CURRENT

GAIN: dict[Strength, float] = {"subtle": 0.7, "standard": 1.0, "strong": 1.4}
# Amplitudes are in 8-bit levels, at the standard strength, where there is full room.
PICTURE_AMPLITUDE = 1.1
ORANGE_AMPLITUDE, MAGENTA_AMPLITUDE = 0.65, 0.5
"""The eye sees green and magenta patches sooner than blue and orange ones."""
BUSTLE_GAIN = 0.45
MOST_COLOUR = np.float32(9.5)
"""Before those amplitudes. It is the peaks that show as tints."""
LUMA_AMPLITUDE = 0.63, 0.78
"""In colour, and in grey, where luma must carry the whole signature."""
MOST_CHANGE = 255 * 10 ** (-38.5 / 20)
"""The rms at a PSNR of 38.5 dB. Busy pictures reach this; soft ones stop well short of it."""
FAINT_AND_CLEAR = 1.4, 2.1
"""The rms at which a signature is mostly too faint to find in one picture, and mostly clear."""
FLAT_PEAK = (1.3, 1.45), (7, 35)
"""From the rms to the most levels that a point may move."""
FLAT_ROOM = 0.3
STEP = 0.25
"""Levels in one unit of the change once it is packed into bytes, which resize fastest."""
TO_RGB = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]).T / np.sqrt([3, 2, 6])
BAND_PIXELS = 2**17


class Draft(NamedTuple):
    """The two layers, masked, as changes to the view in levels."""

    signature: Vector
    """(3, height, width), in RGB."""
    picture: Vector
    """Added to all three channels alike."""
    pattern: Vector
    """The picture layer before masking, with an rms of 1."""


def embed(
    networks: Networks,
    picture: Picture,
    view: Pixels,
    signs: Signs,
    strength: Strength,
    faint: bool = False,
) -> float:
    """Mark the picture's own samples in place, and return the PSNR.

    Flat colour is left alone, except that the strong mark moves the fills of flat art by one level.
    `faint` says that the signature is known to be too faint, whatever its size.
    """
    allowed, masks = visibility.allowed(picture, STEP), visibility.masks(view)
    cover = visibility.movable(picture, allowed)
    draft = _draft(networks, view, masks, visibility.grain(picture, allowed), signs)

    def size(change: Vector) -> float:
        """About the rms that is left once the peaks and the flat pixels are taken out."""
        applied = _within(change.copy(), masks.peak)
        applied *= cover
        return math.sqrt(float(np.vdot(change, applied)) / change.size)

    change = draft.signature + draft.picture
    rms = size(change)
    # Soft and flat pictures use little of the budget. More signature would show as mottling, so
    # they get more of the picture layer, on hard edges above all.
    if not faint:  # flat art's clean lines would look beaded
        np.minimum(masks.peak, np.interp(rms, *FLAT_PEAK), out=masks.peak)
    if boost := 1.0 if faint else float(np.interp(rms, FAINT_AND_CLEAR, (1, 0))):
        change += draft.picture * (boost * (1 + 6 * masks.hardness))
        rms = size(change)
    change = _within(change, masks.peak)
    change *= GAIN[strength] * min(1.0, MOST_CHANGE / (rms + 1e-6))
    if strength == "strong" and masks.room.mean() < FLAT_ROOM:
        change += np.clip(2 * draft.pattern, -1, 1) * (1 - masks.room)
        np.maximum(allowed, round(1 / STEP), out=allowed)
    return _add(picture, change, allowed)


def _draft(
    networks: Networks, view: Pixels, masks: visibility.Masks, grain: Vector | float, signs: Signs
) -> Draft:
    watermark = signs.picture.reshape(1, 1, WATERMARK_SIDE, WATERMARK_SIDE)
    tiles, frames = networks.embed(
        CURRENT.canvas.tiles(view), signs.signature, CURRENT.canvas.frame(view), watermark
    )
    colour_room = masks.room * masks.colour
    greyness = 1 - (_rms(colour_room) / (_rms(masks.room) + 1e-6)) ** 2

    opponent = CURRENT.canvas.join(tiles, view)
    _within(opponent[1:], MOST_COLOUR)
    opponent[0] *= masks.room * float(np.interp(greyness, (0.3, 1), LUMA_AMPLITUDE))
    colour_room *= grain * (1 + BUSTLE_GAIN * masks.bustle)
    opponent[1] *= colour_room * np.sqrt(masks.vividness) * ORANGE_AMPLITUDE
    opponent[2] *= colour_room * masks.vividness * MAGENTA_AMPLITUDE
    signature = np.tensordot(TO_RGB.astype(np.float32), opponent, 1)

    pattern, room = np.zeros_like(masks.room), canvas.centre(masks.room)
    square = canvas.resized(frames[0, 0] / (_rms(frames[0, 0]) + 1e-6), (len(room), len(room)))
    canvas.centre(pattern)[:] = square
    scale = PICTURE_AMPLITUDE * (1 + 0.3 * greyness) * _rms(room) / (_rms(square * room) + 1e-6)
    return Draft(_within(signature, masks.tint), pattern * masks.room * scale, pattern)


def _within(change: Vector, limit: Vector | np.float32) -> Vector:
    """In place."""
    np.minimum(change, limit, out=change)
    return np.maximum(change, -limit, out=change)


def _add(picture: Picture, change: Vector, allowed: Pixels) -> float:
    planes = [change[1]] if picture.channels == GREY else list(change)
    if picture.channels == CMYK:
        planes = [*(-change), np.zeros_like(change[0])]
    packed = cv2.merge([cv2.addWeighted(p, 1 / STEP, p, 0, 128, dtype=cv2.CV_8U) for p in planes])
    height, width, channels = picture.colour.shape
    full = cv2.resize(display.as_stored(packed, picture.orientation), (width, height))

    scale, error = STEP * picture.white / 255, 0.0
    kind = cv2.CV_8U if picture.white == 255 else cv2.CV_16U
    rows = max(1, BAND_PIXELS // width)  # bands stay in the processor's cache
    for top in range(0, height, rows):
        band, limit = (
            picture.colour[top : top + rows],
            cv2.merge([allowed[top : top + rows]] * channels),
        )
        step = cv2.max(
            cv2.min(full[top : top + rows], limit + np.uint8(128)), np.uint8(128) - limit
        )
        marked = cv2.addWeighted(band, 1, step, scale, -128 * scale, dtype=kind)
        error += cv2.norm(band, marked, cv2.NORM_L2SQR)
        band[:] = np.atleast_3d(marked)
    return 10 * math.log10(picture.white**2 * picture.colour.size / max(error, 1.0))


def _rms(plane: Pixels) -> float:
    return cv2.norm(plane) / math.sqrt(plane.size)

"""Works out the mark on a small view, and adds it to the full picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from coprguard_cli.choices import Strength
from coprguard_cli.images import display
from coprguard_cli.images.picture import CMYK, GREY, Picture, Pixels
from coprguard_cli.mark import canvas, visibility
from coprguard_cli.mark.extract import extract
from coprguard_cli.mark.layers import WATERMARK_SIDE, Layers, Vector
from coprguard_cli.mark.networks import Networks

GAIN: dict[Strength, float] = {"subtle": 0.7, "standard": 1.0, "strong": 1.4}
# Amplitudes are in 8-bit levels, at the standard strength, where there is full room.
PICTURE_AMPLITUDE = 1.1
CHROMA_AMPLITUDE = 0.55
LUMA_AMPLITUDE = 0.2, 0.8
"""In colour, and in grey, where luma must carry the whole signature."""
LEAST_PSNR = 40.0, 39.0
"""Likewise. Busy pictures reach this; soft ones stop well short of it."""
BOOSTS = 1.0, 1.7, 4.0
MOST_TINT = 1.3
"""A signature boosted further shows as mottling, so beyond this only the picture layer grows."""
CLEAR = 0.55
"""The cosine at which a signature needs no further boost."""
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
    most: float
    """The largest rms that the whole change may have."""


def embed(
    networks: Networks, picture: Picture, view: Pixels, signs: Layers, strength: Strength
) -> float:
    """Mark the picture's own samples in place, and return the PSNR.

    Flat colour is left alone, except that the strong mark moves the fills of flat art by one level.
    """
    allowed, masks = visibility.allowed(picture, STEP), visibility.masks(view)
    movable = cv2.threshold(allowed, 0, 255, cv2.THRESH_BINARY)[1]
    movable = display.upright(display.shrink(movable, display.VIEW_SIDE), picture.orientation)
    cover = np.atleast_3d(movable)[..., 0] / np.float32(255)
    colour_cover = visibility.colour_cover(view, min(picture.colour.shape[:2]))
    draft = _draft(networks, view, masks, colour_cover, signs)

    # Soft and flat pictures use little of the budget, and get more until their signature is clear.
    for boost in BOOSTS:
        change = _within(draft.signature * min(boost, MOST_TINT), masks.tint)
        change += draft.picture * (math.sqrt(boost) + 2 * (boost - 1) * masks.hardness)
        applied = _within(change, masks.peak) * cover
        size = math.sqrt(float(np.vdot(change, applied)) / change.size)
        final = size >= draft.most or boost == BOOSTS[-1]
        if final or _clarity(networks, view, applied, signs) >= CLEAR:
            break
    change *= GAIN[strength] * min(1.0, draft.most / (size + 1e-6))
    if strength == "strong" and masks.room.mean() < FLAT_ROOM:
        change += np.clip(2 * draft.pattern, -1, 1) * (1 - masks.room)
        np.maximum(allowed, round(1 / STEP), out=allowed)
    return _add(picture, change, allowed)


def _draft(
    networks: Networks,
    view: Pixels,
    masks: visibility.Masks,
    colour_cover: Vector | float,
    signs: Layers,
) -> Draft:
    watermark = signs.picture.reshape(1, 1, WATERMARK_SIDE, WATERMARK_SIDE)
    tiles, frames = networks.embed(
        canvas.tiles(view), signs.signature, canvas.frame(view), watermark
    )
    colour_room = masks.room * masks.colour
    greyness = 1 - (_rms(colour_room) / (_rms(masks.room) + 1e-6)) ** 2

    def between(colour_and_grey: tuple[float, float]) -> float:
        return float(np.interp(greyness, (0.3, 1), colour_and_grey))

    opponent = canvas.join(tiles, view)
    opponent[0] *= masks.room * between(LUMA_AMPLITUDE)
    opponent[1:] *= colour_room * (CHROMA_AMPLITUDE * colour_cover)
    signature = np.tensordot(TO_RGB.astype(np.float32), opponent, 1)

    pattern, room = np.zeros_like(masks.room), canvas.centre(masks.room)
    square = canvas.resized(frames[0, 0] / (_rms(frames[0, 0]) + 1e-6), (len(room), len(room)))
    canvas.centre(pattern)[:] = square
    scale = PICTURE_AMPLITUDE * (1 + 0.3 * greyness) * _rms(room) / (_rms(square * room) + 1e-6)
    most = 255 * 10 ** (-between(LEAST_PSNR) / 20)
    return Draft(signature, pattern * masks.room * scale, pattern, most)


def _within(change: Vector, limit: Vector) -> Vector:
    """In place."""
    np.minimum(change, limit, out=change)
    return np.maximum(change, -limit, out=change)


def _clarity(networks: Networks, view: Pixels, change: Vector, signs: Layers) -> float:
    marked = cv2.add(view, cv2.merge(list(change)), dtype=cv2.CV_8U)
    found = extract(networks, marked, mirrored=False).signature
    return float(found @ signs.signature / (np.linalg.norm(found) + 1e-9) / math.sqrt(len(found)))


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

"""Decides whether an aligned suspect shows a picture, or only something like it.

Features cannot tell: two pictures with one frame or one title share hundreds. So the two are
compared line by line, and must agree throughout one solid part of the picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching.features import Floats

Mask = NDArray[np.bool_]

FINE_PX, COARSE_PX = 0.9, 2.2
"""Detail is the difference of these two blurs: above the noise of a JPEG, below a shared layout."""
WINDOW_PX, SPECK_PX = 9, 5
NOISE_LEVELS, FAINT_SHARE = 0.5, 0.2
"""Detail under this rms, or this share of the picture's strong detail, may be noise or moiré."""
SAME_CORRELATION = 0.8
EVENED_LEVELS = 40
PAPER_LEVEL, FOREIGN_LEVELS = 245, 24
LEAST_PAPER, REPLACED_PAPER = 0.02, 0.7
"""A figure was cut out if this share of its frame was paper, and this share of that is gone."""
LEAST_AGREEMENT = 0.78
LEAST_AGREEMENT_PART = 0.92
"""Where under half of the detail agrees, the suspect must hold a clean crop."""
LEAST_AGREEMENT_CUT_OUT = 0.5
"""A figure that was cut out of its paper has a new background beside every outer line."""
LEAST_THICKNESS = 0.5
"""A crop to a third of the area has about 0.58, and a title bar about 0.2."""
SMALL_PART, LEAST_LIKENESS_SMALL_PART = 0.15, 0.85
"""Under this share of the picture, nearly all in view must agree: an arrow or a word is common."""
LEAST_DETAIL_PX = 600


@dataclass(frozen=True)
class Comparison:
    same: bool
    agreement: float
    """The share of the picture's detail that agrees, within the outline of all that agrees. The
    middle counts most, so that a frame counts for little."""
    likeness: float
    """The same share, of all the detail that the suspect could show. It ranks rival pictures."""
    cover: Mask
    """Where the suspect shows the picture, and nothing lies over it."""


def detail(grey: Pixels) -> Floats:
    plane = grey.astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(plane, (0, 0), sigma) for sigma in (FINE_PX, COARSE_PX))
    return np.asarray(fine - coarse, np.float32)


def evened(grey: Pixels) -> Pixels:
    """Detail at one contrast throughout, in 8 bits, so that a change of tone does not matter."""
    band = detail(grey)
    contrast = np.sqrt(_power(band, band).clip(0)) + 2 * NOISE_LEVELS
    return np.asarray(cv2.convertScaleAbs(band / contrast, alpha=EVENED_LEVELS, beta=128))


def compare(picture: Pixels, suspect: Pixels, inside: Mask, whole_px: float) -> Comparison:
    """Both are grey, in one frame. `inside` is where the suspect reaches.

    `picture` may be only a part, and `whole_px` is the area of the whole at this size.
    """
    ours, theirs = detail(picture), detail(suspect)
    our_power, their_power = _power(ours, ours), _power(theirs, theirs)
    strong = np.percentile(our_power[inside], 90) if inside.any() else 0
    detailed = inside & (our_power > max(NOISE_LEVELS**2, FAINT_SHARE**2 * strong))
    alike = _power(ours, theirs) > SAME_CORRELATION * np.sqrt(np.abs(our_power * their_power))
    agrees = _changed(detailed & alike, cv2.MORPH_OPEN)
    if agrees.sum() < LEAST_DETAIL_PX:
        return Comparison(False, 0.0, 0.0, agrees)

    depth, whole_depth = _depth(agrees), _depth(detailed)
    agreement = float(depth[agrees].sum() / depth[detailed].sum())
    thickness = depth.max() / whole_depth.max()
    foreign = _foreign(picture, suspect, agrees)
    likeness = float(agrees.sum() / detailed.sum())
    paper = foreign[inside & (whole_depth == 0) & (picture >= PAPER_LEVEL)]
    if paper.size > LEAST_PAPER * picture.size and paper.mean() > REPLACED_PAPER:
        enough = LEAST_AGREEMENT_CUT_OUT
    else:
        enough = LEAST_AGREEMENT if likeness > 0.5 else LEAST_AGREEMENT_PART
    small = np.count_nonzero(depth) < SMALL_PART * whole_px
    telling = likeness >= LEAST_LIKENESS_SMALL_PART or not small
    return Comparison(
        bool(agreement >= enough and thickness >= LEAST_THICKNESS and telling),
        agreement,
        likeness,
        inside & ~_changed(_changed(foreign, cv2.MORPH_CLOSE), cv2.MORPH_DILATE, 3),
    )


def _foreign(picture: Pixels, suspect: Pixels, agrees: Mask) -> Mask:
    """Where the suspect has another tone than the picture, beyond what a filter did throughout."""
    (our_mean, our_spread), (their_mean, their_spread) = (
        np.ravel(cv2.meanStdDev(grey, mask=agrees.view(np.uint8))).tolist()
        for grey in (picture, suspect)
    )
    gain = their_spread / max(our_spread, NOISE_LEVELS)
    change = cv2.addWeighted(
        suspect, 1, picture, -gain, gain * our_mean - their_mean, dtype=cv2.CV_32F
    )
    return (np.abs(cv2.blur(change, (3, 3))) > FOREIGN_LEVELS) & ~_changed(agrees, cv2.MORPH_ERODE)


def _power(one: Floats, other: Floats) -> Floats:
    return np.asarray(cv2.blur(one * other, (WINDOW_PX, WINDOW_PX)), np.float32)


def _changed(mask: Mask, operation: int, side: int = SPECK_PX) -> Mask:
    return cv2.morphologyEx(mask.view(np.uint8), operation, np.ones((side, side), np.uint8)) > 0


def _depth(mask: Mask) -> Floats:
    """How far each pixel lies within the mask's convex hull."""
    padded = np.pad(mask, 1).view(np.uint8)
    outlines, _ = cv2.findContours(padded, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.fillConvexPoly(padded, cv2.convexHull(np.concatenate(outlines)), 1)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1], np.float32)

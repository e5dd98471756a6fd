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
WINDOW_PX = 9
NOISE_LEVELS = 0.5
"""Detail fainter than this may be the work of compression."""
SAME_CORRELATION = 0.8
LEAST_AGREEMENT = 0.7
"""The share of the picture's detail that must agree, inside the region."""
LEAST_SHARE = 0.25
"""Of the part of the picture that the suspect could show, how much the region must span."""
LEAST_DETAIL_PX = 600


@dataclass(frozen=True)
class Comparison:
    cover: Mask
    """Where the suspect shows the picture."""
    agreement: float
    share: float
    detail_px: int
    likeness: float

    @property
    def same(self) -> bool:
        return (
            self.agreement >= LEAST_AGREEMENT
            and self.share >= LEAST_SHARE
            and self.detail_px >= LEAST_DETAIL_PX
        )


def detail(grey: Pixels) -> Floats:
    plane = grey.astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(plane, (0, 0), sigma) for sigma in (FINE_PX, COARSE_PX))
    return np.asarray(fine - coarse, np.float32)


def evened(band: Floats) -> Pixels:
    """Detail at one contrast throughout, in 8 bits, so that a change of tone does not matter."""
    return cv2.convertScaleAbs(band / (np.sqrt(_power(band, band).clip(0)) + 1), alpha=40, beta=128)


def compare(ours: Floats, theirs: Floats, inside: Mask) -> Comparison:
    """`ours` and `theirs` are the detail of the two, and `inside` is where the suspect reaches."""
    our_power, their_power = _power(ours, ours), _power(theirs, theirs)
    detailed = our_power > NOISE_LEVELS**2
    alike = _power(ours, theirs) > SAME_CORRELATION * np.sqrt(np.abs(our_power * their_power))
    agrees = _opened(detailed & alike & inside)
    region = _hull(agrees)
    count = np.count_nonzero
    depth = cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return Comparison(
        inside & region,
        float(depth[agrees].sum() / max(depth[detailed & inside].sum(), 1)),
        count(region) / max(count(_hull(detailed & inside)), 1),
        count(agrees),
        count(agrees) / max(count(detailed & inside), 1),
    )


def _power(one: Floats, other: Floats) -> Floats:
    return np.asarray(cv2.blur(one * other, (WINDOW_PX, WINDOW_PX)), np.float32)


def _opened(mask: Mask) -> Mask:
    """Without specks, which agree by chance."""
    square = np.ones((5, 5), np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, square) > 0


def _hull(mask: Mask) -> Mask:
    hull = np.zeros(mask.shape, np.uint8)
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(outlines)), 1)
    return hull > 0

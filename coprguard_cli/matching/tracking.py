"""Corrects a rough placement to a fraction of a pixel, by following the picture's corners.

Each corner is followed alone, and those that stray are dropped, so a caption or another background
does not pull the fit as it pulls a fit of all the pixels.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import comparison, geometry
from coprguard_cli.matching.geometry import Transform

CORNERS, LEAST_SHARPNESS, WINDOW_PX = 150, 0.02, 15
LEAST_CORNERS, LEAST_SHARE = 5, 0.2
"""How many of the corners within the suspect must agree on the correction."""
LARGEST_CORRECTION = 0.35
"""Of the scale, stretch or turn in one pass. More than this is a fit to something else."""
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)

Pass = tuple[int, float]
"""The number of coarser sizes to start from, and the distance in px at which a corner strays."""


def refine(
    picture: Pixels, suspect: Pixels, transform: Transform, passes: Sequence[Pass]
) -> Transform | None:
    """Both are grey, and of about one resolution. None if the corners cannot be followed."""
    ours = comparison.evened(picture)
    spacing = math.sqrt(picture.size / CORNERS) / 2.5
    corners = cv2.goodFeaturesToTrack(ours, CORNERS, LEAST_SHARPNESS, spacing, blockSize=5)
    if corners is None:
        return None
    corners = corners.reshape(-1, 2)
    x, y = corners.T.astype(int)
    for levels, stray_px in passes:
        here = corners[geometry.reach(suspect, transform, picture)[y, x]]
        theirs = comparison.evened(geometry.warped(suspect, transform, picture))
        step = _follow(ours, theirs, here, levels, stray_px)
        if step is None:
            return None
        transform = transform @ step
    return transform


def _follow(
    ours: Pixels, theirs: Pixels, here: Pixels, levels: int, stray_px: float
) -> Transform | None:
    if len(here) < LEAST_CORNERS:
        return None
    there, _, _ = cv2.calcOpticalFlowPyrLK(
        ours, theirs, here, here.copy(), winSize=(WINDOW_PX,) * 2, maxLevel=levels, criteria=STOP
    )
    step, inliers = cv2.estimateAffine2D(here, there, ransacReprojThreshold=stray_px, maxIters=200)
    if step is None or inliers.sum() < max(LEAST_CORNERS, LEAST_SHARE * len(here)):
        return None
    slight = np.abs(step[:, :2] - np.eye(2)).max() <= LARGEST_CORRECTION
    return np.vstack([step, [0, 0, 1]]) if slight else None

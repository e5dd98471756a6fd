"""Where a picture may lie in a suspect, roughly, from the features that they share."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.matching import features
from coprguard_cli.matching.features import Features, Places, Query
from coprguard_cli.matching.geometry import Transform

SAME_BITS = 34
"""Of 128: the greatest distance at which two features are paired."""
MOST_PAIRS, LEAST_PAIRS = 120, 3
FRAME_TOLERANCE = 0.3
"""How far two pairs may differ in turn (radians) and scale (its logarithm), and still agree."""


@dataclass(frozen=True)
class Placement:
    transform: Transform
    places: Places
    """The distinct places in the suspect whose features agree with it."""


def estimate(found: Features, query: Query) -> Placement | None:
    """The scale, turn and shift that the most pairs of like features agree on."""
    if not (len(found) and len(query.codes)):
        return None
    codes = np.ascontiguousarray(found["code"]).view(np.uint8)
    distances, nearest = cv2.batchDistance(
        codes, query.codes.view(np.uint8), cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
    )
    best = distances.argsort(None)[: min(MOST_PAIRS, np.count_nonzero(distances <= SAME_BITS))]
    ours, theirs = found[best // distances.shape[1]], nearest.ravel()[best].astype(int)
    here, there = features.places(ours), query.places[theirs]
    with np.errstate(all="ignore"):  # a damaged feature may have any size
        # Each pair is a guess at the whole placement. Row i holds the pairs that fit guess i.
        changes = query.frames[theirs] / features.frames(ours)
        reach = changes[:, None] * (here - here[:, None])
        missed = np.abs(there - there[:, None] - reach)
        slack = np.abs(query.frames[theirs])
        fits = missed < FRAME_TOLERANCE / 2 * np.abs(reach) + slack
        fits &= np.abs(changes / changes[:, None] - 1) < FRAME_TOLERANCE
    if not fits.any():
        return None
    group = np.flatnonzero(fits[fits.sum(1).argmax()])
    for side in (here, there):  # one spot has a feature for each of its directions
        group = group[np.unique(side[group], return_index=True)[1]]
    if len(group) < LEAST_PAIRS:
        return None
    matrix, inliers = cv2.estimateAffinePartial2D(
        _points(here[group]),
        _points(there[group]),
        ransacReprojThreshold=float(np.median(slack[group])) / 2,
        maxIters=100,
    )
    if matrix is None or inliers.sum() < LEAST_PAIRS or not np.linalg.det(matrix[:, :2]) > 0:
        return None
    transform, agreeing = np.vstack([matrix, [0, 0, 1]]), there[group[inliers.ravel() > 0]]
    if query.mirrored:
        transform[0], agreeing = -transform[0], -agreeing.conj()
    return Placement(transform, agreeing)


def _points(places: Places) -> NDArray[np.float32]:
    return np.column_stack([places.real, places.imag]).astype(np.float32)

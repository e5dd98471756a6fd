"""Brings a suspect into a picture's frame, to a fraction of a pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import comparison, features
from coprguard_cli.matching.comparison import Comparison, Mask
from coprguard_cli.matching.placing import Transform
from coprguard_cli.matching.reference import Reference, Source

COMPARED_SIDE_PX = 224
"""The part that the two have in common is compared at the area of this square, or as it is."""
SMALLEST_SIDE_PX = 28
CORNERS, TRACKED_WINDOW_PX = 150, 15
LEAST_TRACKED = 5
SAMPLE_STEP_PX = 4
MOST_STRETCH = 2.0
BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True, eq=False)
class Match:
    """One of the artist's pictures, found in a suspect image."""

    original_sha256: str
    source: Source
    reference: Pixels
    """(height, width, 3): the picture."""
    aligned: Pixels
    """(height, width, 3): the suspect in the picture's frame, and white where it does not reach."""
    cover: Mask
    """(height, width): where the suspect shows the picture, not a caption or another background."""
    transform: NDArray[np.float64]
    """(2, 3): from px of `reference` to px of the suspect."""
    agreement: float
    """The share of the picture's detail that the suspect repeats, where it shows the picture."""

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.transform[:, :2]) < 0)

    @property
    def share(self) -> float:
        """How much of the picture's area is shown."""
        return float(self.cover.mean())

    @property
    def corners(self) -> NDArray[np.float64]:
        """(4, 2): the picture's corners in the suspect, clockwise from its own top left."""
        return _corners(self.reference) @ self.transform.T


@dataclass(frozen=True, eq=False)
class Sighting:
    """A placement that the pixels bear out."""

    reference: Reference
    transform: Transform
    comparison: Comparison
    frame: Transform
    """From px of the comparison to px of the reference."""

    def places(self) -> NDArray[np.complex64]:
        """A sample of the places in the suspect that show the picture."""
        y, x = np.nonzero(self.comparison.cover[::SAMPLE_STEP_PX, ::SAMPLE_STEP_PX])
        points = [x * SAMPLE_STEP_PX, y * SAMPLE_STEP_PX, np.ones(len(x))]
        x, y, _ = self.transform @ self.frame @ points
        return np.asarray(x + 1j * y, np.complex64)

    def holds(self, places: NDArray[np.complex64]) -> Mask:
        """Which of these places in the suspect show the picture."""
        points = [places.real, places.imag, np.ones(len(places))]
        x, y, _ = np.rint(np.linalg.solve(self.transform @ self.frame, points)).astype(int)
        cover = np.pad(self.comparison.cover, 1)
        return cover[(y + 1).clip(0, cover.shape[0] - 1), (x + 1).clip(0, cover.shape[1] - 1)]


def align(original: Pixels, suspect: Pixels) -> Match | None:
    """The suspect in the frame of `original`, or None if it does not show it. Both are RGB."""
    from coprguard_cli.matching.finder import Finder

    return next(iter(Finder.of_pixels(original).find(suspect)), None)


def grey(rgb: Pixels) -> Pixels:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def confirm(reference: Reference, suspect: Pixels, transform: Transform) -> Sighting | None:
    """Correct a rough placement in a grey suspect, and compare the two there."""
    picture = grey(reference.pixels)
    left, top, width, height = _in_reach(picture, suspect, transform)
    scale = min(COMPARED_SIDE_PX / math.sqrt(max(width * height, 1)), _scale(transform), 1)
    if min(width, height) * scale < SMALLEST_SIDE_PX:
        return None
    part = picture[top : top + height, left : left + width]
    small = features.resized(part, (round(width * scale), round(height * scale)))
    frame = _shift(left, top) @ _between(small, part)
    ours = comparison.detail(small)
    suspect, to_small = _matched_in_size(suspect, transform @ frame)
    tracker = _Tracker(comparison.evened(ours))
    warp: Transform | None = to_small @ transform @ frame
    for levels, tolerance_px in ((2, 1.5), (0, 0.7)):
        theirs, inside = _warped(suspect, warp, small)
        step = tracker.step(
            comparison.evened(comparison.detail(theirs)), inside, levels, tolerance_px
        )
        if step is None:
            return None
        warp = warp @ step
    theirs, inside = _warped(suspect, warp, small)
    compared = comparison.compare(ours, comparison.detail(theirs), inside)
    transform = np.linalg.inv(to_small) @ warp @ np.linalg.inv(frame)
    return Sighting(reference, transform, compared, frame)


def match(sighting: Sighting, suspect: Pixels) -> Match:
    """Align an RGB suspect at the reference's full size."""
    reference = sighting.reference
    picture = grey(reference.pixels)
    size = picture.shape[::-1]
    cover = cv2.warpAffine(sighting.comparison.cover.view(np.uint8), sighting.frame[:2], size) > 0
    suspect, to_small = _matched_in_size(suspect, sighting.transform)
    warp = to_small @ sighting.transform
    aligned = cv2.warpAffine(
        suspect,
        warp[:2],
        size,
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderValue=(255,) * 3,
    )
    transform = np.linalg.inv(to_small) @ warp
    return Match(
        reference.original_sha256,
        reference.source,
        reference.pixels,
        aligned,
        cover,
        transform[:2],
        sighting.comparison.agreement,
    )


class _Tracker:
    """Follows a picture's corners into a suspect that is nearly aligned.

    Each corner is followed alone, and outliers are dropped, so a caption or another background
    does not pull the fit.
    """

    def __init__(self, picture: Pixels) -> None:
        self._picture = picture
        spacing = math.sqrt(picture.size / CORNERS) / 2.5
        self._corners = cv2.goodFeaturesToTrack(picture, CORNERS, 0.02, spacing, blockSize=5)

    def step(
        self, suspect: Pixels, inside: Mask, levels: int, tolerance_px: float
    ) -> Transform | None:
        if self._corners is None:
            return None
        x, y = self._corners[:, 0].T.astype(int)
        here = self._corners[inside[y, x]]
        if len(here) < LEAST_TRACKED:
            return None
        there, tracked, _ = cv2.calcOpticalFlowPyrLK(
            self._picture,
            suspect,
            here,
            None,
            winSize=(TRACKED_WINDOW_PX,) * 2,
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
        )
        here, there = here[tracked > 0], there[tracked > 0]
        if len(here) < LEAST_TRACKED:
            return None
        step, inliers = cv2.estimateAffine2D(
            here, there, ransacReprojThreshold=tolerance_px, maxIters=200
        )
        if step is None or inliers.sum() < max(LEAST_TRACKED, 0.2 * len(here)):
            return None
        if np.abs(step[:, :2] - np.eye(2)).max() > 0.35:
            return None
        return np.vstack([step, [0, 0, 1]])


def _warped(suspect: Pixels, warp: Transform, like: Pixels) -> tuple[Pixels, Mask]:
    """The suspect in the frame of `like`, and where it reaches."""
    size = like.shape[1::-1]
    pixels = cv2.warpAffine(
        suspect, warp[:2], size, flags=BILINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    inside = cv2.warpAffine(
        np.ones(suspect.shape[:2], np.uint8),
        warp[:2],
        size,
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
    )
    return pixels, inside > 0


def _matched_in_size(suspect: Pixels, transform: Transform) -> tuple[Pixels, Transform]:
    """The suspect, shrunk so that warping it does not alias, and the transform into that."""
    scale = _scale(transform)
    if scale <= 1.05:
        return suspect, np.eye(3)
    size = max(1, round(suspect.shape[1] / scale)), max(1, round(suspect.shape[0] / scale))
    small = features.resized(suspect, size)
    return small, _between(suspect, small)


def _in_reach(picture: Pixels, suspect: Pixels, transform: Transform) -> tuple[int, int, int, int]:
    """Left, top, width and height of the part of the picture that falls within the suspect."""
    reach = (_corners(suspect) @ np.linalg.inv(transform).T)[:, :2] + 0.5
    ends = np.rint([reach.min(0), reach.max(0)]).clip(0, picture.shape[1::-1]).astype(int)
    return *ends[0].tolist(), *(ends[1] - ends[0]).tolist()


def _corners(pixels: Pixels) -> NDArray[np.float64]:
    """(4, 3), homogeneous."""
    bottom, right = np.subtract(pixels.shape[:2], 0.5)
    return np.array([[-0.5, -0.5, 1], [right, -0.5, 1], [right, bottom, 1], [-0.5, bottom, 1]])


def _scale(transform: Transform) -> float:
    return math.sqrt(abs(np.linalg.det(transform[:2, :2])))


def _shift(x: float, y: float) -> Transform:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _between(source: Pixels, target: Pixels) -> Transform:
    """From px of one size of an image to px of another."""
    down, across = np.divide(target.shape[:2], source.shape[:2])
    return _shift(-0.5, -0.5) @ np.diag([across, down, 1]) @ _shift(0.5, 0.5)

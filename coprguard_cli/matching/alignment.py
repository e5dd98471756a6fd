"""Brings a suspect into a picture's frame, to a fraction of a pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import comparison, features, geometry, placing, tracking
from coprguard_cli.matching.comparison import Comparison, Mask
from coprguard_cli.matching.geometry import Transform
from coprguard_cli.matching.reference import Reference, Source

COMPARED_SIDE_PX = 224
"""The part that the two have in common is compared at the area of this square, or as it is."""
COMPARED_STRIP_PX, SMALLEST_SIDE_PX = 96, 24
ROUGH_PASSES, FINE_PASSES = [(2, 1.5), (0, 0.7)], [(0, 1.0)]
FINER_BY = 1.3
"""A suspect that has this much more resolution than the comparison used is aligned once more."""
PANEL_RATIO = 1.5
"""Of a strip, a panel of this shape counts as a whole picture."""
SAMPLE_STEP_PX = 4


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
        return np.asarray(geometry.corners(self.reference) @ self.transform.T)


@dataclass(frozen=True, eq=False)
class Hit:
    """A placement that the pixels bear out."""

    reference: Reference
    transform: Transform
    comparison: Comparison
    frame: Transform
    """From px of the comparison to px of the reference."""

    def places(self) -> features.Places:
        """A sample of the places in the suspect that show the picture."""
        y, x = np.nonzero(self.comparison.cover[::SAMPLE_STEP_PX, ::SAMPLE_STEP_PX])
        points = [x * SAMPLE_STEP_PX, y * SAMPLE_STEP_PX, np.ones(len(x))]
        x, y, _ = self.transform @ self.frame @ points
        return np.asarray(x + 1j * y, np.complex64)

    def holds(self, places: features.Places) -> Mask:
        """Which of these places in the suspect show the picture."""
        points = np.array([places.real, places.imag, np.ones(len(places))], float)
        x, y, _ = np.rint(np.linalg.solve(self.transform @ self.frame, points)).astype(int)
        cover = np.pad(self.comparison.cover, 1)
        rows, columns = (y + 1).clip(0, len(cover) - 1), (x + 1).clip(0, cover.shape[1] - 1)
        return np.asarray(cover[rows, columns])


def align(original: Pixels, suspect: Pixels) -> Match | None:
    """The suspect in the frame of `original`, or None if it does not show it. Both are RGB."""
    if min(suspect.shape[:2]) < SMALLEST_SIDE_PX:
        return None
    reference, plane = Reference("", original), grey(suspect)
    ours = features.of_picture(grey(original))
    placements = (placing.estimate(ours, query) for query in features.of_suspect(plane))
    hits = (confirm(reference, plane, found.transform) for found in placements if found)
    best = max(filter(None, hits), key=lambda one: one.comparison.likeness, default=None)
    return match(best, suspect) if best else None


def grey(rgb: Pixels) -> Pixels:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def confirm(reference: Reference, suspect: Pixels, transform: Transform) -> Hit | None:
    """Correct a rough placement in a grey suspect. None unless the picture is really there."""
    picture = grey(reference.pixels)
    box = geometry.box_around(geometry.corners(suspect) @ np.linalg.inv(transform).T, picture)
    shape = picture[box].shape
    wanted = max(COMPARED_SIDE_PX / math.sqrt(math.prod(shape)), COMPARED_STRIP_PX / min(shape))
    small, frame = geometry.part(picture, box, min(wanted, geometry.scale(transform)))
    if min(small.shape) < SMALLEST_SIDE_PX:
        return None
    nearby, back = geometry.around(suspect, transform @ frame, small)
    warp = tracking.refine(small, nearby, np.linalg.inv(back) @ transform @ frame, ROUGH_PASSES)
    if warp is None:
        return None
    seen, inside = geometry.warped(nearby, warp, small), geometry.reach(nearby, warp, small)
    whole_px = min(picture.size, PANEL_RATIO * min(picture.shape) ** 2) / geometry.scale(frame) ** 2
    compared = comparison.compare(small, seen, inside, whole_px)
    transform = back @ warp @ np.linalg.inv(frame)
    return Hit(reference, transform, compared, frame) if compared.same else None


def match(hit: Hit, suspect: Pixels) -> Match:
    """Align an RGB suspect at the reference's full size."""
    picture = hit.reference.pixels
    nearby, back = geometry.around(suspect, hit.transform, picture)
    warp = np.linalg.inv(back) @ hit.transform
    if geometry.scale(hit.transform @ hit.frame) > FINER_BY:
        finer = tracking.refine(grey(picture), grey(nearby), warp, FINE_PASSES)
        warp = warp if finer is None else finer
    aligned = geometry.warped(nearby, warp, picture, fine=True)
    inside = geometry.reach(nearby, warp, picture)
    aligned[~inside] = 255
    cover = hit.comparison.cover.view(np.uint8)
    cover = geometry.warped(cover, np.linalg.inv(hit.frame).astype(float), picture)
    return Match(
        hit.reference.original_sha256,
        hit.reference.source,
        picture,
        aligned,
        inside & (cover > 0),
        (back @ warp)[:2],
        hit.comparison.agreement,
    )

"""Which parts of a picture lack the blind layers, as where a marked copy was painted over."""

import itertools
import math

import numpy as np

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import canvas
from coprguard_cli.mark.canvas import Plane, blurred, resized
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.v1 import WATERMARK_SIDE
from coprguard_cli.mark.version import Reading, Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.mark.visibility import Masks

PRESENT_Z = 2.2
"""In a quarter of a picture, either layer. A marked quarter of a painting has about 5."""
REPAINTED_SHARE = 0.3
"""Of the places that could carry the mark: if more lack it, the picture is new work."""
ERASING_PX = 16
"""Of the view. A blur this wide leaves none of the mark, and no edge."""


def unmarked(
    networks: Networks, view: Pixels, masks: Masks, reading: Reading, signs: Signs
) -> Plane | None:
    """A plane like those of `masks`, 1 where the mark is missing. None if little or none is."""
    height, width = masks.luma.shape
    agreement, energy, capacity = np.zeros((3, height, width), np.float32)
    side = min(height, width)
    for plane, cells in [
        (agreement, reading.picture * signs.picture),
        (energy, reading.picture**2),
    ]:
        square = resized(cells.reshape(WATERMARK_SIDE, -1), (side, side))
        canvas.centre(plane)[:] = square * (WATERMARK_SIDE / side) ** 2
    # Only the centre square has the picture layer, and that is all that flat art has.
    canvas.centre(capacity)[:] = canvas.centre(masks.edges) / (masks.edges.max() + 1)
    capacity = np.maximum(capacity, masks.luma)

    missing = np.zeros_like(capacity)
    squares = round(max(height, width) / side)
    down, across = (squares, 1) if height > width else (1, squares)
    for square_view, part in zip(
        _parts(view.shape, down, across), _parts(capacity.shape, down, across), strict=True
    ):
        scores = _signature_by_quarter(networks, view[square_view], signs)
        for z, quarter in zip(scores, _parts(capacity[part].shape, 2, 2), strict=True):
            spread = math.sqrt(max(float(energy[part][quarter].sum()), 1e-9))
            missing[part][quarter] = max(z, agreement[part][quarter].sum() / spread) < PRESENT_Z
    if np.vdot(missing, capacity) <= REPAINTED_SHARE * capacity.sum():
        return None
    return blurred(missing, 3)


def _signature_by_quarter(networks: Networks, view: Pixels, signs: Signs) -> list[float]:
    """The signature has no place, so each quarter is read with the other three blurred away."""
    sharp, scores = view.astype(np.float32), []
    erased = blurred(sharp, ERASING_PX)
    for quarter in _parts(view.shape, 2, 2):
        window = np.zeros(view.shape[:2], np.float32)
        window[quarter] = 1
        shown = erased + blurred(window, 4)[..., None] * (sharp - erased)
        reading = CURRENT.read(networks, np.rint(shown).astype(np.uint8), mirrored=False)
        vectors = [s.vector(reading) for s in CURRENT.searches if s.layer == "signature"]
        scores.append(max(signs.signature @ v / (np.linalg.norm(v) + 1e-12) for v in vectors))
    return scores


def _parts(shape: tuple[int, ...], down: int, across: int) -> list[tuple[slice, slice]]:
    rows, columns = (
        [slice(*span) for span in itertools.pairwise(np.linspace(0, length, count + 1).astype(int))]
        for length, count in [(shape[0], down), (shape[1], across)]
    )
    return list(itertools.product(rows, columns))

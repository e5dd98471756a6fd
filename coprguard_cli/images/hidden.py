"""Wipes the colour under full transparency.

Erasing in a paint program only clears alpha. Trainers drop alpha, so they would get what the artist
erased, and without a mark.
"""

import cv2
import numpy as np

from coprguard_cli.images.picture import CMYK, Picture, Pixels

CELL = 4
"""In pixels. Visible colour is spread over about a cell beyond its edge."""
NOISE_LEVELS = 24
"""How far a lossy format may move flat colour near an edge, in 8-bit levels."""
NEAR = 33
"""The side, in pixels, of the square around a visible pixel that spreading and noise can reach."""


def wipe(picture: Picture) -> bool:
    """In place. Returns whether anything was hidden there, other than flat or spread colour.

    Next to what is visible its colour is continued, so that scaling and lossy formats draw no
    fringe. The rest becomes white. Colour that is flat already stays.
    """
    if picture.alpha is None or picture.alpha.min() > 0:
        return False
    colour, clear = picture.colour, (picture.alpha[..., 0] == 0).view(np.uint8)
    if _spread(colour, clear) == 0:
        return False
    far = cv2.erode(clear, np.ones((NEAR, NEAR), np.uint8))
    held_something = _spread(colour, far) > NOISE_LEVELS * picture.white / 255

    hidden = clear.view(bool)
    colour[hidden] = 0
    cells = (-(-picture.size[0] // CELL), -(-picture.size[1] // CELL))
    total, weight = (_local_mean(plane, cells) for plane in (colour, (1 - clear) * np.uint8(255)))
    colour[hidden] = 0 if picture.channels == CMYK else picture.white
    rim = cv2.dilate(1 - clear, np.ones((2 * CELL + 1, 2 * CELL + 1), np.uint8)) & clear
    rows, columns = np.nonzero(rim)
    at = rows * cells[1] // picture.size[1], columns * cells[0] // picture.size[0]
    nearby = total[at] * 255 / np.maximum(weight[at], 1e-3)
    colour[rows, columns] = np.rint(nearby).clip(0, picture.white)
    return held_something


def _spread(colour: Pixels, mask: Pixels) -> float:
    """The largest range of any channel within the mask."""
    limits = (cv2.minMaxLoc(plane, mask) for plane in cv2.split(colour))
    return max(highest - lowest for lowest, highest, _, _ in limits)


def _local_mean(plane: Pixels, cells: tuple[int, int]) -> Pixels:
    small = cv2.resize(plane, cells, interpolation=cv2.INTER_AREA)
    return np.atleast_3d(cv2.blur(small.astype(np.float32), (5, 5)))

"""Tells when two files hold the same image: renamed, saved again or resized. It uses no key."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.canvas import Vector

Traits = NDArray[np.int8]
"""For one image, its layout and then its signature. For several, a row for each."""

LAYOUT_SIDE = 12
"""Cells along each side of the layout. Ledgers store traits, so this is fixed."""
SAME_IMAGE = 0.94
"""The least cosine between the traits of one image's files."""
ROWS_AT_ONCE = 256


def traits(view: Pixels, signature: Vector) -> Traits:
    """Describe an image. The signature tells a marked picture from its original."""
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    layout = cv2.resize(grey, (LAYOUT_SIDE, LAYOUT_SIDE), interpolation=cv2.INTER_AREA).ravel()
    row = np.concatenate([_unit(layout - layout.mean()), _unit(signature)])
    return np.asarray(np.rint(row * 127 / (np.abs(row).max() + 1e-9)), np.int8)


def signature_in(row: Traits) -> Vector:
    """The direction of the signature that one image's traits were made from."""
    return _unit(row[LAYOUT_SIDE**2 :])


def find(rows: Traits, among: Traits) -> list[int | None]:
    """For each row, the index of the first of `among` that is the same image."""
    if not len(among):
        return [None] * len(rows)
    found: list[int | None] = []
    others = _unit(among).T
    for start in range(0, len(rows), ROWS_AT_ONCE):
        same = _unit(rows[start : start + ROWS_AT_ONCE]) @ others >= SAME_IMAGE
        found += [int(row.argmax()) if row.any() else None for row in same]
    return found


def distinct(rows: Traits) -> list[int]:
    """The indices of the rows that repeat no earlier one."""
    return [index for index, first in enumerate(find(rows, rows)) if first in {index, None}]


def _unit(rows: NDArray[np.generic]) -> Vector:
    values = rows.astype(np.float32)
    values /= np.linalg.norm(values, axis=-1, keepdims=True) + 1e-9
    return values

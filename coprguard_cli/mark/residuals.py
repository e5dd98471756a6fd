"""What is left of an aligned repost once the original, and what edits do to it, are taken out.

Planes are luma in levels. `seen` is 1 where the repost shows the picture, and 0 elsewhere.
"""

import cv2
import numpy as np

from coprguard_cli.mark.canvas import Plane, blurred, resized, scaled

BLURS_PX = 0.8, 2.0
"""Mixes of these stand for any blur or sharpening."""
CELLS = 64
"""Along the short side of the grid on which shading and flow are fitted."""
SHADING_CELLS, FLOW_CELLS = 3.0, 0.9
"""How smooth each is."""
FLOW_DAMPING = 0.02, 0.5
"""A share of the squared slope, as a lone edge fixes only one direction; and squared levels."""


def unexplained(before: Plane, after: Plane, seen: Plane) -> Plane:
    """Less the tone curve, blur and broad shading that fit best."""
    unit, difference = before / 128 - 1, after - before
    curve = [np.ones_like(unit), unit, unit * unit, unit * unit * unit]
    terms = np.stack([*curve, *(blurred(unit, sigma) - unit for sigma in BLURS_PX)])
    rows = (terms[:, ::2, ::2] * seen[::2, ::2]).reshape(len(terms), -1).astype(np.float64)
    moments = rows @ rows.T + 1e-3 * np.eye(len(rows))
    # As products these would wake BLAS's threads, which then spin and slow the other pictures.
    targets = np.einsum("ij,j", rows, difference[::2, ::2].ravel().astype(np.float64))
    fitted = np.linalg.solve(moments, targets).astype(np.float32)
    residual = (difference - np.einsum("i,ijk", fitted, terms)) * seen

    total, cover = (_local_mean(plane, SHADING_CELLS) for plane in (residual, seen))
    shading = resized(total / (cover + 1e-3), seen.shape[::-1])
    return np.asarray((residual - shading) * seen, np.float32)


def less_flow(residual: Plane, before: Plane, seen: Plane) -> Plane:
    """Less the smooth warp that fits best, by Lucas and Kanade's method."""
    across, down = (slope * seen for slope in slopes(before))
    products = across * across, down * down, across * down, across * residual, down * residual
    xx, yy, xy, xr, yr = (_local_mean(product, FLOW_CELLS) for product in products)
    damping = FLOW_DAMPING[0] * (xx + yy) + FLOW_DAMPING[1]
    xx, yy = xx + damping, yy + damping
    flow_x, flow_y = (
        resized(part / (xx * yy - xy * xy), before.shape[::-1])
        for part in (yy * xr - xy * yr, xx * yr - xy * xr)
    )
    return np.asarray(residual - flow_x * across - flow_y * down, np.float32)


def slopes(plane: Plane) -> tuple[Plane, Plane]:
    """Levels for each pixel, across and down."""
    across, down = (cv2.Sobel(plane, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0))
    return np.asarray(across, np.float32), np.asarray(down, np.float32)


def _local_mean(plane: Plane, sigma_cells: float) -> Plane:
    return blurred(resized(plane, scaled(plane.shape, CELLS)), sigma_cells)

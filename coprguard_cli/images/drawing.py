"""Procedural pictures, for training and for the self-test."""

import cv2
import numpy as np

from coprguard_cli.images.display import VIEW_SIDE, shrink
from coprguard_cli.images.picture import Pixels


def drawn(chance: np.random.Generator, grain: float | None = None) -> Pixels:
    """Overlapping outlined shapes of every size, some with the grain of paint (in levels)."""
    side = 2 * VIEW_SIDE
    pixels = np.full((side, side, 3), chance.integers(256, size=3), np.uint8)
    outlined, ground = chance.random() < 0.5, chance.integers(60, 200, size=3)
    for radius in np.sort(12 / chance.uniform(0.04, 1, chance.integers(20, 900)))[::-1]:
        corners = chance.uniform(0, side, 2) + chance.normal(0, radius, (5, 2))
        shape = [cv2.convexHull(corners.astype(np.int32))]
        colour = np.clip(ground + chance.normal(0, 45) + chance.normal(0, 15, 3), 0, 255)
        cv2.fillPoly(pixels, shape, colour.tolist(), cv2.LINE_AA)
        if outlined:
            cv2.polylines(pixels, shape, True, (colour / 4).tolist(), 2, cv2.LINE_AA)
    paint = cv2.GaussianBlur(chance.normal(size=(side, side)), (0, 0), chance.uniform(1, 4))
    paint = paint * ((chance.choice([0, 3, 8]) if grain is None else grain) / paint.std())
    return shrink(np.clip(pixels + paint[..., None], 0, 255).astype(np.uint8), VIEW_SIDE)

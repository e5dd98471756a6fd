"""Trial marks, which show how each sign of a painting's grain changes its latent.

Most of an autoencoder's answer to grain depends on the picture at that spot, so no filter gives it,
and it is too chaotic for a gradient. The grain is therefore written several times, with public
signs that are orthogonal among neighbours, and each copy is encoded. No key is involved.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from coprguard_cli.generators.framing import Framing
from coprguard_cli.images.picture import Picture, Pixels
from coprguard_cli.mark import private, render
from coprguard_cli.mark.canvas import Plane, Vector, resized

ORDER_4 = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])
CODES = np.kron(ORDER_4, ORDER_4)
"""A Hadamard matrix: a row for each trial, and a column for each of 4 x 4 neighbouring cells."""
GAIN = 3.0
"""Times the standard strength, so that the answer stands out from the chaos."""
MOST_DRAWING = 0.5
"""A picture that is more of a drawing has its mark in its edges, and is not worth the trials."""


class Trials:
    """For one crop of an original's `pixels`."""

    def __init__(self, layer: private.Layer, pixels: Pixels, at: Framing) -> None:
        self._shape, self._at, self._scaled = layer.shape, at, at.scale(pixels)
        self._by = private.amplitudes(layer.masks, layer.shape)
        self._signs = [_signs(code, layer.shape) for code in CODES]
        """Of each trial, times the gain. They are 0 outside the grid `tone`."""

    def pairs(self) -> Iterator[tuple[Pixels, Pixels]]:
        """The crop with each trial mark, and with its opposite."""
        return ((self._crop(signs), self._crop(-signs)) for signs in self._signs)

    def _crop(self, signs: Vector) -> Pixels:
        """What the trainer would have seen of a copy with these signs."""
        by, copy = self._by, Picture(self._scaled.copy(), None, "PNG")
        tone = private.patterns(signs, self._shape, by.grain.shape[::-1])[0]
        levels = cv2.merge([tone * (by.grain + by.floor)] * 3)
        render.apply(copy, render.Change(levels, None, math.ceil(by.floor * GAIN)))
        return self._at.apply(copy.colour)

    def features(self, evidence: list[Plane]) -> Vector:
        """A number for each sign, from a plane over the crop for each trial."""
        features = np.zeros_like(self._signs[0])
        total = private.grids(features, self._shape)[0]
        for signs, plane in zip(self._signs, evidence, strict=True):
            whole = self._at.undo(plane)
            total += resized(whole, total.shape[::-1]) * private.grids(signs, self._shape)[0]
        return features


def _signs(code: Vector, shape: private.Shape) -> Vector:
    """Fixed random signs keep the code from making stripes, which no real mark has."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), private.count(shape))
    tone, across, down = private.grids(signs, shape)
    y, x = np.indices(tone.shape)
    tone *= GAIN * code[(x + len(ORDER_4) * y) % len(code)]
    across[:] = down[:] = 0
    return signs

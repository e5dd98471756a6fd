"""Turns a denoiser's errors on an unmarked picture into evidence of how its training copy differed.

An autoencoder answers small changes chaotically, so its gradient says next to nothing about them.
Brightness is read through a filter that is fitted to the picture, and along the latents of trial
marks; movement along the latents of the picture moved a little. Planes are (height, width,
channels). No key is involved.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark.canvas import Plane, Vector, blurred, resized

DETAIL_CELLS, ENERGY_CELLS = 1.5, 2.0
"""Sigmas, in cells of the private layer: of what is too broad to hold signs, and of local rms."""
SPREAD = 1.0
"""How far a change reaches in a latent: a sigma, in its values."""
FILTER_SIDE = 3
"""Of the fitted filters, in latent values."""
RIDGE, ENERGY_FLOOR = 0.01, 0.05
"""Shares of the mean energy that are added before dividing by it."""
MOST_SUBDIVISIONS = 4
"""Brightness is read at this many points along one side of a latent value."""


class Reader:
    """For one crop and its `latent`. `cell` is the private layer's, in latent values."""

    def __init__(self, crop: Pixels, latent: Vector, cell: float) -> None:
        self._crop, self._cell = crop, cell
        self._latent = self._detail(latent)

    def pull(self, error: Vector, explained_by: list[Vector]) -> Vector:
        """The error, less all that a filter of the latent and of other errors predicts.

        A style changes how a model denoises everywhere alike, and a filter takes that away. What
        it learned by heart is left.
        """
        known = _patches(np.concatenate([self._latent, *map(self._detail, explained_by)], 2))
        error = self._detail(error)
        return np.asarray(error - (known @ _fit(known, _rows(error))).reshape(error.shape))

    def brighter(self, pull: Vector) -> Vector:
        """(height, width): the evidence, at each point of the crop, for one level more."""
        height, width = self._latent.shape[:2]
        parts = min(MOST_SUBDIVISIONS, len(self._crop) // height)
        luma = cv2.cvtColor(self._crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
        fine = resized(luma, (width * parts, height * parts))
        fine = fine - blurred(fine, DETAIL_CELLS * self._cell * parts)
        blocks = fine.reshape(height, parts, width, parts).swapaxes(1, 2).reshape(height, width, -1)

        levels, values = self._rms(blocks), self._rms(self._latent)
        decoder = _fit(_patches(self._latent / values), _rows(np.divide(blocks, levels)))
        decoded = _patches(pull * values / self._rms(pull) ** 2) @ decoder
        evidence = decoded.reshape(blocks.shape) / levels
        plane = evidence.reshape(height, width, parts, parts).swapaxes(1, 2).reshape(fine.shape)
        return resized(plane, luma.shape[::-1])

    def along(self, pull: Vector, changes: list[Vector], spread: float = SPREAD) -> list[Plane]:
        """For each change of the latent, how far the pull goes its way all over the crop."""
        whitening = _whitening(pull)
        white = pull @ whitening
        weighted = self._detail(white / self._rms(white) ** 2 @ whitening.T)
        agreements = (blurred((weighted * change).sum(2), spread) for change in changes)
        return [resized(plane, self._crop.shape[1::-1]) for plane in agreements]

    def _detail(self, planes: Vector) -> Vector:
        return planes - blurred(planes, DETAIL_CELLS * self._cell)

    def _rms(self, planes: Vector) -> Vector:
        energy = np.square(planes).mean(2)
        local = blurred(energy, ENERGY_CELLS * self._cell) + ENERGY_FLOOR * energy.mean() + 1e-20
        return np.asarray(np.sqrt(local)[..., None], np.float32)


def _rows(planes: Vector) -> Vector:
    return planes.reshape(-1, planes.shape[2])


def _patches(planes: Vector) -> Vector:
    """A row for each point, with its neighbours."""
    margin = FILTER_SIDE // 2
    padded = np.pad(planes, ((margin, margin), (margin, margin), (0, 0)), mode="edge")
    windows = sliding_window_view(padded, (FILTER_SIDE, FILTER_SIDE), (0, 1))
    return windows.reshape(planes.shape[0] * planes.shape[1], -1)


def _moments(rows: Vector) -> Vector:
    moments = (rows.T @ rows).astype(np.float64) / len(rows)
    return np.asarray(moments + (RIDGE * moments.diagonal().mean() + 1e-20) * np.eye(len(moments)))


def _whitening(planes: Vector) -> Vector:
    variances, axes = np.linalg.eigh(_moments(_rows(planes)))
    return np.asarray(axes / np.sqrt(variances), np.float32)


def _fit(rows: Vector, targets: Vector) -> Vector:
    """Ridge regression."""
    return np.linalg.solve(_moments(rows), rows.T @ targets / len(rows)).astype(np.float32)

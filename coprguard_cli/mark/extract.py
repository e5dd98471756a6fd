"""Reads an image. No key comes near this, which is what makes the statistics valid."""

import numpy as np

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import canvas
from coprguard_cli.mark.layers import Reading, Vector
from coprguard_cli.mark.networks import Networks


def extract(networks: Networks, view: Pixels) -> Reading:
    frame = canvas.frame(view)
    features, revealed = networks.extract(
        canvas.tiles(view), np.concatenate([frame, frame[..., ::-1]])
    )
    return Reading(features.mean(axis=0), _unit(revealed[0]), _unit(revealed[1]))


def _unit(plane: Vector) -> Vector:
    """So that every image weighs the same in a pool."""
    unit: Vector = plane.ravel() / (np.linalg.norm(plane) + 1e-12)
    return unit

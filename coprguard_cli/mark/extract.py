"""Reads an image. No key comes near this, which is what makes the statistics valid."""

import numpy as np

from coprguard_cli.images.picture import Pixels
from coprguard_cli.mark import canvas
from coprguard_cli.mark.layers import Reading, Vector
from coprguard_cli.mark.networks import Networks


def extract(networks: Networks, view: Pixels, *, mirrored: bool = True) -> Reading:
    """Without `mirrored`, that part of the reading is zero, which saves a pass."""
    frame = canvas.frame(view)
    frames = np.concatenate([frame, frame[..., ::-1]]) if mirrored else frame
    features, revealed = networks.extract(canvas.tiles(view), frames)
    return Reading(features.mean(axis=0), _unit(revealed[0]), _unit(revealed[-1]) * mirrored)


def _unit(plane: Vector) -> Vector:
    """So that every image weighs the same in a pool."""
    unit: Vector = plane.ravel() / (np.linalg.norm(plane) + 1e-12)
    return unit

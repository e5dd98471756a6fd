"""A version of the mark as a value: all that is needed to read it in an image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from coprguard_cli.choices import Device
from coprguard_cli.images.picture import Pixels
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.canvas import Canvas, Vector
from coprguard_cli.mark.networks import Networks, shipped


class Signs(NamedTuple):
    """A key's signs for the two layers that are read blind, each +1 or -1."""

    signature: Vector
    picture: Vector


class Reading(NamedTuple):
    """What the extractor finds in an image, without any key: a number for each sign."""

    signature: Vector
    picture: Vector
    mirrored: Vector
    """The picture layer of the mirrored image."""


class Search(NamedTuple):
    """One way in which the mark may have come through, and so one test."""

    name: str
    layer: Literal["signature", "picture"]
    share: float
    """Of the chance of a false alarm. The shares add up to 1, which pays for searching."""
    vector: Callable[[Reading], Vector]
    """What is correlated with the layer's signs. Whole numbers, for the signature."""


@dataclass(frozen=True, eq=False)
class Version:
    """Once released, a version never changes: published pictures carry it."""

    number: int
    private: bool
    """Whether its pictures carry the private layer."""
    view_side: int
    """Short side, in pixels, of the view from which the mark is made and read."""
    canvas: Canvas
    searches: tuple[Search, ...]
    signs: Callable[[Seed], Signs]
    score_scale: float
    """An image's score is its best z divided by this."""

    def networks(self, device: Device = "auto") -> Networks:
        """All versions share one extractor, and only the newest is still written."""
        return shipped(device)

    def read(self, networks: Networks, view: Pixels, *, mirrored: bool = True) -> Reading:
        """Read a view. No key comes near this, which is what makes the statistics valid.

        Without `mirrored`, that part of the reading is zero, which saves a pass.
        """
        frame = self.canvas.frame(view)
        frames = np.concatenate([frame, frame[..., ::-1]]) if mirrored else frame
        features, revealed = networks.extract(self.canvas.tiles(view), frames)
        return Reading(features.mean(axis=0), _unit(revealed[0]), _unit(revealed[-1]) * mirrored)


def _unit(plane: Vector) -> Vector:
    """Flatten to length 1, so that every image weighs the same in a pool."""
    unit: Vector = plane.ravel() / (np.linalg.norm(plane) + 1e-12)
    return unit

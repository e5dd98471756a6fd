"""Notices a set that is made of reposts which nobody recognised, as when the ledger is lost.

A crop or a screenshot changes a picture's scale, and its mark then reads as faintly as a sample's.
At the right scale it is clear again, which a latent model's sample is at none. A pixel model that
learned whole frames is taken for reposts too, so this can only lower a verdict.
"""

import math
from collections.abc import Sequence

import numpy as np

from coprguard_cli import workers
from coprguard_cli.choices import Device
from coprguard_cli.images import batch, display
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.mark.version import Signs, Version
from coprguard_cli.statistics import agreement

ZOOMS = (0.6, 0.77, 1.0, 1.3, 1.7)
"""Steps of about 1.3, within half of which the signature still reads."""
REPOST_Z = 5.5
"""Of one image at its best zoom. Most reposts of paintings reach it; latent samples rarely."""
REPOST_SHARE = 1 / 3
"""With this many images so clear, the rest may be reposts too, whose edits weakened the mark."""
MOST_IMAGES = 24


def like_reposts(
    images: Sequence[ReadImage], version: Version, signs: Signs, device: Device
) -> bool:
    """Whether many of the images carry the mark by themselves. It reads some of them again."""
    networks = version.networks(device)

    def is_clear(image: ReadImage) -> bool:
        pixels = batch.view_of(batch.load(image.source), version.view_side)
        views = (display.shrink(_zoomed(pixels, zoom), version.view_side) for zoom in ZOOMS)
        readings = (version.read(networks, view, mirrored=False) for view in views)
        return any(agreement.z_scores(version, r, signs).max() >= REPOST_Z for r in readings)

    some = images[:: math.ceil(len(images) / MOST_IMAGES)]
    return sum(workers.in_order(is_clear, some)) >= REPOST_SHARE * len(some)


def _zoomed(pixels: Pixels, zoom: float) -> Pixels:
    """The middle of the image; or, to zoom out, the image repeated."""
    height, width = pixels.shape[:2]
    down, across = (round(abs(side / zoom - side)) for side in (height, width))
    if zoom < 1:
        return np.pad(pixels, ((0, down), (0, across), (0, 0)), "wrap")
    top, left = down // 2, across // 2
    return np.ascontiguousarray(pixels[top : height - top, left : width - left])

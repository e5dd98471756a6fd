"""The watermark as it comes out of a set of images, and the original (the paper's Fig. 19)."""

import cv2
import numpy as np
from PIL import Image

from coprguard_cli.keys import logos
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import WATERMARK_SIDE, scrambler
from coprguard_cli.mark.version import Reading

SHAPE = WATERMARK_SIDE, WATERMARK_SIDE


def logo(seed: Seed) -> Image.Image:
    return Image.fromarray(logos.cells(seed.logo).reshape(SHAPE) > 0).convert("L")


def watermark(pooled: Reading, seed: Seed, *, mirrored: bool = False) -> Image.Image:
    """The logo in a pooled reading: blurred, as the exact cells would give the key away."""
    cells = (pooled.mirrored if mirrored else pooled.picture) * scrambler(seed)
    smooth = cv2.GaussianBlur(cells.reshape(SHAPE), (0, 0), 1.2)
    tones = np.rint(np.clip(smooth / (1.5 * smooth.std() + 1e-12), -1, 1) * 2)
    return Image.fromarray((128 + 63 * tones).astype(np.uint8))

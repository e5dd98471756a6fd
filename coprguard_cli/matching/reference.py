"""The small copy of an unmarked picture that the ledger keeps, to find and read reposts by."""

import io
import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch
from coprguard_cli.images.picture import Pixels
from coprguard_cli.matching import geometry

SIDE = 512
"""The short side, in px. A smaller picture keeps its size."""
LONGEST_PX = 32_000
"""Within what JPEG stores and OpenCV warps."""
BYTES_PER_PIXEL = 0.125
"""The aim: 44 kB for a picture of 4:3."""
QUALITIES = (92, 85, 75, 60)

Source = Literal["original", "copy", "thumbnail"]
"""What a reference was made from, best first. A copy is marked, so it depends on the key. A
thumbnail is 64 px of grey: enough to recognise a picture, but not to read a mark against."""


class DamagedReferenceError(CoprGuardError):
    """The bytes are no picture."""


@dataclass(frozen=True)
class Reference:
    original_sha256: str
    pixels: Pixels
    source: Source = "original"


def make(rgb: Pixels) -> bytes:
    """A JPEG of the picture as displayed, at the best quality that is near the aimed size."""
    scale = min(SIDE / min(rgb.shape[:2]), LONGEST_PX / max(rgb.shape[:2]))
    bgr = cv2.cvtColor(geometry.resized(rgb, scale) if scale < 1 else rgb, cv2.COLOR_RGB2BGR)
    allowed = BYTES_PER_PIXEL * max(math.prod(bgr.shape[:2]), SIDE**2)
    for quality in QUALITIES:
        data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(data) <= allowed:
            break
    return data.tobytes()


def of_file(data: bytes) -> bytes:
    """The reference of a picture file."""
    return make(batch.view_of(data, SIDE))


def pixels(reference: bytes) -> Pixels:
    """(height, width, 3) RGB of a reference, or of a thumbnail."""
    try:
        return np.array(Image.open(io.BytesIO(reference), formats=["JPEG", "PNG"]).convert("RGB"))
    except (OSError, SyntaxError, ValueError) as error:
        raise DamagedReferenceError("The ledger's reference of this picture is damaged.") from error

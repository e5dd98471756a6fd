"""The artist's logo as the watermark image: two tones, on the watermark's grid."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from coprguard_cli.errors import CoprGuardError

SIDE = 48
"""Cells along a logo's side, which the key format fixes."""
EMBLEM_BLOCKS = 6
MOST_PIXELS = 50_000_000


def cells(logo: bytes) -> NDArray[np.float32]:
    """+1 for light, -1 for dark, row by row."""
    return np.unpackbits(np.frombuffer(logo, np.uint8)).astype(np.float32) * 2 - 1


def emblem(material: bytes) -> bytes:
    """A symmetric pattern of blocks, for a key without a logo."""
    bits = np.unpackbits(np.frombuffer(hashlib.sha256(b"emblem" + material).digest(), np.uint8))
    half = bits[: EMBLEM_BLOCKS**2 // 2].reshape(EMBLEM_BLOCKS, -1)
    blocks = np.pad(np.hstack([half, half[:, ::-1]]), 1, constant_values=1)
    scale = SIDE // len(blocks)
    return np.packbits(blocks.repeat(scale, 0).repeat(scale, 1)).tobytes()


def from_file(path: Path) -> bytes:
    try:
        with Image.open(path) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(opened)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise CoprGuardError(
            f"The logo {path} is too large: export it about 500 pixels wide."
        ) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise CoprGuardError(f"Could not read the logo {path}: {error}.") from error
    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 257).convert("L")
    tone, alpha = np.moveaxis(np.asarray(image.convert("LA"), np.float32), -1, 0)
    if alpha.min() < 255 and np.average(tone, weights=alpha + 1e-6) > 200:
        tone = 255 - tone  # a white logo on a clear ground
    shown = Image.fromarray((255 - (255 - tone) * alpha / 255).astype(np.uint8))
    if max(shown.size) > SIDE * min(shown.size):
        raise CoprGuardError(f"The logo {path} is too thin: choose one that is nearer a square.")
    small = np.asarray(ImageOps.pad(shown, (SIDE, SIDE), color=255))
    if np.ptp(np.asarray(shown)) < 16:
        raise CoprGuardError(f"The logo {path} is blank: choose one with light and dark parts.")
    return np.packbits(small > (int(small.min()) + int(small.max())) / 2).tobytes()

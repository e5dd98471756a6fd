"""What the formats that go through Pillow share."""

import io
import tempfile
from typing import Any

import numpy as np
from PIL import Image

from coprguard_cli.images.metadata import exif
from coprguard_cli.images.picture import CMYK, Picture, Pixels, split_alpha

Image.MAX_IMAGE_PIXELS = None  # read.py applies our own limit, from the header
BAND_PIXELS = 2**18


def opened(data: bytes, name: str) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=[name])


def pixels(image: Image.Image) -> tuple[Pixels, Pixels | None]:
    """Colour and alpha. It goes band by band, as all at once would hold two more copies."""
    if image.mode == "1":
        image = image.convert("L")
    if "transparency" in image.info or image.mode not in {"L", "LA", "RGB", "RGBA", "CMYK"}:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.load()
    samples = np.empty((image.height, image.width, len(image.getbands())), np.uint8)
    rows = max(1, BAND_PIXELS // image.width)
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        samples[top : top + rows] = np.atleast_3d(np.asarray(band))
    return split_alpha(samples, cmyk=image.mode == "CMYK")


def saved(picture: Picture, **options: Any) -> bytes:
    """Of an 8-bit picture. Options that are None or empty are left out."""
    if picture.channels == CMYK:
        image = Image.frombuffer("CMYK", picture.size, picture.colour, "raw", "CMYK", 0, 1)
    else:
        image = Image.fromarray(picture.samples())
    given = {name: value for name, value in options.items() if value not in (None, b"")}
    # Into memory, Pillow's JPEG encoder holds the interpreter, and so stops every other picture.
    with tempfile.TemporaryFile() if picture.format == "JPEG" else io.BytesIO() as file:
        image.save(file, picture.format, **given)
        file.seek(0)
        return file.read()


def exif_of(picture: Picture, *, for_dpi: bool = False) -> bytes:
    """Empty if there is nothing to say. `for_dpi` if the format has no other place for that."""
    if not exif.entries(picture.credits) and not (for_dpi and picture.dpi):
        return b""
    srgb = picture.space.as_profile(grey=False) is None
    return exif.write(picture.credits, picture.size, picture.dpi, srgb=srgb)

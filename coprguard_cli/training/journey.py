"""What sites and trainers do to a picture between its upload and a model."""

import io

import numpy as np
from PIL import Image, ImageOps

SITE_SHORT_SIDE = 1080


def resize(image: Image.Image, factor: float) -> Image.Image:
    size = round(image.width * factor), round(image.height * factor)
    return image.resize(size, Image.Resampling.LANCZOS)


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer).convert("RGB")


def upload(image: Image.Image) -> Image.Image:
    """Shrink by a tenth at least, and save as JPEG 80."""
    return jpeg(resize(image, min(0.9, SITE_SHORT_SIDE / min(image.size))), 80)


def square(image: Image.Image, side: int, chance: np.random.Generator | None) -> Image.Image:
    """Resize the short side and crop: at random, or with no `chance` in the centre."""
    position = 0.5 if chance is None else chance.random()
    return ImageOps.fit(image, (side, side), Image.Resampling.BILINEAR, 0, (position, position))

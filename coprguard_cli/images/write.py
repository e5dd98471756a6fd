"""Encodes a picture like its original: the same quality, and about the same size in bytes."""

import io
import struct
from typing import Any

from PIL import Image

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import png
from coprguard_cli.images.picture import CMYK, Picture
from coprguard_cli.images.read import IPTC_RESOURCE

NEAR = 1.12
"""A copy this many times its original's size is worth a slower or coarser encoding."""
WEB_QUALITY = 92
QUALITIES = {"WEBP": (80, 85, 90, 94, 98), "AVIF": (65, 75, 82, 90, 96)}


def encode(picture: Picture, *, finest: bool = False) -> bytes:
    """With `finest`, WebP and AVIF are written at high quality whatever the size."""
    try:
        if picture.format == "TIFF":
            from coprguard_cli.images import tiff

            return tiff.encode(picture)
        if picture.format in QUALITIES and not picture.encoding.get("lossless"):
            return _matching_quality(picture, finest)
        data = _exactly(picture, thorough=not picture.file_size)
        if picture.file_size and len(data) > NEAR * picture.file_size:
            data = min(data, _exactly(picture, thorough=True), key=len)
        return data
    except (OSError, ValueError, RuntimeError) as error:
        raise CoprGuardError(f"cannot be saved as {picture.format}: {error}") from error


def _exactly(picture: Picture, *, thorough: bool) -> bytes:
    """Effort changes the size alone, not the pixels."""
    if picture.format == "PNG":
        return png.encode(picture, thorough=thorough)
    if picture.format == "WEBP":
        return _save(picture, exact=True, method=4 if thorough else 1, quality=50)
    if picture.format == "JPEG":
        quality = {} if picture.encoding else {"quality": WEB_QUALITY, "subsampling": 0}
        return _save(picture, optimize=thorough, extra=_iptc_segment(picture), **quality)
    return _save(picture)


def _matching_quality(picture: Picture, finest: bool) -> bytes:
    """These formats do not record their quality, so take the lowest that is no smaller."""
    *lower, best = QUALITIES[picture.format]
    options = {"speed": 8, "max_threads": 1} if picture.format == "AVIF" else {"exact": True}
    if not finest and not picture.file_size:
        return _save(picture, quality=lower[-1], **options)
    for quality in [] if finest else lower:
        data = _save(picture, quality=quality, **options)
        if len(data) * NEAR >= picture.file_size:
            return data
    return _save(picture, quality=best, **options)


def _save(picture: Picture, **options: Any) -> bytes:
    about = picture.metadata
    kept = {"icc_profile": about.profile, "dpi": about.dpi, "exif": about.exif}
    kept |= {"xmp": about.xmp, "comment": about.comment}
    options |= {name: value for name, value in kept.items() if value}
    buffer = io.BytesIO()
    as_image(picture).save(buffer, picture.format, **picture.encoding, **options)
    return buffer.getvalue()


def as_image(picture: Picture) -> Image.Image:
    """Of an 8-bit picture, as stored."""
    if picture.channels == CMYK:
        height, width, _ = picture.colour.shape
        return Image.frombuffer("CMYK", (width, height), picture.colour, "raw", "CMYK", 0, 1)
    return Image.fromarray(picture.samples())


def _iptc_segment(picture: Picture) -> bytes:
    """Pillow reads the APP13 segment that holds IPTC credits, but does not write one."""
    record = picture.metadata.iptc
    if not record:
        return b""
    body = b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", IPTC_RESOURCE, 0, len(record))
    body += record + bytes(len(record) % 2)
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body

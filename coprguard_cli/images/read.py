"""Decodes a file, by its content rather than its name."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.images import kinds, png
from coprguard_cli.images.display import VIEW_SIDE
from coprguard_cli.images.picture import Format, Metadata, Picture, Pixels, check_size, split_alpha

Image.MAX_IMAGE_PIXELS = None  # check_size applies our own limit, from the header
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # edit histories pass 1 MB

FORMATS: dict[str, Format] = {
    "JPEG": "JPEG",
    "MPO": "JPEG",
    "PNG": "PNG",
    "GIF": "PNG",
    "BMP": "BMP",
    "WEBP": "WEBP",
    "AVIF": "AVIF",
}
SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP|....ftypavi[fs]|GIF8[79]a", re.DOTALL)
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
IPTC_RESOURCE, PREVIEW_RESOURCES = 0x404, {0x409, 0x40C}
PNG_BIT_DEPTH = 24
VIEW_WEIGHT = 20
"""The mark is worked out in many float planes, which for a long strip outweigh the picture."""
TWO_TONES = "a 1-bit picture cannot hide a mark; export it in greyscale, with smoothing"


def may_be_picture(path: Path) -> bool:
    """False for clutter, such as notes and system files. A picture may have any name."""
    if kinds.is_sidecar(path) or (path.exists() and not path.is_file()):
        return False
    if not kinds.unrecognised(path):
        return True
    try:
        with path.open("rb") as file:
            return bool(SIGNATURE.match(file.read(16)))
    except OSError:
        return False


def load(path: Path) -> bytes:
    if not may_be_picture(path):
        raise kinds.NotAPictureError("not a picture")
    kinds.check_supported(path)
    data = path.read_bytes()
    if not data:
        raise CoprGuardError("the file is empty")
    return data


def workload(data: bytes) -> int:
    """From the header alone: the pixels, plus the view's in their weight of memory."""
    with _explained():
        if data.startswith(TIFF_SIGNATURES):
            from coprguard_cli.images import tiff

            short, long = sorted(tiff.size(data))
        else:
            short, long = sorted(_open(data).size)
    return short * long + VIEW_WEIGHT * min(short * long, VIEW_SIDE**2 * long // short)


def decode(data: bytes, enough: int | None = None) -> Picture:
    """With `enough`, a JPEG may be decoded at a smaller size whose sides are at least that."""
    with _explained():
        if data.startswith(TIFF_SIGNATURES):
            from coprguard_cli.images import tiff

            return tiff.decode(data)
        image = _open(data)
        kind = FORMATS[str(image.format)]
        encoding, unwritable = _encoding(image, data)
        if enough:
            image.draft(None, (enough, enough))
        samples, chunks = png.decode(data) if image.format == "PNG" else (_samples(image), None)
        colour, alpha = split_alpha(samples, cmyk=image.mode == "CMYK")
        metadata = _metadata(image) if chunks is None else png.metadata(image, chunks)
        if kind == "BMP" and alpha is not None and alpha.min() < 255:
            unwritable = "a BMP with transparency cannot be saved again"
        orientation = _orientation(metadata)
        return Picture(colour, alpha, kind, orientation, metadata, encoding, len(data), unwritable)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise CoprGuardError("the file is damaged, or is not a picture") from error
    except (CoprGuardError, MemoryError):
        raise
    except Exception as error:  # on damaged bytes, the decoders raise every kind there is
        raise CoprGuardError("the file is damaged or cut short; export it again") from error


def _open(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=[name for name in FORMATS if name != "MPO"])
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise UnsuitableError("animated; export the frames that matter as still pictures")
    check_size(*image.size)
    if image.mode == "1" or (image.format == "PNG" and data[PNG_BIT_DEPTH] == 1):
        raise UnsuitableError(TWO_TONES)
    return image


def _samples(image: Image.Image) -> Pixels:
    if image.mode not in {"L", "LA", "RGB", "RGBA", "CMYK"}:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    samples = np.empty((image.height, image.width, len(image.getbands())), np.uint8)
    rows = max(1, 2**18 // image.width)  # all at once would hold two more copies of the picture
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        samples[top : top + rows] = np.atleast_3d(np.asarray(band))
    return samples


def _encoding(image: Image.Image, data: bytes) -> tuple[dict[str, Any], str]:
    """The options that write this file again, or the reason why none do."""
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        return {
            "qtables": image.quantization,
            "subsampling": JpegImagePlugin.get_sampling(image),
            "progressive": "progressive" in image.info,
        }, ""
    if image.format == "WEBP":
        stream = re.search(rb"VP8[L ]", data)
        return {"lossless": stream is not None and stream[0] == b"VP8L"}, ""
    if image.format == "AVIF":
        return _avif_encoding(data)
    return {}, "a GIF has too few colours to hold a mark" if image.format == "GIF" else ""


def _avif_encoding(data: bytes) -> tuple[dict[str, Any], str]:
    """Pillow reports none of this, and writes only 8-bit, sRGB-tagged YUV."""
    flags = data[data.index(b"av1C") + 6]
    deep, chroma = flags & 0x40, flags >> 2 & 3
    colour = re.search(rb"colrnclx\0(.)\0(.)\0(.)", data, re.DOTALL)
    primaries, transfer, matrix = (ord(v) for v in colour.groups()) if colour else (2, 2, 2)
    if deep or matrix == 0 or primaries not in {1, 2} or transfer not in {1, 2, 6, 13}:
        return {}, "a 10-bit, wide-gamut or lossless AVIF cannot be saved again without loss"
    return {"subsampling": {0: "4:4:4", 2: "4:2:2"}.get(chroma, "4:2:0")}, ""


def _metadata(image: Image.Image) -> Metadata:
    info = image.info
    resources = info.get("photoshop", {})
    return Metadata(
        profile=info.get("icc_profile") or None,
        dpi=info.get("dpi"),
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        iptc=resources.get(IPTC_RESOURCE),
        comment=info.get("comment"),
        has_preview=image.format == "MPO" or bool(PREVIEW_RESOURCES & resources.keys()),
    )


def _orientation(metadata: Metadata) -> int:
    """From EXIF alone, as browsers take it: they ignore XMP's, and EXIF that they cannot read."""
    exif = Image.Exif()
    try:
        exif.load(metadata.exif or b"")
    except (SyntaxError, struct.error):
        return 1
    code = exif.get(ExifTags.Base.Orientation, 1)
    return int(code) if code in range(1, 9) else 1

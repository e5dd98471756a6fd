"""TIFF, through tifffile, as Pillow has no 16-bit colour."""

import io
import logging
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images.kinds import WORKING_FILE
from coprguard_cli.images.picture import (
    CMYK,
    GREY,
    RGB,
    Metadata,
    Picture,
    Pixels,
    check_size,
    split_alpha,
)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs what it then raises

Tag = ExifTags.Base
CREDITS = (Tag.Artist, Tag.Copyright, Tag.ImageDescription, Tag.DocumentName, Tag.DateTime)
PHOTOSHOP_LAYERS, PHOTOSHOP_RESOURCES = 37724, 34377
PHOTOSHOP_PREVIEW = b"8BIM\x04\x0c"
PHOTOMETRICS = {GREY: PHOTOMETRIC.MINISBLACK, RGB: PHOTOMETRIC.RGB, CMYK: PHOTOMETRIC.SEPARATED}
KEPT_COMPRESSIONS = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ZSTD}


def size(data: bytes) -> tuple[int, int]:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = _only_page(file)
        return page.imagewidth, page.imagelength


def decode(data: bytes) -> Picture:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = _only_page(file)
        colour, alpha = _pixels(page)
        orientation = int(page.tags.valueof(Tag.Orientation, 1))
        kept = page.compression in KEPT_COMPRESSIONS
        encoding = {
            "compression": page.compression if kept else COMPRESSION.ADOBE_DEFLATE,
            "predictor": page.predictor != 1 or not kept,
        }
        metadata = _metadata(page, data, orientation, previews=len(file.pages) > 1)
    return Picture(colour, alpha, "TIFF", orientation, metadata, encoding, len(data))


def encode(picture: Picture) -> bytes:
    about = picture.metadata
    exif = Image.Exif()
    exif.load(about.exif or b"")
    tags: list[Any] = [(Tag.Orientation, "H", 1, picture.orientation)]
    tags += [(tag, "s", 0, str(exif[tag]).encode("latin-1")) for tag in CREDITS if tag in exif]
    for tag, body in [(Tag.XMLPacket, about.xmp), (Tag.IPTCNAA, about.iptc)]:
        tags += [(tag, "B", len(body), body)] if body else []
    extra: Any = [(*tag, True) for tag in tags]
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        picture.samples(),
        photometric=PHOTOMETRICS[picture.channels],
        planarconfig="contig" if picture.samples().ndim == 3 else None,
        extrasamples=None if picture.alpha is None else [EXTRASAMPLE.UNASSALPHA],
        resolution=about.dpi,
        iccprofile=about.profile,
        extratags=extra,
        metadata=None,
        software=False,
        **(picture.encoding or {"compression": COMPRESSION.ADOBE_DEFLATE, "predictor": True}),
    )
    return buffer.getvalue()


def _only_page(file: Any) -> Any:
    page = file.pages.first
    check_size(page.imagewidth, page.imagelength)
    if PHOTOSHOP_LAYERS in page.tags:
        raise UnsuitableError(WORKING_FILE)
    if any(not other.is_reduced for other in file.pages[1:]):
        raise UnsuitableError("holds several pages; export each page as its own picture")
    if page.bitspersample not in {8, 16} or page.dtype.kind != "u":
        raise UnsuitableError(
            f"a TIFF with {page.bitspersample}-bit {page.dtype} samples cannot be marked; "
            "export it with 8 or 16 bits a channel"
        )
    return page


def _pixels(page: Any) -> tuple[Pixels, Pixels | None]:
    samples = page.asarray(maxworkers=1)
    if page.axes.startswith("S"):
        samples = np.moveaxis(samples, 0, -1)
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.photometric == PHOTOMETRIC.PALETTE:
        samples = (page.colormap.T >> 8).astype(np.uint8)[samples]
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = ~samples
    elif page.photometric not in PHOTOMETRICS.values() and not decoded_to_rgb:
        raise UnsuitableError("this colour model is not supported; export it as RGB")
    if len(page.extrasamples) > 1:
        raise UnsuitableError(WORKING_FILE)
    colour, alpha = split_alpha(samples, cmyk=page.photometric == PHOTOMETRIC.SEPARATED)
    if alpha is not None and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        white = np.iinfo(colour.dtype).max
        straight = colour * (np.float32(white) / np.maximum(alpha, 1))
        colour = np.rint(straight.clip(0, white)).astype(colour.dtype)
    return colour, alpha


def _metadata(page: Any, data: bytes, orientation: int, *, previews: bool) -> Metadata:
    def raw(code: int) -> bytes | None:
        tag = page.tags.get(code)
        return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else None

    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    exif.update({tag: text.rstrip(b"\0") for tag in CREDITS if (text := raw(tag))})
    physical = Tag.XResolution in page.tags and page.resolutionunit != tifffile.RESUNIT.NONE
    return Metadata(
        profile=raw(Tag.InterColorProfile),
        dpi=page.get_resolution(tifffile.RESUNIT.INCH) if physical else None,
        exif=exif.tobytes(),
        xmp=raw(Tag.XMLPacket),
        iptc=raw(Tag.IPTCNAA),
        has_preview=previews
        or bool(page.subifds)
        or PHOTOSHOP_PREVIEW in (raw(PHOTOSHOP_RESOURCES) or b""),
        has_position=Tag.GPSInfo in page.tags,
    )

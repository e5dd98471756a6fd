"""TIFF, through tifffile, as Pillow has no 16-bit colour."""

import io
import logging
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images.colour import space
from coprguard_cli.images.formats import pillow
from coprguard_cli.images.metadata import exif, iptc, xmp
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import CMYK, GREY, RGB, Picture, Pixels, rescaled, unmultiplied

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs what it then raises

PROFILE, PHOTOSHOP_LAYERS, DNG_VERSION = 34675, 37724, 50706
PHOTOMETRICS = {GREY: PHOTOMETRIC.MINISBLACK, RGB: PHOTOMETRIC.RGB, CMYK: PHOTOMETRIC.SEPARATED}
CHANNELS: dict[int, int] = {model: count for count, model in PHOTOMETRICS.items()}
CHANNELS |= {PHOTOMETRIC.MINISWHITE: GREY, PHOTOMETRIC.PALETTE: GREY, PHOTOMETRIC.YCBCR: RGB}
KEPT_COMPRESSIONS = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ZSTD}
MOST_SAMPLES = 56
"""Of one pixel: Photoshop's limit."""


def size(data: bytes) -> tuple[int, int]:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return file.pages.first.imagewidth, file.pages.first.imagelength


def decode(data: bytes) -> Picture:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page: Any = file.pages.first
        _check(page)
        others: Any = file.pages[1:]
        several = any(not other.is_reduced for other in others)
        profile, orientation, selections = exif.Directory(data).raw(PROFILE), 1, None
        if _needs_libtiff(page):
            colour, alpha = pillow.pixels(pillow.opened(data, "TIFF"))  # which turns it too
            profile = b"" if page.photometric == PHOTOMETRIC.CIELAB else profile
        else:
            (colour, alpha, selections), orientation = _pixels(page), exif.orientation(data)
    kept = page.compression in KEPT_COMPRESSIONS and page.bitspersample >= 8
    return Picture(
        colour,
        alpha,
        "TIFF",
        space.of_profile(profile),
        dpi=exif.dpi(data),
        blocks=Blocks(exif=[data]),
        removed=frozenset(["layers"] if PHOTOSHOP_LAYERS in page.tags else []),
        selections=selections,
        encoding={"compression": page.compression, "predictor": page.predictor != 1}
        if kept
        else {},
        file_size=len(data),
        first_of="pages" if several else None,
        orientation=orientation,
    )


def _check(page: Any) -> None:
    if DNG_VERSION in page.tags or (page.is_reduced and page.subifds):
        raise UnsuitableError("a camera's raw file; develop it, and export a JPEG or TIFF")
    if page.dtype is None or page.dtype.kind not in "ub" or page.dtype.itemsize > 2:
        raise UnsuitableError(
            "a TIFF with 32-bit, signed or floating-point samples; "
            "export it with 8 or 16 bits a channel"
        )
    if page.photometric not in {*CHANNELS, PHOTOMETRIC.CIELAB}:
        raise UnsuitableError("this colour model is not supported; export it as RGB")
    if page.samplesperpixel > MOST_SAMPLES or page.imagedepth > 1:
        raise ValueError("more samples than a picture has")


def _needs_libtiff(page: Any) -> bool:
    """tifffile leaves these colour models as they are stored, and has no old-style JPEG."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return bool(page.compression != COMPRESSION.JPEG)
    return bool(page.photometric == PHOTOMETRIC.CIELAB or page.compression == COMPRESSION.OJPEG)


def _pixels(page: Any) -> tuple[Pixels, Pixels | None, Pixels | None]:
    """Colour, alpha and saved selections."""
    samples = page.asarray(maxworkers=1)
    samples = np.atleast_3d(np.moveaxis(samples, 0, -1) if page.axes[0] == "S" else samples)
    stored = samples = samples.astype(np.uint8) if samples.dtype == bool else samples
    if page.bitspersample not in (8, 16):
        samples = rescaled(samples, page.bitspersample, 8 * samples.itemsize)
    count = CHANNELS[page.photometric]
    colour = np.ascontiguousarray(samples[..., :count]).reshape(*samples.shape[:2], count)
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T >> (8 if samples.dtype == np.uint8 else 0)
        colour = palette.astype(samples.dtype)[stored[..., 0]]
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        colour = ~colour

    extras = list(np.moveaxis(samples[..., count:], 2, 0))
    meanings = list(page.extrasamples or [EXTRASAMPLE.UNASSALPHA])[: len(extras)]
    alpha = None
    for index, meaning in enumerate(meanings):
        if meaning != EXTRASAMPLE.UNSPECIFIED:
            alpha = extras.pop(index)[..., None].copy()
            colour = unmultiplied(colour, alpha) if meaning == EXTRASAMPLE.ASSOCALPHA else colour
            break
    return colour, alpha, np.stack(extras, axis=2) if extras else None


def encode(picture: Picture) -> bytes:
    """tifffile writes one directory, so the camera's settings have no place."""
    tags: list[Any] = [
        (tag, "s", 0, entry.value.rstrip(b"\0"), True)
        for tag, entry in exif.entries(picture.credits).items()
        if tag <= exif.LAST_MAIN_TAG
    ]
    if packet := xmp.write(picture.credits):
        tags.append((exif.XMP, "B", len(packet), packet, True))
    if records := iptc.write(picture.credits):  # by custom its type is that of 4-byte numbers
        padded = records + bytes(-len(records) % 4)
        tags.append((exif.IPTC, "I", len(padded) // 4, padded, True))
    samples, extras = picture.samples(), [] if picture.alpha is None else [EXTRASAMPLE.UNASSALPHA]
    if picture.selections is not None:
        samples = np.dstack([samples, picture.selections])
        extras += [EXTRASAMPLE.UNSPECIFIED] * picture.selections.shape[2]
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        samples,
        photometric=PHOTOMETRICS[picture.channels],
        planarconfig="contig" if samples.ndim == 3 else None,
        extrasamples=extras or None,
        resolution=picture.dpi,
        iccprofile=picture.space.as_profile(grey=picture.channels == GREY),
        extratags=tags,
        metadata=None,
        software=False,
        **(picture.encoding or {"compression": COMPRESSION.ADOBE_DEFLATE, "predictor": True}),
    )
    return buffer.getvalue()

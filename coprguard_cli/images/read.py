"""Loads a file, and decodes it by its content into the picture that a viewer displays."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.images import kinds
from coprguard_cli.images.colour import icc, tone
from coprguard_cli.images.display import VIEW_SIDE
from coprguard_cli.images.failures import is_out_of_memory
from coprguard_cli.images.picture import CMYK, GREY, MOST_PIXELS, Picture, Pixels, rescaled

VIEW_WEIGHT = 20
"""The mark is worked out in many float planes, which for a long strip outweigh the picture."""
USABLE_DPI = 1, 100_000
FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
"""OpenCV's code for each EXIF orientation. From 5 on, the picture is transposed first."""


def may_be_picture(path: Path) -> bool:
    """False for clutter, such as notes and system files. A picture may have any name."""
    if kinds.is_clutter(path) or (path.exists() and not path.is_file()):
        return False
    return kinds.is_named_as_picture(path) or kinds.shows_picture(kinds.head_of(path))


def load(path: Path) -> bytes:
    if path.is_dir():
        raise kinds.NotAPictureError("a bin, or a hidden or system folder; name it to have it read")
    if not may_be_picture(path):
        raise kinds.NotAPictureError("not a picture")
    kinds.check_supported(path, kinds.head_of(path))
    return path.read_bytes()


def size(data: bytes) -> tuple[int, int]:
    """Width and height as they are stored, from the header alone."""
    with _decoder(data) as module:
        width, height = module.size(data)
        if min(width, height) < 1:
            raise ValueError("the picture has no pixels")
        if width * height > MOST_PIXELS:
            raise CoprGuardError(
                f"too large: {width * height / 1e6:.0f} megapixels, and the limit is "
                f"{MOST_PIXELS // 10**6}; export a smaller copy"
            )
    return width, height


def workload(data: bytes) -> int:
    """From the header alone: the pixels, plus the view's in their weight of memory."""
    short, long = sorted(size(data))
    return short * long + VIEW_WEIGHT * min(short * long, VIEW_SIDE**2 * long // short)


def decode(data: bytes, enough: int | None = None) -> Picture:
    """With `enough`, a JPEG may be decoded at a smaller size whose sides are at least that."""
    size(data)
    with _decoder(data) as module:
        is_jpeg = kinds.of_content(data) == kinds.JPEG
        picture = module.decode(data, enough) if is_jpeg else module.decode(data)
        picture = _in_displayed_tones(_upright(_with_fitting_profile(picture)))
    low, high = USABLE_DPI
    usable = picture.dpi and all(low <= dots <= high for dots in picture.dpi)
    return picture if usable else replace(picture, dpi=None)


@contextmanager
def _decoder(data: bytes) -> Iterator[Any]:
    """The format's module, imported only now. Whatever it raises is put into words."""
    kind = kinds.of_content(data)
    if kind is None:
        raise CoprGuardError(
            "the file is damaged, or is not a picture" if data else "the file is empty"
        )
    try:
        module = importlib.import_module(f"coprguard_cli.images.formats.{kind.module}")
    except ImportError as error:
        raise UnsuitableError(
            f"{kind.name} cannot be read on this computer, as {error.name} does not load; "
            "export a PNG or JPEG"
        ) from error
    try:
        yield module
    except Exception as error:  # on damaged bytes, the decoders raise every kind there is
        if isinstance(error, CoprGuardError) or is_out_of_memory(error):
            raise
        if kind == kinds.HEIC:  # the container allows many codecs, so the file may well be sound
            raise CoprGuardError("a HEIC file that cannot be decoded; export a JPEG") from error
        raise CoprGuardError(
            f"this {kind.name} file is damaged or cut short; export it again"
        ) from error


def _with_fitting_profile(picture: Picture) -> Picture:
    """Viewers ignore a grey profile on a colour picture."""
    if picture.channels != GREY and icc.is_grey(picture.space.profile or b""):
        return replace(picture, space=replace(picture.space, profile=None))
    return picture


def _upright(picture: Picture) -> Picture:
    """Copies are stored upright, since sites strip the tag and the mark would then lie sideways."""
    code = picture.orientation
    if code == 1:
        return picture

    def turned(pixels: Pixels) -> Pixels:
        if code > 4:
            pixels = cv2.transpose(pixels)
        return np.atleast_3d(cv2.flip(pixels, FLIPS[code]) if code in FLIPS else pixels)

    selections = picture.selections
    if selections is not None:
        selections = np.dstack([turned(plane.copy()) for plane in np.moveaxis(selections, 2, 0)])
    return replace(
        picture,
        colour=turned(picture.colour),
        alpha=None if picture.alpha is None else turned(picture.alpha),
        selections=selections,
        dpi=picture.dpi[::-1] if picture.dpi and code > 4 else picture.dpi,
        orientation=1,
    )


def _in_displayed_tones(picture: Picture) -> Picture:
    if picture.channels == CMYK or (shown := tone.curve(picture.space)) is None:
        return picture
    bits = picture.white.bit_length()
    return replace(
        picture,
        colour=tone.to_displayed(picture.colour, shown),
        alpha=None if picture.alpha is None else rescaled(picture.alpha, bits, 16),
        bits=picture.depth,
    )

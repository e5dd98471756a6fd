"""Encodes a picture like its original: the same quality, and about the same size in bytes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import display
from coprguard_cli.images.colour import tone
from coprguard_cli.images.formats import jpeg, png
from coprguard_cli.images.picture import CMYK, Picture, Pixels, rescaled

NEAR = 1.12
"""A copy this many times its original's size is worth a slower or coarser encoding."""
QUALITIES = {"WEBP": (80, 85, 90, 94, 98), "AVIF": (65, 75, 82, 90, 96)}


def is_lossy(picture: Picture) -> bool:
    """Whether writing it changes its samples."""
    return picture.format in ("JPEG", *QUALITIES) and not picture.encoding.get("lossless")


def is_exact(picture: Picture) -> bool:
    """Whether its file is a PNG of these very samples, so that decoding it would add nothing."""
    as_stored = tone.curve(picture.space) is None and picture.depth == picture.white.bit_length()
    return picture.format == "PNG" and as_stored


def encode(picture: Picture, *, finest: bool = False) -> bytes:
    """With `finest`, a lossy format is written at high quality whatever the size."""
    try:
        return _encode(_in_stored_tones(picture), finest)
    except (OSError, ValueError, RuntimeError) as error:
        raise CoprGuardError(f"cannot be saved as {picture.format}: {error}") from error


def _encode(picture: Picture, finest: bool) -> bytes:
    """Each rarer format's library is imported when it is needed."""
    match picture.format:
        case "PNG":
            data = png.encode(picture, thorough=False)
            if len(data) > NEAR * picture.file_size and png.is_worth_effort(picture):
                return min(data, png.encode(picture, thorough=True), key=len)
            return data
        case "JPEG":
            return _smallest(
                picture, lambda slow: jpeg.encode(picture, thorough=slow, finest=finest)
            )
        case "WEBP":
            from coprguard_cli.images.formats import webp

            if is_lossy(picture):
                return _matching_quality(picture, partial(webp.encode, picture), finest)
            return _smallest(picture, lambda slow: webp.encode(picture, None, thorough=slow))
        case "AVIF":
            from coprguard_cli.images.formats import avif

            if is_lossy(picture):
                return _matching_quality(picture, partial(avif.encode, picture), finest)
            return avif.encode(picture, None)
        case "TIFF":
            from coprguard_cli.images.formats import tiff

            return tiff.encode(picture)
        case "BMP":
            from coprguard_cli.images.formats import bmp

            return bmp.encode(picture)


def _in_stored_tones(picture: Picture) -> Picture:
    """With samples of 8 bits if the file's have 8, and otherwise of 16."""
    bits = picture.white.bit_length()

    def at_depth(samples: Pixels) -> Pixels:
        if picture.depth == 8:
            return display.to_eight_bits(samples)
        return samples if samples.itemsize == 2 else rescaled(samples, 8, 16)

    colour = picture.colour
    if picture.channels != CMYK and (shown := tone.curve(picture.space)) is not None:
        colour = tone.to_stored(colour if bits == 16 else rescaled(colour, 8, 16), shown)
    alpha = None if picture.alpha is None else at_depth(picture.alpha)
    return replace(picture, colour=at_depth(colour), alpha=alpha, bits=picture.depth)


def _smallest(picture: Picture, encoded: Callable[[bool], bytes]) -> bytes:
    """Quickly if that is small enough, else thoroughly. Effort does not change the pixels."""
    data = encoded(not picture.file_size)
    if picture.file_size and len(data) > NEAR * picture.file_size:
        data = min(data, encoded(True), key=len)
    return data


def _matching_quality(picture: Picture, encoded: Callable[[int], bytes], finest: bool) -> bytes:
    """These formats do not record their quality, so take the lowest that is no smaller."""
    *lower, best = QUALITIES[picture.format]
    if not finest and not picture.file_size:
        return encoded(lower[-1])
    for quality in [] if finest else lower:
        data = encoded(quality)
        if len(data) * NEAR >= picture.file_size:
            return data
    return encoded(best)

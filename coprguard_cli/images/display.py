"""A picture as it is displayed: in 8-bit RGB, over white, at a size of the caller's choice."""

import io

import cv2
import numpy as np
from PIL import Image

from coprguard_cli.images.picture import CMYK, GREY, MOST_ELONGATED, Picture, Pixels

VIEW_SIDE = 384
"""The short side, in pixels, of the view that marks are read from. Published marks depend on it."""


def view(picture: Picture, side: int | None = VIEW_SIDE) -> Pixels:
    """8-bit RGB whose short side is at most `side`."""
    colour = picture.colour
    if picture.is_transparent:
        colour = over_paper(picture)
    colour = to_eight_bits(shrink(colour, side) if side else colour)
    if picture.channels == CMYK:
        colour = cmyk_to_rgb(colour, picture.space.profile)
    elif picture.channels == GREY:
        colour = cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(colour)


def within_ratio(pixels: Pixels) -> Pixels:
    """The middle of a strip that is longer than any marked picture, which bounds the work on it."""
    longest = MOST_ELONGATED * min(pixels.shape[:2])
    top, left = (max(0, side - longest) // 2 for side in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + longest, left : left + longest])


def over_paper(picture: Picture) -> Pixels:
    """The colour, with white showing through where it is transparent."""
    if picture.alpha is None:
        return picture.colour
    inks = picture.colour if picture.channels == CMYK else ~picture.colour
    cover = cv2.merge([picture.alpha] * picture.channels)
    cv2.multiply(inks, cover, cover, 1 / picture.white)
    return np.atleast_3d(cover if picture.channels == CMYK else cv2.bitwise_not(cover, cover))


def shrink(pixels: Pixels, side: int) -> Pixels:
    """To a short side of at most `side`, by averaging. Halving comes first, as it is far faster."""
    height, width = pixels.shape[:2]
    scale = side / min(height, width)
    if scale >= 1:
        return pixels
    while min(pixels.shape[:2]) >= 2 * side:
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        even = pixels[: 2 * rows, : 2 * columns]
        pixels = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
    size = round(width * scale), round(height * scale)
    slight = min(pixels.shape[:2]) <= 1.5 * side  # too slight to alias, and six times as fast
    method = cv2.INTER_LINEAR if slight else cv2.INTER_AREA
    return np.atleast_3d(cv2.resize(pixels, size, interpolation=method))


def to_eight_bits(pixels: Pixels) -> Pixels:
    if pixels.dtype == np.uint8:
        return pixels
    return np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=1 / 257))


def cmyk_to_rgb(inks: Pixels, profile: bytes | None) -> Pixels:
    """8-bit inks to sRGB, through the profile where there is a usable one."""
    from PIL import ImageCms

    image = Image.frombytes("CMYK", (inks.shape[1], inks.shape[0]), inks.tobytes())
    try:
        source, screen = io.BytesIO(profile or b""), ImageCms.createProfile("sRGB")
        shown = ImageCms.profileToProfile(image, source, screen, outputMode="RGB")
    except ImageCms.PyCMSError, OSError:
        shown = image.convert("RGB")
    return np.array(shown)

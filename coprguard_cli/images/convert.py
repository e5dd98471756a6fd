"""Makes a decoded original into the picture that its copy holds, before it is marked."""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from coprguard_cli.choices import WebFormat
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import display, hidden
from coprguard_cli.images.colour import tone
from coprguard_cli.images.colour.space import ColourSpace
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import publish
from coprguard_cli.images.picture import (
    CMYK,
    GREY,
    MOST_ELONGATED,
    SHORTEST_SIDE,
    Format,
    Picture,
    Pixels,
)

SEVERAL = {
    "frames": "animated; export the frames that matter as still pictures",
    "pages": "holds several pages; export each page as its own picture",
}
LONGEST_SIDE: dict[Format, int] = {"WEBP": 16_383, "JPEG": 65_500, "AVIF": 32_768}
HDR_AVIF_BITS = 10


def for_copy(
    picture: Picture,
    *,
    max_size: int | None = None,
    format: WebFormat | None = None,
    opt_out: bool = True,
) -> Picture:
    """At its size and in its format, with public credits alone, and nothing hidden in its pixels.

    The result may share its samples with `picture`, and change them.
    """
    if picture.first_of:
        raise UnsuitableError(SEVERAL[picture.first_of])
    _check_size(*picture.size, f"export it with at least {SHORTEST_SIDE} px on each side")
    about, removed = publish.credits_of(picture.blocks, opt_out=opt_out)
    if hidden.wipe(picture):
        removed.add("hidden pixels")
    picture = replace(picture, credits=about, removed=picture.removed | removed)
    if max_size and max_size < max(picture.size):
        picture = _shrunk(picture, max_size)
    target = cast(Format, format.upper()) if format else picture.format
    if target != picture.format or not picture.file_size or (format and picture.channels == CMYK):
        picture = _converted(picture, target)
    if max(picture.size) > (longest := LONGEST_SIDE.get(target, max(picture.size))):
        raise UnsuitableError(f"{target} holds at most {longest:,} px a side; use --format png")
    return picture


def _check_size(width: int, height: int, advice: str) -> None:
    if min(width, height) < SHORTEST_SIDE:
        raise UnsuitableError(f"too small to carry a mark ({width} x {height} px); {advice}")
    if max(width, height) > MOST_ELONGATED * min(width, height):
        raise UnsuitableError("too long for its width; cut it into shorter strips")


def _shrunk(picture: Picture, longest: int) -> Picture:
    scale = longest / max(picture.size)
    size = round(picture.size[0] * scale), round(picture.size[1] * scale)
    least = -(-SHORTEST_SIDE * max(picture.size) // min(picture.size))
    _check_size(*size, f"use --max-size {least} or more")

    def resized(pixels: Pixels) -> Pixels:
        return np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))

    small = replace(
        _without_selections(picture),
        colour=resized(picture.colour),
        file_size=round(picture.file_size * scale**1.5),  # detail per pixel grows as it shrinks
    )
    if picture.alpha is None:
        return small
    # Weighted by alpha, or the colour under transparent areas would bleed into the edges.
    cover = cv2.merge([picture.alpha] * picture.channels)
    weighted = resized(cv2.multiply(picture.colour, cover, dtype=cv2.CV_32F))
    alpha = resized(picture.alpha.astype(np.float32))
    colour = np.where(alpha > 0, np.rint(weighted / np.maximum(alpha, 1e-3)), small.colour)
    kind = picture.colour.dtype
    return replace(
        small, colour=colour.clip(0, picture.white).astype(kind), alpha=np.rint(alpha).astype(kind)
    )


def _without_selections(picture: Picture) -> Picture:
    if picture.selections is None:
        return picture
    return replace(picture, selections=None, removed=picture.removed | {"extra channels"})


def _converted(picture: Picture, target: Format) -> Picture:
    """To what `target` can hold. Samples stay in their colour space, except for inks, and for
    linear light, which would show steps in 8 bits and turn dark where a site strips the profile."""
    picture = _without_selections(picture)
    colour, alpha, stated = picture.colour, picture.alpha, picture.space
    removed = set[Loss](picture.removed)
    if target == "JPEG" and alpha is not None:
        if picture.is_transparent:
            removed.add("transparency")
        colour, alpha = display.over_paper(picture), None

    bits = 16 if target == "PNG" and picture.depth > 8 and picture.channels != CMYK else 8
    if target == "AVIF" and stated.is_hdr:
        bits = HDR_AVIF_BITS
    if bits < picture.depth:
        removed.add("bit depth")
    recoded = picture.channels != CMYK and tone.curve(stated) is not None
    if recoded and not stated.is_hdr:
        stated, recoded = stated.with_srgb_curve(), False
    if picture.channels == GREY:
        stated = stated.for_grey()
    if bits == 8 and not recoded:
        colour = display.to_eight_bits(colour)
        alpha = None if alpha is None else display.to_eight_bits(alpha)
    if picture.channels == CMYK:
        colour, stated = display.cmyk_to_rgb(colour, stated.profile), ColourSpace()
        removed.add("cmyk")
    return Picture(
        colour,
        alpha,
        target,
        stated,
        bits,
        picture.dpi,
        credits=picture.credits,
        removed=frozenset(removed),
    )

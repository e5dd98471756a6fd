"""Web-ready copies: smaller, or in another format."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from coprguard_cli.images import display
from coprguard_cli.images.picture import CMYK, GREY, Format, Picture, Pixels, check_size


def limit_size(picture: Picture, longest: int) -> Picture:
    height, width, _ = picture.colour.shape
    scale = longest / max(height, width)
    if scale >= 1:
        return picture
    size = round(width * scale), round(height * scale)
    check_size(*size)

    def resized(pixels: Pixels) -> Pixels:
        return np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))

    file_size = round(picture.file_size * scale**1.5)  # detail per pixel grows as pictures shrink
    if picture.alpha is None:
        return replace(picture, colour=resized(picture.colour), file_size=file_size)
    # Weighted by alpha, or the colour hidden under transparent areas would bleed into the edges.
    cover = cv2.merge([picture.alpha] * picture.channels)
    weighted = resized(cv2.multiply(picture.colour, cover, dtype=cv2.CV_32F))
    alpha = resized(picture.alpha.astype(np.float32))
    colour = np.rint(weighted / np.maximum(alpha, 1e-3)).clip(0, picture.white)
    kind = picture.colour.dtype
    return replace(
        picture, colour=colour.astype(kind), alpha=np.rint(alpha).astype(kind), file_size=file_size
    )


def change_format(picture: Picture, target: Format) -> Picture:
    if target == picture.format and not picture.unwritable and picture.channels != CMYK:
        return picture
    colour, alpha, metadata = picture.colour, picture.alpha, picture.metadata
    if target == "JPEG":
        colour, alpha = display.over_paper(picture), None
    if target != "PNG" or picture.channels == CMYK:
        colour = display.to_eight_bits(colour)
        alpha = None if alpha is None else display.to_eight_bits(alpha)
    if picture.channels == CMYK:
        colour = display.cmyk_to_rgb(colour, metadata.profile)
    if picture.channels == CMYK or (picture.channels == GREY and target == "WEBP"):
        metadata = replace(metadata, profile=None)  # it describes channels that are gone
    return Picture(
        display.upright(colour, picture.orientation),  # not every site reads the tag
        None if alpha is None else display.upright(alpha, picture.orientation),
        target,
        metadata=replace(metadata, exif=metadata.exif or _credits(picture)),
    )


def _credits(picture: Picture) -> bytes | None:
    """A PNG's author and copyright text, as EXIF, which every target format can hold."""
    tags = {b"Author": 0x13B, b"Copyright": 0x8298}
    exif = Image.Exif()
    for kind, body in picture.metadata.png_chunks:
        keyword, _, text = body.partition(b"\0")
        if kind == b"tEXt" and keyword in tags:
            exif[tags[keyword]] = text
    return exif.tobytes() if len(exif) else None

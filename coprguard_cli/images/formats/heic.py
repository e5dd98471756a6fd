"""HEIC, as phones save it. It is read only: the copy is a JPEG, or a PNG if it has transparency."""

import io

import numpy as np
import pi_heif

from coprguard_cli.images.formats import heif
from coprguard_cli.images.metadata import exif
from coprguard_cli.images.picture import Format, Picture, split_alpha, unmultiplied


def size(data: bytes) -> tuple[int, int]:
    return heif.parse(data).size


def decode(data: bytes) -> Picture:
    """libheif crops and turns the picture itself."""
    container = heif.parse(data)
    file = pi_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    colour, alpha = split_alpha(np.array(file)[:, : file.size[0]])
    if alpha is not None and file.premultiplied_alpha:
        colour = unmultiplied(colour, alpha)
    blocks, removed, (width, height) = container.blocks(), container.losses(), container.size
    if file.size[0] * file.size[1] < 0.9 * width * height:  # less than that is padding
        removed.add("cropped area")
    if len(file) > 1:  # such as the two eyes of a spatial photo; viewers show the main one
        removed.add("other pictures")
    kind: Format = "PNG" if container.has_alpha else "JPEG"
    return Picture(
        colour,
        alpha,
        kind,
        container.space(),
        dpi=exif.dpi(blocks.exif[0]) if blocks.exif else None,
        blocks=blocks,
        removed=frozenset(removed),
        first_of="frames" if b"moov" in container.top else None,
    )

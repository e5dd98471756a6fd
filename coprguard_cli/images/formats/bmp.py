"""BMP. Pillow knows neither its profile nor how to write its transparency."""

import struct

import numpy as np

from coprguard_cli.images.colour import space
from coprguard_cli.images.formats import pillow
from coprguard_cli.images.formats.png import METRES_AN_INCH
from coprguard_cli.images.picture import RGB, Picture

FILE_HEADER = struct.Struct("<2sI4xI")
V5_HEADER = struct.Struct("<IiiHHIIii8x4I4s48xIII4x")
EMBEDDED, SRGB = b"DEBM", b"BGRs"
BIT_FIELDS, PERCEPTUAL = 3, 4
MASKS = 0xFF0000, 0xFF00, 0xFF, 0xFF000000


def size(data: bytes) -> tuple[int, int]:
    return pillow.opened(data, "BMP").size


def decode(data: bytes) -> Picture:
    image = pillow.opened(data, "BMP")
    head = data[FILE_HEADER.size :][: V5_HEADER.size].ljust(V5_HEADER.size, b"\0")
    length, *_, kind, _, start, profile_length = V5_HEADER.unpack(head)
    embedded = (length, kind) == (V5_HEADER.size, EMBEDDED)
    profile = data[FILE_HEADER.size + start :][:profile_length] if embedded else None
    return Picture(
        *pillow.pixels(image),
        "BMP",
        space.of_profile(profile),
        dpi=image.info.get("dpi"),
        file_size=len(data),
    )


def encode(picture: Picture) -> bytes:
    profile = picture.space.as_profile(grey=False) or b""
    if picture.alpha is None and not profile:
        return pillow.saved(picture, dpi=picture.dpi)
    width, height = picture.size
    pixels = np.full((height, width, RGB + 1), 255, np.uint8)
    pixels[::-1, :, :RGB] = picture.colour[..., ::-1]
    if picture.alpha is not None:
        pixels[::-1, :, RGB:] = picture.alpha
    header = V5_HEADER.pack(
        *(V5_HEADER.size, width, height, 1, 32, BIT_FIELDS, pixels.size),
        *(round(dots / METRES_AN_INCH) for dots in picture.dpi or (0, 0)),
        *MASKS,
        *(EMBEDDED if profile else SRGB, PERCEPTUAL),
        *(V5_HEADER.size + pixels.size if profile else 0, len(profile)),
    )
    start = FILE_HEADER.size + V5_HEADER.size
    opening = FILE_HEADER.pack(b"BM", start + pixels.size + len(profile), start)
    return b"".join([opening, header, pixels.tobytes(), profile])

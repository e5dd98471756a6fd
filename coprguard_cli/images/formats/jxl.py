"""JPEG XL. It is read only: the copy is a PNG.

imagecodecs does not tell the colour space of what it decodes, and a lossy file with a profile
comes out in linear light. pyjpegxl does tell, but knows nothing of animations.
"""

import imagecodecs
import pyjpegxl

from coprguard_cli.images.colour import space, tone
from coprguard_cli.images.metadata import exif
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import Picture, split_alpha


def size(data: bytes) -> tuple[int, int]:
    header = pyjpegxl.probe(data)
    return header.width, header.height


def decode(data: bytes) -> Picture:
    """libjxl turns the picture itself."""
    header = pyjpegxl.probe(data)
    stated = space.of_profile(header.icc)
    deep = header.bits_per_sample > 8
    kind = "uint16" if deep or tone.curve(stated) is not None else "uint8"
    about, samples = pyjpegxl.decode_to_numpy(data, dtype=kind)
    tags = about.exif or b""
    if not tags.startswith((exif.PREFIX, b"II", b"MM")):  # the box opens with an offset
        tags = tags[4 + int.from_bytes(tags[:4]) :]
    return Picture(
        *split_alpha(samples),
        "PNG",
        stated,
        16 if deep else 8,
        dpi=exif.dpi(tags),
        blocks=Blocks(exif=[tags] if tags else [], xmp=[about.xmp] if about.xmp else []),
        first_of="frames" if _has_second_frame(data) else None,
    )


def _has_second_frame(data: bytes) -> bool:
    try:
        imagecodecs.jpegxl_decode(data, index=1, numthreads=1)
    except (IndexError, RuntimeError):
        return False
    return True

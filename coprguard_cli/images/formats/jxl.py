"""JPEG XL. It is read only: the copy is a PNG.

imagecodecs does not tell the colour space of what it decodes, and a lossy file with a profile
comes out in linear light. pyjpegxl does tell.
"""

import re

import pyjpegxl

from coprguard_cli.images.colour import space, tone
from coprguard_cli.images.metadata import exif
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import Picture, split_alpha

STREAM_START = re.compile(rb"(^|jxlc|jxlp.\0\0\0)\xff\x0a", re.DOTALL)
"""Bare, or in a container's box."""
HEADER_BYTES = 40
SIZE_BITS, PREVIEW_BITS = ((9, 13, 18, 30), (5,)), ((6, 8, 10, 12), (0, 0, 5, 9))
"""The lengths that a side's number may have: in pixels, and in blocks of eight."""

# With more, each calling thread gets a pool, which it joins as it ends. On Windows it holds the
# loader's lock then, which the pool needs in order to end, and no thread can ever start again.
pyjpegxl.set_num_threads(1)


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
        first_of="frames" if _is_animated(data) else None,
    )


def _is_animated(data: bytes) -> bool:
    """Follows the header's bits as far as that flag."""
    stream = STREAM_START.search(data)
    start = stream.end() if stream else len(data)
    bits = int.from_bytes(data[start : start + HEADER_BYTES], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def skip_size(widths: tuple[tuple[int, ...], tuple[int, ...]]) -> None:
        choices = widths[take(1)]
        take(choices[take(2) if len(choices) > 1 else 0])
        if not take(3):  # no common ratio, so the width is there too
            take(choices[take(2) if len(choices) > 1 else 0])

    skip_size(SIZE_BITS)
    if take(1) or not take(1):  # all is as by default, or there are no extra fields
        return False
    take(3)  # the orientation
    for widths in (SIZE_BITS, PREVIEW_BITS):  # the intended size, and the preview's
        if take(1):
            skip_size(widths)
    return bool(take(1))

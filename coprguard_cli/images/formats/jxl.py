"""JPEG XL. It is read only: the copy is a PNG.

imagecodecs does not tell the colour space of what it decodes, and a lossy file with a profile
comes out in linear light. pyjpegxl does tell.
"""

import re

import numpy as np
import pyjpegxl
from numpy.typing import NDArray

from coprguard_cli.images.colour import icc, space, tone
from coprguard_cli.images.colour.space import ColourSpace
from coprguard_cli.images.metadata import exif
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import Picture, Pixels, split_alpha

STREAM_START = re.compile(rb"(^|jxlc|jxlp.\0\0\0)\xff\x0a", re.DOTALL)
"""Bare, or in a container's box."""
HEADER_BYTES = 40
SIZE_BITS, PREVIEW_BITS = ((9, 13, 18, 30), (5,)), ((6, 8, 10, 12), (0, 0, 5, 9))
"""The lengths that a side's number may have: in pixels, and in blocks of eight."""
LINEAR, DISPLAY_P3, BT2020 = 8, 12, 9
"""Code points of ITU-T H.273: a transfer, and two sets of primaries."""
RINGING, STRAY_SHARE = 0.03, 0.002
"""Lossy coding overshoots a gamut by this much of white, and by more in this share of samples."""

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
    if icc.tags(header.icc or b"").get(b"cicp", b"")[8:10] == bytes([space.BT709, LINEAR]):
        about, light = pyjpegxl.decode_to_numpy(data, dtype="float32")
        samples, stated = _unclipped(np.asarray(light, np.float32), stated)
    else:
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


def _unclipped(light: NDArray[np.float32], srgb: ColourSpace) -> tuple[Pixels, ColourSpace]:
    """Linear sRGB as 16-bit samples, in the narrowest usual gamut that holds its colours.

    A lossy file with a profile is decoded to that, with wider colours below 0 and above 1.
    """
    held, rgb = srgb, light[..., :3]
    for primaries in (DISPLAY_P3, BT2020):
        if rgb.shape[2] < 3 or np.mean(np.abs(rgb - 0.5) > 0.5 + RINGING) <= STRAY_SHARE:
            break
        wider = ColourSpace(cicp=(primaries, LINEAR))
        rgb[:] = rgb @ np.linalg.solve(_to_xyz(wider), _to_xyz(held)).T
        held = wider
    return np.rint(light.clip(0, 1) * tone.WHITE).astype(np.uint16), held


def _to_xyz(colours: ColourSpace) -> NDArray[np.float32]:
    tags = colours.primaries()
    return np.array([np.frombuffer(tags[name][8:], ">i4") for name in icc.COLORANTS], np.float32).T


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

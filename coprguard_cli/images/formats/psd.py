"""Photoshop's PSD and PSB. Only the flat picture that is saved after the layers is read."""

import re
import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images.colour import space
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import photoshop
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import CMYK, GREY, RGB, Picture, Pixels, unmultiplied

HEADER = struct.Struct(">4xH6xHIIHH")
BITMAP, INDEXED = 0, 2
COLOUR_CHANNELS = {BITMAP: GREY, 1: GREY, INDEXED: GREY, 3: RGB, 4: CMYK}
"""By the colour mode."""
RAW, RUN_LENGTH = 0, 1
RESOLUTION, PROFILE, TRANSPARENT_INDEX, VERSION = 0x3ED, 0x40F, 0x417, 0x421
MERGED_TRANSPARENCY = re.compile(rb"8B(?:IM|64)(?:Mtrn|Mt16)")
DEEP_LAYERS = re.compile(rb"8B(?:IM|64)Lr16")


class Header(NamedTuple):
    version: int
    """1 for PSD. 2 for PSB, whose lengths are twice as wide."""
    channels: int
    height: int
    width: int
    bits: int
    mode: int


def size(data: bytes) -> tuple[int, int]:
    header = Header(*HEADER.unpack_from(data))
    return header.width, header.height


def decode(data: bytes) -> Picture:
    header = Header(*HEADER.unpack_from(data))
    if header.mode not in COLOUR_CHANNELS or header.bits > 16:
        raise UnsuitableError(
            "a Photoshop file in Lab, duotone, multichannel or 32 bits; export a PNG or JPEG"
        )
    palette, rest = _section(memoryview(data)[HEADER.size :], 4)
    block, rest = _section(rest, 4)
    layers, rest = _section(rest, 4 * header.version)
    resources = photoshop.resources(bytes(block))
    if resources.get(VERSION, b"")[4:5] == b"\0":
        raise UnsuitableError(
            "saved with no flat picture inside; save it with Maximize Compatibility, "
            "or export a PNG or JPEG"
        )
    layer_count, transparent = _layers(layers, header)
    count = COLOUR_CHANNELS[header.mode]
    wanted = count + (transparent and header.channels > count)
    planes = _planes(rest, header, wanted)
    colour = np.stack(list(planes[:count]), axis=2)
    alpha = planes[count, ..., None].copy() if wanted > count else None
    if header.mode == INDEXED:
        if index := resources.get(TRANSPARENT_INDEX):
            alpha = (colour != int.from_bytes(index)) * np.uint8(255)
        colour = np.frombuffer(palette, np.uint8).reshape(RGB, 256).T[colour[..., 0]]
    elif alpha is not None:  # the flat picture is stored over white
        colour = ~unmultiplied(~colour, alpha)
    removed: set[Loss] = {"layers"} if layer_count > 1 else set()
    if header.channels > wanted:
        removed.add("extra channels")
    across, down = struct.unpack_from(">I4xI", resources.get(RESOLUTION, b"").ljust(12, b"\0"))
    return Picture(
        ~colour if count == CMYK else colour,
        alpha,
        "PNG",
        space.of_profile(resources.get(PROFILE)),
        dpi=(across / 2**16, down / 2**16),
        blocks=Blocks(photoshop=[bytes(block)]),
        removed=frozenset(removed),
    )


def _section(data: memoryview, length_bytes: int) -> tuple[memoryview, memoryview]:
    """What a length at the start of `data` covers, and what follows that."""
    end = length_bytes + int.from_bytes(data[:length_bytes])
    return data[length_bytes:end], data[end:]


def _layers(section: memoryview, header: Header) -> tuple[int, bool]:
    """How many there are, and whether the first extra channel is the picture's transparency."""
    layers, rest = _section(section, 4 * header.version)
    if not layers and (deep := DEEP_LAYERS.search(rest)):
        layers, _ = _section(rest[deep.end() :], 4 * header.version)
    count = int.from_bytes(layers[:2], signed=True)
    return abs(count), count < 0 or bool(MERGED_TRANSPARENCY.search(rest))


def _planes(data: memoryview, header: Header, count: int) -> Pixels:
    """(count, height, width): the first channels."""
    compression, data = int.from_bytes(data[:2]), data[2:]
    length = count * header.height * -(-header.width * header.bits // 8)
    if compression == RUN_LENGTH:
        rows = np.frombuffer(data, f">u{2 * header.version}", header.channels * header.height)
        packed = data[rows.nbytes :][: int(rows[: count * header.height].sum())]
        data = memoryview(imagecodecs.packbits_decode(bytes(packed), out=length))
    elif compression != RAW:
        raise ValueError("unknown compression")
    width = max(1, header.bits // 8)
    samples = np.frombuffer(data[:length], f">u{width}").reshape(count, header.height, -1)
    if header.mode == BITMAP:
        return np.asarray(np.unpackbits(~samples, axis=2, count=header.width) * np.uint8(255))
    return samples.reshape(count, header.height, header.width).astype(f"u{width}", copy=False)

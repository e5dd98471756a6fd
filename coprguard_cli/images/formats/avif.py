"""AVIF, of 8, 10 or 12 bits. imagecodecs does the pixels, as Pillow has 8 bits only."""

import struct

import imagecodecs
import numpy as np

from coprguard_cli.images.colour import space
from coprguard_cli.images.formats import heif, pillow
from coprguard_cli.images.metadata import exif, xmp
from coprguard_cli.images.picture import GREY, Picture, Pixels, rescaled, split_alpha

HIGH_DEPTH, TWELVE_BITS = 0x40, 0x20
LAYOUTS = {0: "yuv444", 2: "yuv422", 3: "yuv420"}
IDENTITY_MATRIX, BT601_MATRIX = 0, 6
LOSSLESS, SPEED = 100, 8
ORIENTATIONS = {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}
"""By the axis of the mirroring, then by the quarter turns anticlockwise that come before it."""


def size(data: bytes) -> tuple[int, int]:
    return heif.parse(data).size


def decode(data: bytes) -> Picture:
    container = heif.parse(data)
    primary, removed, blocks = container.primary, container.losses(), container.blocks()
    flags = container.coded.first(b"av1C")[2]
    bits = 8 if not flags & HIGH_DEPTH else 12 if flags & TWELVE_BITS else 10
    if animated := b"moov" in container.top:  # imagecodecs crashes when asked for one frame
        whole, bits = np.array(pillow.opened(data, "AVIF")), 8
    else:
        whole = imagecodecs.avif_decode(data, numthreads=1)
    samples = whole
    if aperture := primary.first(b"clap"):
        samples = _cropped(whole, aperture)
    if samples.size < 0.99 * whole.size:  # less than that is padding
        removed.add("cropped area")
    mirror, turns = primary.first(b"imir"), int.from_bytes(primary.first(b"irot")) & 3
    lossless = container.colour_box(b"nclx")[4:6] == IDENTITY_MATRIX.to_bytes(2)
    layout = LAYOUTS.get(flags >> 2 & 3, "yuv420")
    return Picture(
        *split_alpha(samples if bits == 8 else rescaled(samples, bits, 16)),
        "AVIF",
        container.space(),
        bits,
        dpi=exif.dpi(blocks.exif[0]) if blocks.exif else None,
        blocks=blocks,
        removed=frozenset(removed),
        encoding={
            "lossless": lossless,
            "layout": "yuv444" if layout == "yuv422" and turns % 2 else layout,
        },
        file_size=len(data) * samples.size // whole.size,
        first_of="frames" if animated else None,
        orientation=ORIENTATIONS[mirror[0] & 1 if mirror else None][turns],
    )


def _cropped(samples: Pixels, aperture: bytes) -> Pixels:
    """The box holds four fractions: width, height, and the offsets of the centre."""
    numbers = struct.unpack(">8i", aperture)
    width, height, right, down = (numbers[i] / numbers[i + 1] for i in range(0, 8, 2))
    left = round((samples.shape[1] - width) / 2 + right)
    top = round((samples.shape[0] - height) / 2 + down)
    shown = samples[max(top, 0) : top + round(height), max(left, 0) : left + round(width)]
    if not shown.size:
        raise ValueError("the crop box is empty")
    return shown


def encode(picture: Picture, quality: int | None) -> bytes:
    """Lossless without a `quality`."""
    stated, samples, grey = picture.space, picture.samples(), picture.channels == GREY
    codes = None if stated.transfer in space.VIDEO_TRANSFERS else stated.code_points
    profile = None if codes else stated.as_profile(grey=grey)
    plain = (space.UNSPECIFIED,) * 2 if profile else (space.BT709, space.SRGB_TRANSFER)
    primaries, transfer = codes or plain
    coded = imagecodecs.avif_encode(
        np.ascontiguousarray(
            samples if picture.depth == 8 else rescaled(samples, 16, picture.depth)
        ),
        quality or LOSSLESS,
        speed=SPEED,
        bitspersample=picture.depth,
        pixelformat="yuv400" if grey else picture.encoding.get("layout", "yuv420"),
        primaries=primaries,
        transfer=transfer,
        matrix=BT601_MATRIX if quality or grey else IDENTITY_MATRIX,
        numthreads=1,
    )
    container = heif.parse(bytes(coded))
    if profile:
        container.primary.properties.append((b"colr", b"prof" + profile))
    if stated.light_levels:
        container.primary.properties.append((b"clli", struct.pack(">HH", *stated.light_levels)))
    heif.add_metadata(container, pillow.exif_of(picture, for_dpi=True), xmp.write(picture.credits))
    return heif.serialise(container)

"""PNG. imagecodecs does the pixels, as Pillow has no 16-bit colour."""

import logging
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np

from coprguard_cli.images.colour import space
from coprguard_cli.images.colour.space import ColourSpace
from coprguard_cli.images.formats import pillow
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import exif, text, xmp
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import GREY, Picture, split_alpha

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng warns of every interlaced file

Chunk = tuple[bytes, bytes]
"""Type and body."""

MAGIC = b"\x89PNG\r\n\x1a\n"
HEADER_END = len(MAGIC) + 25
DRAWING = {b"IHDR", b"PLTE", b"tRNS", b"IDAT"}
TEXT = {b"tEXt", b"zTXt", b"iTXt"}
DROPPED: dict[bytes, Loss] = {b"caBX": "content credentials", b"gdAT": "gain map"}
DROPPED |= dict.fromkeys([b"mkTS", b"mkBT"], "layers")  # Fireworks keeps its document in these
UNIT, NIT = 100_000, 10_000
"""What 1 is stored as: in gAMA and cHRM, and in cLLI."""
USABLE_GAMMAS = range(UNIT // 10, 10 * UNIT)
SRGB_GAMMAS = range(45_000, 46_000)
"""Writers state 1 / 2.2 for sRGB."""
METRES_AN_INCH = 0.0254
MOST_PROFILE_BYTES = 16 * 2**20
QUICK: dict[str, Any] = {"filter": imagecodecs.PNG.FILTER.PAETH, "strategy": zlib.Z_RLE}
"""On paintings and photographs, twice as fast as zlib's level 1, and smaller."""
TRIAL_BANDS, BAND_ROWS = 7, 16
"""Both encodings are tried on these, which are spread over the picture."""
WORTHWHILE = 0.97
"""The thorough encoding takes 3 to 10 times as long, and must shrink the trial to this share."""


def size(data: bytes) -> tuple[int, int]:
    kind, width, height = struct.unpack_from(">4sII", data, len(MAGIC) + 4)
    if kind != b"IHDR":
        raise ValueError("the header is missing")
    return width, height


def decode(data: bytes) -> Picture:
    drawing, others, early = [], [], dict[bytes, bytes]()
    removed: set[Loss] = set()
    before_pixels = True
    for kind, whole in _chunks(data):
        before_pixels &= kind != b"IDAT"
        if kind in DRAWING:
            drawing.append(whole)  # the decoder checks these
        elif zlib.crc32(whole[4:-4]) != int.from_bytes(whole[-4:]):
            removed.add("damaged metadata")
        else:
            others.append((kind, bytes(whole[8:-4])))
            if before_pixels:  # viewers heed colour and orientation only there
                early.setdefault(*others[-1])
    removed.update(DROPPED[kind] for kind, _ in others if kind in DROPPED)
    samples = imagecodecs.png_decode(b"".join([MAGIC, *drawing, _join([(b"IEND", b"")])]))
    across, down, in_metres = _numbers(">IIB", early.get(b"pHYs")) or (0, 0, 0)
    return Picture(
        *split_alpha(samples),
        "PNG",
        _space(early),
        dpi=(across * METRES_AN_INCH, down * METRES_AN_INCH) if in_metres else None,
        blocks=Blocks(
            exif=[body for kind, body in others if kind == b"eXIf"],
            png_text=[chunk for chunk in others if chunk[0] in TEXT],
        ),
        removed=frozenset(removed),
        file_size=len(data),
        first_of="frames" if int.from_bytes(early.get(b"acTL", b"")[:4]) > 1 else None,
        orientation=exif.orientation(early.get(b"eXIf", b"")),
    )


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The type of each, and all of its bytes."""
    at = len(MAGIC)
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return
        yield kind, memoryview(data)[at : at + length + 12]
        at += length + 12


def _numbers(layout: str, body: bytes | None) -> tuple[int, ...]:
    return struct.unpack(layout, body) if body and len(body) == struct.calcsize(layout) else ()


def _space(chunks: dict[bytes, bytes]) -> ColourSpace:
    try:
        packed = chunks.get(b"iCCP", b"").partition(b"\0")[2][1:]
        stated = space.of_profile(zlib.decompressobj().decompress(packed, MOST_PROFILE_BYTES))
    except zlib.error:
        stated = ColourSpace()
    if light := _numbers(">II", chunks.get(b"cLLI")):
        brightest, mean = (min(level // NIT, space.PQ_PEAK_NITS) for level in light)
        stated = replace(stated, light_levels=(brightest, mean))
    primaries, transfer, _, _ = _numbers("4B", chunks.get(b"cICP")) or (0, 0, 0, 0)
    if primaries in space.PRIMARIES and transfer in space.TRANSFERS:
        return replace(stated, cicp=(primaries, transfer))
    (gamma,) = _numbers(">I", chunks.get(b"gAMA")) or (0,)
    if stated.profile or b"sRGB" in chunks or gamma not in USABLE_GAMMAS:
        return stated
    points = tuple(value / UNIT for value in _numbers(">8I", chunks.get(b"cHRM")))
    if points and space.are_usable(points):
        return replace(stated, gamma=UNIT / gamma, chromaticities=points)
    return stated if gamma in SRGB_GAMMAS else replace(stated, gamma=UNIT / gamma)


def encode(picture: Picture, *, thorough: bool) -> bytes:
    chunks = _colour_chunks(picture.space, grey=picture.channels == GREY)
    if picture.dpi:
        dots = (round(dots / METRES_AN_INCH) for dots in picture.dpi)
        chunks.append((b"pHYs", struct.pack(">IIB", *dots, 1)))
    if tags := pillow.exif_of(picture):
        chunks.append((b"eXIf", tags))
    chunks += text.write(picture.credits, xmp.write(picture.credits))
    pixels = memoryview(imagecodecs.png_encode(picture.samples(), **({} if thorough else QUICK)))
    return b"".join([pixels[:HEADER_END], _join(chunks), pixels[HEADER_END:]])


def is_worth_effort(picture: Picture) -> bool:
    """Whether the thorough encoding will be smaller. It is for screentone, and not for paint."""
    samples = picture.samples()
    trial = np.concatenate([part[:BAND_ROWS] for part in np.array_split(samples, TRIAL_BANDS)])
    quick, thorough = (len(imagecodecs.png_encode(trial, **options)) for options in (QUICK, {}))
    return thorough < WORTHWHILE * quick


def _colour_chunks(stated: ColourSpace, *, grey: bool) -> list[Chunk]:
    """Code points come with a profile that says the same, for viewers that know none."""
    chunks = []
    if codes := stated.code_points:
        chunks.append((b"cICP", bytes(codes) + space.RGB_FULL_RANGE))
    if stated.light_levels:
        chunks.append((b"cLLI", struct.pack(">II", *(v * NIT for v in stated.light_levels))))
    if stated.gamma:
        chunks.append((b"gAMA", struct.pack(">I", round(UNIT / stated.gamma))))
        if points := stated.chromaticities:
            chunks.append((b"cHRM", struct.pack(">8I", *(round(v * UNIT) for v in points))))
    elif profile := stated.profile or stated.as_profile(grey=grey):
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)))
    return chunks


def _join(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(
        struct.pack(">I4s", len(body), kind) + body + zlib.crc32(kind + body).to_bytes(4)
        for kind, body in chunks
    )

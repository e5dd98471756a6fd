"""JPEG. Pillow gets the segments that draw the picture, so damaged metadata cannot stop it."""

import re
import struct
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import imagecodecs
import numpy as np
from PIL import ImageFile

from coprguard_cli.images.colour import space
from coprguard_cli.images.formats import pillow
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import exif, iptc, photoshop, xmp
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import CMYK, GREY, Picture, Pixels

START, END = b"\xff\xd8", b"\xff\xd9"
MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
"""Those with a length, and the end. Coded data holds none, so the next one ends a scan."""
SCAN, COMMENT, APP0, APP11, APP13, APP15 = 0xDA, 0xFE, 0xE0, 0xEB, 0xED, 0xEF
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
PROGRESSIVE = {0xC2, 0xCA}
COEFFICIENTS = 64
XMP, EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
PROFILE, PHOTOSHOP, SAVE_FOR_WEB = b"ICC_PROFILE\0", b"Photoshop 3.0\0", b"Ducky"
SAVE_FOR_WEB_TEXTS = {2: "Comment", 3: "Copyright"}
GAIN_MAP = re.compile(rb"hdr-gain-map|urn:iso:std:iso:ts:21496|HDRGainMap")
SECOND_PICTURE = re.compile(rb"\xff\xd8\xff[\xdb\xe0-\xe2]")
FILLER = bytes(range(37, 250, 3))
"""Any bytes that are no marker."""
FULL_CHROMA, HALF_ACROSS, HALF_BOTH_WAYS = 0, 1, 2
WEB_QUALITY = 92
FINEST_STEP = 4
"""The coarsest quantiser of a copy whose own tables would lose the mark."""
_buffer_lock = threading.Lock()


@dataclass
class Parts:
    drawing: list[bytes | memoryview] = field(default_factory=list)
    """Tables, frame and scans."""
    metadata: list[tuple[int, bytes]] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    rest: bytes = b""
    """From the end of the last scan."""

    def joined(self, filler: bytes = b"") -> bytes:
        return b"".join([START, *self.drawing, filler, END])

    def under(self, name: bytes) -> list[bytes]:
        return [body[len(name) :] for _, body in self.metadata if body.startswith(name)]


def size(data: bytes) -> tuple[int, int]:
    return _split(data, header_only=True).size


def decode(data: bytes, enough: int | None = None) -> Picture:
    """With `enough`, it may be decoded at a smaller size whose sides are at least that."""
    parts = _split(data)
    image, colour = _decoded(parts.joined(), enough)
    if not parts.rest.startswith(END) or _ends_in_grey(colour):
        _check_whole(parts, colour, enough)

    blocks = _blocks(parts)
    first_exif = blocks.exif[0] if blocks.exif else b""
    stated = space.of_profile(b"".join(part[2:] for part in sorted(parts.under(PROFILE))))
    if not stated.profile and colour.shape[2] != CMYK and exif.says_adobe_rgb(first_exif):
        stated = space.ADOBE_RGB
    orientation = exif.orientation(first_exif)
    upright_size = parts.size[::-1] if orientation > 4 else parts.size
    return Picture(
        colour,
        None,
        "JPEG",
        stated,
        dpi=image.info.get("dpi") or exif.dpi(first_exif),
        blocks=blocks,
        removed=frozenset(_losses(parts)),
        encoding=_encoding(image, transposed=orientation > 4),
        file_size=len(data) - len(parts.rest),
        reduced_from=None if image.size == parts.size else upright_size,
        orientation=orientation,
    )


def _decoded(stream: bytes, enough: int | None) -> tuple[Any, Pixels]:
    """The header as Pillow reads it, and the pixels.

    Both libraries use libjpeg-turbo. imagecodecs writes straight into the array, which is a quarter
    faster and takes under half the memory, but it cannot shrink, nor undo Adobe's inverted inks.
    """
    image = pillow.opened(stream, "JPEG")
    full_size = image.size
    if enough:
        image.draft(None, (enough, enough))
    if image.size == full_size and image.mode != "CMYK":
        return image, np.atleast_3d(imagecodecs.jpeg_decode(stream))
    return image, pillow.pixels(image)[0]


def _split(data: bytes, *, header_only: bool = False) -> Parts:
    """Follows the segments until every coefficient of every component has had its last scan."""
    parts, progressive, missing = Parts(), False, set[tuple[int, int]]()
    found = MARKER.search(data)
    while found and found[0] != END:
        marker, start = found[0][1], found.start()
        end = start + 2 + max(2, int.from_bytes(data[start + 2 : start + 4]))
        body, found = data[start + 4 : end], MARKER.search(data, end)
        if marker in FRAMES:
            height, width, count = struct.unpack_from(">xHHB", body)
            parts.size, progressive = (width, height), marker in PROGRESSIVE
            missing = {(name, i) for name in body[6::3][:count] for i in range(COEFFICIENTS)}
            if header_only:
                return parts
        is_metadata = marker == COMMENT or APP0 <= marker <= APP15
        if is_metadata:
            parts.metadata.append((marker, body))
        if marker == SCAN:
            end = found.start() if found else len(data)
        if not is_metadata or (len(body) >= 12 and body.startswith((b"JFIF\0", b"Adobe"))):
            parts.drawing.append(memoryview(data)[start:end])
        if marker == SCAN:
            first, last, precision = body[-3:] if progressive else (0, COEFFICIENTS - 1, 0)
            if precision & 0xF == 0:
                missing -= {(name, i) for name in body[1:-3:2] for i in range(first, last + 1)}
            if not missing:
                parts.rest = data[end:]
                return parts
    raise ValueError("the file ends before its last scan")


def _ends_in_grey(colour: Pixels) -> bool:
    """The decoder fills what is missing with mid-grey, and does not say so."""
    return bool(np.abs(colour[-1, -1].astype(int) - 128).max() <= 1)


def _check_whole(parts: Parts, colour: Pixels, enough: int | None) -> None:
    """Bytes after the last scan change the picture only if that scan was cut short."""
    if not np.array_equal(_decoded(parts.joined(FILLER), enough)[1], colour):
        raise ValueError("the last scan is cut short")


def _blocks(parts: Parts) -> Blocks:
    extended = defaultdict(list)
    for part in parts.under(EXTENDED_XMP):  # the packet's name, its length, this part's offset
        extended[part[:32]].append(part[36:])
    blocks = Blocks(
        exif=parts.under(exif.PREFIX),
        xmp=parts.under(XMP) + [b"".join(p[4:] for p in sorted(e)) for e in extended.values()],
        photoshop=[b"".join(parts.under(PHOTOSHOP))],
        text=[
            ("Comment", body.decode("utf-8", "surrogateescape"))
            for marker, body in parts.metadata
            if marker == COMMENT
        ],
    )
    for body in parts.under(SAVE_FOR_WEB):
        while len(body) >= 4:
            tag, length = struct.unpack_from(">HH", body)
            if tag in SAVE_FOR_WEB_TEXTS:
                text = body[8 : 4 + length].decode("utf-16-be", "replace")
                blocks.text.append((SAVE_FOR_WEB_TEXTS[tag], text))
            body = body[4 + length :]
    return blocks


def _losses(parts: Parts) -> set[Loss]:
    removed: set[Loss] = set()
    if SECOND_PICTURE.search(parts.rest):
        claims = [parts.rest, *(body for _, body in parts.metadata)]
        removed.add("gain map" if any(map(GAIN_MAP.search, claims)) else "preview")
    if parts.under(b"JFXX\0"):
        removed.add("preview")
    if re.search(rb"ftyp(mp4|isom|qt  )", parts.rest):
        removed.add("video")
    if any(marker == APP11 and b"jumb" in body[:24] for marker, body in parts.metadata):
        removed.add("content credentials")
    return removed


def _encoding(image: Any, *, transposed: bool) -> dict[str, Any]:
    """The tables and the subsampling, for the upright picture.

    What Pillow cannot write is replaced by something finer, never by something coarser.
    """
    tables = [np.reshape(image.quantization[layer[3]], (8, 8)) for layer in image.layer]
    across, down = np.divide(image.layer[0][1:3], image.layer[-1][1:3])
    if transposed:
        tables, across, down = [table.T for table in tables], down, across
    if image.mode == "CMYK":  # it may have been YCCK, and no ink can bear the table for chroma
        tables, across = [np.min(tables, axis=0)], 1
    while len(tables) > 2 and np.array_equal(tables[-1], tables[-2]):
        tables.pop()
    return {
        "qtables": [table.ravel().tolist() for table in tables],
        "subsampling": FULL_CHROMA if across < 2 else HALF_ACROSS if down < 2 else HALF_BOTH_WAYS,
        "progressive": "progressive" in image.info,
    }


def encode(picture: Picture, *, thorough: bool, finest: bool) -> bytes:
    options = dict(picture.encoding) or {"quality": WEB_QUALITY, "subsampling": FULL_CHROMA}
    if finest and picture.encoding:
        options["qtables"] = np.minimum(options["qtables"], FINEST_STEP).tolist()
    elif finest:
        options["qtables"] = [[FINEST_STEP] * COEFFICIENTS]
        del options["quality"]
    if thorough or options.get("progressive"):
        with _buffer_lock:  # these need the whole file in one buffer, and Pillow guesses too low
            ImageFile.MAXBLOCK = max(ImageFile.MAXBLOCK, 2 * picture.colour.size)
    tags, records = pillow.exif_of(picture), iptc.write(picture.credits)
    resources = PHOTOSHOP + photoshop.write(records)
    return pillow.saved(
        picture,
        optimize=thorough,
        dpi=picture.dpi,
        icc_profile=picture.space.as_profile(grey=picture.channels == GREY),
        exif=tags and exif.PREFIX + tags,
        xmp=xmp.write(picture.credits),
        extra=records and struct.pack(">BBH", 0xFF, APP13, len(resources) + 2) + resources,
        **options,
    )

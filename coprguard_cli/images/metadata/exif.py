"""Reads and writes EXIF, which is also the structure of a TIFF file.

Pillow's reader changes the types of values and knows no UTF-8 text, so it would garble names.
"""

import struct

import numpy as np

from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import credits
from coprguard_cli.images.metadata.credits import FIELDS, Blocks, Credits, Entry, Fields, Item

PREFIX = b"Exif\0\0"
ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, UTF8 = 2, 3, 4, 5, 7, 10, 129
TYPES = {1: (1, 1), ASCII: (1, 1), SHORT: (2, 1), LONG: (4, 1), RATIONAL: (4, 2), UNDEFINED: (1, 1)}
TYPES |= {SIGNED_RATIONAL: (4, 2), 13: (4, 1), 16: (8, 1), 18: (8, 1), UTF8: (1, 1)}
"""The bytes in a number, and the numbers in a value."""

ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 0x112, 0x11A, 0x11B, 0x128
XMP, IPTC, PHOTOSHOP = 700, 33723, 34377
DETAILS, GPS, INTEROPERABILITY, COLOUR_SPACE = 0x8769, 0x8825, 0xA005, 0xA001
INCH, CENTIMETRE, SRGB, UNCALIBRATED = 2, 3, 1, 0xFFFF
LAST_MAIN_TAG = 0x8298
"""Of the tags that are written, later ones belong in the directory of details."""
CAMERA = {
    **dict.fromkeys([0x10F, 0x110, 0xA433, 0xA434], ASCII),  # make and model, also of the lens
    **dict.fromkeys([0x132, 0x9003, 0x9004], ASCII),  # dates
    **dict.fromkeys([0x829A, 0x829D, 0x920A], RATIONAL),  # exposure, aperture, focal length
    **dict.fromkeys([0x8822, 0x8827, 0x9207, 0x9209, 0xA403, 0xA405], SHORT),  # modes and ISO
    0x9204: SIGNED_RATIONAL,  # exposure bias
}
MOST_CAMERA_BYTES = 128
"""Longer values are something else: generators keep whole workflows under 'Make'."""
OTHER_NAMES = {0xA437: credits.CREATOR, 0xA438: "dc:contributor"}
OTHER_NAMES |= {0xA436: credits.TITLE, 0x10D: credits.TITLE}
WINDOWS_NAMES = {0x9C9B: credits.TITLE, 0x9C9D: credits.CREATOR, 0x9C9E: credits.KEYWORDS}
DROPPED: dict[int, Loss] = {
    GPS: "gps",
    0x14A: "preview",
    0xCD41: "content credentials",
    # The computer's name, the maker's note, comments, and numbers of the image, body and lens.
    **dict.fromkeys([0x13C, 0x927C, 0x9286, 0x9C9C, 0x9C9F], "private metadata"),
    **dict.fromkeys([0xA420, 0xA431, 0xA435, 0xC62F], "private metadata"),
}


class Directory:
    """One table of tags. Damage never raises: it sets `damaged`, and costs the entry."""

    def __init__(self, block: bytes, offset: int | None = None) -> None:
        self._block = block = block.removeprefix(PREFIX)
        self._order = "<" if block.startswith(b"II") else ">"
        self._places: dict[int, tuple[int, int, int]] = {}
        self.has_next = False
        self.damaged = block[:2] not in (b"II", b"MM")
        if not self.damaged:
            try:
                self._list(offset)
            except struct.error, OverflowError:
                self.damaged = True

    def _list(self, offset: int | None) -> None:
        big = b"+" in self._block[2:4]
        pointer, counter = (struct.Struct(self._order + code) for code in ("QQ" if big else "IH"))
        row = struct.Struct(self._order + ("HHQQ" if big else "HHII"))
        at = pointer.unpack_from(self._block, pointer.size)[0] if offset is None else offset
        (rows,), at = counter.unpack_from(self._block, at), at + counter.size
        for _ in range(rows):
            tag, kind, count, start = row.unpack_from(self._block, at)
            at += row.size
            width, numbers = TYPES.get(kind, (0, 0))
            length = width * numbers * count
            start = at - pointer.size if length <= pointer.size else start
            if start + length > len(self._block):
                self.damaged = True
            elif length:
                self._places[tag] = kind, start, length
        self.has_next = any(self._block[at : at + pointer.size])

    def entry(self, tag: int) -> Entry | None:
        if tag not in self._places:
            return None
        kind, width = self._places[tag][0], TYPES[self._places[tag][0]][0]
        numbers = np.frombuffer(self.raw(tag), f"{self._order}u{width}")
        return Entry(ASCII if kind == UTF8 else kind, numbers.astype(f">u{width}").tobytes())

    def raw(self, tag: int) -> bytes:
        _, start, length = self._places.get(tag, (0, 0, 0))
        return self._block[start : start + length]

    def number(self, tag: int) -> float:
        """The first value, or 0."""
        if (entry := self.entry(tag)) is None:
            return 0
        width, numbers = TYPES[entry.type]
        first, second = (int.from_bytes(entry.value[at : at + width]) for at in (0, width))
        return first if numbers == 1 else second and first / second

    def below(self, tag: int) -> Directory:
        offset = int(self.number(tag))
        return Directory(self._block, offset) if offset else Directory(EMPTY)


EMPTY = b"MM\0*" + struct.pack(">IHI", 8, 0, 0)


def orientation(block: bytes) -> int:
    code = Directory(block).number(ORIENTATION)
    return int(code) if code in range(1, 9) else 1


def dpi(block: bytes) -> tuple[float, float] | None:
    main = Directory(block)
    scale = {0: 1, INCH: 1, CENTIMETRE: 2.54}.get(int(main.number(RESOLUTION_UNIT)), 0)
    across, down = (main.number(tag) * scale for tag in (X_RESOLUTION, Y_RESOLUTION))
    return (across, down) if across and down else None


def says_adobe_rgb(block: bytes) -> bool:
    """Cameras state Adobe RGB like this, in place of a profile."""
    details = Directory(block).below(DETAILS)
    index = details.below(INTEROPERABILITY).raw(1)
    return details.number(COLOUR_SPACE) != SRGB and index.startswith(b"R03")


def read(block: bytes, inner: Blocks, removed: set[Loss]) -> Credits:
    """Blocks of other kinds that this one holds are added to `inner`."""
    main = Directory(block)
    fields: Fields = {}
    camera = {}
    names = {field.exif: name for name, field in FIELDS.items() if field.exif} | OTHER_NAMES
    for directory in (main, main.below(DETAILS)):
        for tag, name in (names | WINDOWS_NAMES).items():
            raw = directory.raw(tag)
            if tag in WINDOWS_NAMES:
                text = raw.decode("utf-16-le", "ignore")
            else:
                text = raw.decode("utf-8", "surrogateescape")
            if text := " ".join(filter(str.strip, text.split("\0"))).strip():
                parts = text.split(";") if FIELDS[name].shape in ("Seq", "Bag") else [text]
                whole = not Item(text).is_unicode
                fields.setdefault(name, [Item(text)] if whole else [Item(p.strip()) for p in parts])
        for tag, kind in CAMERA.items():
            if len(directory.raw(tag)) > MOST_CAMERA_BYTES:
                removed.add("private metadata")
            elif (entry := directory.entry(tag)) and entry.type == kind:
                camera[tag] = entry
        removed.update(loss for tag, loss in DROPPED.items() if directory.raw(tag).strip(b"\0 "))
        for tag, found in [(XMP, inner.xmp), (IPTC, inner.iptc), (PHOTOSHOP, inner.photoshop)]:
            found.extend(filter(None, [directory.raw(tag)]))
        if directory.damaged:
            removed.add("damaged metadata")
    if main.has_next:
        removed.add("preview")
    return Credits(fields, camera)


def entries(about: Credits) -> dict[int, Entry]:
    """Text goes as UTF-8 under the type ASCII, which more readers know than the type UTF-8."""
    texts = {field.exif: about.line(name).text for name, field in FIELDS.items() if field.exif}
    return about.camera | {
        tag: Entry(ASCII, text.encode("utf-8", "surrogateescape") + b"\0")
        for tag, text in texts.items()
        if text
    }


def write(
    about: Credits, size: tuple[int, int], resolution: tuple[float, float] | None, *, srgb: bool
) -> bytes:
    """With the tags that the standard requires, and no orientation, as copies are upright."""
    tags = entries(about) | {
        RESOLUTION_UNIT: _short(INCH),
        0x213: _short(1),  # chroma is centred
        0x9000: Entry(UNDEFINED, b"0232"),  # the version
        0x9101: Entry(UNDEFINED, bytes([1, 2, 3, 0])),  # Y, Cb, Cr
        0xA000: Entry(UNDEFINED, b"0100"),  # Flashpix's version
        COLOUR_SPACE: _short(SRGB if srgb else UNCALIBRATED),
        0xA002: _long(size[0]),
        0xA003: _long(size[1]),
    }
    for tag, dots in zip((X_RESOLUTION, Y_RESOLUTION), resolution or (72, 72), strict=True):
        tags[tag] = Entry(RATIONAL, struct.pack(">II", round(dots * 100), 100))
    main = {tag: entry for tag, entry in tags.items() if tag <= LAST_MAIN_TAG}
    details = {tag: entry for tag, entry in tags.items() if tag > LAST_MAIN_TAG}
    header = EMPTY[:8]
    after = len(header) + len(_table(main | {DETAILS: _long(0)}, 0))
    return header + _table(main | {DETAILS: _long(after)}, len(header)) + _table(details, after)


def _table(tags: dict[int, Entry], offset: int) -> bytes:
    rows, values = struct.pack(">H", len(tags)), b""
    start = offset + 2 + 12 * len(tags) + 4
    for tag, (kind, value) in sorted(tags.items()):
        width, numbers = TYPES[kind]
        place = value if len(value) <= 4 else struct.pack(">I", start + len(values))
        rows += struct.pack(">HHI4s", tag, kind, len(value) // (width * numbers), place)
        if len(value) > 4:
            values += value + bytes(len(value) % 2)
    return rows + bytes(4) + values


def _short(value: int) -> Entry:
    return Entry(SHORT, value.to_bytes(2))


def _long(value: int) -> Entry:
    return Entry(LONG, value.to_bytes(4))

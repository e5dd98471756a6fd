"""The container of AVIF and HEIC (ISO/IEC 23008-12): items, their properties, and references.

Neither codec library tells all that it states, and neither adds metadata to a 10-bit picture.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from coprguard_cli.images.colour import space
from coprguard_cli.images.colour.space import ColourSpace
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata.credits import Blocks

Box = tuple[bytes, bytes]
"""Type and body."""

FULL = 4
"""The bytes of version and flags that open the body of most boxes."""
EXIF, MIME, XMP_TYPE = b"Exif", b"mime", b"application/rdf+xml\0"
ESSENTIAL = {b"av1C", b"clap", b"irot", b"imir"}
"""Properties without which a reader must not show the picture."""
ALPHA = (b"auxiliary:alpha", b"auxid:1")
IN_FILE, IN_META = 0, 1


@dataclass
class Item:
    type: bytes
    content_type: bytes = b""
    extents: list[memoryview] = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)

    def all(self, kind: bytes) -> list[bytes]:
        return [body for name, body in self.properties if name == kind]

    def first(self, kind: bytes) -> bytes:
        return next(iter(self.all(kind)), b"")


@dataclass
class Container:
    top: dict[bytes, memoryview]
    items: dict[int, Item]
    primary_id: int
    references: list[tuple[bytes, int, list[int]]]
    """Type, from and to."""

    @property
    def primary(self) -> Item:
        return self.items[self.primary_id]

    @property
    def size(self) -> tuple[int, int]:
        width, height = struct.unpack_from(">II", self.primary.first(b"ispe"), FULL)
        return width, height

    @property
    def coded(self) -> Item:
        """The primary item, or its first tile if it is a grid."""
        tiles = [to for kind, at, to in self.references if (kind, at) == (b"dimg", self.primary_id)]
        return self.items[tiles[0][0]] if tiles else self.primary

    @property
    def has_alpha(self) -> bool:
        return any(name in item.first(b"auxC") for item in self.items.values() for name in ALPHA)

    def colour_box(self, *kinds: bytes) -> bytes:
        bodies = self.primary.all(b"colr") + self.coded.all(b"colr")
        return next((body[4:] for body in bodies if body.startswith(kinds)), b"")

    def space(self) -> ColourSpace:
        """A profile counts before code points."""
        stated = space.of_profile(self.colour_box(b"prof", b"rICC"))
        if len(light := self.primary.first(b"clli")) == 4:
            stated = replace(stated, light_levels=struct.unpack(">HH", light))
        if stated.profile or len(codes := self.colour_box(b"nclx")) < 4:
            return stated
        primaries = codes[1] if codes[1] in space.PRIMARIES else space.BT709
        known = codes[3] in space.TRANSFERS - space.VIDEO_TRANSFERS
        transfer = codes[3] if known else space.SRGB_TRANSFER
        is_srgb = (primaries, transfer) == (space.BT709, space.SRGB_TRANSFER)
        return stated if is_srgb else replace(stated, cicp=(primaries, transfer))

    def blocks(self) -> Blocks:
        found = Blocks()
        for item in self.items.values():
            if item.type == EXIF:
                data = b"".join(item.extents)
                found.exif.append(data[4 + int.from_bytes(data[:4]) :])
            elif item.content_type.startswith(XMP_TYPE):
                found.xmp.append(b"".join(item.extents))
        return found

    def losses(self) -> set[Loss]:
        items = self.items.values()
        held: dict[Loss, bool] = {
            "preview": any(kind == b"thmb" for kind, _, _ in self.references),
            "gain map": any(i.type == b"tmap" or b"gainmap" in i.first(b"auxC") for i in items),
            "video": b"mpvd" in self.top,
            "content credentials": b"c2pa" in bytes(self.top.get(b"uuid", b"")[:200]),
        }
        return {loss for loss, there in held.items() if there}


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        start = at + 8
        if length == 1:
            length, start = int.from_bytes(data[start : start + 8]), start + 8
        end = max(start, at + length) if length else len(data)
        yield kind, data[start:end]
        at = end


class _Numbers(io.BytesIO):
    def take(self, length: int) -> int:
        if len(raw := self.read(length)) < length:
            raise ValueError("a box is cut short")
        return int.from_bytes(raw)


def parse(data: bytes) -> Container:
    top = dict(_boxes(memoryview(data)))
    meta = dict(_boxes(top[b"meta"][FULL:]))
    items = {}
    for _, body in _boxes(meta[b"iinf"][FULL + (4 if meta[b"iinf"][0] else 2) :]):
        end = FULL + (4 if body[0] > 2 else 2)
        kind, content_type = body[end + 2 : end + 6], bytes(body[end + 6 :]).partition(b"\0")[2]
        items[int.from_bytes(body[FULL:end])] = Item(bytes(kind), content_type)
    stores = {IN_FILE: memoryview(data), IN_META: meta.get(b"idat", memoryview(b""))}
    _locate(items, meta[b"iloc"], stores)
    _describe(items, meta[b"iprp"])
    references = []
    table = meta.get(b"iref", memoryview(bytes(FULL)))
    for name, body in _boxes(table[FULL:]):
        numbers, width = _Numbers(body), 4 if table[0] else 2
        source = numbers.take(width)
        references.append((name, source, [numbers.take(width) for _ in range(numbers.take(2))]))
    return Container(top, items, int.from_bytes(meta[b"pitm"][FULL:]), references)


def _locate(items: dict[int, Item], table: memoryview, stores: dict[int, memoryview]) -> None:
    version, numbers = table[0], _Numbers(table[FULL:])
    offset_bytes, length_bytes = divmod(numbers.take(1), 16)
    base_bytes, index_bytes = divmod(numbers.take(1), 16)
    width = 4 if version > 1 else 2
    for _ in range(numbers.take(width)):
        item = items.get(numbers.take(width), Item(b""))
        store = stores.get(numbers.take(2) & 0xF if version else IN_FILE, memoryview(b""))
        numbers.take(2)  # which file, and it is always this one
        base = numbers.take(base_bytes)
        for _ in range(numbers.take(2)):
            numbers.take(index_bytes if version else 0)
            start = base + numbers.take(offset_bytes)
            item.extents.append(store[start:][: numbers.take(length_bytes) or None])
        if sum(map(len, item.extents)) > len(store):
            raise ValueError("an item is larger than its file")


def _describe(items: dict[int, Item], box: memoryview) -> None:
    properties = [(kind, bytes(body)) for kind, body in _boxes(dict(_boxes(box))[b"ipco"])]
    for table in (body for kind, body in _boxes(box) if kind == b"ipma"):
        numbers, index_bytes = _Numbers(table[FULL:]), 2 if table[3] & 1 else 1
        for _ in range(numbers.take(4)):
            item = items.get(numbers.take(4 if table[0] else 2), Item(b""))
            for _ in range(numbers.take(1)):  # the top bit says whether it is essential
                if index := numbers.take(index_bytes) % 2 ** (8 * index_bytes - 1):
                    item.properties.append(properties[index - 1])


def add_metadata(container: Container, exif: bytes, xmp: bytes) -> None:
    for item, data in [(Item(EXIF), exif and bytes(4) + exif), (Item(MIME, XMP_TYPE), xmp)]:
        if data:
            number = max(container.items) + 1
            container.items[number] = replace(item, extents=[memoryview(data)])
            container.references.append((b"cdsc", number, [container.primary_id]))


def serialise(container: Container) -> bytes:
    """Of a still picture whose items lie in the file, as an encoder writes them."""
    contents = {number: b"".join(item.extents) for number, item in container.items.items()}
    brands = _box(b"ftyp", bytes(container.top[b"ftyp"]))
    start = len(brands) + len(_meta(container, contents, 0)) + 8
    return brands + _meta(container, contents, start) + _box(b"mdat", *contents.values())


def _meta(container: Container, contents: dict[int, bytes], start: int) -> bytes:
    places, names, uses, properties = [], [], [], list[bytes]()
    for number, item in container.items.items():
        places.append(struct.pack(">HHHII", number, 0, 1, start, len(contents[number])))
        start += len(contents[number])
        name = struct.pack(">B3xHH4sx", 2, number, 0, item.type)
        names.append(_box(b"infe", name, item.content_type))
        indices = []
        for kind, body in item.properties:
            properties.append(_box(kind, body))
            indices.append(len(properties) | (kind in ESSENTIAL) << 7)
        if indices:
            uses.append(struct.pack(">HB", number, len(indices)) + bytes(indices))
    references = [
        _box(kind, struct.pack(f">HH{len(to)}H", source, len(to), *to))
        for kind, source, to in container.references
    ]
    full, count = bytes(FULL), len(names).to_bytes(2)
    return _box(
        b"meta",
        full,
        _box(b"hdlr", full, bytes(4), b"pict", bytes(13)),
        _box(b"pitm", full, container.primary_id.to_bytes(2)),
        _box(b"iloc", full, b"\x44\0", count, *places),  # offsets and lengths of 4 bytes
        _box(b"iinf", full, count, *names),
        _box(b"iref", full, *references) if references else b"",
        _box(
            b"iprp", _box(b"ipco", *properties), _box(b"ipma", full, len(uses).to_bytes(4), *uses)
        ),
    )


def _box(kind: bytes, *parts: bytes) -> bytes:
    return b"".join([struct.pack(">I4s", 8 + sum(map(len, parts)), kind), *parts])

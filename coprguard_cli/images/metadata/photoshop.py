"""Photoshop's image resources, which PSD, JPEG and TIFF files hold."""

import struct

from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import credits
from coprguard_cli.images.metadata.credits import Blocks, Fields, Item

IPTC, COPYRIGHTED, URL, EXIF, XMP = 0x404, 0x40A, 0x40B, 0x422, 0x424
PREVIEWS = {0x409, 0x40C}


def resources(block: bytes) -> dict[int, bytes]:
    """By their codes, as far as the block can be followed."""
    found, at = {}, 0
    while at + 12 <= len(block):
        code, name_length = struct.unpack_from(">4xHB", block, at)
        at += 6 + (name_length + 2) // 2 * 2
        length = int.from_bytes(block[at : at + 4])
        found[code] = block[at + 4 : at + 4 + length]
        at += 4 + length + length % 2
    return found


def read(block: bytes, inner: Blocks, removed: set[Loss]) -> Fields:
    """Blocks of other kinds that this one holds are added to `inner`."""
    found = resources(block)
    for code, blocks in [(IPTC, inner.iptc), (EXIF, inner.exif), (XMP, inner.xmp)]:
        blocks.extend(filter(None, [found.get(code)]))
    if PREVIEWS & found.keys():
        removed.add("preview")
    fields: Fields = {}
    if any(found.get(COPYRIGHTED, b"")):
        fields[credits.COPYRIGHTED] = [Item("True")]
    if url := found.get(URL):
        fields[credits.RIGHTS_URL] = [Item(url.decode("utf-8", "replace"))]
    return fields


def write(iptc: bytes) -> bytes:
    return b"8BIM" + struct.pack(">HHI", IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)

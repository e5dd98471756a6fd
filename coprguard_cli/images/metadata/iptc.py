"""Reads and writes IPTC's older records (IIM), which many photo sites still take credits from."""

import struct

from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata.credits import FIELDS, Credits, Fields, Item

MARKER = 0x1C
ENVELOPE, APPLICATION = 1, 2
CHARACTER_SET, UTF8 = 90, b"\x1b%G"
VERSION = b"\0\4"
LONG_FORM = 0x8000
"""With this bit, the length field counts the bytes of the true length, which follows."""
DROPPED: dict[int, Loss] = {
    202: "preview",
    **dict.fromkeys([26, 27, 90, 92, 95, 100, 101], "gps"),
}
TECHNICAL = {0, 60, 62, 63, 200, 201}


def read(block: bytes, removed: set[Loss]) -> Fields:
    records, at = [], 0
    while at + 5 <= len(block) and block[at] == MARKER:
        record, number, length = struct.unpack_from(">xBBH", block, at)
        at += 5
        if length & LONG_FORM:
            start, at = at, at + length - LONG_FORM
            length = int.from_bytes(block[start:at])
        if at + length > len(block):
            break
        records.append((record, number, block[at : at + length]))
        at += length
    if block[at:].strip(b"\0"):
        removed.add("damaged metadata")

    encoding = "utf-8" if (ENVELOPE, CHARACTER_SET, UTF8) in records else "cp1252"
    names = {field.iptc[0]: name for name, field in FIELDS.items() if field.iptc}
    fields: Fields = {}
    for record, number, value in records:
        if record == APPLICATION and number in names:
            fields.setdefault(names[number], []).append(Item(value.decode(encoding, "replace")))
        elif record != ENVELOPE and number not in TECHNICAL:
            removed.add(DROPPED.get(number, "private metadata"))
    return fields


def write(about: Credits) -> bytes:
    """A value over its data set's limit is left to XMP. Empty if there is nothing to say."""
    records = sorted(
        (
            (APPLICATION, field.iptc[0], item.text.encode())
            for name, field in FIELDS.items()
            for item in about.texts(name)
            if field.iptc and item.is_unicode and len(item.text.encode()) <= field.iptc[1]
        ),
        key=lambda record: record[1],
    )
    opening = [(ENVELOPE, 0, VERSION), (ENVELOPE, CHARACTER_SET, UTF8), (APPLICATION, 0, VERSION)]
    return b"".join(
        struct.pack(">BBBH", MARKER, record, number, len(value)) + value
        for record, number, value in (opening + records if records else [])
    )

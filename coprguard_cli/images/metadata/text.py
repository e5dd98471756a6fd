"""Texts under keywords: PNG's chunks, and the comments of other formats."""

import re
import zlib

from coprguard_cli.images.losses import Loss
from coprguard_cli.images.metadata import credits
from coprguard_cli.images.metadata.credits import FIELDS, Blocks, Credits, Fields, Item

XMP_KEYWORD = "XML:com.adobe.xmp"
RAW_PROFILE = "raw profile type "
"""GIMP, Exiv2 and ImageMagick store whole blocks under this keyword, in hex."""
MOST_TEXT_BYTES = 64 * 2**20
"""Of all the chunks of one file, unpacked."""
NAMES = {field.png.lower(): name for name, field in FIELDS.items() if field.png}
NAMES |= dict.fromkeys(["artist", "exif:artist"], credits.CREATOR)
NAMES |= {"exif:copyright": credits.RIGHTS, "license": "xmpRights:UsageTerms"}
NOTICE = re.compile(r"©|\(c\)|\bcopyright\b", re.IGNORECASE)
MOST_NOTICE_LETTERS = 200
TECHNICAL = re.compile(r"(date|png|jpeg|icc|tiff):.*|raw profile type ic[cm]")


def unpack(blocks: Blocks, removed: set[Loss]) -> None:
    """Moves what PNG's chunks hold to the lists for each kind of block."""
    room = MOST_TEXT_BYTES
    for kind, body in blocks.png_text:
        try:
            keyword, raw = _unpacked(kind, body, room)
            room = max(1, room - len(raw))
            profile = keyword.lower().removeprefix(RAW_PROFILE)
            if keyword == XMP_KEYWORD:
                blocks.xmp.append(raw)
            elif profile != keyword.lower() and profile in ("exif", "app1", "xmp", "iptc", "8bim"):
                _sort_profile(raw, blocks)
            else:
                encoding = "utf-8" if kind == b"iTXt" else "latin-1"
                blocks.text.append((keyword, raw.decode(encoding, "replace")))
        except ValueError, zlib.error:
            removed.add("damaged metadata")


def _unpacked(kind: bytes, body: bytes, room: int) -> tuple[str, bytes]:
    keyword, raw = body.split(b"\0", 1)
    packed = kind == b"zTXt" or (kind == b"iTXt" and raw.startswith(b"\1"))
    if kind == b"zTXt":
        raw = raw[1:]
    elif kind == b"iTXt":
        _language, _translated_keyword, raw = raw[2:].split(b"\0", 2)
    return keyword.decode("latin-1"), zlib.decompressobj().decompress(raw, room) if packed else raw


def _sort_profile(dump: bytes, blocks: Blocks) -> None:
    """By its content, as writers disagree on the keywords."""
    _, _name, length, digits = dump.split(b"\n", 3)
    block = bytes.fromhex(b"".join(digits.split())[: 2 * int(length)].decode())
    block = block.removeprefix(b"Photoshop 3.0\0").removeprefix(b"http://ns.adobe.com/xap/1.0/\0")
    if block.startswith((b"Exif", b"II", b"MM")):
        blocks.exif.append(block)
    elif block.startswith(b"8BIM"):
        blocks.photoshop.append(block)
    else:
        (blocks.iptc if block.startswith(b"\x1c") else blocks.xmp).append(block)


def read(texts: list[tuple[str, str]], removed: set[Loss]) -> tuple[Fields, list[Item]]:
    """The fields, and the comments that are copyright notices. Other comments are private."""
    fields: Fields = {}
    notices = []
    for keyword, text in ((keyword.lower(), text) for keyword, text in texts if text.strip()):
        if keyword in NAMES:
            fields.setdefault(NAMES[keyword], [Item(text)])
        elif keyword == "comment" and len(text) <= MOST_NOTICE_LETTERS and NOTICE.search(text):
            notices.append(Item(text))
        elif keyword.startswith("exif:gps"):
            removed.add("gps")
        elif not TECHNICAL.fullmatch(keyword):
            removed.add("private metadata")
    return fields, notices[:1]


def write(about: Credits, xmp: bytes) -> list[tuple[bytes, bytes]]:
    """PNG chunks, by type and body."""
    lines = {field.png: about.line(name) for name, field in FIELDS.items() if field.png}
    texts = {keyword: line.text.encode() for keyword, line in lines.items() if line.is_unicode}
    return [
        (b"tEXt", keyword.encode() + b"\0" + text)
        if text.isascii()
        else (b"iTXt", keyword.encode() + bytes(5) + text)
        for keyword, text in (texts | {XMP_KEYWORD: xmp}).items()
        if text
    ]

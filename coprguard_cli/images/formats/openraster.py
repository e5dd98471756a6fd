"""OpenRaster and Krita: ZIP files that hold a flat PNG beside the layers."""

import io
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images.archives import COMPRESSIONS
from coprguard_cli.images.formats import png
from coprguard_cli.images.losses import Loss
from coprguard_cli.images.picture import Picture

FLAT, KRITA_DETAILS = "mergedimage.png", "documentinfo.xml"
MOST_DETAILS_BYTES = 2**20
MOST_BYTES_A_PIXEL = 9
"""Of 16-bit RGBA that is not compressed."""
SPARE_BYTES = 32 * 2**20
KEYWORDS = {"title": "Title", "full-name": "Author", "license": "License"}


def size(data: bytes) -> tuple[int, int]:
    return png.size(_flat(data, png.HEADER_END))


def decode(data: bytes) -> Picture:
    width, height = size(data)
    picture = png.decode(_flat(data, width * height * MOST_BYTES_A_PIXEL + SPARE_BYTES))
    removed: set[Loss] = {*picture.removed, "layers"}
    if details := _member(data, KRITA_DETAILS, MOST_DETAILS_BYTES):
        try:
            root = ElementTree.fromstring(details)
        except ElementTree.ParseError, LookupError, ValueError:
            removed.add("damaged metadata")
        else:
            names = (root.findtext(f".//{{*}}creator-{part}-name") for part in ("first", "last"))
            texts = {key: root.findtext(f".//{{*}}{tag}") or "" for tag, key in KEYWORDS.items()}
            texts["Author"] = " ".join(filter(None, names)) or texts["Author"]
            picture.blocks.text.extend(texts.items())
    return replace(picture, removed=frozenset(removed), file_size=0)


def _flat(data: bytes, most: int) -> bytes:
    if not (flat := _member(data, FLAT, most)):
        raise UnsuitableError("a working file with no flat picture inside; export a PNG or JPEG")
    return flat


def _member(data: bytes, name: str, most: int) -> bytes:
    """Its first bytes, or none if it is not there."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if name not in archive.namelist():
            return b""
        if archive.getinfo(name).compress_type not in COMPRESSIONS:
            raise ValueError("no paint program packs it like this")
        with archive.open(name) as member:
            return member.read(most)

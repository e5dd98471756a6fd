"""WebP."""

import struct
from typing import Any

from coprguard_cli.images.colour import space
from coprguard_cli.images.formats import pillow
from coprguard_cli.images.metadata import exif, xmp
from coprguard_cli.images.metadata.credits import Blocks
from coprguard_cli.images.picture import Picture

FIRST_CHUNK = 12
VERSION_1_COPY = b"urn:coprguard:xmp:1"
"""In the XMP of copies with mark version 1, whose mark lies the way that the EXIF tag turns it."""


def size(data: bytes) -> tuple[int, int]:
    kind, body = data[FIRST_CHUNK : FIRST_CHUNK + 4], data[FIRST_CHUNK + 8 : FIRST_CHUNK + 18]
    if kind == b"VP8X":  # opening such a file would allocate its whole canvas
        return int.from_bytes(body[4:7], "little") + 1, int.from_bytes(body[7:], "little") + 1
    return pillow.opened(data, "WEBP").size


def decode(data: bytes) -> Picture:
    """Browsers ignore a WebP's orientation tag, and so does this."""
    image, chunks = pillow.opened(data, "WEBP"), _chunk_types(data)
    tags, packet = image.info.get("exif", b""), image.info.get("xmp", b"")
    return Picture(
        *pillow.pixels(image),
        "WEBP",
        space.of_profile(image.info.get("icc_profile")),
        dpi=exif.dpi(tags),
        blocks=Blocks(exif=[tags] if tags else [], xmp=[packet] if packet else []),
        removed=frozenset(["content credentials"] if b"C2PA" in chunks else []),
        encoding={"lossless": b"VP8L" in chunks},
        file_size=len(data),
        first_of="frames" if getattr(image, "is_animated", False) else None,
        orientation=exif.orientation(tags) if VERSION_1_COPY in packet else 1,
    )


def _chunk_types(data: bytes) -> set[bytes]:
    found, at = set(), FIRST_CHUNK
    while at + 8 <= len(data):
        kind, length = struct.unpack_from("<4sI", data, at)
        found.add(kind)
        at += 8 + length + length % 2
    return found


def encode(picture: Picture, quality: int | None, *, thorough: bool = False) -> bytes:
    """Lossless without a `quality`."""
    effort: dict[str, Any] = {"lossless": True, "method": 4 if thorough else 1, "quality": 50}
    return pillow.saved(
        picture,
        exact=True,
        icc_profile=picture.space.as_profile(grey=False),
        exif=pillow.exif_of(picture, for_dpi=True),
        xmp=xmp.write(picture.credits),
        **(effort if quality is None else {"quality": quality}),
    )

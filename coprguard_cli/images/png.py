"""PNG. imagecodecs does the pixels, as Pillow has no 16-bit colour; Pillow does the chunks."""

import io
import zlib
from typing import Any

import imagecodecs
from PIL import Image, PngImagePlugin

from coprguard_cli.images.picture import Metadata, Picture, Pixels

Chunks = list[tuple[bytes, bytes]]

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_CHUNKS = {b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"}
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
QUICK: dict[str, Any] = {"filter": imagecodecs.PNG.FILTER.PAETH, "strategy": zlib.Z_RLE}
"""On paintings and photographs, twice as fast as zlib's level 1, and smaller."""
XMP_KEYWORD = "XML:com.adobe.xmp"
# ImageMagick's copies of EXIF and XMP, which repeat the position and the preview.
COPIED_KEYWORDS = (b"Raw profile type", b"exif:GPS", b"exif:thumbnail", b"exif:MakerNote")


def decode(data: bytes) -> tuple[Pixels, Chunks]:
    chunks = _chunks(data)  # first, since it notices a file that is cut short
    return imagecodecs.png_decode(_join([c for c in chunks if _draws(c[0])])), [
        c for c in chunks if c[0] != b"IDAT"
    ]


def metadata(header: Image.Image, chunks: Chunks) -> Metadata:
    """Chunks may follow the pixels, where Pillow sees them only after decoding. So they are moved
    into a one-pixel picture."""
    carrier = _chunks(_one_pixel())
    extra = [chunk for chunk in chunks if chunk[0] in {*TEXT_CHUNKS, b"eXIf"}]
    info = Image.open(io.BytesIO(_join([carrier[0], *extra, *carrier[1:]]))).info
    exif = info.get("exif")
    if raw := info.get("Raw profile type exif") or info.get("Raw profile type APP1"):
        exif = exif or bytes.fromhex("".join(raw.split("\n")[3:]))
    xmp = info.get(XMP_KEYWORD)
    dropped = (*COPIED_KEYWORDS, XMP_KEYWORD.encode())
    return Metadata(
        profile=header.info.get("icc_profile"),
        dpi=header.info.get("dpi"),
        exif=exif if isinstance(exif, bytes) else None,
        xmp=xmp.encode() if xmp else None,
        png_chunks=tuple(
            (kind, body)
            for kind, body in chunks
            if kind in COLOUR_CHUNKS or (kind in TEXT_CHUNKS and not body.startswith(dropped))
        ),
        has_position=any(body.startswith(b"exif:GPS") for _, body in extra),
    )


def encode(picture: Picture, *, thorough: bool) -> bytes:
    about = picture.metadata
    text = PngImagePlugin.PngInfo()
    if about.xmp:
        text.add_itxt(XMP_KEYWORD, about.xmp.decode())
    carrier = _one_pixel(icc_profile=about.profile, dpi=about.dpi, exif=about.exif, pnginfo=text)
    extra = [chunk for chunk in _chunks(carrier) if not _draws(chunk[0])]
    pixels = bytes(imagecodecs.png_encode(picture.samples(), **({} if thorough else QUICK)))
    after_header = len(SIGNATURE) + 25
    added = _join([*extra, *about.png_chunks])[len(SIGNATURE) :]
    return b"".join([pixels[:after_header], added, memoryview(pixels)[after_header:]])


def _draws(kind: bytes) -> bool:
    return kind in {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}


def _one_pixel(**options: object) -> bytes:
    buffer = io.BytesIO()
    Image.new("L", (1, 1)).save(buffer, "PNG", **options)
    return buffer.getvalue()


def _chunks(data: bytes) -> Chunks:
    file = io.BytesIO(data)
    file.seek(len(SIGNATURE))
    stream, chunks = PngImagePlugin.ChunkStream(file), []
    while True:
        kind, _, length = stream.read()
        chunks.append((kind, file.read(length)))
        if kind == b"IEND":
            return chunks
        if kind == b"IDAT":
            stream.crc(*chunks[-1])
        else:
            file.seek(4, io.SEEK_CUR)


def _join(chunks: Chunks) -> bytes:
    buffer = io.BytesIO()
    buffer.write(SIGNATURE)
    for kind, body in chunks:
        PngImagePlugin.putchunk(buffer, kind, body)
    return buffer.getvalue()

"""Builds picture files byte by byte, and makes copies of them without marking, which is quick."""

import io
import json
import shutil
import struct
import subprocess
import zipfile
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from coprguard_cli.images import convert, read, write
from tests.helpers import encoded, paint

SIZE = 192, 144
NAME, RIGHTS = "Åsa 山田", "© Åsa 山田 & Søn"
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "iptc": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "cc": "http://creativecommons.org/ns#",
    "dcterms": "http://purl.org/dc/terms/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "other": "http://example.org/other/",
}
CREDIT = (
    f"<dc:creator><rdf:Seq><rdf:li>{NAME}</rdf:li></rdf:Seq></dc:creator><dc:rights><rdf:Alt>"
    f'<rdf:li xml:lang="x-default">{RIGHTS.replace("&", "&amp;")}</rdf:li></rdf:Alt></dc:rights>'
)
ASCII, SHORT, LONG, RATIONAL, UNDEFINED, UTF8 = 2, 3, 4, 5, 7, 129
SRGB = [(0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)]
P3 = [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def art(number=0):
    return paint(number, SIZE)


def copy_of(data, **options):
    """The bytes of an unmarked copy, and what it lacks."""
    picture = convert.for_copy(read.decode(bytes(data)), **options)
    return write.encode(picture), set(picture.removed)


def exiftool(paths):
    """Every tag of each file, under its group's name, with the validator's warnings."""
    options = ["-json", "-a", "-G1", "-validate", "-warning", "-all"]
    return json.loads(subprocess.run(["exiftool", *options, *paths], capture_output=True).stdout)


def oval(size=0.7):
    y, x = np.ogrid[-1 : 1 : SIZE[1] * 1j, -1 : 1 : SIZE[0] * 1j]
    return np.uint8(x * x + y * y < size * size) * np.uint8(255)


def linear(image):
    v = np.asarray(image) / 255
    return np.where(v <= 0.04045, v / 12.92, ((v + 0.055) / 1.055) ** 2.4)


def pq(image):
    """With white at 203 nits."""
    y = (linear(image) * 0.0203) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y)) ** 78.84375


def levels(values, bits=16):
    return np.rint(values * (2**bits - 1)).astype(np.uint16 if bits > 8 else np.uint8)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(*chunks, pixels=None):
    samples = np.ascontiguousarray(art() if pixels is None else pixels)
    data = bytes(imagecodecs.png_encode(samples, level=1))
    return data[:33] + b"".join(chunks) + data[33:]


def itxt(keyword, text):
    return chunk(b"iTXt", keyword + bytes(5) + text)


def iccp(profile):
    return chunk(b"iCCP", b"icc\0\0" + zlib.compress(profile))


def raw_profile(kind, body):
    text = f"\n{kind}\n{len(body):8}\n{body.hex()}\n".encode()
    return chunk(b"zTXt", f"Raw profile type {kind}".encode() + b"\0\0" + zlib.compress(text))


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


def jpeg(*segments, **options):
    data = encoded(art(), "JPEG", **{"quality": 92} | options)
    return data[:20] + b"".join(segments) + data[20:]


def exif_segment(block):
    return segment(0xE1, b"Exif\0\0" + block)


def xmp_segment(packet):
    return segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + packet)


def photoshop_segment(*resources):
    return segment(0xED, b"Photoshop 3.0\0" + b"".join(resources))


def xmp(body="", attributes=""):
    names = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in NAMESPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {names} {attributes}>{body}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def exif(tags):
    """Each value is a (type, bytes), a text, or a dictionary for a directory below."""

    def table(tags, at):
        rows, values = struct.pack("<H", len(tags)), b""
        for tag, value in sorted(tags.items()):
            start = at + 6 + 12 * len(tags) + len(values)
            if isinstance(value, dict):
                rows += struct.pack("<HHII", tag, LONG, 1, start)
                values += table(value, start)
                continue
            kind, body = (ASCII, value.encode() + b"\0") if isinstance(value, str) else value
            count = len(body) // {SHORT: 2, LONG: 4, RATIONAL: 8}.get(kind, 1)
            place = body if len(body) <= 4 else struct.pack("<I", start)
            rows += struct.pack("<HHI4s", tag, kind, count, place)
            values += body + bytes(len(body) % 2) if len(body) > 4 else b""
        return rows + bytes(4) + values

    return b"II*\0\x08\0\0\0" + table(tags, 8)


def turned(code):
    return exif({0x112: (SHORT, struct.pack("<H", code))})


def iptc(values, utf8=True):
    records = [(1, 90, b"\x1b%G")] * utf8 + [(2, number, body) for number, body in values.items()]
    return b"".join(struct.pack(">BBBH", 0x1C, *r[:2], len(r[2])) + r[2] for r in records)


def resource(code, body):
    return b"8BIM" + struct.pack(">HHI", code, 0, len(body)) + body + bytes(len(body) % 2)


def icc(gamma, primaries=SRGB):
    """Grey without primaries."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))

    white, curve = xyz((0.9642, 1, 0.8249)), b"curv" + struct.pack(">IIH", 0, 1, round(gamma * 256))
    tags = {b"wtpt": white} | ({} if primaries else {b"kTRC": curve})
    for channel, values in zip((b"r", b"g", b"b"), primaries or [], strict=False):
        tags |= {channel + b"XYZ": xyz(values), channel + b"TRC": curve}
    table, data = struct.pack(">I", len(tags)), b""
    for tag, body in tags.items():
        table += tag + struct.pack(">II", 132 + 12 * len(tags) + len(data), len(body))
        data += body + bytes(-len(body) % 4)
    head = struct.pack(">III", 128 + len(table + data), 0, 0x02100000) + b"mntr"
    head += (b"RGB " if primaries else b"GRAY") + b"XYZ " + bytes(12) + b"acsp" + bytes(28)
    return (head + white[8:]).ljust(128, b"\0") + table + data


def tiff(pixels=None, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.asarray(art() if pixels is None else pixels), **options)
    return buffer.getvalue()


def avif(pixels, bits=8, primaries=1, transfer=13, level=90):
    options = {"bitspersample": bits, "primaries": primaries, "transfer": transfer}
    return bytes(imagecodecs.avif_encode(np.array(pixels), level, speed=10, **options))


def cropped_avif(width, height, image=None):
    """Shows its top left corner. The crop box takes the place of the box for a turn."""
    data = bytearray(encoded(image or art(), "AVIF", quality=90, speed=10, exif=turned(3)))
    clap = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, width - 192, 2, height - 144, 2)
    lengths = [data.index(box) - 4 for box in (b"meta", b"iprp", b"ipco")]
    for at in [*lengths, data.index(b"iloc") + 18]:  # the last is the offset of the only item
        struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] + len(clap) - 9)
    at = data.index(b"irot") - 4
    return bytes(data[:at] + clap + data[at + 9 :])


def psd(pixels=None, *, mode=3, layers=0, resources=b"", packed=True, version=1, palette=b""):
    """A negative count of layers says that the first extra channel is transparency."""
    samples = np.atleast_3d(art() if pixels is None else pixels)
    height, width, channels = samples.shape
    planes = np.moveaxis(samples, 2, 0).astype(samples.dtype.newbyteorder(">"))
    rows = [row.tobytes() for plane in planes for row in plane]
    if packed:
        rows = [imagecodecs.packbits_encode(row) for row in rows]
        rows.insert(0, b"".join(len(row).to_bytes(2 * version) for row in rows))

    def section(body, length_bytes=4 * version):
        return len(body).to_bytes(length_bytes) + body

    bits = 8 * samples.itemsize
    head = b"8BPS" + struct.pack(">H6xHIIHH", version, channels, height, width, bits, mode)
    stack = section(section(struct.pack(">h", layers)) + bytes(4) if layers else b"")
    start = head + section(palette, 4) + section(resources, 4) + stack
    return start + struct.pack(">H", packed) + b"".join(rows)


def zipped(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return buffer.getvalue()


def krita(flat=None, details=""):
    members = {"mimetype": "application/x-krita", "mergedimage.png": flat or png()}
    return zipped(members | ({"documentinfo.xml": details} if details else {}))


def rgb(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def jxl(pixels, **options):
    return bytes(imagecodecs.jpegxl_encode(np.array(pixels), lossless=True, effort=1, **options))

"""A copy keeps its credits, from any block and in any format, and holds nothing private."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, IptcImagePlugin

from coprguard_cli.images import read
from coprguard_cli.images.metadata import publish
from tests import files as f
from tests.files import CREDIT, NAME, RIGHTS, copy_of, jpeg, png
from tests.helpers import encoded, fixed_key, mark, opened

OPT_OUT = b"DMI-PROHIBITED-AIMLTRAINING"
FORMATS = [None, "png", "jpeg", "webp", "avif"]
SECRET = "SECRET"
PACKET = f.xmp(CREDIT)
TAGS = f.exif({0x13B: NAME, 0x8298: RIGHTS})
RECORDS = f.iptc({80: NAME.encode(), 116: RIGHTS.encode()})
POSITION = f.xmp(f"<exif:GPSLatitude>{SECRET}</exif:GPSLatitude>")


def extended_xmp(packet):
    head = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32
    return [
        f.segment(0xE1, head + struct.pack(">II", len(packet), at) + packet[at : at + 500])
        for at in reversed(range(0, len(packet), 500))
    ]


def credited():
    """The same author and rights, in every place where a program puts them."""
    utf8 = {0xA437: (f.UTF8, NAME.encode()), 0x8298: (f.UTF8, RIGHTS.encode())}
    ducky = struct.pack(">HHI", 3, 4 + 2 * len(RIGHTS), len(RIGHTS)) + RIGHTS.encode("utf-16-be")
    windows = f.exif({0x9C9D: (1, NAME.encode("utf-16-le"))})
    declared = b'<?xml version="1.0" encoding="gb18030"?>' + PACKET.decode().encode("gb18030")
    details = (
        f'<document-info xmlns="http://www.calligra.org/DTD/document-info"><author><full-name>'
        f"{NAME}</full-name><email>{SECRET}</email></author></document-info>"
    )
    rights = f.itxt(b"Copyright", RIGHTS.encode())
    return {
        "jpeg-exif": jpeg(f.exif_segment(TAGS)),
        "jpeg-exif-3": jpeg(f.exif_segment(f.exif({0x8769: utf8}))),
        "jpeg-xmp": jpeg(f.xmp_segment(PACKET)),
        "jpeg-xmp-declared": jpeg(f.xmp_segment(declared)),
        "jpeg-xmp-extended": jpeg(f.xmp_segment(f.xmp()), *extended_xmp(PACKET)),
        "jpeg-xmp-in-exif": jpeg(f.exif_segment(f.exif({700: (1, PACKET)}))),
        "jpeg-iptc": jpeg(f.photoshop_segment(f.resource(0x404, RECORDS))),
        "jpeg-ducky": jpeg(f.exif_segment(windows), f.segment(0xEC, b"Ducky" + ducky + b"\0\0")),
        "jpeg-comment": jpeg(f.exif_segment(windows), f.segment(0xFE, RIGHTS.encode())),
        "png-text": png(f.itxt(b"Author", NAME.encode()), rights),
        "png-exif-at-end": png()[:-12] + f.chunk(b"eXIf", TAGS) + png()[-12:],
        "png-raw-xmp": png(f.raw_profile("xmp", PACKET)),
        "png-raw-exif": png(f.raw_profile("APP1", b"Exif\0\0" + TAGS)),
        "png-raw-iptc": png(f.raw_profile("iptc", f.resource(0x404, RECORDS))),
        "webp-exif": encoded(f.art(), "WEBP", exif=TAGS),
        "avif-xmp": encoded(f.art(), "AVIF", xmp=PACKET, speed=10),
        "tiff-xmp": f.tiff(extratags=[(700, "B", len(PACKET), PACKET, True)]),
        "bigtiff-iptc": f.tiff(extratags=[(33723, "B", len(RECORDS), RECORDS, True)], bigtiff=True),
        "psd-exif": f.psd(resources=f.resource(0x422, TAGS)),
        "krita": f.krita(png(rights), details),
    }


def credits_in(data):
    about, removed = publish.credits_of(read.decode(data).blocks, opt_out=False)
    return {name: about.line(name).text for name in about.fields}, removed


@pytest.mark.parametrize("name", credited())
def test_credits_are_read_from_every_kind_of_block(name):
    copy, removed = copy_of(credited()[name])
    fields, left_out = credits_in(copy)
    assert (fields["dc:creator"], fields["dc:rights"]) == (NAME, RIGHTS)
    assert removed <= {"layers"}
    assert not left_out  # so a copy that is protected again can be passed on as it is
    assert SECRET.encode() not in copy


@f.needs("exiftool")
def test_exiftool_finds_the_credits_of_every_format_and_no_fault():
    details = {0x829A: (f.RATIONAL, struct.pack("<II", 1, 250)), 0xA430: NAME, 0xA431: SECRET}
    details |= {0x9204: (10, struct.pack("<ii", 1, 3)), 0x9003: "2020:01:02 03:04:05"}
    camera = f.exif({0x10F: "Maker", 0x8769: details, 0x8825: {1: "N"}})
    camera = camera.replace(struct.pack("<HHI", 0x9204, 10, 8), struct.pack("<HHI", 0x9204, 10, 1))
    original = jpeg(f.exif_segment(camera), f.xmp_segment(PACKET), dpi=(300, 300))
    copies = {f"a.{kind}": copy_of(original, format=kind)[0] for kind in FORMATS[1:]}
    copies["a.tif"] = copy_of(credited()["tiff-xmp"])[0]
    for name, data in copies.items():
        Path(name).write_bytes(data)
    for name, tags in zip(copies, f.exiftool(copies), strict=True):
        assert (name, tags["ExifTool:Validate"], tags.get("ExifTool:Warning")) == (name, "OK", None)
        assert (tags["XMP-dc:Creator"], tags["XMP-dc:Rights"]) == (NAME, RIGHTS)
        assert (tags["IFD0:Artist"], tags["IFD0:Copyright"]) == (NAME, RIGHTS)
        assert OPT_OUT.decode() in tags["XMP-plus:DataMining"]
        assert not [tag for tag in tags if "GPS" in tag or "Serial" in tag]
        if name != "a.tif":
            assert (tags["ExifIFD:OwnerName"], tags["ExifIFD:ExposureTime"]) == (NAME, "1/250")
            assert (tags["IFD0:XResolution"], tags["IFD0:Make"]) == (300, "Maker")


def private():
    """Each holds the word SECRET, and the copy should say what it left out."""
    word = SECRET.encode()

    def in_xmp(body="", attributes=""):
        return jpeg(f.xmp_segment(f.xmp(CREDIT + body, attributes)))

    def in_exif(tags):
        return jpeg(f.exif_segment(f.exif(tags)))

    def in_photoshop(code, body):
        return jpeg(f.photoshop_segment(f.resource(code, body)))

    thumbnail = f.xmp(f"<xmp:Thumbnails>{SECRET}</xmp:Thumbnails>")
    return [
        ("gps", in_exif({0x8825: {0x12: SECRET}})),
        ("gps", in_exif({700: (1, POSITION)})),
        ("gps", in_xmp(attributes=f'exif:GPSLongitude="{SECRET}"')),
        (
            "gps",
            in_xmp(f"<other:Place><exif:GPSLatitude>{SECRET}</exif:GPSLatitude></other:Place>"),
        ),
        ("gps", in_photoshop(0x424, POSITION)),
        ("gps", png(f.raw_profile("xmp", POSITION))),
        ("gps", png(f.chunk(b"tEXt", b"exif:GPSLatitude\0" + word))),
        ("gps", f.tiff(extratags=[(700, "B", len(POSITION), POSITION, True)])),
        ("gps", encoded(f.art(), "WEBP", xmp=POSITION)),
        ("gps", encoded(f.art(), "AVIF", xmp=POSITION, speed=10)),
        ("preview", in_exif({700: (1, thumbnail)})),
        ("preview", in_photoshop(0x404, f.iptc({80: b"Ada", 202: word}))),
        ("preview", in_photoshop(0x40C, word)),
        ("preview", jpeg(f.segment(0xE0, b"JFXX\0\x10" + word))),
        ("private metadata", in_xmp(f"<photoshop:TextLayers>{SECRET}</photoshop:TextLayers>")),
        ("private metadata", in_xmp(attributes=f'other:HdrPlusMakernote="{SECRET}"')),
        ("private metadata", in_xmp(attributes=f'aux:SerialNumber="{SECRET}"')),
        ("private metadata", in_xmp(f"<dc:source>C:\\Users\\{SECRET}\\a.psd</dc:source>")),
        ("private metadata", in_xmp("<other:a>" * 1200 + SECRET + "</other:a>" * 1200)),
        ("private metadata", in_exif({0x10D: f"/home/{SECRET}/a.tif"})),
        ("private metadata", in_exif({0x10F: "workflow:" + SECRET * 5000})),
        ("private metadata", in_exif({0x8769: {0x927C: (f.UNDEFINED, word)}})),
        ("private metadata", in_exif({0x8769: {0xA431: SECRET}})),
        ("private metadata", jpeg(f.segment(0xFE, b"for " + word))),
        ("private metadata", png(f.chunk(b"tEXt", b"parameters\0" + word))),
        ("private metadata", png(f.chunk(b"zTXt", b"History\0\0" + zlib.compress(word * 10**6)))),
        ("damaged metadata", jpeg(f.xmp_segment(POSITION[:-30]))),
        ("damaged metadata", jpeg(f.exif_segment(word))),
        ("damaged metadata", png(f.itxt(b"Author", word)[:-4] + bytes(4))),
        ("content credentials", in_xmp(attributes=f'dcterms:provenance="{SECRET}"')),
        ("content credentials", jpeg(f.segment(0xEB, b"JP\0\1\0\0\0\1\0\0\0\x10jumb" + word))),
        ("content credentials", png(f.chunk(b"caBX", word))),
        ("gain map", in_xmp(attributes=f'hdrgm:Version="{SECRET}"')),
        ("video", jpeg() + b"\0\0\0\x0cftypmp42" + word),
        ("oversized metadata", png(f.itxt(b"Description", word * 20_000))),
        (
            "conflicting credits",
            jpeg(f.xmp_segment(PACKET), f.exif_segment(f.exif({0x13B: SECRET}))),
        ),
    ]


@pytest.mark.parametrize(("loss", "data"), private(), ids=[loss for loss, _ in private()])
def test_what_is_private_goes_and_is_named(loss, data):
    copy, removed = copy_of(data)
    assert SECRET.encode() not in copy
    assert b"zTXt" not in copy
    assert removed == {loss}


def test_second_pictures_inside_a_jpeg_go():
    small = encoded(f.art().reduce(4), "JPEG")
    first = struct.pack("<2sHIHI", b"II", 42, 8, 0, 14)
    second = struct.pack("<H" + "HHII" * 2 + "I", 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(small), 0)
    for data in (
        jpeg(f.exif_segment(first + second + small)),
        encoded(f.art(), "MPO", save_all=True, append_images=[f.art().reduce(2)]),
    ):
        copy, removed = copy_of(data)
        assert (data.count(b"\xff\xd8\xff"), copy.count(b"\xff\xd8\xff")) == (2, 1)
        assert removed == {"preview"}


def test_a_marked_copy_does_not_tell_whose_key_made_it():
    fingerprint = fixed_key().fingerprint
    older = f'xmlns:c="urn:coprguard:xmp:1" c:KeyFingerprint="{fingerprint}"'
    copy = mark(encoded(f.paint(), "JPEG", quality=92, xmp=f.xmp(CREDIT, older))).data
    assert OPT_OUT in copy
    assert NAME.encode() in copy
    assert fingerprint.encode() not in copy
    assert b"coprguard" not in copy.lower()


@pytest.mark.parametrize(
    ("stated", "opt_out", "expected"),
    [
        (None, True, OPT_OUT.decode()),
        (None, False, None),
        ("DMI-UNSPECIFIED", True, OPT_OUT.decode()),
        ("DMI-ALLOWED", True, "DMI-ALLOWED"),
    ],
)
def test_the_opt_out_is_added_unless_the_artist_stated_something(stated, opt_out, expected):
    vocabulary = "http://ns.useplus.org/ldf/vocab/"
    statement = f'<plus:DataMining rdf:resource="{vocabulary}{stated}"/>' if stated else ""
    copy, _ = copy_of(jpeg(f.xmp_segment(f.xmp(statement))), opt_out=opt_out)
    assert credits_in(copy)[0].get("plus:DataMining") == (expected and vocabulary + expected)


def test_languages_lists_and_contact_details_stay():
    packet = f.xmp(
        "<dc:creator><rdf:Seq><rdf:li>Ada</rdf:li><rdf:li>Bo</rdf:li></rdf:Seq></dc:creator>"
        '<dc:title><rdf:Alt><rdf:li xml:lang="ja">夜桜</rdf:li>'
        '<rdf:li xml:lang="x-default">&lt;Night&gt;</rdf:li></rdf:Alt></dc:title>'
        '<iptc:CreatorContactInfo iptc:CiUrlWork="https://example.org/home/ada"/>'
        '<cc:license rdf:resource="https://example.org/licence"/>'
    )
    flag = f.photoshop_segment(f.resource(0x40A, b"\1"), f.resource(0x40B, b"https://example.org"))
    copy, removed = copy_of(jpeg(f.xmp_segment(packet), flag))
    for part in [
        "<rdf:li>Ada</rdf:li><rdf:li>Bo</rdf:li>",
        '"x-default">&lt;Night&gt;</rdf:li><rdf:li xml:lang="ja">夜桜<',
        "CiUrlWork>https://example.org/home/ada<",
        "<cc:license>https://example.org/licence<",
        "<xmpRights:Marked>True<",
        "<xmpRights:WebStatement>https://example.org<",
    ]:
        assert part.encode() in opened(copy).info["xmp"]
    assert IptcImagePlugin.getiptcinfo(opened(copy))[2, 80] == [b"Ada", b"Bo"]
    assert not removed


@pytest.mark.parametrize("kind", FORMATS)
def test_exif_text_in_an_unknown_encoding_keeps_its_bytes(kind):
    name = "山田 花子".encode("shift_jis")
    copy, _ = copy_of(jpeg(f.exif_segment(f.exif({0x13B: (f.ASCII, name + b"\0")}))), format=kind)
    assert opened(copy).getexif()[ExifTags.Base.Artist].encode("latin-1") == name


def test_latin_1_credits_become_unicode():
    for data in (
        png(f.chunk(b"tEXt", "Author\0Åsa".encode("latin-1"))),
        jpeg(f.photoshop_segment(f.resource(0x404, f.iptc({80: b"\xc5sa"}, utf8=False)))),
    ):
        assert "<rdf:li>Åsa<".encode() in opened(copy_of(data, format="webp")[0]).info["xmp"]


def test_xmp_in_the_wrong_encoding_costs_only_what_cannot_be_read():
    packet = f.xmp("<dc:creator>山田</dc:creator><dc:rights>Ada</dc:rights>")
    copy, removed = copy_of(jpeg(f.xmp_segment(packet.decode().encode("shift_jis"))))
    assert (credits_in(copy)[0]["dc:rights"], removed) == ("Ada", {"damaged metadata"})


def test_credits_outlast_text_that_a_jpeg_has_no_room_for():
    packet = f.xmp(CREDIT + f"<dc:source>{'edit step; ' * 8000}</dc:source>")
    copy, removed = copy_of(png(f.itxt(b"XML:com.adobe.xmp", packet)), format="jpeg")
    assert (credits_in(copy)[0]["dc:rights"], removed) == (RIGHTS, {"oversized metadata"})


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
def test_the_printed_size_stays(kind):
    after = opened(copy_of(encoded(f.art(), kind, dpi=(300, 150)))[0])
    assert np.array(after.info["dpi"], float) == pytest.approx([300, 150], abs=0.02)

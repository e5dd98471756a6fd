import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, IptcImagePlugin, PngImagePlugin

from tests.helpers import encoded, fixed_key, mark, opened, paint, psnr

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
OPT_OUT = b"DMI-PROHIBITED-AIMLTRAINING"
RIGHTS = "© Åsa Example"
XMP = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 exif:GPSLatitude="51,28.6N"><dc:rights>{RIGHTS}</dc:rights>
<exif:GPSLongitude>0,0.08W</exif:GPSLongitude><xmp:Thumbnails>PREVIEWBYTES</xmp:Thumbnails>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()
KINDS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"]


def camera_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.Copyright] = RIGHTS.encode()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 28.0, 40.0)}
    return exif


def with_xmp(kind, xmp):
    if kind == "PNG":
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", xmp.decode())
        return encoded(paint(), pnginfo=text)
    return encoded(paint(), kind, **({"tiffinfo": {700: xmp}} if kind == "TIFF" else {"xmp": xmp}))


@pytest.mark.parametrize("kind", KINDS)
def test_profile_and_credit_stay_and_the_position_goes(kind):
    exif = (
        {"tiffinfo": dict(camera_exif())} if kind == "TIFF" else {"exif": camera_exif().tobytes()}
    )
    copy = mark(encoded(paint(), kind, icc_profile=PROFILE, **exif))
    after = opened(copy.data)
    assert after.info["icc_profile"] == PROFILE
    assert RIGHTS.encode() in copy.data
    assert ExifTags.IFD.GPSInfo not in after.getexif()
    assert copy.removed == ["gps"]


@pytest.mark.parametrize("kind", KINDS)
def test_xmp_is_cleaned_and_gains_the_opt_out_and_the_fingerprint(kind):
    copy = mark(with_xmp(kind, XMP))
    xmp = opened(copy.data).info["xmp"]
    assert all(part in xmp for part in (RIGHTS.encode(), OPT_OUT, fixed_key().fingerprint.encode()))
    assert not any(part in copy.data for part in (b"GPSL", b"PREVIEWBYTES"))
    assert copy.removed == ["gps", "preview"]


def test_the_opt_out_can_be_switched_off():
    assert OPT_OUT not in mark(encoded(paint()), opt_out=False).data


def test_unreadable_metadata_is_dropped_and_reported():
    copy = mark(encoded(paint(), "JPEG", xmp=XMP[:-30], exif=b"Exif\0\0garbage!"))
    assert b"GPSL" not in copy.data
    assert "damaged metadata" in copy.removed


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
def test_the_printed_size_stays(kind):
    after = opened(mark(encoded(paint(), kind, dpi=(300, 300))).data)
    assert np.array(after.info["dpi"], float) == pytest.approx([300, 300], abs=0.01)


def test_png_gamma_and_text_stay_wherever_they_stand():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 55556))
    chunks.add_text("History", "stroke; " * 200_000, zip=True)
    chunks.add_text("exif:GPSLatitude", "51/1")
    data = encoded(paint(), pnginfo=chunks)
    late = PngImagePlugin.getchunks(Image.new("1", (1, 1)), pnginfo=author())[1]
    data = data[:-12] + struct.pack(">I", len(late[1])) + b"".join(late) + data[-12:]
    after = opened(mark(data).data)
    assert after.info["gamma"] == 0.55556
    assert (after.text["Author"], len(after.text["History"])) == ("Ada Example", 1_600_000)
    assert "exif:GPSLatitude" not in after.text


def author():
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Author", "Ada Example")
    return chunks


def test_a_png_credit_survives_conversion():
    after = opened(mark(encoded(paint(), pnginfo=author()), format="jpeg").data)
    assert after.getexif()[ExifTags.Base.Artist] == "Ada Example"


def test_conversion_turns_the_picture_once():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = encoded(paint().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=98)
    after = opened(mark(data, format="webp").data)
    assert after.getexif()[ExifTags.Base.Orientation] == 1
    assert psnr(paint(), after) > 33


def test_iptc_credits_stay_without_photoshops_preview():
    record, preview = b"\x1c\x02\x50\x00\x03Ada", b"PREVIEWBYTES"
    body = b"Photoshop 3.0\0" + b"".join(
        b"8BIM" + struct.pack(">HHI", code, 0, len(part)) + part
        for code, part in [(0x404, record), (0x40C, preview)]
    )
    extra = b"\xff\xed" + struct.pack(">H", len(body) + 2) + body
    copy = mark(encoded(paint(), "JPEG", extra=extra))
    assert IptcImagePlugin.getiptcinfo(opened(copy.data)) == {(2, 80): b"Ada"}
    assert preview not in copy.data


def test_second_pictures_inside_a_jpeg_go():
    small = encoded(paint().reduce(4), "JPEG")
    first = struct.pack("<2sHIHI", b"II", 42, 8, 0, 14)
    second = struct.pack("<H" + "HHII" * 2 + "I", 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(small), 0)
    for data in (
        encoded(paint(), "JPEG", exif=b"Exif\0\0" + first + second + small),
        encoded(paint(), "MPO", save_all=True, append_images=[paint().reduce(2)]),
    ):
        copy = mark(data)
        assert (data.count(b"\xff\xd8\xff"), copy.data.count(b"\xff\xd8\xff")) == (2, 1)
        assert copy.removed == ["preview"]

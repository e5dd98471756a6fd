"""A file that cannot be used costs one reason, and never the batch."""

import struct
import sys
import zlib
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find, read
from coprguard_cli.progress import silent
from tests import files as f
from tests.files import copy_of
from tests.helpers import encoded, opened, paint


def claiming(width, height):
    data = bytearray(f.png())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def only_for_audits():
    """These can be decoded, but have no faithful copy."""
    frames = {"save_all": True, "append_images": [f.art(1)]}
    return {
        "loop.gif": (encoded(f.art(), "GIF", **frames), "animated"),
        "loop.png": (encoded(f.art(), **frames), "animated"),
        "loop.webp": (encoded(f.art(), "WEBP", **frames), "animated"),
        "loop.avif": (encoded(f.art(), "AVIF", speed=10, **frames), "animated"),
        "pages.tif": (encoded(f.art(), "TIFF", **frames), "pages"),
        "icon.png": (encoded(paint(0, (48, 48))), "at least 128 px"),
        "dot.png": (encoded(paint(0, (1, 1))), "at least 128 px"),
        "thread.png": (encoded(paint(0, (2, 3000))), "at least 128 px"),
        "white.png": (encoded(Image.new("RGB", (300, 300), "white")), "blank"),
        "clear.png": (encoded(Image.new("RGBA", (300, 300))), "blank"),
    }


def unusable():
    whole = {kind: encoded(f.art(), kind) for kind in ("PNG", "JPEG", "WEBP", "TIFF", "BMP")}
    whole |= {"avif": f.avif(f.art()), "psd": f.psd(), "kra": f.krita()}
    progressive = f.jpeg(progressive=True)
    no_flat_picture = f.resource(0x421, bytes([0, 0, 0, 1, 0]))
    return {
        "float.tif": (f.tiff(np.ones((200, 200), np.float32)), "skipped", "8 or 16 bits"),
        "cover.clip": (b"CSFCHUNK", "skipped", "Clip Studio"),
        "photo.nef": (f.tiff(), "skipped", "raw file"),
        "lab.psd": (f.psd(mode=9), "skipped", "export a PNG"),
        "lean.psd": (f.psd(resources=no_flat_picture), "skipped", "Maximize Compatibility"),
        "lean.kra": (f.zipped({"mimetype": "application/x-krita"}), "skipped", "export a PNG"),
        "sketch.procreate": (f.zipped({"Document.archive": ""}), "skipped", "Procreate"),
        "letter.docx": (f.zipped({"word/document.xml": ""}), "skipped", "not a picture"),
        "._0.png": (b"\0\5\x16\7", "skipped", "not a picture"),
        "notes.txt": (b"hello", "skipped", "not a picture"),
        "phone.jpg": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "failed", "HEIC"),
        "empty.png": (b"", "failed", "empty"),
        "page.jpg": (b"<html>Not found</html>", "failed", "not a picture"),
        "huge.png": (claiming(20_000, 20_000), "failed", "limit is 300"),
        "ended.jpg": (f.jpeg()[:5000] + b"\xff\xd9", "failed", "cut short"),
        "ended-progressive.jpg": (progressive[:5000] + b"\xff\xd9", "failed", "cut short"),
        "cut-progressive.jpg": (progressive[:-300], "failed", "cut short"),
        **{
            f"cut-{kind}.{kind.lower()}": (data[: len(data) // 2], "failed", "cut short")
            for kind, data in whole.items()
        },
    }


@pytest.mark.parametrize("command", ["protect", "audit"])
def test_each_unusable_file_costs_one_reason(command, cli, art):
    expected = unusable()
    for name, (data, words) in only_for_audits().items():
        expected[name] = (data, "skipped", words) if command == "protect" else (data, "scored", "")
    for name, (data, _, _) in expected.items():
        (art / name).write_bytes(data)
    (art / ".dragon.png.icloud").write_bytes(b"bplist00")
    expected["dragon.png"] = b"", "failed", "not downloaded"
    result = cli(command, art, "--json")
    assert result.status == 1
    for name, (_, status, words) in expected.items():
        assert (name, result.files[name]["status"]) == (name, status)
        assert words in (result.files[name]["reason"] or "")
    if command == "protect":
        assert sorted(p.stem for p in Path("art-protected").iterdir()) == ["0", "1", "2"]


def readable():
    grey_corner = np.array(f.art())
    grey_corner[-32:] = 128
    trailer = np.random.default_rng(0).bytes(3000)
    return {
        "no end marker": f.jpeg()[:-2],
        "progressive, no end marker": f.jpeg(progressive=True)[:-2],
        "a trailer in place of the end": f.jpeg()[:-2] + bytes(8) + trailer,
        "ends in mid-grey": encoded(Image.fromarray(grey_corner), "JPEG"),
        "restart markers": f.jpeg(restart_marker_rows=1),
        "stray bytes": f.jpeg(b"\0\0\0"),
        "a profile's checksum": f.png(f.iccp(f.icc(2.2))[:-4] + bytes(4)),
        "no end chunk": f.png()[:-12],
    }


@pytest.mark.parametrize("name", readable())
def test_a_file_with_every_pixel_there_is_not_called_damaged(name):
    copy, _ = copy_of(readable()[name])
    assert np.abs(f.rgb(copy)[:100] - np.asarray(f.art(), int)[:100]).mean() < 6


@cache
def metadata_blocks():
    packet = f.xmp(f.CREDIT + '<iptc:CreatorContactInfo iptc:CiUrlWork="a"/>')
    records = f.iptc({80: f.NAME.encode(), 25: b"sky"})
    resources = f.resource(0x404, records) + f.resource(0x40B, b"https://example.org")
    details = {0x829A: (f.RATIONAL, struct.pack("<II", 1, 250)), 0xA430: f.NAME, 0xA005: {1: "R03"}}
    tags = {0x112: (f.SHORT, b"\6\0"), 0x11A: (f.RATIONAL, struct.pack("<II", 300, 1))}
    tags |= {0x11B: tags[0x11A], 0x13B: f.NAME, 0x8769: details, 0x8825: {1: "N"}}
    return {"exif": f.exif(tags), "xmp": packet, "photoshop": resources, "icc": f.icc(1.0, f.P3)}


@cache
def sound_files():
    exif, xmp, resources, profile = metadata_blocks().values()
    options = {"exif": b"Exif\0\0" + exif, "xmp": xmp, "icc_profile": profile}
    see_through = np.dstack([f.art(), f.oval()])
    return {
        "jpeg": f.jpeg(f.photoshop_segment(resources), **options),
        "progressive": f.jpeg(progressive=True),
        "png": f.png(f.iccp(profile), f.chunk(b"eXIf", exif), pixels=see_through),
        "webp": encoded(f.art(), "WEBP", **options),
        "avif": encoded(f.art(), "AVIF", speed=10, **options),
        "tiff": f.tiff(see_through, compression="lzw", iccprofile=profile, resolution=(72, 72)),
        "palette tiff": encoded(f.art().quantize(16), "TIFF"),
        "bmp": encoded(f.art(), "BMP"),
        "gif": encoded(f.art(), "GIF"),
        "psd": f.psd(see_through, layers=-2, resources=resources),
        "krita": f.krita(details="<a><full-name>Ada</full-name></a>"),
        "jxl": f.jxl(f.art()),
    }


EDITS = st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), min_size=1, max_size=4)


def damaged(data, edits, keep):
    changed = bytearray(data)
    for at, value in edits:
        changed[at % len(data)] = value
    return bytes(changed[: round(len(data) * keep)])


@pytest.mark.parametrize("name", sound_files())
@given(EDITS, st.sampled_from([1, 1, 1, 0.99, 0.5, 0.01]))
def test_a_damaged_file_gives_a_sound_copy_or_a_sentence(name, edits, keep):
    data = damaged(sound_files()[name], edits, keep)
    try:
        width, height = read.size(data)
        if width * height > 10**6:  # sound or not, it would be slow
            return
        copy, _ = copy_of(data, format="jpeg" if name == "avif" else None)
    except CoprGuardError as error:
        words = str(error)
        assert "export" in words or "not a picture" in words or "cut it" in words
    else:
        assert read.decode(copy).size == read.decode(data).size


@pytest.mark.parametrize("block", metadata_blocks())
@settings(max_examples=60)
@given(EDITS, st.sampled_from([1, 1, 0.9, 0.3]), st.sampled_from([None, "png"]))
def test_damaged_metadata_never_costs_the_picture(block, edits, keep, kind):
    body = damaged(metadata_blocks()[block], edits, keep)
    wrap = {"exif": f.exif_segment, "xmp": f.xmp_segment, "photoshop": f.photoshop_segment}
    segment = wrap[block](body) if block in wrap else f.segment(0xE2, b"ICC_PROFILE\0\1\1" + body)
    copy, _ = copy_of(f.jpeg(segment), format=kind)
    assert sorted(opened(copy).size) == sorted(f.SIZE)
    assert 0x8825 not in opened(copy).getexif()
    assert "damaged metadata" not in copy_of(copy)[1]


def no_memory():
    error = cv2.error("Insufficient memory")
    error.code = cv2.Error.StsNoMem
    return error


@pytest.mark.parametrize(
    ("error", "words"),
    [(no_memory(), "memory"), (MemoryError(), "memory"), (RecursionError("deep"), "unexpected")],
)
def test_whatever_one_file_raises_the_others_go_on(error, words, art):
    def function(seen):
        if seen.name == "1.png":
            raise error
        return seen.name

    first, second, third = batch.each_image(art, function, silent, "")
    assert (first, second.status, third) == ("0.png", "failed", "2.png")
    assert words in second.reason


def test_a_decoder_that_is_not_installed_costs_only_its_files(monkeypatch):
    data = f.jxl(f.art())
    monkeypatch.setitem(sys.modules, "pyjpegxl", None)
    monkeypatch.delitem(sys.modules, "coprguard_cli.images.formats.jxl", raising=False)
    with pytest.raises(CoprGuardError, match=r"JPEG XL cannot be read .* export a PNG"):
        read.decode(data)


def test_subfolders_are_entered_on_a_drive_with_no_file_numbers(art, monkeypatch):
    for name in ("one", "two"):
        (art / name).mkdir()
        (art / name / "a.png").touch()
    real = Path.stat

    def numberless(path, **options):
        return SimpleNamespace(st_dev=0, st_ino=0, st_mode=real(path, **options).st_mode)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", numberless)
        names = [found.name for found in find.find([art], exclude=[art / "two"])]
    assert names == ["0.png", "1.png", "2.png", "one/a.png"]


def test_advice_on_size_works_when_followed():
    strip = encoded(paint(0, (170, 16_400)), "BMP")
    with pytest.raises(CoprGuardError, match="use --format png"):
        copy_of(strip, format="webp")
    assert read.size(copy_of(strip, format="png")[0]) == (170, 16_400)
    with pytest.raises(CoprGuardError, match="use --max-size 171 or more"):
        copy_of(f.png(), max_size=150)
    assert read.size(copy_of(f.png(), max_size=171)[0]) == (171, 128)

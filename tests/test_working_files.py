"""Formats that are read but not written, and ZIPs of images."""

import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import archives, batch, kinds, read
from coprguard_cli.progress import silent
from tests import files as f
from tests.files import copy_of
from tests.helpers import ROOT, encoded, opened, paint, psnr

ART = np.asarray(f.art())


def heic(data, *options):
    Path("source.png").write_bytes(data)
    subprocess.run(["heif-enc", "-q", "90", *options, "-o", "made.heic", "source.png"], check=True)
    return Path("made.heic").read_bytes()


@pytest.mark.parametrize(
    "data",
    [
        f.psd(),
        f.psd(packed=False),
        f.psd(version=2, layers=3),
        f.psd(ART * np.uint16(257)),
        f.psd(np.dstack([ART, f.oval()]), layers=2),
        f.psd(~np.asarray(f.art().convert("CMYK")), mode=4),
        f.krita(),
        f.zipped(
            {"mergedimage.png": f.png(), "mimetype": "image/openraster"}, zipfile.ZIP_DEFLATED
        ),
        f.jxl(ART),
        f.jxl(f.levels(f.linear(ART)), transfer=imagecodecs.JPEGXL.TRANSFER_FUNCTION.LINEAR),
    ],
    ids=["psd", "raw", "psb", "16-bit", "selection", "cmyk", "kra", "ora", "jxl", "linear jxl"],
)
def test_a_working_file_gives_its_flat_picture_as_a_png(data):
    copy = opened(copy_of(data)[0])
    assert copy.format == "PNG"
    assert np.abs(np.asarray(copy, int) - ART).max() <= 1


def test_grey_and_indexed_photoshop_files():
    grey, indexed = f.art().convert("L"), f.art().quantize(256)
    palette = np.reshape(np.uint8(indexed.getpalette()), (256, 3)).T.tobytes()
    assert np.array_equal(opened(copy_of(f.psd(grey, mode=1))[0]), grey)
    copy, _ = copy_of(f.psd(indexed, mode=2, palette=palette))
    assert np.array_equal(opened(copy), indexed.convert("RGB"))


def test_a_photoshop_file_keeps_transparency_profile_and_printed_size():
    alpha, profile = f.oval()[..., None] | 128, f.icc(2.2, f.P3)
    over_white = np.rint(255 - (255 - ART) * (alpha / 255)).astype(np.uint8)
    resolution = struct.pack(">IHHIHH", 300 << 16, 1, 1, 300 << 16, 1, 1)
    resources = f.resource(0x3ED, resolution) + f.resource(0x40F, profile)
    copy, removed = copy_of(f.psd(np.dstack([over_white, alpha]), layers=-2, resources=resources))
    assert np.abs(np.asarray(opened(copy), int) - np.dstack([ART, alpha])).max() <= 1
    assert (opened(copy).info["icc_profile"], removed) == (profile, {"layers"})
    assert opened(copy).info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_a_layered_tiff_is_flattened():
    copy, removed = copy_of(f.tiff(extratags=[(37724, 7, 12, b"Adobe LAYERS", True)]))
    assert (b"LAYERS" in copy, removed) == (False, {"layers"})


@f.needs("cjxl")
@pytest.mark.parametrize("distance", ["0", "1"])
def test_jpeg_xl_with_a_profile_displays_the_same(distance):

    def in_srgb(data):
        image, screen = opened(data), ImageCms.createProfile("sRGB")
        stated = image.info.get("icc_profile")
        own = ImageCms.core.profile_frombytes(stated) if stated else screen
        return ImageCms.profileToProfile(image, own, screen)

    Path("a.png").write_bytes(f.png(f.iccp(f.icc(1.8, f.P3))))
    subprocess.run(["cjxl", "a.png", "a.jxl", "-e", "3", "-d", distance], check=True)
    copy, _ = copy_of(Path("a.jxl").read_bytes())
    error = np.asarray(in_srgb(copy), float) - in_srgb(Path("a.png").read_bytes())
    assert np.abs(error.mean(axis=(0, 1))).max() < 1.5


def test_jpeg_xl_keeps_credits_and_is_turned_once():
    tags = f.exif({0x13B: f.NAME, 0x112: (f.SHORT, b"\6\0"), 0x8825: {1: "N"}})
    photo = f.jpeg(f.exif_segment(tags))
    copy, removed = copy_of(imagecodecs.jpegxl_encode_jpeg(photo))
    assert psnr(f.art().transpose(Image.Transpose.ROTATE_270), opened(copy)) > 28
    assert (f.NAME.encode() in copy, removed) == (True, {"gps"})


@pytest.mark.parametrize("size", [(192, 144), (131, 150), (600, 129)])
@pytest.mark.parametrize("boxed", [False, True])
def test_an_animated_jpeg_xl_is_not_cut_to_its_first_frame(size, boxed):
    frames = np.stack([paint(0, size), paint(1, size)])
    still, loop = (
        imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1, usecontainer=boxed)
        for pixels in (frames[0], frames)
    )
    assert opened(copy_of(still)[0]).size == size
    with pytest.raises(UnsuitableError, match="animated"):
        copy_of(loop)


@f.needs("heif-enc")
def test_heic_becomes_a_jpeg_with_its_profile_and_credits():
    profile, tags = f.icc(2.2, f.P3), f.exif({0x13B: f.NAME, 0x8825: {1: "N"}})
    data = heic(f.png(f.iccp(profile), f.chunk(b"eXIf", tags)), "-t", "64")
    copy, removed = copy_of(data)
    assert (opened(copy).format, opened(copy).info["icc_profile"]) == ("JPEG", profile)
    assert psnr(ART, opened(copy)) > 29
    assert (f.NAME.encode() in copy, removed) == (True, {"gps", "preview"})
    assert kinds.copy_name(Path("made.heic")) == "made.jpg"


@f.needs("heif-enc")
def test_heic_with_transparency_or_ten_bits():
    copy, _ = copy_of(heic(f.png(pixels=np.dstack([ART, f.oval()]))))
    assert (opened(copy).format, kinds.copy_name(Path("made.heic"))) == ("PNG", "made.png")
    assert np.abs(f.oval().astype(int) - opened(copy).getchannel("A")).mean() < 1
    copy, removed = copy_of(heic(f.png(pixels=ART * np.uint16(257)), "-b", "10"))
    assert (psnr(ART, opened(copy)) > 29, removed) == (True, {"bit depth"})


def test_a_copy_is_named_for_its_format():
    Path("really.HEIC").write_bytes(f.jpeg())
    names = ["a.PSD", "a.kra", "a.jxl", "a.gif", "really.HEIC", "a.JPEG", "a.tiff", "download"]
    expected = [*["a.png"] * 4, "really.jpg", "a.JPEG", "a.tiff", "download"]
    assert [kinds.copy_name(Path(name)) for name in names] == expected
    assert [kinds.copy_name(Path(name), "jpeg") for name in ("a.psd", "a.JPEG")] == [
        "a.jpg",
        "a.JPEG",
    ]


def test_a_working_file_is_paired_with_its_export():
    names = ["a.psd", "A.png", "b.clip", "b.clip.jpg", "c.kra", "sub/c.png", "d.gif", "d.png"]
    pairs = {Path("a.psd"): Path("A.png"), Path("b.clip"): Path("b.clip.jpg")}
    assert kinds.exports(map(Path, names)) == pairs


def test_an_ordinary_picture_imports_no_rarer_decoder():
    Path("a.jpg").write_bytes(f.jpeg())
    program = (
        "import sys; from coprguard_cli.images import batch, convert, read, write;"
        "write.encode(convert.for_copy(read.decode(open(sys.argv[1], 'rb').read())));"
        "print({'pi_heif', 'pyjpegxl', 'tifffile', 'imagecodecs._avif'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, Path("a.jpg").resolve()]
    assert subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout == "set()\n"


def outcomes(path):
    return {o.name: o for o in batch.each_image(path, lambda seen: seen, silent, "")}


def test_a_zip_is_read_like_a_folder_and_nothing_is_unpacked():
    members = {"set/b.png": f.png(), "../a.jpg": f.jpeg(), "set/b.txt": "a caption"}
    members |= {"__MACOSX/set/b.png": f.png(), "set/": "", "inner.zip": f.zipped({}), "x.clip": "C"}
    Path("set.zip").write_bytes(f.zipped(members, zipfile.ZIP_DEFLATED))
    found = outcomes("set.zip")
    seen = found["set.zip/set/b.png"]
    assert (seen.folder, seen.sha256) == (Path.cwd() / "set.zip/set", batch.sha256(f.png()))
    assert batch.load(seen.source) == f.png()
    assert batch.load(found["set.zip/../a.jpg"].source) == f.jpeg()
    assert not found["set.zip/set/b.txt"].is_picture
    assert not found["set.zip/__MACOSX/set/b.png"].is_picture
    assert "inside a ZIP" in found["set.zip/inner.zip"].reason
    assert "Clip Studio" in found["set.zip/x.clip"].reason
    assert [path.name for path in Path.cwd().parent.rglob("*.*g")] == []


@pytest.mark.parametrize(
    ("limit", "value", "name", "words"),
    [
        ("MOST_MEMBERS", 1, "set.zip", "files"),
        ("MOST_BYTES", 1000, "set.zip", "GB"),
        ("MOST_MEMBER_BYTES", 20_000, "set.zip/a.png", "the limit for a file"),
    ],
)
def test_a_zip_over_a_limit_says_so(limit, value, name, words, monkeypatch):
    Path("set.zip").write_bytes(f.zipped({"a.png": f.png(), "b.jpg": f.jpeg()}))
    monkeypatch.setattr(archives, limit, value)
    assert words in outcomes("set.zip")[name].reason


def test_a_damaged_locked_or_lying_zip_costs_only_its_own_files():
    sound = f.zipped({"a.png": f.png(), "b.jpg": f.jpeg()}, zipfile.ZIP_DEFLATED)
    entry = sound.index(b"PK\1\2")
    changed = {
        "cut": sound[:-40],
        "flipped": sound[:500] + b"\0\0" + sound[502:],
        "locked": sound[: entry + 8] + b"\1" + sound[entry + 9 :],
        "lying": sound[: entry + 24] + struct.pack("<I", 100) + sound[entry + 28 :],
        "bzip2": f.zipped({"a.png": f.png()}, zipfile.ZIP_BZIP2),
    }
    for name, data in changed.items():
        Path(f"{name}.zip").write_bytes(data)
    found = outcomes(".")
    assert "damaged" in found["cut.zip"].reason
    assert "unusual" in found["bzip2.zip/a.png"].reason
    for name, words in {"flipped": "damaged", "locked": "password", "lying": "damaged"}.items():
        assert words in found[f"{name}.zip/a.png"].reason
        assert found[f"{name}.zip/b.jpg"].size == f.SIZE


def test_working_files_are_protected_and_their_copies_are_found_in_a_zip(cli, key):
    Path("art").mkdir()
    Path("art/a.psd").write_bytes(f.psd(paint(0)))
    Path("art/b.kra").write_bytes(f.krita(encoded(paint(1))))
    Path("art/c.jxl").write_bytes(f.jxl(paint(2)))
    Path("art/d.avif").write_bytes(f.avif(np.asarray(paint(3)) * np.uint16(4), 10, 9, 13))
    assert cli("protect", "art").status == 0
    names = sorted(path.name for path in Path("art-protected").iterdir())
    assert names == ["a.png", "b.png", "c.png", "d.avif"]
    assert read.decode(Path("art-protected/d.avif").read_bytes()).depth == 10
    shutil.make_archive("set", "zip", "art-protected")
    files = cli("audit", "set.zip", "--json").files
    assert [files[f"set.zip/{name}"]["flagged"] for name in names] == [True] * 4

"""A copy displays as its original does, in every format."""

import base64
import os
import shutil
import struct
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

from coprguard_cli.images import batch, read, write
from coprguard_cli.statistics.agreement import DETECTED
from tests import files as f
from tests.files import copy_of
from tests.helpers import encoded, mark, opened, p_value, paint, psnr

FORMATS = [None, "png", "jpeg", "webp", "avif"]
CELL, COLUMNS = 200, 12
WIDE_CHROMATICITIES = struct.pack(">8I", 31270, 32900, 70800, 29200, 17000, 79700, 13100, 4600)


def colourful():
    """Smooth, so that a lossy format changes little, and vivid, so that a wrong space shows."""
    spots = np.random.default_rng(0).integers(20, 236, (3, 4, 3), np.uint8)
    return Image.fromarray(cv2.resize(spots, f.SIZE, interpolation=cv2.INTER_LINEAR))


def gamma(value):
    return f.chunk(b"gAMA", struct.pack(">I", value))


def cicp(primaries, transfer):
    return f.chunk(b"cICP", bytes([primaries, transfer, 0, 1]))


@cache
def originals():
    art, grey = colourful(), colourful().convert("L")
    light, hdr, quick = f.levels(f.linear(art)), f.pq(art), {"quality": 90, "speed": 10}
    bright = f.chunk(b"cLLI", struct.pack(">II", 4000_0000, 400_0000))
    return {
        "plain": f.png(pixels=art),
        "gamma 1.8": f.png(gamma(55556), pixels=art),
        "gamma 1.8, grey": f.png(gamma(55556), pixels=grey),
        "gamma 2.2": f.png(gamma(45455), pixels=art),
        "gamma under sRGB": f.png(f.chunk(b"sRGB", b"\0"), gamma(100000), pixels=art),
        "linear by gamma": f.png(gamma(100000), pixels=light),
        "linear by profile": f.png(f.iccp(f.icc(1.0, f.P3)), pixels=light),
        "linear, 8 bits": f.png(f.iccp(f.icc(1.0)), pixels=f.levels(f.linear(art), 8)),
        "chromaticities": f.png(gamma(45455), f.chunk(b"cHRM", WIDE_CHROMATICITIES), pixels=art),
        "P3 by cICP": f.png(cicp(12, 13), pixels=art),
        "Rec. 709 by cICP": f.png(cicp(1, 1), pixels=art),
        "cICP over a profile": f.png(cicp(9, 13), f.iccp(f.icc(1.8)), pixels=art),
        "PQ PNG": f.png(cicp(9, 16), pixels=f.levels(hdr)),
        "PQ PNG, bright": f.png(cicp(9, 16), bright, pixels=f.levels(hdr)),
        "grey profile": f.png(f.iccp(f.icc(1.8, None)), pixels=grey),
        "grey with alpha": f.png(f.iccp(f.icc(1.8, None)), pixels=np.dstack([grey, f.oval()])),
        "grey JPEG, RGB profile": encoded(grey, "JPEG", quality=95, icc_profile=f.icc(1.8)),
        "grey PNG, RGB profile": f.png(f.iccp(f.icc(1.8)), pixels=grey),
        "RGB PNG, grey profile": f.png(f.iccp(f.icc(1.8, None)), pixels=art),
        "AVIF with alpha": f.avif(np.dstack([art, f.oval()]), 8, 12, 13),
        "CMYK JPEG": encoded(art.convert("CMYK"), "JPEG", quality=95),
        "GIF": encoded(art, "GIF"),
        "broken profile": f.png(f.iccp(f.icc(1.8, f.P3))[:-4] + bytes(4), pixels=art),
        "P3 JPEG": encoded(art, "JPEG", quality=95, icc_profile=f.icc(2.2, f.P3)),
        "P3 WebP": encoded(art, "WEBP", quality=95, icc_profile=f.icc(2.2, f.P3)),
        "P3 AVIF": encoded(art, "AVIF", icc_profile=f.icc(2.2, f.P3), **quick),
        "grey AVIF": encoded(grey, "AVIF", icc_profile=f.icc(1.8, None), **quick),
        "Rec. 2020 AVIF": f.avif(art, 8, 9, 13),
        "Rec. 709 AVIF": f.avif(art, 8, 1, 1),
        "Rec. 601 AVIF": f.avif(art, 8, 6, 6),
        "gamma 2.8 AVIF": f.avif(art, 8, 5, 5),
        "10-bit Rec. 2020 AVIF": f.avif(f.levels(np.asarray(art) / 255, 10), 10, 9, 14),
        "12-bit linear AVIF": f.avif(f.levels(f.linear(art), 12), 12, 1, 8),
        "PQ AVIF": f.avif(f.levels(hdr, 10), 10, 9, 16),
        "HLG AVIF": f.avif(f.levels(np.asarray(art) / 340, 10), 10, 9, 18),
        "cropped AVIF": f.cropped_avif(140, 130, art),
        **{
            f"{kind} turned {code}": encoded(art, kind, exif=b"Exif\0\0" + f.turned(code), **quick)
            for kind, codes in {"JPEG": [6], "PNG": [8], "WEBP": [6], "AVIF": [2, 5, 6, 7]}.items()
            for code in codes
        },
        "turned in a text chunk": f.png(f.raw_profile("exif", f.turned(6)), pixels=art),
    }


def as_chromium_shows(files):
    """A square of the screen for each file."""
    rows = -(-len(files) // COLUMNS)
    cells = "".join(
        f'<img src="data:image/png;base64,{base64.b64encode(data).decode()}" style="position:'
        f'absolute;left:{i % COLUMNS * CELL}px;top:{i // COLUMNS * CELL}px">'
        for i, data in enumerate(files)
    )
    Path("page.html").write_text(f"<body>{cells}")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --hide-scrollbars --force-color-profile=srgb "
        f"--user-data-dir=profile --screenshot=page.png --window-size={COLUMNS * CELL},"
        f"{(rows + 1) * CELL}"
    ).split()
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    page = Path("page.html").resolve().as_uri()
    subprocess.run([shutil.which("chromium"), *flags, page], capture_output=True, check=True)
    screen = np.asarray(Image.open("page.png").convert("RGB"), float)
    places = (divmod(i, COLUMNS) for i in range(len(files)))
    return [screen[row * CELL :, column * CELL :][:CELL, :CELL] for row, column in places]


@f.needs("chromium")
def test_chromium_shows_every_copy_like_its_original():
    files = {
        (name, kind): data if kind == "original" else copy_of(data, format=kind)[0]
        for name, data in originals().items()
        for kind in ["original", *FORMATS]
    }
    shown = dict(zip(files, as_chromium_shows(list(files.values())), strict=True))

    def levels_apart(one, other):
        return np.abs(shown[one] - shown[other]).sum() / (3 * f.SIZE[0] * f.SIZE[1])

    apart = {key: round(levels_apart(key, (key[0], "original")), 1) for key in shown}
    assert {key: levels for key, levels in apart.items() if levels > 3} == {}
    assert all(shown[name, "original"][:128, :128].mean() < 230 for name in originals())
    for name in ("gamma 1.8", "P3 by cICP", "P3 JPEG", "Rec. 2020 AVIF"):  # the check can fail
        assert levels_apart((name, "original"), ("plain", "original")) > 5


@pytest.mark.parametrize("name", ["linear by gamma", "linear, 8 bits", "12-bit linear AVIF"])
def test_linear_light_is_read_in_the_tones_that_are_displayed(name):
    assert np.abs(batch.view_of(originals()[name]).astype(int) - colourful()).mean() < 2


@pytest.mark.parametrize(
    ("name", "most"), [("linear by profile", 2), ("linear, 8 bits", 0), ("PQ PNG", 8)]
)
def test_recoded_samples_are_written_back_as_they_were(name, most):
    before = imagecodecs.png_decode(originals()[name])
    after = imagecodecs.png_decode(copy_of(originals()[name])[0])
    assert after.dtype == before.dtype
    assert np.abs(after.astype(int) - before).max() <= most


def test_the_mark_is_no_louder_in_linear_light():
    art = np.asarray(paint())
    ordinary = mark(f.png(pixels=art * np.uint16(257))).data
    light = mark(f.png(f.iccp(f.icc(1.0)), pixels=f.levels(f.linear(art)))).data
    stored = imagecodecs.png_decode(light) / 65535
    shown = 255 * np.where(stored < 0.0031308, 12.92 * stored, 1.055 * stored ** (1 / 2.4) - 0.055)
    assert psnr(art, shown) == pytest.approx(
        psnr(art, imagecodecs.png_decode(ordinary) / 257), abs=1
    )
    assert p_value(Image.fromarray(np.rint(shown).astype(np.uint8))) <= DETECTED


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_a_profile_is_kept_byte_for_byte(kind):
    profile = f.icc(2.2, f.P3)
    copy, _ = copy_of(encoded(f.art(), kind, icc_profile=profile, speed=10))
    assert opened(copy).info["icc_profile"] == profile


def test_a_bitmap_keeps_its_profile_and_transparency():
    profile, pixels = f.icc(2.2, f.P3), np.dstack([f.art(), f.oval() | 128])
    bitmap = write.encode(replace(read.decode(f.png(f.iccp(profile), pixels=pixels)), format="BMP"))
    copy, removed = copy_of(bitmap)
    assert np.array_equal(opened(copy), pixels)
    assert (opened(copy).format, copy.endswith(profile), removed) == ("BMP", True, set())


def test_adobe_rgb_that_exif_states_becomes_a_profile():
    stated = f.exif({0x8769: {0xA001: (f.SHORT, b"\xff\xff"), 0xA005: {1: "R03"}}})
    copy, _ = copy_of(f.jpeg(f.exif_segment(stated)))
    profile = ImageCms.core.profile_frombytes(opened(copy).info["icc_profile"])
    assert profile.green_colorant[0] == pytest.approx((0.2053, 0.6257, 0.0609), abs=0.001)


@pytest.mark.parametrize(("kind", "bits"), [(None, 10), ("png", 16), ("jpeg", 8)])
def test_a_deep_avif_keeps_its_depth_where_the_format_can(kind, bits):
    copy, removed = copy_of(originals()["PQ AVIF"], format=kind)
    after = read.decode(copy)
    assert (after.depth, after.space.code_points) == (bits, (9, 16))
    assert removed == ({"bit depth"} if bits == 8 else set())


def test_a_lossless_avif_stays_lossless():
    copy, _ = copy_of(f.avif(f.art(), level=100))
    assert np.array_equal(opened(copy), f.art())

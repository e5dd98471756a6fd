import io
import struct
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, JpegImagePlugin

from coprguard_cli.images import batch, read, write
from coprguard_cli.images.formats import png
from coprguard_cli.images.picture import Picture
from coprguard_cli.progress import silent
from coprguard_cli.statistics.agreement import DETECTED
from tests import files as f
from tests.helpers import encoded, mark, opened, p_value, paint, psnr

T = Image.Transpose
STORED_AS = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE}
STORED_AS |= {6: T.ROTATE_90, 7: T.TRANSVERSE, 8: T.ROTATE_270}


def with_alpha(image):
    alpha = np.tile(np.clip(np.arange(image.width) * 4 - 120, 0, 255), (image.height, 1))
    image.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    return image


def deep(mode):
    pixels = np.asarray(paint().convert(mode)).astype(np.uint16) * 256
    return pixels + np.random.default_rng(0).integers(256, size=pixels.shape, dtype=np.uint16)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("PNG", "RGB", {"compress_level": 1}),
        ("PNG", "L", {"optimize": True}),
        ("JPEG", "RGB", {"quality": 70}),
        ("JPEG", "L", {"quality": 90}),
        ("JPEG", "CMYK", {"quality": 92}),
        ("WEBP", "RGB", {"quality": 85}),
        ("AVIF", "RGB", {"quality": 80, "speed": 10}),
        ("TIFF", "RGB", {}),
        ("TIFF", "CMYK", {}),
        ("BMP", "RGB", {}),
    ],
)
def test_the_same_kind_of_file_comes_back(kind, mode, options):
    data = encoded(paint().convert(mode), kind, **options)
    output = mark(data).data
    before, after = opened(data), opened(output)
    assert (after.format, after.mode, after.size) == (kind, mode, before.size)
    assert len(output) < 1.25 * len(data)
    assert kind == "PNG" or len(output) > 0.8 * len(data)  # a smaller PNG has lost nothing
    assert psnr(before.convert("RGB"), after.convert("RGB")) > 35
    assert p_value(after.convert("RGB")) <= DETECTED


@pytest.mark.parametrize(("subsampling", "progressive"), [(0, True), (1, False), (2, False)])
def test_a_jpeg_keeps_its_quality(subsampling, progressive):
    data = encoded(paint(), "JPEG", quality=83, subsampling=subsampling, progressive=progressive)
    after = opened(mark(data).data)
    assert after.quantization == opened(data).quantization
    assert JpegImagePlugin.get_sampling(after) == subsampling
    assert ("progressive" in after.info) == progressive


@pytest.mark.parametrize(
    ("kind", "options"), [("WEBP", {"lossless": True}), ("TIFF", {"compression": "tiff_lzw"})]
)
def test_lossless_stays_lossless(kind, options):
    after = opened(f.copy_of(encoded(paint(), kind, **options))[0])
    assert np.array_equal(after, paint())
    assert after.info.get("compression") == options.get("compression")


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [*(("JPEG", code) for code in STORED_AS), ("TIFF", 6), ("PNG", 8), ("AVIF", 6)],
)
def test_the_mark_is_made_on_the_upright_picture(kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    quality = {} if kind == "TIFF" else {"quality": 95}
    data = encoded(paint().transpose(STORED_AS[orientation]), kind, exif=exif, **quality)
    shown = ImageOps.exif_transpose(opened(mark(data).data))
    assert psnr(paint(), shown) > 32
    assert p_value(shown.convert("RGB")) <= DETECTED


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGB"), ("PNG", "L"), ("TIFF", "RGB")])
def test_alpha_is_kept(kind, mode):
    before = np.array(with_alpha(paint().convert(mode)))
    after = np.array(opened(mark(encoded(Image.fromarray(before), kind)).data))
    assert np.array_equal(after[..., -1], before[..., -1])
    assert not np.array_equal(after, before)


def test_palette_transparency_becomes_alpha():
    before = with_alpha(paint()).quantize(200, Image.Quantize.FASTOCTREE)
    after = opened(mark(encoded(before)).data)
    assert np.array_equal(after.getchannel("A"), before.convert("RGBA").getchannel("A"))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("write", [imagecodecs.png_encode, f.tiff])
def test_sixteen_bits_keep_their_low_bytes(mode, write):
    before = deep(mode)
    after = imagecodecs.imread(mark(bytes(write(before))).data)
    assert (after.dtype, after.shape) == (np.uint16, before.shape)
    assert len(np.unique(after & 255)) == 256
    assert 38 < psnr(before / 257, after / 257) < 50


@pytest.mark.parametrize(
    "data",
    [
        f.tiff(np.moveaxis(np.array(paint()), 2, 0), photometric="rgb", planarconfig="separate"),
        encoded(paint().quantize(256), "TIFF"),
        encoded(paint(), "TIFF", compression="jpeg", quality=98),
    ],
    ids=["planar", "palette", "jpeg"],
)
def test_other_tiff_layouts_look_the_same(data):
    assert psnr(opened(data).convert("RGB"), opened(mark(data).data)) > 38


@given(
    st.integers(200, 420),
    st.integers(200, 420),
    st.sampled_from(["L", "LA", "RGB", "RGBA"]),
    st.sampled_from(["PNG", "TIFF"]),
)
def test_any_size_and_mode_comes_back_marked(width, height, mode, kind):
    before = paint(width % 7, (width, height)).convert(mode)
    after = opened(mark(encoded(before, kind)).data)
    assert (after.size, after.mode) == (before.size, mode)
    assert psnr(before, after) > 38
    assert p_value(after) <= DETECTED


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "avif"])
def test_web_copies_are_resized_before_marking(kind, cli, key):
    Path("art").mkdir()
    with_alpha(paint(1, (1200, 900))).save("art/big.tif")
    Path("art/deep.png").write_bytes(imagecodecs.png_encode(deep("RGB")))
    paint(2).convert("CMYK").save("art/print.jpg", quality=95)
    files = cli("protect", "art", "--max-size", 400, "--format", kind, "--json").files
    outputs = {name: Image.open(file["output"]) for name, file in files.items()}
    assert {image.format for image in outputs.values()} == {kind.upper()}
    assert (outputs["big.tif"].size, outputs["deep.png"].size) == ((400, 300), (384, 288))
    assert outputs["print.jpg"].mode == "RGB"
    assert cli("audit", "art-protected", "--json").json["detection_ratio"] == 1


def test_a_turned_jpeg_is_stored_upright_with_nothing_coarser():
    tables = [list(range(1, 65)), [9] * 64]
    data = f.jpeg(
        f.exif_segment(f.turned(6)), quality=-1, qtables=tables, subsampling=1, dpi=(9, 5)
    )
    after = opened(f.copy_of(data)[0])
    assert (after.size, after.info["dpi"], dict(after.getexif())) == ((144, 192), (5, 9), {})
    assert after.quantization[0] == np.reshape(tables[0], (8, 8)).T.ravel().tolist()
    assert JpegImagePlugin.get_sampling(after) == 0


def test_a_jpeg_with_chroma_halved_downwards_loses_no_more():
    data = imagecodecs.jpeg_encode(np.array(f.art()), 90, subsampling="440")
    assert JpegImagePlugin.get_sampling(opened(f.copy_of(data)[0])) == 0


def test_a_ycck_jpeg_keeps_its_black():
    inks = np.dstack([f.art(1), f.art().convert("L")])
    data = bytes(imagecodecs.jpeg_encode(inks, 85, colorspace="cmyk", outcolorspace="ycck"))
    before, after = (np.asarray(opened(file))[..., 3] for file in (data, f.copy_of(data)[0]))
    assert psnr(before, after) > 50


@pytest.mark.parametrize("progressive", [False, True])
def test_grain_can_be_saved_as_jpeg(progressive):
    grain = np.random.default_rng(0).integers(2, size=(400, 400, 3), dtype=np.uint8) * np.uint8(255)
    picture = Picture(grain, None, "JPEG")
    if progressive:
        encoding = {"qtables": [[1] * 64], "subsampling": 0, "progressive": True}
        picture = replace(picture, encoding=encoding)
    assert psnr(grain, opened(write.encode(picture))) > 25


def test_a_webp_with_the_first_mark_is_read_the_way_it_was_marked():
    older = f.xmp(attributes='xmlns:c="urn:coprguard:xmp:1" c:KeyFingerprint="0"')
    for packet, size in [(older, (144, 192)), (f.xmp(), (192, 144))]:
        assert read.decode(encoded(f.art(), "WEBP", exif=f.turned(6), xmp=packet)).size == size


def retagged(data, tag, old, new):
    before, after = (struct.pack("<HHIH", tag, 3, 1, value) for value in (old, new))
    return data.replace(before, after, 1)


def test_a_palette_tiff_keeps_its_alpha():
    indexed, alpha = f.art().quantize(256), f.oval() | 128
    colours = np.reshape(indexed.getpalette(), (256, 3)).T.ravel().astype(np.uint16) * 257
    options = {"planarconfig": "contig", "extrasamples": ["unassalpha"], "byteorder": "<"}
    data = f.tiff(
        np.dstack([indexed, alpha]), extratags=[(320, "H", 768, colours, True)], **options
    )
    copy, _ = f.copy_of(retagged(data, 262, 1, 3))
    assert np.array_equal(opened(copy), np.dstack([indexed.convert("RGB"), alpha]))


def old_style_jpeg_tiff():
    data = f.jpeg(subsampling=2)
    scan = data.index(b"\xff\xda") + 14
    tags = {256: 192, 257: 144, 258: 8, 259: 6, 262: 6, 273: 8 + scan, 277: 3, 278: 144}
    tags |= {279: len(data) - scan, 512: 1, 513: 8, 514: scan}
    data += bytes(len(data) % 2)
    table = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + b"\x0c\0" + table + bytes(4)


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (encoded(f.art().convert("1"), "TIFF", compression="group4"), f.art().convert("1")),
        (encoded(f.art().convert("1")), f.art().convert("1")),
        (encoded(f.art().convert("1"), "BMP"), f.art().convert("1")),
        (encoded(f.art().quantize(4), bits=2), f.art().quantize(4)),
        (f.tiff(np.asarray(f.art().convert("L")) // 17, bitspersample=4), f.art().convert("L")),
        (f.tiff(np.asarray(f.art()) * np.uint16(16), bitspersample=12), f.art()),
        (encoded(f.art().convert("YCbCr"), "TIFF", compression="tiff_lzw"), f.art()),
        (encoded(f.art().convert("LAB"), "TIFF"), f.art()),
        (old_style_jpeg_tiff(), f.art()),
    ],
    ids=["fax", "1-bit png", "1-bit bmp", "2-bit", "4-bit", "12-bit", "ycbcr", "lab", "old jpeg"],
)
def test_rarer_depths_and_colour_models_look_the_same(data, shown):
    assert np.abs(f.rgb(f.copy_of(data)[0]) - np.asarray(shown.convert("RGB"), int)).mean() < 9


def test_a_saved_selection_is_not_transparency():
    data = f.tiff(np.dstack([f.art(), f.oval()]), extrasamples=["unspecified"])
    copy, removed = f.copy_of(data)
    page = tifffile.TiffFile(io.BytesIO(copy)).pages.first
    assert (page.extrasamples, removed) == ((0,), set())
    assert np.array_equal(page.asarray(), np.dstack([f.art(), f.oval()]))
    copy, removed = f.copy_of(data, format="jpeg")
    assert (psnr(f.art(), opened(copy)) > 33, removed) == (True, {"extra channels"})


def test_a_picture_with_no_suffix_is_known_by_its_content():
    for name, data in {"scan": f.tiff(), "sketch": encoded(f.art(), "BMP"), "BMW": b"BMW"}.items():
        Path(name).write_bytes(data)
    assert [read.may_be_picture(Path(name)) for name in ("scan", "sketch", "BMW")] == [1, 1, 0]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_larger_pixels_leave_the_view_as_it_is(kind):
    Path("a").write_bytes(encoded(paint(0, (1700, 1600)), kind, compress_level=1))
    plain, larger = (next(batch.each_image("a", lambda s: s, silent, "", n)) for n in (None, 768))
    assert np.array_equal(plain.view, larger.view)
    assert (larger.size, larger.pixels.shape) == ((1700, 1600), (768, 816, 3))


def test_a_png_is_encoded_slowly_only_where_that_makes_it_smaller():
    noise = np.random.default_rng(0).normal(128, 20, (288, 384, 3)).astype(np.uint8)
    grain = cv2.GaussianBlur(noise, (0, 0), 1)
    painted, dotted = (
        Picture(p, None, "PNG") for p in (grain, np.tile(grain[:8, :8], (36, 48, 1)))
    )
    assert not png.is_worth_effort(painted)
    assert len(write.encode(painted)) <= len(png.encode(painted, thorough=True))
    assert len(write.encode(dotted)) < len(png.encode(dotted, thorough=False)) / 10

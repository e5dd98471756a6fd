import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, JpegImagePlugin

from coprguard_cli.statistics.agreement import DETECTED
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


def as_tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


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
    after = opened(mark(encoded(paint(), kind, **options)).data)
    assert np.array_equal(after, opened(mark(encoded(paint())).data))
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
@pytest.mark.parametrize("write", [imagecodecs.png_encode, as_tiff])
def test_sixteen_bits_keep_their_low_bytes(mode, write):
    before = deep(mode)
    after = imagecodecs.imread(mark(bytes(write(before))).data)
    assert (after.dtype, after.shape) == (np.uint16, before.shape)
    assert len(np.unique(after & 255)) == 256
    assert 38 < psnr(before / 257, after / 257) < 50


@pytest.mark.parametrize(
    "data",
    [
        as_tiff(np.moveaxis(np.array(paint()), 2, 0), photometric="rgb", planarconfig="separate"),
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

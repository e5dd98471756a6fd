import hashlib
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from coprguard_cli.images import batch
from coprguard_cli.images.drawing import drawn
from coprguard_cli.images.picture import Picture
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark import private, render
from coprguard_cli.matching import reference
from tests.helpers import ROOT, encoded, fixed_key, mark, opened, paint

GOLDEN = ROOT / "tests" / "golden" / "mark-2"
SIDE = 800
BORDER_ROW = 20


def sketch(mode, ground, fills, ink):
    """Outlined blobs inside a ruled frame."""
    chance, page = np.random.default_rng(5), Image.new(mode, (2 * SIDE, 2 * SIDE), ground)
    pen = ImageDraw.Draw(page)
    for number in range(24):
        corner, size = chance.uniform(150, 1100, 2), chance.uniform(80, 350, 2)
        pen.ellipse([*corner, *(corner + size)], fills[number % len(fills)], ink, 7)
    pen.rectangle([2 * BORDER_ROW] * 2 + [2 * (SIDE - BORDER_ROW)] * 2, outline=ink, width=8)
    return page.reduce(2)


def screentone():
    rows, columns = np.ogrid[:SIDE, :SIDE]
    screen = 128 + 110 * np.cos(rows * 0.8) * np.cos(columns * 0.8)
    return Image.fromarray(np.array(sketch("L", 255, [150, 255, 190], 0)) > screen).convert("L")


def flag():
    image = Image.new("RGB", (600, 400), (40, 90, 160))
    ImageDraw.Draw(image).rectangle((280, 200, 310, 230), (220, 200, 60))
    return image


ART = {
    "painting": lambda: paint(1, (900, 600)),
    "cel": lambda: sketch("RGB", "white", ["pink", "teal", "gold", "grey"], "black"),
    "line": lambda: sketch("RGB", "white", ["white"], "black"),
    "one bit": lambda: sketch("L", 255, [255], 0).convert("1", dither=Image.Dither.NONE),
    "ink on a clear layer": lambda: sketch("RGBA", (0, 0, 0, 0), [None], "black"),
    "screentone": screentone,
    "pixel art": lambda: paint(2, (48, 48)).quantize(16).resize((480, 480)),
    "nearly blank": flag,
    "gradient": lambda: Image.linear_gradient("L").resize((600, 400)),
}


@cache
def protected(kind):
    data = encoded(ART[kind](), compress_level=1)
    copy = mark(data)
    return data, copy, private.signs(fixed_key().seed, hashlib.sha256(data).hexdigest(), copy.shape)


def shown(data):
    return batch.view_of(data, None)


def features(copy, pixels, edit=lambda image: image):
    """After a site's resize and JPEG, read against the ledger's reference."""
    image = edit(Image.fromarray(pixels))
    posted = encoded(
        image.resize((image.width * 4 // 5, image.height * 4 // 5)), "JPEG", quality=80
    )
    kept = reference.pixels(copy.reference)
    aligned = np.array(opened(posted).resize(kept.shape[1::-1]))
    return private.Layer(kept, copy.shape).repost_features(aligned)


@pytest.mark.parametrize("kind", ART)
def test_every_kind_of_art_is_protected_and_its_reposts_are_read(kind):
    data, copy, signs = protected(kind)
    assert "reposts" in copy.shows
    assert private.z(signs, features(copy, shown(copy.data))) > 7
    assert private.z(signs, features(copy, shown(data))) < 3.5


@pytest.mark.parametrize("kind", ["painting", "cel", "line", "one bit", "screentone"])
def test_nothing_grows_a_halo_and_flat_colour_and_grey_stay(kind):
    data, copy, _ = protected(kind)
    before, after = shown(data), shown(copy.data).astype(int)
    wide, square = np.ones((5, 5), np.uint8), np.ones((3, 3), np.uint8)
    assert np.maximum(after - cv2.dilate(before, wide), cv2.erode(before, wide) - after).max() <= 4
    flat = ~cv2.morphologyEx(before, cv2.MORPH_GRADIENT, square).any(axis=2)
    assert np.array_equal(after[flat], before[flat])
    assert not np.ptp(after, axis=2)[cv2.dilate(np.ptp(before, axis=2), square) == 0].any()


def test_cel_shading_gains_no_tint():
    data, copy, _ = protected("cel")
    before, after = (
        cv2.GaussianBlur(cv2.cvtColor(shown(d) / np.float32(255), cv2.COLOR_RGB2Lab), (0, 0), 2)
        for d in (data, copy.data)
    )
    wide = np.ones((5, 5), np.uint8)
    outside = np.maximum(after - cv2.dilate(before, wide), cv2.erode(before, wide) - after)
    assert np.quantile(outside[..., 1:].max(axis=2), 0.999) <= 2


def test_a_ruled_line_stays_straight():
    ink = 255.0 - shown(protected("line")[1].data)[BORDER_ROW - 6 : BORDER_ROW + 10, 60:-60, 0]
    middle = np.arange(len(ink)) @ ink / ink.sum(axis=0)
    assert 0 < middle.std() < 0.05


def test_screentone_is_told_from_paint_and_its_dots_stay_in_place():
    data, copy, _ = protected("screentone")
    masks = private.Layer(shown(data), copy.shape).masks
    inside = cv2.resize(cv2.erode(masks.dots, np.ones((5, 5))), copy.shape) == 1
    assert (masks.drawing, inside.mean() > 0.05) == (1, True)
    assert np.abs(shown(copy.data).astype(int) - shown(data))[inside].max() < 20


def test_a_copy_that_version_2_made_is_still_read():
    original, copy = ((GOLDEN / f"{name}.png").read_bytes() for name in ("original", "copy"))
    layer = private.Layer(shown(original), (400, 400))
    signs = private.signs(Seed.public("fixed"), hashlib.sha256(original).hexdigest(), (400, 400))
    found = layer.repost_features(shown(copy))
    grids = zip(*(private.grids(values, layer.shape) for values in (signs, found)), strict=True)
    assert min(private.z(ours.ravel(), found.ravel()) for ours, found in grids) > 5


def test_only_a_nearly_blank_picture_has_its_flat_colour_moved():
    data, copy, _ = protected("nearly blank")
    assert np.abs(shown(copy.data).astype(int) - shown(data))[:195].max() == 1
    assert copy.weak


def test_transparency_moves_only_if_the_drawing_lies_in_it():
    sticker = ImageOps.expand(ART["cel"]().convert("RGBA"), 30, (0, 0, 0, 0))
    after = opened(mark(encoded(sticker, compress_level=1)).data)
    assert np.array_equal(after.getchannel("A"), sticker.getchannel("A"))
    before, after = (
        np.array(opened(d))[..., 3]
        for d in (protected("ink on a clear layer")[0], protected("ink on a clear layer")[1].data)
    )
    assert np.array_equal(before == 0, after == 0)


def test_other_tones_do_not_hide_it():
    _, copy, signs = protected("painting")
    darker = features(
        copy, shown(copy.data), lambda image: ImageEnhance.Brightness(image).enhance(0.7)
    )
    assert private.z(signs, darker) > 20


@pytest.mark.parametrize("kind", ["painting", "line"])
def test_other_keys_and_other_pictures_signs_agree_only_by_chance(kind):
    _, copy, _ = protected(kind)
    found = features(copy, shown(copy.data))
    seeds = [(Seed.public(f"stranger {n}"), "0") for n in range(150)]
    seeds += [(fixed_key().seed, str(n)) for n in range(150)]
    z = np.array([private.z(private.signs(*seed, copy.shape), found) for seed in seeds])
    assert abs(z.mean()) < 0.2
    assert z.std() == pytest.approx(1, abs=0.15)


def test_nothing_to_read_gives_zero():
    blank = np.full((200, 300, 3), 90, np.uint8)
    signs, layer = private.signs(fixed_key().seed, "", (200, 300)), private.Layer(blank, (200, 300))
    assert private.z(signs, layer.repost_features(blank)) == 0
    assert private.z(signs, layer.repost_features(blank + 9, np.zeros((200, 300), bool))) == 0


def test_tiles_leave_no_seams(monkeypatch):
    chance = np.random.default_rng(0)
    pixels, planes = drawn(chance, grain=3), chance.normal(0, 1, (2, 40, 40, 3)).astype(np.float32)
    change, pictures = render.Change(3 * planes[0], planes[1] / 2), []
    for band, widest in [(10**7, 10**4), (1, 100)]:
        monkeypatch.setattr(render, "BAND_PIXELS", band)
        monkeypatch.setattr(render, "WIDEST_PX", widest)
        pictures.append(Picture(pixels.copy(), None, "PNG"))
        render.apply(pictures[-1], change)
    assert np.mean(pictures[0].colour != pictures[1].colour) < 1e-3  # a position's last bit
    assert not np.array_equal(pictures[0].colour, pixels)

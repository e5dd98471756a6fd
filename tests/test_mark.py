from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import read, write
from coprguard_cli.images.colour.space import ColourSpace
from coprguard_cli.images.picture import Picture
from coprguard_cli.jobs import marking
from coprguard_cli.mark import render
from coprguard_cli.mark.v1 import MIRROR
from coprguard_cli.statistics.agreement import DETECTED, SUSPICIOUS
from tests.helpers import encoded, fixed_key, mark, marked, opened, p_value, paint, psnr, reading

SIZE = (900, 600)
JOURNEYS = {
    "resize and JPEG 80": lambda i: opened(encoded(i.resize((600, 400)), "JPEG", quality=80)),
    "JPEG 50": lambda i: opened(encoded(i, "JPEG", quality=50)),
    "mirror": ImageOps.mirror,
    "crop": lambda i: i.crop((40, 90, 760, 570)),
    "square crop": lambda i: i.crop((250, 0, 850, 600)).resize((512, 512)),
    "upscale": lambda i: i.resize((1800, 1200)),
    "greyscale": lambda i: i.convert("L"),
}


@pytest.mark.parametrize("journey", JOURNEYS)
def test_the_mark_survives(journey):
    original = paint(1, SIZE)
    assert p_value(JOURNEYS[journey](marked(original))) <= DETECTED
    assert p_value(JOURNEYS[journey](original)) > SUSPICIOUS


def test_another_key_finds_nothing():
    assert p_value(marked(paint()), fixed_key("other")) > SUSPICIOUS


def test_strengths_are_three_decibels_apart_and_reported_truly():
    copies = [mark(encoded(paint()), strength=s) for s in ("subtle", "standard", "strong")]
    measured = [psnr(paint(), opened(copy.data)) for copy in copies]
    assert [copy.psnr for copy in copies] == pytest.approx(measured)
    assert np.diff(measured) == pytest.approx([-3, -3], abs=0.5)
    assert measured[1] >= 38.4


def test_flat_colour_and_gradients_are_untouched():
    picture = np.array(paint(2, SIZE))
    picture[:200, :400] = (200, 120, 90)
    picture[400:] = np.linspace((40, 90, 160), (150, 200, 250), SIZE[0])
    change = np.array(marked(Image.fromarray(picture)), int) - picture
    assert not change[:199, :399].any()
    assert not change[415:].any()
    assert change[200:400].any()


def test_a_lightly_grained_sky_is_untouched():
    picture = np.array(paint(2, (600, 400)))
    grain = np.random.default_rng(0).normal(0, 1, (150, 600, 1))
    picture[:150] = np.rint(np.linspace((60, 100, 160), (90, 135, 190), 150)[:, None] + grain)
    assert np.array_equal(np.array(marked(Image.fromarray(picture)))[:115], picture[:115])


def test_grey_stays_grey_in_a_colour_file():
    grey = paint(3).convert("L").convert("RGB")
    pixels = np.array(marked(grey))
    assert not np.ptp(pixels, axis=2).any()
    assert p_value(Image.fromarray(pixels)) <= DETECTED


def test_a_grey_area_of_a_colour_picture_stays_grey():
    picture = np.array(paint(3))
    picture[:, :150] = picture[:, :150, 1:2]
    assert not np.ptp(np.array(marked(Image.fromarray(picture)))[:, :148], axis=2).any()


def test_a_copy_is_not_marked_again_and_gets_the_opt_out():
    first = mark(encoded(paint(1, SIZE)), opt_out=False).data
    assert mark(first, opt_out=False).data == first
    again = mark(first)
    assert (again.psnr, again.version, again.shows) == (None, 1, ("reposts", "samples"))
    assert b"DataMining" in again.data
    assert np.array_equal(opened(again.data), opened(first))
    assert mark(again.data).data == again.data


@pytest.mark.parametrize("share", [0.5, 0.6])
def test_a_repainted_copy_is_marked_where_the_mark_is_missing(share):
    repainted, edge = np.array(marked(paint(1, SIZE), strength="strong")), int(share * SIZE[0])
    repainted[:, :edge] = np.array(paint(2, SIZE))[:, :edge]
    assert p_value(Image.fromarray(repainted)) <= DETECTED
    copy = mark(encoded(Image.fromarray(repainted)))
    assert (copy.version, b"DataMining" in copy.data) == (2, True)
    pixels = np.array(opened(copy.data))
    assert p_value(Image.fromarray(pixels[:, :450])) <= SUSPICIOUS
    assert psnr(repainted[:, 650:], pixels[:, 650:]) > psnr(repainted[:, :400], pixels[:, :400]) + 3


@pytest.mark.parametrize(("channels", "kind"), [(1, np.uint8), (3, np.uint8), (4, np.uint16)])
def test_moving_only_the_edges_gives_the_same_as_moving_every_pixel(channels, kind, monkeypatch):
    chance, results = np.random.default_rng(0), []
    blocks = chance.integers(np.iinfo(kind).max, size=(9, 11, channels + 1), dtype=kind)
    samples = blocks.repeat(20, 0).repeat(20, 1)
    levels, moves = chance.normal(0, 0.4, (2, 18, 22, 3)).astype(np.float32)
    for share in (0, 1):
        monkeypatch.setattr(render, "SPARSE_SHARE", share)
        picture = Picture(samples[..., :-1].copy(), samples[..., -1:].copy(), "TIFF")
        render.apply(picture, render.Change(0 * levels, moves, alpha=True))
        results.append(picture.samples())
    assert np.array_equal(*results)
    assert (results[0] != samples).mean() > 0.05


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16"])
def test_a_png_that_is_not_decoded_again_holds_the_very_samples_that_were_read_back(mode):
    picture = read.decode(encoded(paint().convert("L" if mode == "I;16" else "RGB").convert(mode)))
    assert write.is_exact(picture)
    assert np.array_equal(read.decode(write.encode(picture)).samples(), picture.samples())
    assert not write.is_exact(replace(picture, space=ColourSpace(gamma=1.0)))
    assert not write.is_exact(replace(picture, format="JPEG"))


def test_a_blank_picture_is_refused():
    with pytest.raises(UnsuitableError, match="blank"):
        marked(Image.new("RGB", (300, 200), "teal"))


def test_a_painting_can_show_everything():
    copy = mark(encoded(paint()))
    assert (copy.shows, copy.weak, copy.shape) == (tuple(marking.SHOWS), False, (288, 384))


def test_a_painting_is_kept_if_only_its_blind_layers_read_back(monkeypatch):
    monkeypatch.setattr(marking.private, "z", lambda signs, features: 0.0)
    copy = mark(encoded(paint()))
    assert copy.shows == ("reposts", "samples")
    assert p_value(opened(copy.data)) <= DETECTED


def test_every_slice_of_a_strip_carries_the_mark():
    strip = Image.fromarray(np.vstack([paint(number, (400, 400)) for number in range(8)]))
    copy = marked(strip)
    for top in range(130, strip.height - 640, 640):
        assert p_value(copy.crop((0, top, 400, top + 640))) <= DETECTED


def test_a_mirror_changes_the_signs_that_the_table_says():
    picture = paint(4, (320, 320))
    plain, mirrored = reading(picture), reading(ImageOps.mirror(picture))
    assert mirrored.signature == pytest.approx(plain.signature * MIRROR, abs=0.01)
    assert mirrored.picture == pytest.approx(plain.mirrored, abs=1e-3)

"""What the artist erased, cropped away or threw out does not reach the folder that they upload."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from coprguard_cli.images import find, read
from tests import files as f
from tests.files import copy_of
from tests.helpers import encoded, mark, opened, paint, psnr


def erased(background):
    """The same figure, over one of two backgrounds that the artist erased."""
    figure = f.oval(0.5)[..., None] > 0
    return np.dstack([np.where(figure, f.art(), f.art(background)), f.oval(0.5)])


@pytest.mark.parametrize(
    "save",
    [
        lambda pixels: f.png(pixels=pixels),
        lambda pixels: f.png(pixels=pixels[..., 2:]),
        lambda pixels: f.png(pixels=pixels * np.uint16(257)),
        lambda pixels: f.tiff(pixels, extrasamples=["unassalpha"]),
        lambda pixels: encoded(Image.fromarray(pixels), "WEBP", lossless=True, exact=True),
    ],
    ids=["png", "grey", "16-bit", "tiff", "webp"],
)
@pytest.mark.parametrize("options", [{}, {"max_size": 180}, {"format": "webp"}])
def test_a_copy_owes_nothing_to_an_erased_background(save, options):
    (one, removed), (other, _) = (copy_of(save(erased(n)), **options) for n in (1, 2))
    assert "hidden pixels" in removed
    assert np.array_equal(read.decode(one).samples(), read.decode(other).samples())
    assert "hidden pixels" not in copy_of(one)[1]


def test_wiping_keeps_what_is_visible_and_continues_it_past_the_edge():
    before = erased(1)
    before[f.oval(0.5) > 0, :3] = 10, 20, 90
    after = np.asarray(opened(copy_of(f.png(pixels=before))[0]))
    assert np.array_equal(after[..., 3], before[..., 3])
    assert np.abs(after[f.oval(0.53) > 0, :3] - [10, 20, 90]).max() <= 3
    assert (after[f.oval(0.7) == 0, :3] == 255).all()


def test_ink_that_is_drawn_in_alpha_alone_stays_as_it_is():
    before = np.dstack([np.zeros((144, 192, 3), np.uint8), f.oval()])
    copy, removed = copy_of(f.png(pixels=before))
    assert np.array_equal(opened(copy), before)
    assert not removed


def test_a_marked_copy_holds_no_erased_background():
    before = np.array(paint().convert("RGBA"))
    before[:, :100, 3] = 0
    after = np.asarray(opened(mark(f.png(pixels=before)).data))
    assert np.ptp(after[:, :80, :3]) == 0


def test_what_an_avif_crops_away_is_gone():
    copy, removed = copy_of(f.cropped_avif(140, 130))
    assert removed == {"cropped area"}
    assert psnr(f.art().crop((0, 0, 140, 130)), opened(copy)) > 33


def test_bins_thumbnails_and_backups_are_not_copied(cli, key):
    clutter = ["a.png~", "a.png.bak", ".trashed-17-b.png", ".a.kra-autosave.kra", "c.png.part"]
    folders = [".dtrash/files", "@eaDir/a.png", "$RECYCLE.BIN", "#recycle", "sub/.thumbnails"]
    for name in ["a.png", ".hack fan art.png", *clutter, *(f"{n}/b.png" for n in folders)]:
        Path("art", name).parent.mkdir(parents=True, exist_ok=True)
        paint().save(Path("art", name), "PNG", compress_level=1)
    assert cli("protect", "art").status == 0
    assert sorted(os.listdir("art-protected")) == [".hack fan art.png", "a.png"]
    assert [found.name for found in find.find([Path("art/#recycle")])] == ["b.png"]

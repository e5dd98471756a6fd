"""How trainers crop a picture, and the search for that crop. None of it needs a model."""

import json
from dataclasses import replace

import numpy as np
import pytest

from coprguard_cli.generators import metadata, search, trainers
from coprguard_cli.generators.framing import Framing
from coprguard_cli.generators.metadata import Training
from tests.helpers import paint


def crops(training, size, sides=(1024, 512, 768), unit=8):
    return {str(at) for way in search.ways(training, sides, unit) for at in way.crops(size)}


@pytest.mark.parametrize(
    ("size", "model", "crop"),
    [
        pytest.param((2480, 3508), {}, "860x1216, 832x1216 from 14,0", id="kohya"),
        pytest.param((800, 1200), {}, "800x1200, 768x1152 from 16,24", id="kohya, not enlarging"),
        pytest.param((1500, 2000), {}, "896x1195, 896x1152 from 0,21", id="OneTrainer"),
        pytest.param((1500, 2000), {"sides": [512]}, "456x608, 456x576 from 0,16", id="with SD 1"),
        pytest.param((1920, 1080), {}, "1366x768, 1360x768 from 3,0", id="ai-toolkit"),
        pytest.param((1920, 1080), {"unit": 16}, "1024x576, 1024x576 from 0,0", id="with Flux"),
        pytest.param((1500, 2000), {}, "432x576, 416x576 from 8,0", id="its earlier releases"),
        pytest.param((1999, 3000), {}, "512x768, 512x512 from 0,128", id="diffusers"),
    ],
)
def test_each_trainers_crop_is_tried_without_metadata(size, model, crop):
    """The crops were worked out from the trainers' published source code."""
    assert crop in crops(Training(), size, **model)


@pytest.mark.parametrize(("no_upscale", "tried"), [("True", True), (None, True), ("False", False)])
def test_a_picture_that_a_site_shrank_may_be_trimmed_and_not_scaled(no_upscale, tried):
    notes = {"ss_bucket_info": json.dumps({"buckets": {"0": {"resolution": [832, 1152]}}})}
    notes |= {"ss_bucket_no_upscale": no_upscale} if no_upscale else {}
    found = crops(metadata.parse(notes), (2480, 3508))
    assert ("848x1200, 832x1152 from 8,24" in found) == tried
    assert "832x1177, 832x1152 from 0,12" in found


def test_every_crop_lies_in_its_picture_and_suits_the_model():
    chance = np.random.default_rng(0)
    for _ in range(200):
        short, ratio = 32 * 2 ** chance.uniform(0, 7), chance.uniform(1, 4)
        size = (int(short), int(short * ratio))[:: chance.choice([1, -1])]
        known = [trainer for side in (128, 1024) for trainer, _ in trainers.usual(side, 16)]
        for trainer in [*known, trainers.recorded([(64, 128), (832, 1152)])]:
            for at in trainer(size):
                assert at.bucket[0] % 16 == at.bucket[1] % 16 == 0
                for moved in (at, at.mirrored(), at.slid(at.slack)):
                    assert 0 <= moved.left <= at.spare[0]
                    assert 0 <= moved.top <= at.spare[1]


class Peaks:
    """A model that saw some pictures at given crops, and hardly minds a shift by its period."""

    cell, period = 8, 32

    def __init__(self, sizes, seen):
        self.sizes, self.seen = sizes, seen

    def is_transparent(self, picture):
        return False

    def gap(self, picture, at, sliding=False):
        total = 0.01 * at.bucket[0] / 512  # a style that shows more at a larger size
        for true in self.seen.get(picture, ()):
            if (true.scaled, true.flipped) == (at.scaled, at.flipped):
                away = abs(at.left - true.left) + abs(at.top - true.top)
                total += 0.02 + 0.1 / (1 + min(away % 32, -away % 32) / 2) / (1 + away / 500)
        return total

    def peak(self, picture, at):
        return self.gap(picture, at) - self.gap(picture, at.nudged(4, 4))


@pytest.mark.parametrize(
    ("bucket", "offsets", "flips"),
    [
        ((768, 768), [3, 213, 384], True),
        ((832, 1216), [16] * 3, False),
        ((832, 1280), [3, 20, 12], False),
        ((384, 640), [21] * 3, False),
    ],
)
def test_the_search_finds_scale_crop_and_flip_among_unused_pictures(bucket, offsets, flips):
    size = 2000, 3000
    at = Framing.centred(size, bucket)
    views = [at, at.mirrored()][: 1 + flips]
    seen = {picture: [v.slid(offset) for v in views] for picture, offset in enumerate(offsets)}
    gauge, ways = Peaks([size] * 4, seen), search.ways(Training(), (1024, 512, 768), 8)
    way = search.choose(gauge, ways, try_flips=True, done=lambda *_: None)
    assert {picture: search.views(gauge, picture, way) for picture in seen} == seen


@pytest.mark.parametrize("flipped", [False, True])
def test_undoing_a_crop_puts_each_pixel_back(flipped):
    picture = np.array(paint(0, (200, 128)))
    at = replace(Framing.centred((200, 128), (128, 128)), flipped=flipped).slid(10)
    back, shown = (
        np.dstack([at.undo(plane) for plane in np.moveaxis(at.apply(picture), 2, 0)]),
        slice(62, 190) if flipped else slice(10, 138),
    )
    assert np.array_equal(back[:, shown], picture[:, shown])
    assert back.sum(dtype=int) == picture[:, shown].sum()

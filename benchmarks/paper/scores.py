"""The picture layer's figures for some images, apart from the signature's."""

from functools import cache

import numpy as np

from coprguard_cli.choices import DEFAULT_RATE
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import SIGNATURE_SIZE
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement, training
from coprguard_cli.statistics.training import ImageSet

BATCH = 100
STRANGERS = 1000
FLAGGED_Z = agreement.safe_threshold(CURRENT, DEFAULT_RATE) * CURRENT.score_scale


def frames(images):
    return np.concatenate([CURRENT.canvas.frame(image) for image in images])


def read(images):
    """Each image's watermark, of length 1: a reading's `picture`, at a quarter of the cost."""
    tile, extract = CURRENT.canvas.tiles(images[0]), CURRENT.networks().extract
    batches = (frames(images[at : at + BATCH]) for at in range(0, len(images), BATCH))
    return unit(np.concatenate([extract(tile, batch)[1] for batch in batches]))


def unit(planes):
    rows = planes.reshape(len(planes), -1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def pooled(watermarks):
    mean = watermarks.mean(axis=0)
    return Reading(np.zeros(SIGNATURE_SIZE, np.float32), mean, 0 * mean)


def picture_layer(watermarks, key):
    """The p-value is that of a first `audit --generated`, so it pays for all six searches."""
    signs = CURRENT.signs(key.seed)
    test = training.set_test(CURRENT, ImageSet([pooled(watermarks)]), None, signs, generated=True)
    each = watermarks @ signs.picture
    return {
        "images": len(watermarks),
        "z": test.whole.by_search["picture"],
        "p_value": test.p_value,
        "verdict": agreement.verdict_for(test.p_value),
        "mean_z_of_one": float(each.mean()),
        "detection_ratio": float(np.mean(each >= FLAGGED_Z)),
    }


def signature_z(images, key):
    """The best of the signature's searches in the pooled images."""
    readings = [CURRENT.read(CURRENT.networks(), image, mirrored=False) for image in images]
    found = training.judge_set(CURRENT, readings, CURRENT.signs(key.seed))
    return max(found.by_search[s.name] for s in CURRENT.searches if s.layer == "signature")


def strangers(watermarks):
    """The pooled z of keys that marked nothing."""
    mean = watermarks.mean(axis=0)
    z = _strangers_signs() @ mean / np.linalg.norm(mean)
    return {"keys": STRANGERS, "deviation": float(z.std()), "highest": float(z.max())}


@cache
def _strangers_signs():
    seeds = (Seed.public(f"paper stranger {number}") for number in range(STRANGERS))
    return agreement.stacked(CURRENT, seeds).picture

"""The picture layer's figures for some images, apart from the signature's."""

from functools import cache

import numpy as np

from coprguard_cli.choices import DEFAULT_RATE
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import SIGNATURE_SIZE, WATERMARK_SIDE
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement, training
from coprguard_cli.statistics.training import ImageSet

BATCH = 100
STRANGERS = 1000
BORDER_CELLS = 4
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


def trimmed(watermarks):
    """Without what all of a model's samples share: the border, stripes and the grid of patches.

    The audit does not do this. No key has a part in it, so the test stays valid.
    """
    inner = slice(BORDER_CELLS, -BORDER_CELLS)
    planes = watermarks.reshape(-1, WATERMARK_SIDE, WATERMARK_SIDE)
    cells = planes[:, inner, inner] - planes[:, inner, inner].mean(1, keepdims=True)
    cells -= cells.mean(2, keepdims=True)
    for top, left in np.ndindex(2, 2):
        cells[:, top::2, left::2] -= cells[:, top::2, left::2].mean((1, 2), keepdims=True)
    return unit(np.pad(cells, [(0, 0), (BORDER_CELLS,) * 2, (BORDER_CELLS,) * 2]))


def pooled(watermarks):
    mean = watermarks.mean(axis=0)
    return Reading(np.zeros(SIGNATURE_SIZE, np.float32), mean, 0 * mean)


def picture_layer(watermarks, key, price=1):
    """The p-value is that of a first `audit --generated`, with its six searches, times `price`."""
    signs = CURRENT.signs(key.seed)
    images = ImageSet([pooled(watermarks)])
    test = training.set_test(CURRENT, images, None, signs, keys=price, generated=True)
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

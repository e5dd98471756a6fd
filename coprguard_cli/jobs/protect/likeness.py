"""Recognises a copy by what it shows, where the ledger's paths or the ledger itself are gone."""

from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from coprguard_cli import workers
from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, display, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import marking
from coprguard_cli.keys.key import Key
from coprguard_cli.mark import private
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import alignment

MOST_LOCAL_LEVELS, LOCAL_SIGMA_PX = 24, 2
MOST_BROAD_LEVELS, BROAD_SIGMA_PX = 4, 24
"""After these blurs of the view, a mark stays within these; a stroke or a new tone does not."""
LEAST_PRIVATE_Z = 6.0
"""An unrelated file reaches this about 3 times in a billion."""


def same_picture(original: bytes, copy: bytes) -> bool:
    """Whether the copy shows this picture, or a state of it before or after an edit."""
    with suppress(CoprGuardError):
        return alignment.align(_view(original), _view(copy)) is not None
    return False


def marked_by(copy: bytes, keys: list[Key], device: Device) -> Key | None:
    """The key whose mark the file carries, as far as that shows without the original."""
    with suppress(CoprGuardError):
        networks, view = CURRENT.networks(device), _view(copy)
        return next((key for key in keys if marking.carries_mark(networks, view, key)), None)
    return None


def made_from(original: bytes, recipe: marking.Recipe, copy: bytes, keys: list[Key]) -> Key | None:
    """The key whose private layer shows that the copy is of these very bytes, and unretouched."""
    if (pair := _unretouched(original, recipe, copy)) is None:
        return None
    features = private.Layer(pair.before, pair.shape).repost_features(pair.after)
    sha256 = batch.sha256(original)
    for key in keys:
        if private.z(private.signs(key.seed, sha256, pair.shape), features) >= LEAST_PRIVATE_Z:
            return key
    return None


def difference_db(original: bytes, recipe: marking.Recipe, copy: bytes) -> float | None:
    """The copy's PSNR in the view, or None if it differs from the original by more than a mark."""
    pair = _unretouched(original, recipe, copy)
    if pair is None or np.array_equal(pair.before, pair.after):
        return None
    return float(cv2.PSNR(pair.before, pair.after))


class _Pair(NamedTuple):
    """The views of an original and of its copy, and the copy's full height and width."""

    before: Pixels
    after: Pixels
    shape: tuple[int, int]


def _unretouched(original: bytes, recipe: marking.Recipe, copy: bytes) -> _Pair | None:
    """None unless the copy has the size that the recipe gives, and differs by a mark at most."""
    try:
        with workers.budget.holding(read.workload(original) + read.workload(copy)):
            before, after = marking.prepare(original, recipe)[0], read.decode(copy)
            height, width = after.colour.shape[:2]
            if before.colour.shape[:2] != (height, width):
                return None
            pair = _Pair(display.view(before), display.view(after), (height, width))
    except CoprGuardError:
        return None
    change = pair.after.astype(np.float32) - pair.before
    limits = (MOST_LOCAL_LEVELS, LOCAL_SIGMA_PX), (MOST_BROAD_LEVELS, BROAD_SIGMA_PX)
    if any(np.abs(cv2.GaussianBlur(change, (0, 0), sigma)).max() > most for most, sigma in limits):
        return None
    return pair


def _view(data: bytes) -> Pixels:
    with workers.budget.holding(read.workload(data)):
        return batch.view_of(data)

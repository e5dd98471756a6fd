"""Recognises a copy by what it shows, where the ledger's paths or the ledger itself are gone."""

from contextlib import suppress

import cv2
import numpy as np

from coprguard_cli import workers
from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, display, read
from coprguard_cli.images.picture import Pixels
from coprguard_cli.jobs import marking
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import alignment
from coprguard_cli.statistics import agreement

MOST_LOCAL_LEVELS, LOCAL_SIGMA_PX = 24, 2
MOST_BROAD_LEVELS, BROAD_SIGMA_PX = 4, 24
"""In the view, version 1 of the mark stays within these; a stroke or a change of tone does not."""


def same_picture(original: bytes, copy: bytes) -> bool:
    """Whether the copy shows this picture, or a state of it before or after an edit."""
    with suppress(CoprGuardError):
        return alignment.align(_view(original), _view(copy)) is not None
    return False


def marked_by(copy: bytes, keys: list[Key], device: Device) -> Key | None:
    """The key whose mark the file carries, as far as that shows without the original."""
    with suppress(CoprGuardError):
        reading = CURRENT.read(CURRENT.networks(device), _view(copy), mirrored=False)
        for key in keys:
            z = agreement.z_scores(CURRENT, reading, CURRENT.signs(key.seed))
            p_value = agreement.score_p_value(CURRENT, float(agreement.score(CURRENT, z)))
            if p_value <= agreement.DETECTED:
                return key
    return None


def difference_db(original: bytes, recipe: marking.Recipe, copy: bytes) -> float | None:
    """The copy's PSNR in the view, or None if it differs from the original by more than a mark."""
    with workers.budget.holding(read.workload(original) + read.workload(copy)):
        before, after = marking.prepare(original, recipe)[0], read.decode(copy)
        if before.colour.shape[:2] != after.colour.shape[:2]:
            return None
        change = display.view(after).astype(np.float32) - display.view(before)
    for most, sigma in (MOST_LOCAL_LEVELS, LOCAL_SIGMA_PX), (MOST_BROAD_LEVELS, BROAD_SIGMA_PX):
        if np.abs(cv2.GaussianBlur(change, (0, 0), sigma)).max() > most:
            return None
    return float(10 * np.log10(255**2 / np.mean(change**2))) if change.any() else None


def _view(data: bytes) -> Pixels:
    with workers.budget.holding(read.workload(data)):
        return batch.view_of(data)

"""Fits the threshold to a key and to images that are known to be clean."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from coprguard_cli.choices import DEFAULT_RATE, Device
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import batch, find
from coprguard_cli.jobs.audit import read
from coprguard_cli.jobs.audit.scores import Score, Scorer
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import agreement, calibration, training
from coprguard_cli.text import counted

FEWEST_IMAGES = 20


@dataclass(frozen=True)
class CalibrationResult:
    threshold: float
    false_positive_rate: float
    """The rate asked for, or the lowest that so few images can show."""
    requested_rate: float
    images: int
    """Identical files count once."""
    key: str
    unread: list[batch.Unread]


def calibrate(
    paths: find.PathLike | Iterable[find.PathLike],
    false_positive_rate: float = DEFAULT_RATE,
    *,
    key: str | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> CalibrationResult:
    """Fit the threshold and store it for `audit`. `key` is a name; by default, the marking one."""
    if not 1e-9 <= false_positive_rate <= 0.5:
        raise UsageError("Pass a false-positive rate above 0 and at most 0.5, such as 0.001.")
    roots, chosen = find.as_paths(paths), keyring.select(key)[0]
    entries = read.read(roots, CURRENT, device, progress)
    images, scorer = read.images_in(entries), Scorer(CURRENT, chosen.seed)
    by_hash = {image.sha256: scorer(image) for image in images}
    _check_unmarked(images, by_hash, chosen)
    scores = sorted(score.value for score in by_hash.values())
    if len(scores) < FEWEST_IMAGES:
        raise CoprGuardError(
            f"Too few images to calibrate: found {len(scores)}, and it takes {FEWEST_IMAGES} "
            "different ones at least. Until then, audit uses a safe default."
        )
    threshold, rate = fit(scores, false_positive_rate)
    fitted = calibration.Calibration(
        threshold, rate, len(scores), now(), [round(s, 5) for s in scores]
    )
    calibration.store(chosen.fingerprint, fitted)
    return CalibrationResult(
        threshold,
        rate,
        false_positive_rate,
        len(scores),
        chosen.fingerprint,
        read.unread_in(entries),
    )


def fit(ascending: list[float], rate: float) -> tuple[float, float]:
    """The threshold, and the rate that the scores can show.

    A new clean image beats the k-th highest of n clean scores with a chance of k / (n + 1).
    """
    rank = math.floor(rate * (len(ascending) + 1))
    threshold = math.nextafter(ascending[-max(rank, 1)], 1)
    if rank == 0:  # too few to see so rare an event, so the proven bound stands
        return max(threshold, agreement.safe_threshold(CURRENT, rate)), 1 / (len(ascending) + 1)
    return threshold, rate


def _check_unmarked(images: list[read.ReadImage], scores: dict[str, Score], key: Key) -> None:
    limit = agreement.SUSPICIOUS / len(images)
    marked = [image.name for image in images if scores[image.sha256].p_value <= limit]
    if marked:
        named = ", ".join(marked[:5]) + (" and others" if len(marked) > 5 else "")
        raise CoprGuardError(
            f"Found your mark in {counted(len(marked), 'image')} ({named}): "
            "take the marked ones out and calibrate again."
        )
    together = training.judge_set(CURRENT, [i.reading for i in images], CURRENT.signs(key.seed))
    if together.p_value <= agreement.SUSPICIOUS:
        raise CoprGuardError(
            "Taken together these images show your mark, so they are not clean: "
            "calibrate on pictures that cannot descend from your marked ones."
        )

"""Notices a set that was chosen from an earlier audit's best-scoring images.

Such a set depends on the key, so its p-value means nothing: an innocent model's best images
look guilty.
"""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from coprguard_cli.images.picture import Pixels
from coprguard_cli.ledger.database import PastAudit
from coprguard_cli.mark.canvas import Vector
from coprguard_cli.mark.v1 import SIGNATURE_SIZE
from coprguard_cli.matching import copies

Traits = NDArray[np.int8]

OUTLINE_SIDE = 12
TRAIT_SIZE = OUTLINE_SIDE**2 + SIGNATURE_SIZE
SAME_IMAGE = 0.94
UNLIKELY = NormalDist().inv_cdf(0.99)
STRENGTH = {"not_detected": 0, "withheld": 0, "suspicious": 1, "detected": 2}


def traits(thumbnail: Pixels, signature: Vector) -> Traits:
    """The layout tells images apart; the signature tells a marked picture from its original."""
    unit = signature / (np.linalg.norm(signature) + 1e-9)
    row = np.concatenate([copies.outline(thumbnail, OUTLINE_SIDE), unit])
    return np.asarray(np.rint(row * 127 / (np.abs(row).max() + 1e-9)), np.int8)


def picked_from(
    rows: Traits, verdict: str, history: Iterable[PastAudit], *, worst: bool = False
) -> PastAudit | None:
    """The earlier audit whose best (or `worst`) images these are, given the verdict at stake."""
    for past in history:
        earlier = np.frombuffer(past.traits, np.int8).reshape(-1, TRAIT_SIZE)
        kept, known = _overlap(earlier, rows)
        if kept.all() and past.verdict != "withheld":
            rows = rows[~known]  # a whole set, gathered before any later audit could guide it
        if not len(rows):
            break
        if kept.all() or not kept.any():
            continue
        scores = np.frombuffer(past.scores, "<f4") * np.float32(-1 if worst else 1)
        lift = _lift(scores, kept)
        mostly = known.mean() >= 0.25
        the_top = scores[kept].min() > scores[~kept].max()
        upgraded = lift > 0 and STRENGTH[verdict] > STRENGTH[past.verdict]
        if lift > UNLIKELY or (mostly and (the_top or upgraded)):
            return past
    return None


def _overlap(first: Traits, second: Traits) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows of each are also in the other."""
    in_second, in_first = np.zeros(len(first), bool), np.zeros(len(second), bool)
    others = _unit(second).T
    for start in range(0, len(first), 256):
        same = _unit(first[start : start + 256]) @ others >= SAME_IMAGE
        in_second[start : start + 256] = same.any(axis=1)
        in_first |= same.any(axis=0)
    return in_second, in_first


def _unit(rows: Traits) -> Vector:
    values = rows.astype(np.float32)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-9
    return values


def _lift(scores: Vector, kept: NDArray[np.bool_]) -> float:
    """How far the kept images' ranks lie above those of a random choice, in standard errors."""
    ordered = np.sort(scores)
    ranks = (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2
    count, total = int(kept.sum()), len(scores)
    variance = ranks.var() / count * (total - count) / (total - 1)
    return float((ranks[kept].mean() - ranks.mean()) / (np.sqrt(variance) + 1e-9))

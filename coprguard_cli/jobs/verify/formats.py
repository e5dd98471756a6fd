"""The test of a set, as each format of the report defines it. A released one never changes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs.audit import partition, rescaled
from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.mark.version import Signs, Version
from coprguard_cli.statistics import agreement, looks, pools, training
from coprguard_cli.statistics.training import ImageSet

Record = dict[str, Any]

FORMAT_1_MARGIN = 3.0
"""Format 1 paid for no looks, and multiplied the signature's p-values by this instead."""


class Recomputed(NamedTuple):
    p_value: float
    z: float


Recompute = Callable[[Record, Version, list[ReadImage], list[ReadImage], Signs], Recomputed]
"""From a report, its mark version, images, baseline images and the key's signs."""


def at_least(stated: object, least: float, what: str) -> float:
    """A figure that only the signer's ledger knows, checked as far as it can be."""
    if not isinstance(stated, int | float) or not least <= stated < math.inf:
        raise CoprGuardError(f"The report understates {what}, which flatters its p-value.")
    return stated


def _format_1(
    record: Record, version: Version, images: list[ReadImage], base: list[ReadImage], signs: Signs
) -> Recomputed:
    """The mean of the readings as they are, with and without the baseline's."""
    readings = [pools.mean(image.reading for image in images)]
    if base:
        training.check_baseline(version, [image.reading for image in base], signs)
        readings.append(pools.subtract(readings[0], pools.mean(image.reading for image in base)))
    margins = [FORMAT_1_MARGIN if s.layer == "signature" else 1 for s in version.searches]
    p = np.concatenate([agreement.p_values(version, r, signs) * margins for r in readings])
    z = np.concatenate([agreement.z_scores(version, r, signs) for r in readings])
    tries = at_least(record["keys_tried"], 1, "the keys tried") * len(readings)
    return Recomputed(min(1.0, float(p.min()) * tries), float(z[p.argmin()]))


def _format_2(
    record: Record, version: Version, images: list[ReadImage], base: list[ReadImage], signs: Signs
) -> Recomputed:
    """The audit's own test, without the earlier images that it counted: those only raise p."""
    stated, one_key = record["training"], Signs(*(layer[None] for layer in signs))
    others = partition.partition(images, version, one_key).others
    if not others:
        return Recomputed(1.0, 0.0)
    least = looks.price_of_fresh(int(at_least(stated["look"], 1, "the number of audits")))
    price = at_least(stated["price"], least, "the price of its choice of images")
    baseline = None
    if base:
        its_price = at_least(record["baseline"]["price"], 2, "the price of its baseline")
        baseline = ImageSet([image.reading for image in partition.distinct(base)], price=its_price)
    test = training.set_test(
        version,
        ImageSet([image.reading for image in others], price=price),
        baseline,
        signs,
        keys=at_least(record["keys_tried"], 1, "the keys tried"),
        generated=stated["generated"],
    )
    reposts = not stated["generated"] and rescaled.like_reposts(others, version, signs, "auto")
    return Recomputed(1.0 if reposts else test.p_value, test.whole.z)


TESTS: dict[int, Recompute] = {1: _format_1, 2: _format_2}

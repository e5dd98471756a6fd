"""Audits a model's samples as `coprguard audit` would, and draws them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from coprguard_cli.choices import DEFAULT_RATE
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators.originals import Probed
from coprguard_cli.images import display
from coprguard_cli.jobs.model.judge import judge
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement, looks, pools, training
from coprguard_cli.statistics.training import ImageSet
from coprguard_cli.training import journey

CELL = 192


def opened(paths: Iterable[Path]) -> Iterable[Image.Image]:
    return (Image.open(path).convert("RGB") for path in paths)


def readings(images: Iterable[Image.Image]) -> list[Reading]:
    return [
        CURRENT.read(CURRENT.networks(), display.shrink(np.array(i), display.VIEW_SIDE))
        for i in images
    ]


def upscaled(images: Iterable[Image.Image]) -> Iterable[Image.Image]:
    return (journey.jpeg(journey.resize(image, 2), 85) for image in images)


def audited(
    found: list[Reading], seed: Seed, baseline: list[Reading] | None = None
) -> dict[str, Any]:
    """As a first `audit --generated` would answer; and, under "spread", as one without it."""
    signs, samples, pooled = CURRENT.signs(seed), ImageSet(found), pools.mean(found)
    z = np.array([agreement.z_scores(CURRENT, reading, signs) for reading in found])
    flagged = z >= agreement.safe_threshold(CURRENT, DEFAULT_RATE) * CURRENT.score_scale
    evidence = training.set_test(CURRENT, samples, None, signs)
    result = _figures(evidence.p_value_if_generated, evidence.whole)
    result |= {"by_search": evidence.whole.by_search, "images": len(found)}
    result["spread"] = _figures(evidence.p_value, evidence.weaker_half)
    result["detection_ratio"] = float(flagged.any(axis=1).mean())
    pooled_p = agreement.p_values(CURRENT, pooled, signs)
    for layer in ("signature", "picture"):
        its = np.array([search.layer == layer for search in CURRENT.searches])
        result[f"{layer}_layer"] = {
            "verdict": agreement.verdict_for(pooled_p[its].min()),
            "z": float(agreement.z_scores(CURRENT, pooled, signs)[its].max()),
            "detection_ratio": float(flagged[:, its].any(axis=1).mean()),
        }
    if baseline:
        base = ImageSet(baseline, price=looks.price_of_fresh(2))
        try:
            both = training.set_test(CURRENT, samples, base, signs, generated=True)
            result["with_baseline"] = _figures(both.p_value, both.less_baseline)
        except CoprGuardError as refusal:
            result["with_baseline"] = {"refused": str(refusal)}
    return result


def probed(found: list[Probed], seed: Seed) -> dict[str, Any]:
    """As a first `audit --model --samples 0` would answer."""
    judged = judge(found, [], [], seed, looks.price_of_fresh(1))
    assert judged.probe is not None
    assert judged.base_probe is not None
    return {
        "verdict": judged.verdict,
        "p_value": judged.p_value or 1.0,
        "z": judged.probe.z,
        "base_z": judged.base_probe.z,
        "gap": float(np.mean([picture.gap for picture in found])),
        "pictures": sum(picture.features is not None for picture in found),
    }


def sheet(rows: dict[str, list[Image.Image]], path: Path) -> None:
    page = Image.new("RGB", (CELL * max(map(len, rows.values())), (CELL + 20) * len(rows)), "white")
    for row, (label, images) in enumerate(rows.items()):
        top = row * (CELL + 20)
        ImageDraw.Draw(page).text((4, top + 2), label, "black", font_size=14)
        for column, image in enumerate(images):
            page.paste(image.resize((CELL, CELL)), (column * CELL, top + 20))
    page.save(path)


def _figures(p_value: float, found: agreement.Agreement | None) -> dict[str, Any]:
    return {"verdict": agreement.verdict_for(p_value), "p_value": p_value, "z": found and found.z}

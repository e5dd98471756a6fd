"""Audits a model's samples as `coprguard audit` would, and draws them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import display
from coprguard_cli.jobs.survey import Survey, weigh
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement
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


def as_survey(found: list[Reading]) -> Survey:
    survey = Survey()
    for reading in found:
        survey.others.add(reading)
    return survey


def audited(
    found: list[Reading], seed: Seed, baseline: list[Reading] | None = None
) -> dict[str, Any]:
    survey, signs = as_survey(found), CURRENT.signs(seed)
    z = np.array([agreement.z_scores(CURRENT, reading, signs) for reading in found])
    flagged = z >= CURRENT.networks().card["threshold"] * np.sqrt(len(signs.picture))
    pooled_p = agreement.p_values(CURRENT, survey.pooled(), signs)
    alone = weigh(survey, None, seed, 1).alone
    result = _finding(alone) | {"by_search": alone.by_search, "images": len(found)}
    result["detection_ratio"] = float(flagged.any(axis=1).mean())
    for layer in ("signature", "picture"):
        its = np.array([search.layer == layer for search in CURRENT.searches])
        result[f"{layer}_layer"] = {
            "verdict": agreement.verdict_for(pooled_p[its].min()),
            "z": float(agreement.z_scores(CURRENT, survey.pooled(), signs)[its].max()),
            "detection_ratio": float(flagged[:, its].any(axis=1).mean()),
        }
    if baseline:
        try:
            result["with_baseline"] = _finding(weigh(survey, as_survey(baseline), seed, 1).best)
        except CoprGuardError as refusal:
            result["with_baseline"] = {"refused": str(refusal)}
    return result


def sheet(rows: dict[str, list[Image.Image]], path: Path) -> None:
    page = Image.new("RGB", (CELL * max(map(len, rows.values())), (CELL + 20) * len(rows)), "white")
    for row, (label, images) in enumerate(rows.items()):
        top = row * (CELL + 20)
        ImageDraw.Draw(page).text((4, top + 2), label, "black", font_size=14)
        for column, image in enumerate(images):
            page.paste(image.resize((CELL, CELL)), (column * CELL, top + 20))
    page.save(path)


def _finding(finding: agreement.Finding) -> dict[str, Any]:
    return {
        "verdict": agreement.verdict_for(finding.p_value),
        "p_value": finding.p_value,
        "z": finding.z,
    }

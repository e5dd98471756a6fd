"""Puts what `coprguard audit` answers about a run into the form of its results.json."""

from pathlib import Path
from typing import Any

import numpy as np

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators.originals import Probed
from coprguard_cli.jobs.audit import AuditOptions, audit_apart
from coprguard_cli.jobs.model.judge import judge
from coprguard_cli.keys.key import Key
from coprguard_cli.statistics import looks


def of_samples(paths: list[Path], key: Key, baseline: Path | None = None) -> dict[str, Any]:
    """The answer of a first `audit --generated`.

    Under "spread" is the answer without that option, and under "with_baseline" with `--baseline`.
    """
    stated = audit_apart(paths, key, AuditOptions(generated=True))
    assert stated.training is not None
    whole = stated.training.agreement
    result: dict[str, Any] = {
        "verdict": stated.verdict,
        "p_value": stated.p_value,
        "z": whole and whole.z,
        "by_search": whole and whole.by_search,
        "images": len(stated.scored),
        "detection_ratio": stated.detection_ratio,
    }
    if plain := audit_apart(paths, key).training:
        result["spread"] = _answer(plain.verdict, plain.p_value, plain.weaker_half_z)
    if baseline:
        try:
            both = audit_apart(paths, key, AuditOptions(baseline=baseline, generated=True))
        except CoprGuardError as refusal:
            result["with_baseline"] = {"refused": str(refusal)}
        else:
            z = both.training.baseline_z if both.training else None
            result["with_baseline"] = _answer(both.verdict, both.p_value, z)
    return result


def of_probe(found: list[Probed], key: Key) -> dict[str, Any]:
    """The answer of a first `audit --model --samples 0`."""
    judged = judge(found, [], [], key.seed, looks.price_of_fresh(1))
    assert judged.probe is not None
    assert judged.base_probe is not None
    return _answer(judged.verdict, judged.p_value or 1.0, judged.probe.z) | {
        "base_z": judged.base_probe.z,
        "gap": float(np.mean([picture.gap for picture in found])),
        "pictures": sum(picture.features is not None for picture in found),
    }


def _answer(verdict: str, p_value: float, z: float | None) -> dict[str, Any]:
    return {"verdict": verdict, "p_value": p_value, "z": z}

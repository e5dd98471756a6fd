"""Checks a report against its signature and its images; with the seed, recomputes its verdict."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find
from coprguard_cli.jobs.survey import survey, weigh
from coprguard_cli.keys import backups, sealing
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import agreement
from coprguard_cli.text import counted

Z_TOLERANCE, SCORE_TOLERANCE = 0.1, 0.005
"""Decoders and processors round differently."""


@dataclass(frozen=True)
class Verification:
    key: str
    verdict: str
    p_value: float | None
    images: int
    extra: list[str]
    """Files in the folder that the report does not cover."""
    recomputed: bool
    p_value_with_copies: float | None = None
    """Over all the images. An arbiter cannot check which are copies, so gets this as well."""


def verify(
    report: Path,
    images: list[Path],
    seed_file: Path | None = None,
    baseline: Path | None = None,
    progress: Progress = silent,
) -> Verification:
    """Raises CoprGuardError at the first check that fails."""
    record = sealing.open_sealed(report.read_bytes())
    paths, extra = _match(record["files"], images, "image")
    base_paths = (
        _match(record["baseline"]["files"], [baseline], "baseline image")[0]
        if baseline and record["baseline"]
        else []
    )
    stated = record["key"], record["verdict"], record["p_value"], len(paths), extra
    if seed_file is None:
        return Verification(*stated, recomputed=False)

    seed = backups.read_seed(seed_file)
    if seed.commitment != record["commitment"]:
        raise CoprGuardError(f"This seed does not belong to the report's key, {record['key']}.")
    if record["baseline"] and not base_paths:
        raise CoprGuardError("This audit used a baseline: pass its folder with --baseline.")
    return Verification(*stated, True, _recompute(record, paths, base_paths, seed, progress))


def _match(
    rows: list[dict[str, Any]], roots: list[Path], noun: str
) -> tuple[list[Path], list[str]]:
    """Files are matched by content, so they may be renamed, but no name may hold other content."""
    audited = [row for row in rows if row["sha256"]]
    by_name: dict[str, set[str]] = {}
    for row in audited:
        by_name.setdefault(row["path"], set()).add(row["sha256"])
    wanted, paths, extra = Counter(row["sha256"] for row in audited), [], []
    for found in find.find(find.as_paths(roots)):
        try:
            digest = batch.sha256(batch.load(found))
        except batch.FILE_ERRORS:
            continue
        if digest not in by_name.get(found.name, {digest}):
            raise CoprGuardError(f"The {noun} {found.name} is not the one that was audited.")
        if wanted[digest]:
            wanted[digest] -= 1
            paths.append(found.path)
        elif all(row["path"] != found.name for row in rows):
            extra.append(found.name)
    if missing := [row["path"] for row in audited if wanted[row["sha256"]]]:
        raise CoprGuardError(
            f"{counted(len(missing), f'audited {noun} is', f'audited {noun}s are')} missing or "
            f"changed, such as {missing[0]}."
        )
    return paths, extra


def _recompute(
    record: dict[str, Any],
    paths: list[Path],
    base_paths: list[Path],
    seed: Seed,
    progress: Progress,
) -> float | None:
    rows, networks = {row["sha256"]: row for row in record["files"]}, CURRENT.networks()
    suspects = survey(paths, [seed], networks, progress, lambda digest, *_: rows[digest]["copy_of"])
    baseline = survey(base_paths, [seed], networks, progress) if base_paths else None
    for image in suspects.images:
        if abs(image.scores[0] - rows[image.sha256]["score"]) > SCORE_TOLERANCE:
            raise CoprGuardError(f"The score of {image.name} is not the one in the report.")

    found = weigh(suspects, baseline, seed, max(1, record["keys_tried"])).best
    verdict = agreement.verdict_for(found.p_value)
    if record["verdict"] != "withheld" and not (
        verdict == record["verdict"]
        and abs(found.z - record["z"]) <= Z_TOLERANCE
        and math.isclose(
            math.log(found.p_value), math.log(record["p_value"]), rel_tol=0.05, abs_tol=0.3
        )
    ):
        raise CoprGuardError(
            f"The images give '{verdict}' with p = {found.p_value:.2g}, which is not what the "
            "report says."
        )
    if not (suspects.copies.count and suspects.others.count):
        return None
    return agreement.judge(
        CURRENT, (suspects.copies + suspects.others).mean(), CURRENT.signs(seed)
    ).p_value

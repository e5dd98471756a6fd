"""Checks that a report is about this model file; with the seed, repeats its tests."""

from pathlib import Path
from typing import Any

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs.model import originals
from coprguard_cli.jobs.model.audit import judge_with_key
from coprguard_cli.jobs.model.examine import Announce, Examination, Questions, identify
from coprguard_cli.jobs.model.leads import Leads, leads
from coprguard_cli.keys.key import Seed
from coprguard_cli.progress import Progress
from coprguard_cli.statistics import looks, tails
from coprguard_cli.text import counted

Z_TOLERANCE = 0.5
"""Of the p-value, as a z: graphics cards round differently, and so draw slightly other images."""
RANKS = {"suspicious": 1, "detected": 2}
"""The verdicts that claim something."""


def check_file(record: dict[str, Any], paths: list[Path]) -> Leads:
    if len(paths) != 1:
        raise CoprGuardError("This report is about a model: give that one file after the report.")
    found = leads(paths[0])
    if found.sha256 != record["model"]["sha256"]:
        raise CoprGuardError(f"{paths[0].name} is not the model file that was audited.")
    return found


def repeat(
    record: dict[str, Any],
    model: Leads,
    seed: Seed,
    base_name: str | None,
    folder: Path | None,
    progress: Progress,
    announce: Announce | None = None,
) -> list[str]:
    """Raises CoprGuardError if the report says more than the model gives.

    The crops and the weights are found anew: taken from the report, they could have been chosen to
    fit the key. Returns the hashes of the pictures that are no longer proven each by itself.
    """
    if not base_name:
        raise CoprGuardError(
            f"To repeat this test, pass its base ({record['base']['name']}) with --base."
        )
    base = identify(base_name)
    if record["base"]["sha256"] not in (None, base.sha256):
        raise CoprGuardError(f"{base.name} is not the base that the audit used.")
    rows = sorted(record["pictures"] + record["other_pictures"], key=lambda row: row["sha256"])
    shapes = {row["sha256"]: row["shape"] for row in rows}
    if shapes and not folder:
        raise CoprGuardError("This audit probed the model: pass the originals with --originals.")
    present = originals.read([folder] if folder and shapes else [], progress)
    if missing := shapes.keys() - present.keys():
        lacking = counted(len(missing), "probed original is", "probed originals are")
        raise CoprGuardError(
            f"{lacking} not in {folder}, such as the one with SHA-256 {min(missing)}."
        )

    located = [present[sha256].marked_as(shape) for sha256, shape in shapes.items()]
    questions = Questions(located, record["caption"], record["prompts"], record["samples_drawn"])
    examination = Examination(model, base_name, base, questions, "auto", progress)
    if announce:
        announce(examination.estimate())
    price = looks.price_of_fresh(max(1, record["look"])) * max(1, record["keys_tried"])
    found = judge_with_key(examination, {row["sha256"] for row in record["pictures"]}, seed, price)

    stated, again = (tails.z_for(p or 1.0) for p in (record["p_value"], found.p_value))
    ranks = [RANKS.get(verdict, 0) for verdict in (record["verdict"], found.verdict)]
    if ranks[0] and (ranks[0] > ranks[1] or stated > again + Z_TOLERANCE):
        figure = "" if found.p_value is None else f" with p = {found.p_value:.2g}"
        raise CoprGuardError(
            f"The model gives '{found.verdict}'{figure}, which is not what the report says."
        )
    return [row["sha256"] for row in rows if row["proven"] and row["sha256"] not in found.proven]

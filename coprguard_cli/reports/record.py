"""An audit as data: the JSON that the command prints and a report embeds, and the CSV."""

import csv
import io
from typing import TYPE_CHECKING, Any

from coprguard_cli import __version__
from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult, Reposts, Training
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import wording
from coprguard_cli.text import printable

if TYPE_CHECKING:
    from coprguard_cli.jobs.model.result import ModelResult

COLUMNS = ("path", "status", "score", "p_value", "flagged", "copy_of", "reason", "sha256")
TRAINING_FIELDS = (
    *("verdict", "p_value", "images", "generated", "from_memory", "weaker_half_z", "spread"),
    *("carried_by", "earlier_images", "look", "price"),
)
REPOST_FIELDS = ("images", "p_value", "verdict", "marked", "tried")
FORMULA_STARTS = ("=", "+", "-", "@")


def shared_fields(result: AuditResult | ModelResult) -> dict[str, Any]:
    """The fields that every audit's JSON has. Those that describe images are left empty."""
    of_images = "reason", "z", "search", "threshold", "threshold_source", "detection_ratio"
    return {
        "verdict": result.verdict,
        "p_value": result.p_value,
        "subject": result.subject,
        "key": result.key.fingerprint,
        "keys_tried": result.keys_tried,
        "mark_version": CURRENT.number,
        "version": __version__,
        "time": result.time,
        "first_protected": result.first_protected,
        "notes": result.notes,
        **dict.fromkeys([*of_images, "training", "baseline"]),
        "copies": _reposts(None),
        "files": [],
    }


def as_record(result: AuditResult) -> dict[str, Any]:
    """An audit's JSON. Its verdict is about training, unless every image is a repost."""
    training = result.training
    whole = training.agreement if training else None
    baseline = None
    if training and whole and result.baseline_files:
        baseline = {
            "z_without": whole.z,
            "z_with": training.baseline_z,
            "price": training.baseline_price,
            "files": [_row(file) for file in result.baseline_files],
        }
    sightings = [found for file in result.files for found in file.sightings]
    return shared_fields(result) | {
        "summary": wording.headline(result),
        "z": whole and whole.z,
        "search": whole and whole.search,
        "threshold": result.threshold,
        "threshold_source": result.threshold_source,
        "detection_ratio": result.detection_ratio,
        "training": training and _training(training),
        "copies": _reposts(result.reposts),
        "shapes": {found.original_sha256: found.shape for found in sightings if found.shape},
        "baseline": baseline,
        "next_steps": wording.next_steps(result),
        "files": [_row(file) for file in result.files],
    }


def as_csv(result: AuditResult) -> bytes:
    """A row for each image. It may be handed on, so it names no other file and no original.

    It has a byte-order mark, without which Excel garbles names that are not ASCII.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for file in result.files:
        if file.status != "skipped":
            row = _row(file) | {"copy_of": " ".join(file.originals) or file.copy_of}
            writer.writerow(_cell(row[column]) for column in COLUMNS)
    return text.getvalue().encode("utf-8-sig")


def _training(training: Training) -> dict[str, Any]:
    found = {name: getattr(training, name) for name in TRAINING_FIELDS}
    return found | {"key": training.key.fingerprint}


def _reposts(reposts: Reposts | None) -> dict[str, Any]:
    if reposts is None:
        return {"images": 0, "p_value": None, "verdict": None, "marked": 0}
    found = {name: getattr(reposts, name) for name in REPOST_FIELDS}
    return found | {"key": reposts.key.fingerprint}


def _row(file: AuditedFile) -> dict[str, Any]:
    return {
        name: getattr(file, name) for name in (*COLUMNS, "key", "marked", "originals", "proven")
    }


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(FORMULA_STARTS) else "") + printable(value)

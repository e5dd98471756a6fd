"""An audit as data: the JSON that the command prints and a report embeds, and the CSV."""

import csv
import io
from typing import Any

from coprguard_cli import __version__
from coprguard_cli.jobs.audit import AuditedFile, AuditResult
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import wording
from coprguard_cli.text import printable

COLUMNS = ("path", "status", "score", "p_value", "flagged", "copy_of", "reason", "sha256")
FORMULA_STARTS = ("=", "+", "-", "@")


def as_record(result: AuditResult) -> dict[str, Any]:
    weighing, stands = result.weighing, result.verdict != "withheld"
    baseline = weighing.less_baseline and {
        "z_without": weighing.alone.z,
        "z_with": weighing.less_baseline.z,
        "files": [_row(file) for file in result.baseline_files],
    }
    return {
        "verdict": result.verdict,
        "p_value": result.p_value,
        "reason": result.reason,
        "summary": wording.headline(result),
        "subject": result.subject,
        "z": weighing.best.z if stands else None,
        "search": weighing.best.search if stands else None,
        "threshold": result.threshold,
        "threshold_source": result.threshold_source,
        "detection_ratio": result.detection_ratio,
        "copies": {"images": len(result.copies), "p_value": result.copies_p_value},
        "baseline": baseline,
        "key": result.key.fingerprint,
        "keys_tried": result.keys_tried,
        "mark_version": CURRENT.number,
        "version": __version__,
        "time": result.time,
        "notes": result.notes,
        "next_steps": wording.next_steps(result),
        "files": [_row(file) for file in result.files],
    }


def as_csv(result: AuditResult) -> bytes:
    """With a byte-order mark, without which Excel garbles names that are not ASCII."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(value) for value in _row(file).values()] for file in result.files)
    return text.getvalue().encode("utf-8-sig")


def _row(file: AuditedFile) -> dict[str, Any]:
    return {column: getattr(file, column) for column in COLUMNS}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(FORMULA_STARTS) else "") + printable(value)

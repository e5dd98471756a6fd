"""The record that a report embeds: an audit's figures, less all that is private."""

from typing import Any

from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult
from coprguard_cli.reports.record import as_record

Record = dict[str, Any]

FOR_THE_ARTIST = ("notes", "next_steps", "summary", "reason")
"""Words that address the artist, and may name their folders."""
MOST_SAMPLES = 12


def samples(result: AuditResult) -> list[AuditedFile]:
    """The images that illustrate detected training: the clearest, from the set's better half.

    A stray private picture is then unlikely to be among them.
    """
    training = result.training
    if not training or training.verdict != "detected" or training.from_memory:
        return []
    distinct = {file.sha256: file for file in result.files if file.status == "scored"}
    ranked = sorted(distinct.values(), key=lambda file: -(file.score or 0))
    return ranked[: min(MOST_SAMPLES, (len(ranked) + 1) // 2)]


def of_images(result: AuditResult) -> Record:
    """The record of an audit of images. A file that the report does not show loses its name."""
    record = without_advice(as_record(result))
    shown = {file.sha256 for file in [*samples(result), *(f for f in result.copies if f.marked)]}
    rows = [row for row in record["files"] if row["sha256"]]
    record["unread"] = sum(file.is_picture and not file.sha256 for file in result.files)
    record["files"] = _anonymous(rows, shown, "image")
    if record["baseline"]:
        record["baseline"]["files"] = _anonymous(record["baseline"]["files"], set(), "baseline")
    if record["training"]:
        names = {old["path"]: new["path"] for old, new in zip(rows, record["files"], strict=True)}
        record["training"]["carried_by"] = [names[n] for n in record["training"]["carried_by"]]
    return record


def without_advice(record: Record) -> Record:
    return {name: value for name, value in record.items() if name not in FOR_THE_ARTIST}


def _anonymous(rows: list[Record], shown: set[str | None], noun: str) -> list[Record]:
    return [
        row
        | {"copy_of": None, "reason": None}
        | ({} if row["sha256"] in shown else {"path": f"{noun} {number}"})
        | ({"key": None} if row["status"] == "copy" and not row["marked"] else {})
        for number, row in enumerate(rows, 1)
    ]

"""Answers two questions about some images: are they reposts, and did a model learn the mark?

An audit has three stages, a module each: read, partition and judge.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from coprguard_cli.choices import THRESHOLD_HELP, Device
from coprguard_cli.errors import UsageError
from coprguard_cli.images import find
from coprguard_cli.jobs.audit import judge, partition, read, rows
from coprguard_cli.jobs.audit.history import History
from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import now
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import agreement

__all__ = ["AuditOptions", "AuditResult", "AuditedFile", "audit"]


@dataclass(frozen=True)
class AuditOptions:
    threshold: float | None = None
    """Flags single images, and never changes a verdict. By default the calibrated one."""
    baseline: find.PathLike | None = None
    """Images from the base model, whose own bias is subtracted."""
    key: str | None = None
    """A stored key's name. By default every key is tried. The p-values pay for all either way."""
    device: Device = "auto"
    generated: bool = False
    """State that a generator made every image, from text alone. Then none can be a repost: the
    mark need not be spread over them, and one of the artist's pictures among them was memorised."""


def audit(
    paths: find.PathLike | Iterable[find.PathLike],
    options: AuditOptions | None = None,
    progress: Progress = silent,
) -> AuditResult:
    """Test some images for reposts and for training, and enter them in the ledger.

    A file that cannot be read gets a status and a reason; the others carry on.
    """
    options = options or AuditOptions()
    if options.threshold is not None and not 0 < options.threshold <= 1:
        raise UsageError(f"The threshold {options.threshold} is out of range. {THRESHOLD_HELP}")
    roots, keys = find.as_paths(paths), keyring.select(options.key)
    with History(progress) as history:
        base = []
        if options.baseline:
            base = read.images_in(read.read(options.baseline, CURRENT, options.device, progress))
        originals = history if history.first_protected else None
        entries = read.read(roots, CURRENT, options.device, progress, originals)
        images = read.images_in(entries)
        if options.generated:
            _refuse_own_copies(images, history)
        signs = agreement.stacked(CURRENT, [key.seed for key in keys])
        parts = partition.partition(images, CURRENT, signs)
        answers = judge.answers(
            parts, base, keys, history, generated=options.generated, device=options.device
        )
        result = _result(answers, entries, base if parts.others else [], options, history)
        history.add_verdict(result, CURRENT)
        return result


def _refuse_own_copies(images: list[read.ReadImage], history: History) -> None:
    """Raise if an image is a file that `protect` wrote, which would pass for a memorised one."""
    if own := next((image.name for image in images if history.copied_in(image.sha256)), None):
        raise UsageError(
            f"{own} is your own protected copy, byte for byte, so no generator made it. Take it "
            "out, or do not state that the images are generated (--generated)."
        )


def _result(
    answers: judge.Answers,
    entries: list[read.Entry],
    base: list[read.ReadImage],
    options: AuditOptions,
    history: History,
) -> AuditResult:
    threshold = rows.threshold(options.threshold, answers.key)
    row = rows.Rows(answers, threshold.value, history.name).of
    files = list(map(row, entries))  # before the notes, as the ledger may fail meanwhile
    problems = [threshold.problem, *(file.message for file in keyring.damaged())]
    return AuditResult(
        training=answers.training,
        reposts=answers.reposts,
        files=files,
        baseline_files=list(map(row, base)),
        threshold=threshold.value,
        threshold_source=threshold.source,
        keys_tried=answers.keys_tried,
        time=now(),
        first_protected=history.first_protected,
        notes=[*history.notes(), *filter(None, problems)],
    )

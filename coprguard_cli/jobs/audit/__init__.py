"""Answers two questions about some images: are they reposts, and did a model learn the mark?

An audit has three stages, a module each: read, partition and judge.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from coprguard_cli.choices import THRESHOLD_HELP, Device
from coprguard_cli.errors import UsageError
from coprguard_cli.images import find
from coprguard_cli.jobs.audit import judge, partition, read, rows
from coprguard_cli.jobs.audit.history import History
from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import agreement

__all__ = ["AuditOptions", "AuditResult", "AuditedFile", "audit", "audit_apart"]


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
        # All keys are paid for even under --key, or trying each in turn would be free.
        result = _audit(roots, keys, history.keys_ever(), options, history, progress)
        history.add_verdict(result, CURRENT)
        damaged_keys = [file.message for file in keyring.damaged()]
        return replace(result, notes=[*history.notes(), *result.notes, *damaged_keys])


def audit_apart(
    paths: find.PathLike | Iterable[find.PathLike],
    key: Key,
    options: AuditOptions | None = None,
    progress: Progress = silent,
) -> AuditResult:
    """A first audit on a computer that has this one key and an empty ledger, for experiments."""
    with History(progress, empty=True) as history:
        return _audit(find.as_paths(paths), [key], 1, options or AuditOptions(), history, progress)


def _audit(
    roots: list[Path],
    keys: list[Key],
    keys_tried: int,
    options: AuditOptions,
    history: History,
    progress: Progress,
) -> AuditResult:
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
        parts, base, keys, keys_tried, history, generated=options.generated, device=options.device
    )

    threshold = rows.threshold(options.threshold, answers.key)
    row = rows.Rows(answers, threshold.value, history.name).of
    return AuditResult(
        training=answers.training,
        reposts=answers.reposts,
        files=[row(entry) for entry in entries],
        baseline_files=[row(image) for image in base if parts.others],
        threshold=threshold.value,
        threshold_source=threshold.source,
        keys_tried=keys_tried,
        time=now(),
        first_protected=history.first_protected,
        notes=[threshold.problem] if threshold.problem else [],
    )


def _refuse_own_copies(images: list[read.ReadImage], history: History) -> None:
    """Raise if an image is a file that `protect` wrote, which would pass for a memorised one."""
    if own := next((image.name for image in images if history.copied_in(image.sha256)), None):
        raise UsageError(
            f"{own} is your own protected copy, byte for byte, so no generator made it. Take it "
            "out, or do not state that the images are generated (--generated)."
        )

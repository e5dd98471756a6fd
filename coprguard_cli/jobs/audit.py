"""Tells whether a set of images descends from marked pictures, and how sure that is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from coprguard_cli.choices import THRESHOLD_HELP, Device
from coprguard_cli.errors import UsageError
from coprguard_cli.images import batch, find
from coprguard_cli.jobs.history import History
from coprguard_cli.jobs.survey import Survey, Surveyed, Weighing, survey, weigh
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import agreement, calibration
from coprguard_cli.statistics.agreement import Verdict

ThresholdSource = Literal["option", "calibration", "default"]


@dataclass(frozen=True)
class AuditOptions:
    threshold: float | None = None
    """Flags single images, and never changes the verdict. By default the calibrated one."""
    baseline: find.PathLike | None = None
    """Images from the base model, whose own bias is subtracted."""
    key: str | None = None
    """A stored key's name. By default every key is tried, and the p-value pays for that."""
    device: Device = "auto"


@dataclass(frozen=True)
class AuditedFile:
    path: str
    status: Literal["scored", "copy", "skipped", "failed"]
    score: float | None = None
    p_value: float | None = None
    flagged: bool = False
    reason: str | None = None
    copy_of: str | None = None
    sha256: str | None = None
    location: Path | None = None
    is_picture: bool = True


@dataclass(frozen=True)
class AuditResult:
    verdict: Verdict
    p_value: float | None
    """The chance that unrelated images agree with the key so well. None if withheld."""
    reason: str | None
    """Why the verdict is withheld."""
    subject: Literal["images", "copies"]
    """What the verdict is about: the images that are not copies, or copies if there is no other."""
    copies_p_value: float | None
    threshold: float
    threshold_source: ThresholdSource
    files: list[AuditedFile]
    baseline_files: list[AuditedFile]
    weighing: Weighing
    key: Key = field(repr=False)
    keys_tried: int
    time: str
    notes: list[str]
    pooled: Reading = field(repr=False)

    @property
    def scored(self) -> list[AuditedFile]:
        return [file for file in self.files if file.score is not None]

    @property
    def copies(self) -> list[AuditedFile]:
        return [file for file in self.files if file.status == "copy"]

    @property
    def detection_ratio(self) -> float:
        """The flagged share, which the paper calls P_u."""
        return sum(file.flagged for file in self.scored) / len(self.scored)


def audit(
    paths: find.PathLike | Iterable[find.PathLike],
    options: AuditOptions | None = None,
    progress: Progress = silent,
) -> AuditResult:
    options = options or AuditOptions()
    if options.threshold is not None and not 0 < options.threshold <= 1:
        raise UsageError(f"The threshold {options.threshold} is out of range. {THRESHOLD_HELP}")
    roots = find.as_paths(paths)
    keys, networks, history = (
        keyring.select(options.key),
        CURRENT.networks(options.device),
        History(),
    )
    seeds = [key.seed for key in keys]
    baseline = survey(options.baseline, seeds, networks, progress) if options.baseline else None
    suspects = survey(roots, seeds, networks, progress, history.find_copy)

    weighings = [weigh(suspects, baseline, seed, len(keys)) for seed in seeds]
    column = min(
        range(len(keys)), key=lambda i: min(weighings[i].best.p_value, 10 * agreement.SUSPICIOUS)
    )
    key, weighing = keys[column], weighings[column]
    verdict, p_value, reason = _decide(weighing, suspects, baseline, key, history)
    history.log(suspects, column, key.fingerprint, verdict, p_value)

    threshold, source = _threshold(options.threshold, key, networks)
    copied = suspects.copies
    of_copies = (
        agreement.judge(CURRENT, copied.mean(), CURRENT.signs(key.seed), len(keys))
        if copied.count
        else None
    )
    return AuditResult(
        verdict=verdict,
        p_value=p_value,
        reason=reason,
        subject=suspects.subject,
        copies_p_value=of_copies.p_value if of_copies else None,
        threshold=threshold,
        threshold_source=source,
        files=[_row(entry, column, threshold) for entry in suspects.entries],
        baseline_files=[_row(e, column, threshold) for e in (baseline.images if baseline else [])],
        weighing=weighing,
        key=key,
        keys_tried=len(keys),
        time=now(),
        notes=_notes(history),
        pooled=suspects.pooled(),
    )


def _decide(
    weighing: Weighing, suspects: Survey, baseline: Survey | None, key: Key, history: History
) -> tuple[Verdict, float | None, str | None]:
    verdict = agreement.verdict_for(weighing.best.p_value)
    if past := history.picked_from(suspects, key.fingerprint, verdict):
        chosen = "These images include the best-scoring ones"
    elif baseline and (past := history.picked_from(baseline, key.fingerprint, verdict, worst=True)):
        chosen = "The baseline holds the worst-scoring images"
    else:
        return verdict, weighing.best.p_value, None
    reason = (
        f"{chosen} from your audit of {past.time[:10]}, without the rest. "
        "Picking by score makes even an innocent model look guilty."
    )
    return "withheld", None, reason


def _threshold(given: float | None, key: Key, networks: Networks) -> tuple[float, ThresholdSource]:
    if given is not None:
        return given, "option"
    if stored := calibration.load(key.fingerprint):
        return stored.threshold, "calibration"
    return float(networks.card["threshold"]), "default"


def _row(entry: Surveyed | batch.Unread, column: int, threshold: float) -> AuditedFile:
    if isinstance(entry, batch.Unread):
        return AuditedFile(
            entry.name, entry.status, reason=entry.reason, is_picture=entry.is_picture
        )
    score = float(entry.scores[column])
    return AuditedFile(
        path=entry.name,
        status="scored" if entry.copy_of is None else "copy",
        score=score,
        p_value=agreement.score_p_value(CURRENT, score),
        flagged=score >= threshold,
        copy_of=entry.copy_of,
        sha256=entry.sha256,
        location=entry.path,
    )


def _notes(history: History) -> list[str]:
    if history.problem:
        return [f"{history.problem} Without it, cropped copies and picked sets go unnoticed."]
    if not history.knows_pictures:
        return [
            "This computer has no record of your pictures, so cropped copies of them go "
            "unnoticed. To restore the record, run protect on your originals again."
        ]
    return []

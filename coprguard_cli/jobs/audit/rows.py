"""A row for each file of an audit, with its score against the threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from coprguard_cli.choices import DEFAULT_RATE
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch
from coprguard_cli.jobs.audit import read
from coprguard_cli.jobs.audit.judge import Answers, is_marked
from coprguard_cli.jobs.audit.result import AuditedFile, ThresholdSource
from coprguard_cli.jobs.audit.scores import Scorer
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement, calibration

UNRECORDED = "a picture that is not in the ledger"


class Threshold(NamedTuple):
    value: float
    source: ThresholdSource
    problem: str = ""
    """Why a stored calibration was passed over."""


def threshold(given: float | None, key: Key) -> Threshold:
    """The given threshold, else the key's calibrated one, else the default."""
    if given is not None:
        return Threshold(given, "option")
    default = Threshold(agreement.safe_threshold(CURRENT, DEFAULT_RATE), "default")
    try:
        stored = calibration.load(key.fingerprint)
    except CoprGuardError as error:
        return default._replace(problem=str(error))
    return Threshold(stored.threshold, "calibration") if stored else default


@dataclass
class Rows:
    """A repost is scored with its own key, and any other image with that of the verdict."""

    answers: Answers
    threshold: float
    name_of: Callable[[str], str | None]
    """An original's name, from its hash."""

    def __post_init__(self) -> None:
        self._scorer = Scorer(CURRENT, self.answers.key.seed)

    def of(self, entry: read.Entry) -> AuditedFile:
        if isinstance(entry, batch.Unread):
            return AuditedFile(
                entry.name, entry.status, reason=entry.reason, is_picture=entry.is_picture
            )
        as_repost, reposts = self.answers.repost_scores.get(entry.sha256), self.answers.reposts
        score, key = as_repost or (self._scorer(entry), self.answers.key)
        tried = reposts.tried if reposts else 1
        names = (self.name_of(found.original_sha256) for found in entry.sightings)
        return AuditedFile(
            path=entry.name,
            status="copy" if as_repost else "scored",
            score=score.value,
            p_value=score.p_value,
            flagged=score.value >= self.threshold,
            copy_of=next(filter(None, names), UNRECORDED) if as_repost else None,
            sha256=entry.sha256,
            key=key.fingerprint,
            marked=bool(as_repost) and is_marked(score.p_value, tried),
            proven=tuple(h for h, p in score.by_original.items() if is_marked(p, tried)),
            sightings=entry.sightings,
            source=entry.source,
        )

"""Answers two questions about some images: are they reposts, and did a model learn the mark?

An audit has three stages, a module each: read, partition and judge.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from coprguard_cli.choices import DEFAULT_RATE, THRESHOLD_HELP, Device
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import batch, find
from coprguard_cli.jobs.audit import judge, partition, read
from coprguard_cli.jobs.audit.history import History
from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult, ThresholdSource
from coprguard_cli.jobs.audit.scores import Score, Scorer
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.ledger import stamps
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import agreement, calibration

__all__ = ["AuditOptions", "AuditResult", "AuditedFile", "audit"]

UNRECORDED = "a picture that is not in the ledger"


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
    """A file that cannot be read gets a status and a reason; the others carry on."""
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
        result = _judge(entries, base, keys, options, history)
        history.add_verdict(result, CURRENT)
        damaged_keys = [file.message for file in keyring.damaged()]
        return replace(result, notes=[*history.notes(), *result.notes, *damaged_keys])


def _judge(
    entries: list[read.Entry],
    base: list[read.ReadImage],
    keys: list[Key],
    options: AuditOptions,
    history: History,
) -> AuditResult:
    signs = agreement.stacked(CURRENT, [key.seed for key in keys])
    reposted, others = partition.partition(read.images_in(entries), CURRENT, signs)
    keys_tried = stamps.keys_ever()  # or trying each in turn with --key would be free
    scorers = {key: Scorer(CURRENT, key.seed) for key in keys}

    training = reposts = None
    if others:
        suspects = history.count_images(others)
        baseline = history.count_images(partition.distinct(base)) if base else None
        training = judge.training(
            CURRENT,
            others,
            suspects,
            baseline,
            keys,
            keys_tried,
            generated=options.generated,
            device=options.device,
        )
    set_key = training.key if training else keys[0]
    best = {image.sha256: _best(image, scorers) for image in reposted}
    tried = history.count_reposts(reposted) * keys_tried
    if reposted:
        reposts = judge.reposts([best[image.sha256] for image in reposted], tried)
        if options.generated:
            training = judge.with_memory(training, reposts)
    answer = training or reposts
    assert answer is not None
    threshold, source, notes = _threshold(options.threshold, answer.key)

    def row(entry: read.Entry) -> AuditedFile:
        if isinstance(entry, batch.Unread):
            return AuditedFile(
                entry.name, entry.status, reason=entry.reason, is_picture=entry.is_picture
            )
        is_repost = entry.sha256 in best
        score, key = best.get(entry.sha256) or (scorers[set_key](entry), set_key)
        names = (history.name(found.original_sha256) for found in entry.sightings)
        return AuditedFile(
            path=entry.name,
            status="copy" if is_repost else "scored",
            score=score.value,
            p_value=score.p_value,
            flagged=score.value >= threshold,
            copy_of=next(filter(None, names), UNRECORDED) if is_repost else None,
            sha256=entry.sha256,
            key=key.fingerprint,
            marked=is_repost and judge.is_marked(score.p_value, tried),
            proven=tuple(h for h, p in score.by_original.items() if judge.is_marked(p, tried)),
            sightings=entry.sightings,
            source=entry.source,
        )

    return AuditResult(
        training=training,
        reposts=reposts,
        files=[row(entry) for entry in entries],
        baseline_files=[row(image) for image in base if others],
        threshold=threshold,
        threshold_source=source,
        keys_tried=keys_tried,
        time=now(),
        first_protected=history.first_protected,
        notes=notes,
    )


def _best(image: read.ReadImage, scorers: dict[Key, Scorer]) -> tuple[Score, Key]:
    return max(
        ((score(image), key) for key, score in scorers.items()), key=lambda pair: pair[0].value
    )


def _threshold(given: float | None, key: Key) -> tuple[float, ThresholdSource, list[str]]:
    """The threshold, where it is from, and a note if a damaged calibration was passed over."""
    if given is not None:
        return given, "option", []
    default = agreement.safe_threshold(CURRENT, DEFAULT_RATE)
    try:
        stored = calibration.load(key.fingerprint)
    except CoprGuardError as error:
        return default, "default", [str(error)]
    return (stored.threshold, "calibration", []) if stored else (default, "default", [])

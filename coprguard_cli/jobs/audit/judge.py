"""Stage 3 of an audit: answer the two questions, each with the key that fits it best."""

from collections.abc import Sequence
from dataclasses import replace

from coprguard_cli.choices import Device
from coprguard_cli.jobs.audit import rescaled
from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.jobs.audit.result import Reposts, Training
from coprguard_cli.jobs.audit.scores import Score
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.version import Version
from coprguard_cli.statistics import pools, spread
from coprguard_cli.statistics.agreement import DETECTED, SUSPICIOUS, verdict_for
from coprguard_cli.statistics.training import ImageSet, memory_p_value, weigh

CHANCE_P = 10 * SUSPICIOUS
"""Where no key does better than this, the answer is given for the key that marks."""


def reposts(scores: Sequence[tuple[Score, Key]], tried: int) -> Reposts:
    """Do these reposts carry the mark? Each speaks for itself, with its own key.

    `tried` is the images that were ever audited, times the keys: any of them might have been shown.
    """
    clearest, key = min(scores, key=lambda pair: pair[0].p_value)
    p_value = min(1.0, clearest.p_value * tried)
    marked = sum(is_marked(score.p_value, tried) for score, _ in scores)
    return Reposts(verdict_for(p_value), p_value, key, len(scores), marked, tried)


def is_marked(p_value: float, tried: int) -> bool:
    return p_value * tried <= DETECTED


def with_memory(answer: Training | None, reproduced: Reposts) -> Training:
    """The answer about training, given that a generator made what would otherwise be reposts."""
    p_value = memory_p_value(reproduced.p_value, reproduced.tried)
    if answer and answer.p_value <= p_value:
        return answer
    found = Training(verdict_for(p_value), p_value, reproduced.key, generated=True)
    return replace(
        answer or found,
        verdict=found.verdict,
        p_value=p_value,
        key=found.key,
        from_memory=p_value <= SUSPICIOUS,
    )


def training(
    version: Version,
    images: Sequence[ReadImage],
    suspects: ImageSet,
    baseline: ImageSet | None,
    keys: Sequence[Key],
    keys_tried: int,
    *,
    generated: bool,
    device: Device,
) -> Training:
    """Did a model learn the mark? `images` are those whose readings `suspects` was given."""
    weighed = []
    for key in keys:
        signs = version.signs(key.seed)
        evidence = weigh(version, suspects, baseline, signs, keys=keys_tried, generated=generated)
        weighed.append((evidence, key, signs))
    evidence, key, signs = min(
        weighed,
        key=lambda row: (min(row[0].p_value, CHANCE_P), min(row[0].p_value_if_generated, CHANCE_P)),
    )
    at_stake = not generated and evidence.p_value <= SUSPICIOUS
    if at_stake and rescaled.like_reposts(images, version, signs, device):
        evidence = replace(evidence, p_value=1.0, weaker_half=None)
    levelled = [pools.levelled(reading) for reading in suspects.given]
    is_spread = verdict_for(evidence.p_value) == verdict_for(evidence.p_value_if_generated)
    carriers = [] if is_spread else spread.carriers(version, levelled, signs)
    return Training(
        verdict=verdict_for(evidence.p_value),
        p_value=evidence.p_value,
        key=key,
        generated=generated,
        images=len(images),
        agreement=evidence.whole,
        weaker_half_z=evidence.weaker_half.z if evidence.weaker_half else None,
        baseline_z=evidence.less_baseline.z if evidence.less_baseline else None,
        spread=is_spread,
        carried_by=[images[index].name for index in carriers],
        earlier_images=suspects.left_out + (baseline.left_out if baseline else 0),
        look=suspects.look,
        price=suspects.price,
        baseline_price=baseline.price if baseline else None,
        pooled=pools.mean(levelled),
    )

"""Stage 3 of an audit: answer the two questions, each with the key that fits it best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from coprguard_cli.choices import Device
from coprguard_cli.jobs.audit import rescaled
from coprguard_cli.jobs.audit.history import History
from coprguard_cli.jobs.audit.partition import Partition, distinct
from coprguard_cli.jobs.audit.read import ReadImage
from coprguard_cli.jobs.audit.result import Reposts, Training
from coprguard_cli.jobs.audit.scores import Score, Scorer
from coprguard_cli.keys.key import Key
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import pools, spread
from coprguard_cli.statistics.agreement import DETECTED, SUSPICIOUS, verdict_for
from coprguard_cli.statistics.training import ImageSet, memory_p_value, set_test


class KeyedScore(NamedTuple):
    score: Score
    key: Key


@dataclass(frozen=True)
class Answers:
    training: Training | None
    reposts: Reposts | None
    repost_scores: dict[str, KeyedScore]
    """By each repost's hash, with the key that fits it best."""

    @property
    def key(self) -> Key:
        """That of the answer about training, or about reposts if there is no other."""
        answer = self.training or self.reposts
        assert answer is not None
        return answer.key


def answers(
    images: Partition,
    base: Sequence[ReadImage],
    keys: Sequence[Key],
    keys_tried: int,
    history: History,
    *,
    generated: bool,
    device: Device,
) -> Answers:
    """Enter the images in the ledger, and test them at the price that follows from it.

    An answer that finds nothing is given for the key of the other one, or else for the first of
    `keys`. A report then names, and an arbiter needs, no key that has no part in the case.
    """
    suspects = history.count_images(images.others) if images.others else None
    baseline = history.count_images(distinct(base)) if suspects and base else None

    scores, reposts, training = _best_scores(images.reposts, keys), None, None
    if scores:
        tried = history.count_reposts(images.reposts) * keys_tried
        reposts = _reposts([scores[image.sha256] for image in images.reposts], tried, keys[0])
        keys = list(dict.fromkeys([reposts.key, *keys]))
    if suspects:
        training = _training(images.others, suspects, baseline, keys, keys_tried, generated, device)
    if reposts and generated:
        training = _with_memory(training, reposts)
    if training and reposts and reposts.verdict == "not_detected":
        reposts = replace(reposts, key=training.key)
    return Answers(training, reposts, scores)


def is_marked(p_value: float, tried: int) -> bool:
    """Whether one repost's mark is detected, once all that was `tried` is paid for."""
    return p_value * tried <= DETECTED


def _best_scores(images: Iterable[ReadImage], keys: Sequence[Key]) -> dict[str, KeyedScore]:
    scorers = [(Scorer(CURRENT, key.seed), key) for key in keys]
    return {
        image.sha256: max(
            (KeyedScore(scorer(image), key) for scorer, key in scorers),
            key=lambda keyed: keyed.score.value,
        )
        for image in images
    }


def _reposts(scores: Sequence[KeyedScore], tried: int, usual_key: Key) -> Reposts:
    """Do these reposts carry the mark? The answer is that of the clearest.

    `tried` is the images that were ever audited, times the keys: any of them might have been shown.
    """
    clearest = min(scores, key=lambda keyed: keyed.score.p_value)
    p_value = min(1.0, clearest.score.p_value * tried)
    key = clearest.key if p_value <= SUSPICIOUS else usual_key
    marked = sum(is_marked(keyed.score.p_value, tried) for keyed in scores)
    return Reposts(verdict_for(p_value), p_value, key, len(scores), marked, tried)


def _with_memory(of_set: Training | None, reproduced: Reposts) -> Training:
    """The answer about training, given that a generator made what would otherwise be reposts."""
    p_value = memory_p_value(reproduced.p_value, reproduced.tried)
    verdict, from_memory = verdict_for(p_value), p_value <= SUSPICIOUS
    if of_set is None:
        return Training(verdict, p_value, reproduced.key, generated=True, from_memory=from_memory)
    if not from_memory or of_set.p_value <= p_value:
        return of_set
    return replace(of_set, verdict=verdict, p_value=p_value, key=reproduced.key, from_memory=True)


def _training(
    images: Sequence[ReadImage],
    suspects: ImageSet,
    baseline: ImageSet | None,
    keys: Sequence[Key],
    keys_tried: int,
    generated: bool,
    device: Device,
) -> Training:
    """Did a model learn the mark? `images` are those whose readings `suspects` was given."""
    tests = {
        key: set_test(
            CURRENT,
            suspects,
            baseline,
            CURRENT.signs(key.seed),
            keys=keys_tried,
            generated=generated,
        )
        for key in keys
    }

    def rank(key: Key) -> list[float]:
        """Keys that show nothing tie, so the first of them is taken."""
        p_values = tests[key].p_value, tests[key].p_value_if_generated
        return [p_value if p_value <= SUSPICIOUS else 1.0 for p_value in p_values]

    key = min(keys, key=rank)
    test, signs = tests[key], CURRENT.signs(key.seed)
    at_stake = not generated and test.p_value <= SUSPICIOUS
    if at_stake and rescaled.like_reposts(images, CURRENT, signs, device):
        test = replace(test, p_value=1.0, weaker_half=None)
    readings = [pools.normalised(reading) for reading in suspects.given]
    is_spread = verdict_for(test.p_value) == verdict_for(test.p_value_if_generated)
    carriers = [] if is_spread else spread.carriers(CURRENT, readings, signs)
    return Training(
        verdict=verdict_for(test.p_value),
        p_value=test.p_value,
        key=key,
        generated=generated,
        images=len(images),
        agreement=test.whole,
        weaker_half_z=test.weaker_half.z if test.weaker_half else None,
        baseline_z=test.less_baseline.z if test.less_baseline else None,
        spread=is_spread,
        carried_by=[images[index].name for index in carriers],
        earlier_images=suspects.left_out + (baseline.left_out if baseline else 0),
        look=suspects.look,
        price=suspects.price,
        baseline_price=baseline.price if baseline else None,
        pooled=pools.mean(readings),
    )

"""What an audit found, in words for a stranger. Each says no more than its verdict supports."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from coprguard_cli.jobs.audit.result import AuditResult, Reposts, Training
from coprguard_cli.reports.stamp_words import day
from coprguard_cli.statistics.agreement import DETECTED
from coprguard_cli.text import counted, odds

if TYPE_CHECKING:
    from coprguard_cli.jobs.model.result import ModelResult

TITLES = {
    "detected": "Detected",
    "suspicious": "Inconclusive",
    "not_detected": "Not detected",
    "withheld": "No verdict",
}
"""Strongest first. To a moderator, the verdict 'suspicious' would read as an accusation."""
NO_PROOF = "This is no ground for acting against anyone."
TOO_WEAK = f"Only odds of 1 in {round(1 / DETECTED):,} or less count as detected. {NO_PROOF}"
NO_CLEARING = "That does not clear a model, as a mark can be too faint to find."
GENERATED = "The model generated the tested images from text alone, with no picture as input."
INDIRECT = "or on images made from them"


@dataclass(frozen=True)
class Finding:
    topic: Literal["reposts", "training"]
    verdict: str
    p_value: float | None
    result: str
    """What the test found."""
    meaning: str
    """What follows from that, and what does not."""
    claim: str | None = None
    """Only if detected. It ends 'X claims that', and '{their}' stands for 'their' or 'my'."""
    premise: str | None = None
    """What the claim also rests on, and only the artist can state, in their own voice."""

    @property
    def title(self) -> str:
        return f"{self.topic.capitalize()}: {TITLES[self.verdict].lower()}"

    @property
    def certainty(self) -> str:
        if self.p_value is None or self.verdict == "not_detected":
            return ""
        return f"The odds of such a match arising by chance are {odds(self.p_value)}."


def of_images(result: AuditResult) -> list[Finding]:
    """A finding for each question, the strongest first."""
    training, reposts, found = result.training, result.reposts, []
    if reposts and not (training and training.generated):
        found.append(_reposts(reposts, result))
    if training:
        found.append(_memorised(training, result) if training.from_memory else _set(training))
    return sorted(found, key=lambda finding: list(TITLES).index(finding.verdict))


def of_model(result: ModelResult) -> list[Finding]:
    claim = None
    if result.verdict == "detected":
        claim = f"a model was trained on {{their}} pictures, {INDIRECT}"
        found = "The model file has learned the claimant's invisible mark."
        meaning = "A similar style does not explain it. It does not show who did the training."
        trained = result.leads.training.date
        if trained and result.leads.predates_protection:
            meaning += (
                f" The file's own notes date its training to {day(trained)}, before the claimant "
                "marked any picture. The notes and this result cannot both be right."
            )
    elif result.verdict == "suspicious":
        found, meaning = "The model shows a trace of the claimant's mark.", TOO_WEAK
    elif result.verdict == "withheld":
        found = "The base model that this one was compared with shows the claimant's mark itself."
        meaning = f"So the test cannot tell what this model added. {NO_PROOF}"
    else:
        found, meaning = "The claimant's mark was not found in the model.", NO_CLEARING
    return [Finding("training", result.verdict, result.p_value, found, meaning, claim)]


def _reposts(reposts: Reposts, result: AuditResult) -> Finding:
    claim, p_value, others = None, reposts.p_value, reposts.images - reposts.marked
    if reposts.verdict == "detected":
        # The claim is about each of them, so it states the odds of the least clear.
        p_value = reposts.tried * max(file.p_value or 0 for file in result.copies if file.marked)
        marked = counted(reposts.marked, "image carries", "images carry")
        claim = counted(reposts.marked, "image is a copy", "images are copies") + " of {their} work"
        found = f"{marked} the invisible mark that the claimant put into their pictures."
        meaning = "That comes from copying the marked files, and never from a similar style."
        if result.unmatched:
            claim = counted(reposts.marked, "image derives", "images derive") + " from {their} work"
            meaning = "That comes from the marked files, and never from a similar style."
        if others:
            meaning += f" No claim is made about {others:,} more, where the mark is not proven."
    else:
        alike = counted(reposts.images, "image looks", "images look") + " like the claimant's work"
        if reposts.verdict == "suspicious":
            found, meaning = f"{alike}, with a trace of their mark.", TOO_WEAK
        else:
            found = f"{alike}, but their mark was not found."
            meaning = "This test cannot say whose picture came first."
    return Finding("reposts", reposts.verdict, p_value, found, meaning, claim)


def _set(training: Training) -> Finding:
    claim, images = None, f"a set of {counted(training.images, 'image')}"
    if training.verdict == "detected":
        found = (
            f"The claimant's invisible mark is in {images}. A similar style does not explain it."
        )
        if training.generated:
            claim = f"a model was trained on {{their}} pictures, {INDIRECT}"
            meaning = (
                "The claimant states that the model generated these images from text alone. "
                "If so, it can only have learned the mark in training."
            )
        else:
            claim = f"{images} derives from {{their}} pictures"
            meaning = (
                f"If one model generated them from text, it was trained on those pictures, "
                f"{INDIRECT}. This report does not state how the images were made."
            )
    elif training.verdict == "suspicious":
        found, meaning = f"There is a trace of the claimant's mark in {images}.", TOO_WEAK
    elif not training.images:
        found, meaning = "The images show no sign of training on marked pictures.", NO_CLEARING
    else:
        found = f"There is no sign of training on the claimant's pictures in {images}."
        meaning = NO_CLEARING
        if not training.spread:
            meaning = f"Some carry the mark, but as an edited copy would. {NO_PROOF}"
    premise = GENERATED if training.generated else None
    return Finding("training", training.verdict, training.p_value, found, meaning, claim, premise)


def _memorised(training: Training, result: AuditResult) -> Finding:
    if training.verdict != "detected":
        found = "Generated images resemble the claimant's pictures, with a trace of their mark."
        return Finding("training", training.verdict, training.p_value, found, TOO_WEAK)
    images = counted(sum(file.marked for file in result.copies), "image carries", "images carry")
    claim = "a model reproduces {their} pictures, and so was trained on them"
    if result.unmatched:
        claim = f"a model was trained on {{their}} pictures, {INDIRECT}"
    return Finding(
        "training",
        training.verdict,
        training.p_value,
        f"{images} the invisible mark that the claimant put into their pictures.",
        "The claimant states that a model generated these images from text alone. If so, it "
        "learned the mark in training. If it was given a picture to start from, this shows "
        "nothing about training.",
        claim,
        GENERATED,
    )

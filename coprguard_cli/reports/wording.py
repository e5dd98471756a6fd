"""What each answer of an audit means and what to do next, for the artist, in every front."""

from dataclasses import dataclass

from coprguard_cli.jobs.audit.result import AuditedFile, AuditResult, Reposts, Training
from coprguard_cli.statistics.agreement import SUSPICIOUS, Verdict
from coprguard_cli.text import counted, odds

TITLES = {"detected": "Detected", "suspicious": "Suspicious", "not_detected": "Not detected"}
THRESHOLD_SOURCES = {
    "option": "from --threshold",
    "calibration": "from your calibration",
    "default": "the default, which flags at most 1 clean image in 1,000",
}
MOST_NAMED = 8
COLLECT = (
    "Collect 100 or more new images from the model: full size, in colour, detailed, and prompted "
    "for your style. Keep every one, without choosing, and audit them together with these."
)
CONTROL = (
    "As a control, audit images from the base model that the suspect model was built on, with "
    "the same prompts. They should come out as not detected."
)
KEEP = "Keep the images unchanged, and note where and when you got them."
STATE_GENERATED = (
    "Only if you know that a generator made every one of them, from text alone (because you "
    "prompted it yourself, say): audit them again and state that they are generated (--generated)."
)


@dataclass(frozen=True)
class Answer:
    question: str
    verdict: Verdict
    title: str
    headline: str
    sentences: list[str]
    steps: list[str]


def answers(result: AuditResult) -> list[Answer]:
    """Each answer in words. That which `result.verdict` is about comes first."""
    found = [_about_training(result.training, result)] if result.training else []
    return found + ([_about_reposts(result.reposts, result)] if result.reposts else [])


def headline(result: AuditResult) -> str:
    return answers(result)[0].headline


def next_steps(result: AuditResult) -> list[str]:
    return list(dict.fromkeys(step for answer in answers(result) for step in answer.steps))


def figures(result: AuditResult) -> list[str]:
    """The statistics behind the answers, a line for each."""
    flagged, training = sum(file.flagged for file in result.files), result.training
    lines = [
        f"Threshold: {result.threshold:.4f}, {THRESHOLD_SOURCES[result.threshold_source]}.",
        f"Flagged: {flagged} of {len(result.scored)} ({result.detection_ratio:.0%}).",
    ]
    if training and training.agreement:
        others = {
            "its weaker half": training.weaker_half_z,
            "less the baseline": training.baseline_z,
        }
        more = "".join(f"; {name}, {z:.2f}" for name, z in others.items() if z is not None)
        lines.append(f"Agreement of the set with your key (z): {training.agreement.z:.2f}{more}.")
    return lines


def mark_in(repost: AuditedFile) -> str:
    """What was found in one repost, in a few words."""
    if repost.marked:
        return "mark proven"
    return "mark faint" if _is_faint(repost) else "no mark found"


def certainty(verdict: Verdict, p_value: float) -> str:
    if verdict == "not_detected":
        return f"Chance can explain the agreement with your key (p = {p_value:.2g})."
    return (
        f"The chance that unrelated images agree with your key this well is "
        f"{odds(p_value)} (p = {p_value:.2g})."
    )


def too_early(first_protected: str | None) -> list[str]:
    """The reminder, for every miss, that only pictures marked before the training can show."""
    if first_protected is None:
        return ["Only pictures that were marked before a model was trained can show in it."]
    return [
        f"You protected your first picture on {first_protected[:10]}. A model that was trained "
        "before then cannot show your mark, even if it used your work."
    ]


def _is_faint(repost: AuditedFile) -> bool:
    """Whether a repost agrees with the key by itself, but not once all else is paid for."""
    return not repost.marked and (repost.p_value or 1) <= SUSPICIOUS


def _about_training(training: Training, result: AuditResult) -> Answer:
    if training.from_memory:
        headline, sentences, steps = _memorised(training, result)
    elif not training.spread:
        headline, sentences, steps = _not_spread(training)
    else:
        headline, sentences, steps = _of_the_set(training, result)
    sentences += _looks(training) + _which_key(training, result)
    question, verdict = "Did a model learn your mark?", training.verdict
    return Answer(question, verdict, TITLES[verdict], headline, sentences, steps)


def _of_the_set(training: Training, result: AuditResult) -> tuple[str, list[str], list[str]]:
    these = counted(training.images, "other image" if result.reposts else "image")
    sure = certainty(training.verdict, training.p_value)
    if training.verdict == "not_detected":
        meaning = (
            "This does not clear the model: a mark can be too faint to find, above all when your "
            "pictures are a small part of its training."
        )
        sentences = [sure, meaning, *too_early(result.first_protected)]
        where = f"this set of {these}" if training.images else "what the model generated"
        return f"Your mark was not found in {where}.", sentences, [COLLECT]
    if training.verdict == "suspicious":
        meaning = (
            "Accuse no one: up to one innocent set in a thousand looks like this. A second "
            "'suspicious' from the same model confirms nothing, as a model that resembles your key "
            "by chance does so every time. Only 'detected' counts."
        )
        headline = f"There is a trace of your mark in this set of {these}. It is not proof."
        return headline, [sure, meaning], [COLLECT, CONTROL]
    condition = (
        "You state that a generator made them all, from text alone. If so,"
        if training.generated
        else "If they all came out of one model, and they are not edits of your own pictures,"
    )
    meaning = (
        f"The images descend from your marked pictures. {condition} that model learned from your "
        "pictures or from images made with them. This does not show who did it."
    )
    where = "is in" if training.generated else "is spread over"
    return f"Your mark {where} this set of {these}.", [sure, meaning], [CONTROL, KEEP]


def _not_spread(training: Training) -> tuple[str, list[str], list[str]]:
    names, count = training.carried_by, training.images
    listed = ", ".join(names[:MOST_NAMED])
    listed += f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    if 2 * len(names) <= count + 1:
        headline = f"The sign of your mark rests on {len(names):,} of {counted(count, 'image')}."
        carriers = f"Without these, the set shows nothing: {listed}."
    elif training.weaker_half_z is None:
        headline = "These images carry your mark, but in the way that reposts do."
        carriers = f"They are too few to tell, or carry it too clearly: {listed}."
    else:
        headline = "The set as a whole shows your mark, but its weaker half shows less."
        carriers = f"Most of it is in these: {listed}."
    meaning = (
        "A repost, a collage or an edit of one of your pictures carries the mark with no training "
        "at all, so the verdict is that of the weaker half of the set. Accuse no model on this."
    )
    look = "Look at those images, and see whether they show your own pictures."
    sentences = [carriers, meaning]
    if training.verdict == "suspicious":
        sentences.append(certainty(training.verdict, training.p_value))
    return headline, sentences, [look, STATE_GENERATED, COLLECT]


def _memorised(training: Training, result: AuditResult) -> tuple[str, list[str], list[str]]:
    count = max(1, sum(file.marked for file in result.copies))
    images = counted(count, "generated image reproduces", "generated images reproduce")
    if result.unmatched:
        images = counted(count, "generated image derives from", "generated images derive from")
    sure = certainty(training.verdict, training.p_value)
    if training.verdict != "detected":
        headline = f"{images} your work, with a trace of your mark. It is not proof."
        return headline, [sure], [COLLECT]
    meaning = (
        "You state that a generator made these images from text alone. Then it drew your mark from "
        "memory, which is strong evidence that it was trained on your marked pictures. If it was "
        "given one of your pictures to start from, this shows nothing about training."
    )
    keep = "Keep the images unchanged, with the prompts and the seeds that made them."
    return f"{images} your work, mark and all.", [sure, meaning], [keep]


def _looks(training: Training) -> list[str]:
    sentences = []
    if training.earlier_images:
        left_out = counted(training.earlier_images, "image")
        sentences.append(
            f"The test also counts {left_out} that you audited with these before and left out now, "
            "so that choosing among them gains nothing. A set of new images starts afresh."
        )
    if training.look > 1 and not training.from_memory:
        sentences.append(
            f"The figure allows for {counted(training.look, 'audit')} of new images so far, since "
            "each is another chance of a false alarm."
        )
    return sentences


def _which_key(answer: Training | Reposts, result: AuditResult) -> list[str]:
    if result.keys_tried == 1 or answer.verdict == "not_detected":
        return []
    return [f"This is for your key '{answer.key.name}', and allows for all {result.keys_tried}."]


def _about_reposts(reposts: Reposts, result: AuditResult) -> Answer:
    generated = bool(result.training and result.training.generated)
    faint = sum(map(_is_faint, result.copies))
    if reposts.verdict != "detected":  # a likeness alone may be a coincidence
        these = counted(reposts.images, "image looks", "images look") + " like your pictures"
    elif result.unmatched:
        these = counted(reposts.images, "image derives", "images derive") + " from your pictures"
    elif generated:
        these = counted(reposts.images, "image shows", "images show") + " your own pictures"
    else:
        these = counted(reposts.images, "image is a repost", "images are reposts")
        these += " of your pictures"
    if reposts.verdict != "detected":
        found = "with a trace of your mark" if faint else "without your mark"
    elif reposts.marked == reposts.images:
        found = "with your mark"
    else:
        found = f"and your mark is proven in {reposts.marked:,}"

    sentences, steps = [certainty(reposts.verdict, reposts.p_value)], []
    if faint and reposts.marked:
        sentences.append(f"In {counted(faint, 'image')} the mark shows, but too faintly for proof.")
    if reposts.marked + faint < reposts.images:
        sentences.append(
            "One without the mark was taken from an unmarked version, was changed too much, or "
            "merely looks alike."
        )
    sentences += _which_key(reposts, result)
    if result.unmatched and not generated:
        sentences.append(
            f"{counted(len(result.unmatched), 'image matches', 'images match')} no picture in your "
            "ledger, so look for yourself: it is a repost only if it shows a picture of yours."
        )
    if not generated:
        sentences.append("Reposts say nothing about whether any model used your work.")
        steps = [KEEP] if reposts.verdict == "detected" else []
    if not result.training:
        steps.append(
            "To test a model, audit images that it generated. If a generator made these, from "
            "text alone, audit them again and state that they are generated (--generated)."
        )
    question, verdict = "Are these reposts of your pictures?", reposts.verdict
    return Answer(question, verdict, TITLES[verdict], f"{these}, {found}.", sentences, steps)

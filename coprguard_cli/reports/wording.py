"""What a verdict means and what to do next, in the same words on the terminal and in the report."""

from coprguard_cli.jobs.audit import AuditResult
from coprguard_cli.statistics.agreement import DETECTED
from coprguard_cli.text import counted, odds

TITLES = {
    "detected": "Detected",
    "suspicious": "Suspicious",
    "not_detected": "Not detected",
    "withheld": "Verdict withheld",
}
THRESHOLD_SOURCES = {
    "option": "from --threshold",
    "calibration": "from your calibration",
    "default": "the default, which flags at most 1 clean image in 1,000",
}
COLLECT = (
    "Collect 100 or more new images from the model: full size, in colour, detailed, and prompted "
    "for your style. Keep every one, without choosing, and audit them together."
)
CONTROL = (
    "As a control, audit images from the base model that the suspect model was built on, with "
    "the same prompts. They should come out as not detected."
)


def headline(result: AuditResult) -> str:
    if result.reason:
        return result.reason
    if result.subject == "copies":
        return {
            "detected": "These are copies of your pictures, and they carry your mark.",
            "suspicious": "These are copies of your pictures, with a trace of your mark.",
            "not_detected": "These are copies of your pictures, but your mark was not found.",
        }[result.verdict]
    count = len(result.scored) - len(result.copies)
    these = counted(count, "image") + (", leaving the copies aside" if result.copies else "")
    return {
        "detected": f"Your mark is in this set of {these}.",
        "suspicious": f"There is a trace of your mark in this set of {these}. It is not proof.",
        "not_detected": f"Your mark was not found in this set of {these}.",
    }[result.verdict]


def certainty(result: AuditResult) -> str | None:
    if result.p_value is None:
        return None
    if result.verdict == "not_detected":
        return f"Chance can explain the agreement with your key (p = {result.p_value:.2g})."
    return (
        f"The chance that unrelated images agree with your key this well is "
        f"{odds(result.p_value)} (p = {result.p_value:.2g})."
    )


def meaning(result: AuditResult) -> str | None:
    if result.verdict == "withheld":
        return None
    if result.subject == "copies":
        return "Copies show reposting. They say nothing about whether any model used your work."
    return {
        "detected": "The images descend from your marked pictures. If they all came out of one "
        "model, and none is a repost or an edit of your work, that model learned from your "
        "pictures or from images made with them. This does not show who did it.",
        "suspicious": "Accuse no one yet: up to one innocent set in a thousand looks like this.",
        "not_detected": "This does not clear the model: a mark can be too faint to find, above "
        "all when your pictures are a small part of its training.",
    }[result.verdict]


def about_copies(result: AuditResult) -> str | None:
    if not result.copies or result.subject == "copies" or result.copies_p_value is None:
        return None
    found = "is in" if result.copies_p_value <= DETECTED else "was not clearly found in"
    copies = counted(len(result.copies), "image is a copy", "images are copies")
    return (
        f"{copies} of your pictures. Copies are not training, so the verdict leaves them out. "
        f"Your mark {found} the copies (p = {result.copies_p_value:.2g})."
    )


def next_steps(result: AuditResult) -> list[str]:
    if result.verdict == "withheld":
        return ["Audit the whole earlier set together with any new images, or only new ones."]
    if result.subject == "copies":
        return ["To test a model, audit images that it generated."]
    if result.verdict == "detected":
        return [CONTROL, "Keep the images unchanged, and note where and when you got them."]
    return [COLLECT, CONTROL]

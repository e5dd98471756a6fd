"""An audit of a model file in words and as data, the same for the terminal and the app."""

from dataclasses import asdict
from typing import Any

from coprguard_cli.jobs.model.result import ModelResult, ProbedPicture, Test
from coprguard_cli.reports import leads, wording
from coprguard_cli.reports.record import shared_fields
from coprguard_cli.statistics.agreement import DETECTED
from coprguard_cli.text import counted

QUESTION = "Did this model learn your mark?"
TITLES = wording.TITLES | {"withheld": "Verdict withheld"}
HEADLINES = {
    "detected": "This model has learned your mark.",
    "suspicious": "There is a trace of your mark in this model. It is not proof.",
    "not_detected": "Your mark was not found in this model.",
    "withheld": "The base itself responds to your mark, so this file may only have inherited it.",
}
MEANINGS = {
    "detected": "It was trained on your marked pictures, or on images made from them. A similar "
    "style does not explain it. This does not show who did the training.",
    "suspicious": "Accuse no one: up to one innocent model in a thousand looks like this, and "
    "would do so in every test with your key. Only 'detected' counts.",
    "not_detected": "This does not clear the model: it may have learned your style, and too little "
    "of each picture for the mark to show. In our own trials, the test missed models that had "
    "been trained on marked pictures.",
    "withheld": "The test cannot tell what this file added.",
}
TEST_HEADINGS = ["Test", "z", "p, unpaid", "Of"]
PICTURE_FIELDS = ("sha256", "shape", "framing", "gap", "weight", "proven")


def headline(result: ModelResult) -> str:
    return HEADLINES[result.verdict]


def sentences(result: ModelResult) -> list[str]:
    said = [MEANINGS[result.verdict]]
    if result.verdict != "withheld" and result.p_value is not None:
        sure = wording.certainty(result.verdict, result.p_value)
        said.insert(0, sure.replace("unrelated images agree", "an unrelated model agrees"))
    if result.verdict == "detected":
        said += _resting_on(result)
    elif result.verdict == "not_detected":
        said.append(leads.timing(result.leads))
    for name, test in [("probe", result.probe), ("samples", result.samples)]:
        if test and not test.counted:
            said.append(
                f"The verdict leaves the {name} out, as the base alone leans on your key there."
            )
    if result.look > 1:
        said.append(
            f"The figure allows for {counted(result.look, 'audit')} so far, since each is another "
            "chance of a false alarm."
        )
    if result.keys_tried > 1 and result.verdict != "not_detected":
        said.append(
            f"This is for your key '{result.key.name}', and allows for all {result.keys_tried}."
        )
    return said


def tests(result: ModelResult) -> list[list[str]]:
    """Rows under `TEST_HEADINGS`."""
    remembered = sum(picture.weight > 0 for picture in result.pictures)
    probed = f"{remembered:,} of {counted(len(result.pictures), 'original')}"
    drawn = counted(len(result.sample_paths), "image")
    rows = [
        ("Probe", result.probe, probed),
        ("Samples", result.samples, drawn),
        ("Base alone, probe", result.base_probe, probed),
        ("Base alone, samples", result.base_samples, drawn),
    ]
    return [[name, f"{test.z:.1f}", f"{test.p_value:.2g}", of] for name, test, of in rows if test]


def next_steps(result: ModelResult) -> list[str]:
    if result.verdict == "detected":
        return ["Keep the model file, its base and your originals unchanged: a check needs them."]
    if result.verdict == "withheld":
        return [
            "Audit the base itself as a model, with the model that it was made from as its base."
        ]
    if result.leads.predates_protection:
        return [
            "Protect your pictures before you publish them, so that later models can be tested."
        ]
    steps = ["Check on the model's page that the base is the one that it was trained on."]
    if not result.leads.training.trigger_words:
        steps.append("If that page gives trigger words, test again with them as --prompt.")
    return steps


def as_record(result: ModelResult) -> dict[str, Any]:
    """An audit's JSON. Apart from the notes, it names no file or folder of the artist's."""
    counted_tests = {
        name: test
        for name, test in [("probe", result.probe), ("samples", result.samples)]
        if test and test.counted and result.p_value is not None
    }
    best = min(counted_tests, key=lambda name: counted_tests[name].p_value, default=None)
    return shared_fields(result) | {
        "reason": headline(result) if result.verdict == "withheld" else None,
        "summary": headline(result),
        "z": counted_tests[best].z if best else None,
        "search": best,
        "model": leads.model_record(result.leads),
        "base": asdict(result.base)
        | {"probe": _test(result.base_probe), "samples": _test(result.base_samples)},
        "probe": _test(result.probe),
        "samples": _test(result.samples),
        "caption": result.caption,
        "prompts": result.prompts,
        "samples_drawn": len(result.sample_paths),
        "device": result.device,
        "look": result.look,
        "next_steps": next_steps(result),
        "pictures": [_row(picture) for picture in result.pictures],
        "other_pictures": [_row(picture) for picture in result.other_pictures],
    }


def _resting_on(result: ModelResult) -> list[str]:
    if not (result.probe and result.probe.counted and result.probe.p_value <= DETECTED):
        return ["The evidence is in the images that it draws, which point to no single picture."]
    if proven := [picture for picture in result.pictures if picture.proven]:
        return [f"It learned each of these: {_listed(proven)}."]
    heaviest = [picture for picture in result.pictures if picture.weight]
    return [f"No single picture is proven. Those that weigh most are {_listed(heaviest)}."]


def _listed(pictures: list[ProbedPicture]) -> str:
    more = len(pictures) - wording.MOST_NAMED
    names = ", ".join(picture.name for picture in pictures[: wording.MOST_NAMED])
    return names + (f" and {more:,} more" if more > 0 else "")


def _test(test: Test | None) -> dict[str, Any] | None:
    return asdict(test) if test else None


def _row(picture: ProbedPicture) -> dict[str, Any]:
    return {name: getattr(picture, name) for name in PICTURE_FIELDS}

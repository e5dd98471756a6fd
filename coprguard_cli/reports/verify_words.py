"""What checking a report showed, for whoever was handed it."""

from collections.abc import Iterator
from typing import Literal

from coprguard_cli.jobs.verify import Verification
from coprguard_cli.reports import stamp_words
from coprguard_cli.text import counted

Tone = Literal["good", "plain", "warning"]

TOPICS = {"images": "training", "copies": "reposts", "model": "training"}


def lines(result: Verification) -> Iterator[tuple[Tone, str]]:
    yield "good", f"The report is as the owner of the key {result.key} signed it."
    if result.subject == "model":
        yield "plain", "The model file is the one that it tested."
    else:
        images = counted(result.images, "image that it audited is", "images that it audited are")
        yield "plain", f"The {images} here, unchanged."
    for name in result.extra:
        yield "warning", f"  Left out {name}: the report does not cover it"

    topic = TOPICS[result.subject]
    yield "plain", f"It states: {topic} {_verdict(result.verdict, result.p_value)}."
    copies = result.copies
    if copies and result.subject != "copies":
        yield "plain", f"It also states: reposts {_verdict(copies['verdict'], copies['p_value'])}."
    if not result.recomputed:
        yield "plain", "That is the signer's word until it is recomputed with --seed."
    elif not result.unconfirmed:
        yield "good", "The seed is the report's own, and bears out what it found."
    if result.recomputed and copies and (marked := copies["marked"]):
        confirmed = marked - len(result.unconfirmed)
        yield "plain", f"The seed confirms the mark in {confirmed} of the {marked} claimed."
    for name in result.unconfirmed:
        yield "warning", f"  The mark in {name} is not confirmed."
    if (p_value := result.p_value_with_copies) and result.verdict != "not_detected":
        yield "plain", f"With the images that it sets aside as reposts, p = {p_value:.2g}."
        yield "plain", "That figure is no evidence of training, as reposts carry the mark anyway."

    yield "plain", ""
    for line in stamp_words.checked(result.stamp):
        yield "plain" if result.stamp.key_time else "warning", line
    yield "plain", ""
    yield "plain", "It takes the signer's word for:"
    assumed = [f"their name, {result.claimant}"] if result.claimant else []
    assumed += [f"the suspect's address, {url}" for url in result.addresses]
    for item in [*assumed, *result.signers_word]:
        yield "plain", f"- {item}"


def _verdict(verdict: str, p_value: float | None) -> str:
    words = {"not_detected": "not detected", "suspicious": "suspicious, which is no proof"}
    return words.get(verdict, verdict) + ("" if p_value is None else f" (p = {p_value:.2g})")

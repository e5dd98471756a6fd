"""Tells whether a model file learned the mark: by probing it, and by what it draws."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coprguard_cli.choices import DEFAULT_SAMPLES, Device
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.generators.originals import Probed
from coprguard_cli.generators.work import digest
from coprguard_cli.images import find
from coprguard_cli.jobs.model import originals
from coprguard_cli.jobs.model.examine import Announce, Examination, Questions, identify
from coprguard_cli.jobs.model.judge import Judgement, judge
from coprguard_cli.jobs.model.leads import leads
from coprguard_cli.jobs.model.originals import Located
from coprguard_cli.jobs.model.result import ModelResult, ProbedPicture
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, Seed, now
from coprguard_cli.ledger import stamps
from coprguard_cli.ledger.audits import Audits
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent
from coprguard_cli.statistics import looks
from coprguard_cli.statistics.agreement import SUSPICIOUS


@dataclass(frozen=True)
class ModelOptions:
    base: find.PathLike
    """The model that it was made from: a .safetensors file, a pipeline's folder or a hub name."""
    originals: find.PathLike | None = None
    """The unmarked originals. By default they are sought where they were protected."""
    prompts: Sequence[str] = ()
    """By default, the file's trigger words with each of eight subjects."""
    samples: int = DEFAULT_SAMPLES
    """How many images to draw. With 0 the model is only probed."""
    key: str | None = None
    """A stored key's name. By default every key is tried. The p-value pays for all either way."""
    device: Device = "auto"


def audit_model(
    model: find.PathLike,
    options: ModelOptions,
    progress: Progress = silent,
    announce: Announce | None = None,
) -> ModelResult:
    """Raises CoprGuardError, and gives no verdict, if any of the file cannot be applied."""
    if options.samples < 0:
        raise UsageError("--samples is a number of images, from 0 up.")
    progress("Reading the model file", 0, 0)
    found, keys = leads(Path(model)), keyring.select(options.key)
    with Ledger(create=False) as ledger:
        records = Pictures(ledger).all()
    folder = Path(options.originals) if options.originals else None
    located, notes = originals.choose(folder, records, progress)
    if not (located or options.samples):
        raise CoprGuardError("With no originals and no samples, there is nothing to test.")

    given = [options.prompts] if isinstance(options.prompts, str) else options.prompts
    questions = Questions.of(located, found.training, given, options.samples)
    base = identify(str(options.base))
    if found.training.base_sha256 and base.sha256 not in (None, found.training.base_sha256):
        notes.append(
            "The base is not the very file that the model names. A close relative may do, but the "
            "mark is clearest with the right one."
        )
    examination = Examination(found, str(options.base), base, questions, options.device, progress)
    if announce:
        announce(examination.estimate())

    asked = [one.sha256 for one in located], questions.caption, questions.prompts, options.samples
    with Ledger() as ledger:
        subject = f"model {digest(found.sha256, base.sha256 or base.name, *asked)}"
        look = Audits(ledger).count_look(subject)
        keys_tried = max(len(keys), stamps.count_keys(ledger))

    def theirs(key: Key) -> set[str]:
        return {one.sha256 for one in located if key.fingerprint in one.keys or not one.keys}

    price = looks.price_of_fresh(look) * keys_tried
    judged = [(judge_with_key(examination, theirs(key), key.seed, price), key) for key in keys]
    # With nothing found it is the first key's, as a report should not name another pen name's.
    findings = [pair for pair in judged if pair[0].verdict != "not_detected"] or judged[:1]
    judgement, key = min(findings, key=lambda pair: pair[0].p_value or SUSPICIOUS)
    time, counted = now(), theirs(key)
    with suppress(LedgerError), Ledger() as ledger:  # hours of work must not be lost to a lock
        Audits(ledger).add_verdict(
            time, key.fingerprint, CURRENT.number, judgement.verdict, judgement.p_value
        )
    pairs = list(zip(located, examination.probed, strict=True))
    return ModelResult(
        verdict=judgement.verdict,
        p_value=judgement.p_value,
        key=key,
        keys_tried=keys_tried,
        look=look,
        time=time,
        leads=found,
        base=base,
        probe=judgement.probe,
        samples=judgement.samples,
        base_probe=judgement.base_probe,
        base_samples=judgement.base_samples,
        pictures=_rows([pair for pair in pairs if pair[0].sha256 in counted], judgement.proven),
        other_pictures=_rows([pair for pair in pairs if pair[0].sha256 not in counted], set()),
        caption=questions.caption,
        prompts=list(questions.prompts),
        sample_paths=examination.sample_paths,
        device=examination.device,
        notes=[*notes, *(file.message for file in keyring.damaged())],
    )


def judge_with_key(
    examination: Examination, pictures: set[str], seed: Seed, price: float
) -> Judgement:
    """Judge with one key, and those of the pictures that it marked.

    The base's samples can only lower a verdict, so they are drawn only if there is one to lower.
    """
    probed = [one for one in examination.probed if one.original.sha256 in pictures]
    first = judge(probed, examination.readings, [], seed, price)
    if not first.samples or first.samples.p_value > SUSPICIOUS:
        return first
    return judge(probed, examination.readings, examination.base_readings, seed, price)


def _rows(pairs: list[tuple[Located, Probed]], proven: set[str]) -> list[ProbedPicture]:
    energies = [0.0 if p.features is None else float(np.sum(p.features**2)) for _, p in pairs]
    rows = [
        ProbedPicture(
            name=one.name,
            location=one.location,
            sha256=one.sha256,
            shape=one.shape,
            framing=str(probed.framing),
            gap=probed.gap,
            weight=energy / (sum(energies) or 1),
            proven=one.sha256 in proven,
        )
        for (one, probed), energy in zip(pairs, energies, strict=True)
    ]
    return sorted(rows, key=lambda row: -row.weight)

"""coprguard audit, when it is given a model file"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coprguard_cli.choices import DEFAULT_SAMPLES
from coprguard_cli.commands import evidence, terminal
from coprguard_cli.commands.terminal import say

if TYPE_CHECKING:
    from coprguard_cli.jobs.model.audit import ModelOptions

PANEL = "To test a model file"
STYLES = {"detected": "bold red", "suspicious": "bold yellow"}

Model = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A LoRA or a checkpoint.", rich_help_panel=PANEL),
]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="What it was made from: a file, folder or hub name.",
        rich_help_panel=PANEL,
    ),
]
Originals = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        exists=True,
        help="Your unmarked originals, if they have moved.",
        rich_help_panel=PANEL,
    ),
]
Samples = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        help=f"Images to draw: {DEFAULT_SAMPLES}, or 0 to probe only.",
        rich_help_panel=PANEL,
    ),
]


def audit_model(path: Path, chosen: ModelOptions, handed_on: evidence.Files, as_json: bool) -> None:
    """Probe a model and draw with it, and print the verdict."""
    from coprguard_cli.jobs.model import audit as job
    from coprguard_cli.reports import model as wording

    with terminal.progress_bar() as progress:
        result = job.audit_model(path, chosen, progress, announce)
    handed_on.save(result)
    if as_json:
        terminal.print_json(wording.as_record(result))
    else:
        terminal.table(wording.TEST_HEADINGS, wording.tests(result))
        if result.sample_paths:
            say(f"The samples are in {result.sample_paths[0].parent}.")
        headline = f"{wording.TITLES[result.verdict]}. {wording.headline(result)}"
        say_answer(wording.QUESTION, result.verdict, headline, wording.sentences(result))
        say_advice(result.notes, wording.next_steps(result))
    handed_on.tell(as_json=as_json)
    if handed_on.failed:
        raise typer.Exit(1)


def announce(sentence: str) -> None:
    say(sentence, errors=True)


def say_answer(question: str, verdict: str, headline: str, sentences: list[str]) -> None:
    say()
    say(question)
    say(headline, STYLES.get(verdict, "bold"))
    for sentence in sentences:
        say(sentence)


def say_advice(notes: list[str], steps: list[str]) -> None:
    for note in notes:
        say(note, "yellow")
    say()
    say("What to do next:", "bold")
    for step in steps:
        say(f"- {step}")


def show_leads(path: Path, as_json: bool) -> None:
    """Print what a model file says about itself, and how to test it."""
    from coprguard_cli.jobs.model.leads import leads
    from coprguard_cli.reports import leads as wording

    found = leads(path)
    if as_json:
        terminal.print_json(wording.as_record(found))
        return
    first, *rest = map(list, wording.facts(found))
    terminal.table(first, rest)
    say()
    say(wording.CAUTION)
    say(wording.timing(found), "bold yellow" if found.predates_protection else "")
    say_advice(found.notes, wording.next_steps(found))

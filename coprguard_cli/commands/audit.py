"""coprguard audit"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coprguard_cli import outputs
from coprguard_cli.commands import evidence, model, options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import UsageError

if TYPE_CHECKING:
    from coprguard_cli.jobs.audit import AuditResult

STYLES = {"detected": "bold red", "suspicious": "bold yellow"}


def audit(
    paths: options.Paths,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="G", help="Flag images that score this or more (0 to 1)."),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Images from the base model, to subtract.")
    ] = None,
    generated: Annotated[
        bool,
        typer.Option("--generated", help="State that a generator made every image, from text."),
    ] = False,
    report: evidence.Report = None,
    notice: evidence.Notice = None,
    url: evidence.Urls = None,
    work: evidence.Works = None,
    prompt: evidence.Prompts = None,
    csv: Annotated[Path | None, typer.Option(metavar="F.csv", help="Write the rows.")] = None,
    key: Annotated[
        str | None, typer.Option(metavar="NAME", help="Try this key alone, not all of yours.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Find out whether images are reposts, or come from a model trained on your pictures.

    Example: coprguard audit ./suspect_images --report report.html
    """
    from coprguard_cli.generators import files

    if models := [path for path in paths if files.is_model(path)]:
        if len(paths) > 1:
            raise UsageError(f"{models[0]} is a model: audit it by itself.")
        model.show_leads(models[0], as_json)
        return

    from coprguard_cli.jobs import audit as job
    from coprguard_cli.reports import record

    audited = [*paths, baseline] if baseline else paths
    handed_on = evidence.Files(report, notice, url, work, prompt, audited)
    table = options.Output(csv, "--csv", outputs.CSV)
    with terminal.progress_bar() as progress:
        chosen = job.AuditOptions(threshold, baseline, key, device, generated)
        result = job.audit(paths, chosen, progress)
    handed_on.save(result)
    if table.path:
        table.save(record.as_csv(result))
    if as_json:
        terminal.print_json(record.as_record(result))
    else:
        _list_images(result)
        _explain(result)
    handed_on.tell(as_json=as_json)
    if handed_on.failed or table.failed or any(file.status == "failed" for file in result.files):
        raise typer.Exit(1)


def _list_images(result: "AuditResult") -> None:
    from coprguard_cli.reports import wording

    rows = [
        [
            f"{file.score:.4f}",
            "yes" if file.flagged else "",
            file.path + (f"  (shows {file.copy_of})" if file.copy_of else ""),
        ]
        for file in result.scored
    ]
    terminal.table(["Score", "Flagged", "Image"], rows)
    terminal.list_unread((f.path, f.reason) for f in result.files if f.reason and f.is_picture)
    say()
    for line in wording.figures(result):
        say(line)


def _explain(result: "AuditResult") -> None:
    from coprguard_cli.reports import wording

    answers = wording.answers(result)
    for answer in answers:
        say()
        say(answer.question)
        say(f"{answer.title}. {answer.headline}", STYLES.get(answer.verdict, "bold"))
        for sentence in answer.sentences:
            say(sentence)
    for note in result.notes:
        say(note, "yellow")
    say()
    say("What to do next:", "bold")
    for step in wording.next_steps(result):
        say(f"- {step}")

"""coprguard audit"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coprguard_cli import outputs
from coprguard_cli.choices import DEFAULT_SAMPLES
from coprguard_cli.commands import evidence, options, terminal
from coprguard_cli.commands import model as of_model
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import UsageError

if TYPE_CHECKING:
    from coprguard_cli.jobs.audit import AuditResult


def audit(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Folders or pictures; or one model file.")
    ] = None,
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
    model: of_model.Model = None,
    base: of_model.Base = None,
    originals: of_model.Originals = None,
    samples: of_model.Samples = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Find out whether images are reposts, or whether a model was trained on your pictures.

    Example: coprguard audit ./suspect_images --report report.html
    """
    from coprguard_cli.generators import files

    paths = [*([model] if model else []), *(paths or [])]
    if not paths:
        raise UsageError("Name the folders or pictures to audit, or a model file.")
    for_images = {"--threshold": threshold, "--baseline": baseline, "--csv": csv}
    for_tests = {"--originals": originals, "--samples": samples}
    if suspect := model or next(filter(files.is_model, paths), None):
        if len(paths) > 1:
            raise UsageError(f"{suspect} is a model: audit it by itself.")
        _refuse(for_images | {"--generated": generated or None}, "is for images, not for a model.")
        if base is None:
            needs_base = (
                "needs the model to be tested: add --base. Without both, you get its leads."
            )
            _refuse(for_tests | {"--report": report, "--notice": notice}, needs_base)
            of_model.show_leads(suspect, as_json)
            return
        from coprguard_cli.jobs.model.audit import ModelOptions

        count = DEFAULT_SAMPLES if samples is None else samples
        asked = ModelOptions(base, originals, prompt or (), count, key, device)
        handed_on = evidence.Files(report, notice, url, work, prompt, paths)
        of_model.audit_model(suspect, asked, handed_on, as_json)
        return
    _refuse(for_tests | {"--base": base}, "is for testing a model file, which --model names.")

    from coprguard_cli.jobs import audit as job
    from coprguard_cli.reports import record, wording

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
        for answer in wording.answers(result):
            headline = f"{answer.title}. {answer.headline}"
            of_model.say_answer(answer.question, answer.verdict, headline, answer.sentences)
        of_model.say_advice(result.notes, wording.next_steps(result))
    handed_on.tell(as_json=as_json)
    if handed_on.failed or table.failed or any(file.status == "failed" for file in result.files):
        raise typer.Exit(1)


def _refuse(given: Mapping[str, object], why: str) -> None:
    """Raise if any of these options was given, as it would be ignored."""
    for option, value in given.items():
        if value is not None:
            raise UsageError(f"{option} {why}")


def _list_images(result: AuditResult) -> None:
    from coprguard_cli.reports import wording

    rows = [
        [
            f"{file.score:.4f}",
            "yes" if file.flagged else "",
            file.path
            + (f"  (shows {file.copy_of}; {wording.mark_in(file)})" if file.copy_of else ""),
        ]
        for file in result.scored
    ]
    terminal.table(["Score", "Flagged", "Image"], rows)
    terminal.list_unread((f.path, f.reason) for f in result.files if f.reason and f.is_picture)
    say()
    for line in wording.figures(result):
        say(line)

"""coprguard protect"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coprguard_cli import outputs
from coprguard_cli.choices import Strength, WebFormat
from coprguard_cli.commands import key as key_command
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import UsageError

if TYPE_CHECKING:
    from coprguard_cli.jobs.protect import ProtectResult

STYLES = {"good": "bold green", "plain": "", "warning": "yellow", "bad": "bold red"}


def protect(
    paths: options.Paths,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where the copies go. Default: beside the folder."
        ),
    ] = None,
    strength: Annotated[
        Strength | None,
        typer.Option(help="Stronger is easier to detect. Default: what it had, else standard."),
    ] = None,
    max_size: Annotated[
        int | None,
        typer.Option(min=128, metavar="PX", help="Shrink the longer side. Default: as last time."),
    ] = None,
    full_size: Annotated[
        bool, typer.Option("--full-size", help="Stop shrinking the copies in this folder.")
    ] = False,
    kind: Annotated[WebFormat | None, typer.Option("--format", help="Save in this format.")] = None,
    opt_out: Annotated[bool, typer.Option(help="Add the 'no AI training' statement.")] = True,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a before-and-after sheet.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan only.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace files in the way, but never originals.")
    ] = False,
    only_new: Annotated[
        bool, typer.Option("--only-new", help="Apply the options to new pictures alone.")
    ] = False,
    remark: Annotated[
        bool, typer.Option("--remark", help="Redo the copies that have an older mark or key.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="List again what earlier runs have listed.")
    ] = False,
    key: options.KeyName = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Pictures in work at once.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Make copies of your pictures that carry your invisible mark.

    Your originals are never changed. Example: coprguard protect ./art
    """
    from coprguard_cli.jobs import protect as job

    if report and dry_run:
        raise UsageError("--dry-run writes nothing, so it cannot go with --report.")
    if full_size and max_size:
        raise UsageError("Give --max-size or --full-size, not both.")
    sheet = options.Output(report, "--report", outputs.SHEET)
    chosen = job.ProtectOptions(
        strength,
        0 if full_size else max_size,
        kind,
        opt_out,
        output,
        key,
        force,
        dry_run,
        device,
        jobs,
        remark,
        only_new,
    )
    with terminal.progress_bar() as progress:
        result = job.protect(paths, chosen, progress, key_command.announce)
    if sheet.path:
        from coprguard_cli.reports import protect_page

        sheet.save(protect_page.render(result, jobs))
    if as_json:
        terminal.print_json(asdict(result))
    else:
        _summarise(result, sheet.path, everything=everything)
    failed = sheet.failed or any(file.status == "failed" for file in result.files)
    if failed or not any(file.output for file in result.files):
        raise typer.Exit(1)


def _summarise(result: ProtectResult, sheet: Path | None, *, everything: bool) -> None:
    from coprguard_cli.reports import protect_summary

    sections = protect_summary.sections(result, terminal.short, everything=everything)
    if sheet:
        text = f"Before and after: {sheet}. It shows your pictures unmarked: do not upload it."
        sections.insert(1, protect_summary.Section("plain", text))
    for section in sections:
        if section.tone == "bad":
            say()
        say(f"{section.text} {section.command}".rstrip(), STYLES[section.tone])
        for item in section.items:
            say(f"  {item}")

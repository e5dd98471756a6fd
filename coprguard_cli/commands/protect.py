"""coprguard protect"""

from collections import Counter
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
from coprguard_cli.text import counted

if TYPE_CHECKING:
    from coprguard_cli.jobs.protect import ProtectResult

REMOVED = {"gps": "the GPS position", "preview": "an unmarked preview"}


def protect(
    paths: options.Paths,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where the copies go. Default: beside the folder."
        ),
    ] = None,
    strength: Annotated[Strength, typer.Option(help="Stronger is easier to detect.")] = "standard",
    max_size: Annotated[
        int | None, typer.Option(min=128, metavar="PX", help="Shrink the longer side to this.")
    ] = None,
    kind: Annotated[WebFormat | None, typer.Option("--format", help="Save in this format.")] = None,
    opt_out: Annotated[bool, typer.Option(help="Add the 'no AI training' statement.")] = True,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a before-and-after sheet.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan only.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace files in the way, but never originals.")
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
    sheet = options.Output(report, "--report", outputs.SHEET)
    chosen = job.ProtectOptions(
        strength, max_size, kind, opt_out, output, key, force, dry_run, device, jobs
    )
    with terminal.progress_bar() as progress:
        result = job.protect(paths, chosen, progress, key_command.announce)
    if report:
        from coprguard_cli.reports import protect_page

        sheet.save(protect_page.render(result, chosen))
    if as_json:
        terminal.print_json(asdict(result))
    else:
        _summarise(result, report, dry_run=dry_run)
    if any(f.status == "failed" for f in result.files) or not any(f.output for f in result.files):
        raise typer.Exit(1)


def _summarise(result: "ProtectResult", report: Path | None, *, dry_run: bool) -> None:
    counts = Counter(file.status for file in result.files)
    where = ", ".join(map(terminal.short, result.folders))
    if dry_run:
        for file in result.files:
            if file.output and file.status == "planned":
                say(f"  {file.path} -> {terminal.short(file.output)}")
        say(f"Dry run: would protect {counted(counts['planned'], 'picture')} into {where}.")
    elif counts["protected"]:
        say(f"Protected {counted(counts['protected'], 'picture')} in {where}.", "bold green")
    if counts["unchanged"]:
        say(f"Already protected: {counted(counts['unchanged'], 'picture')} in {where}.")
    for what, count in Counter(what for file in result.files for what in file.removed).items():
        say(f"Removed {REMOVED.get(what, what)} from {counted(count, 'copy', 'copies')}.")
    if clutter := sum(not file.is_picture for file in result.files):
        say(f"Ignored {counted(clutter, 'other file')}, such as notes or system files.")
    if report:
        say(f"Before and after: {report}")
    if counts["protected"] or counts["unchanged"]:
        say("Upload these copies. The mark detects training; it does not prevent it.")

    if weak := [file for file in result.files if file.weak]:
        say()
        say(
            f"Weak mark in {counted(len(weak), 'picture')} with little colour or texture.", "yellow"
        )
        say("A repost will be found, but training on these alone may not be:")
        for file in weak:
            say(f"  {file.path}")
    if missed := [file for file in result.files if file.is_picture and not file.output]:
        say()
        say(f"NOT PROTECTED: {counted(len(missed), 'picture')}", "bold red")
        for file in missed:
            say(f"  {file.path}: {file.reason}")

"""coprguard doctor"""

from dataclasses import asdict
from typing import Annotated

import typer

from coprguard_cli import __version__
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say


def doctor(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild a damaged ledger. Deletes nothing.")
    ] = False,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Check the installation, your keys and your ledger."""
    from coprguard_cli.jobs import doctor as job
    from coprguard_cli.reports import doctor_summary

    repaired = job.repair() if repair else []
    found = job.diagnose(device)
    if as_json:
        failure = {"error": " ".join(found.problems)} if found.problems else {}
        about = {"version": __version__, "repaired": repaired}
        terminal.print_json(about | asdict(found) | failure)
    else:
        for line in doctor_summary.lines(found):
            say(line)
        for line in [*repaired, *found.notes]:
            say(line, "yellow")
    for problem in found.problems:
        say(problem, "red", errors=True)
    if found.problems:
        raise typer.Exit(1)

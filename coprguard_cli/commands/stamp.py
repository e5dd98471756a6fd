"""coprguard stamp"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say

Trust = Annotated[
    Path | None,
    typer.Option(
        metavar="F.pem", help="Also trust this root certificate of a timestamp authority."
    ),
]


def stamp(
    authority: Annotated[
        str | None, typer.Option(metavar="URL", help="An RFC 3161 authority. Default: IdenTrust.")
    ] = None,
    trust: Trust = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be sent where, and send nothing.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Get a date that others can trust for your keys and protected pictures.

    It sends one hash to a timestamp authority. Run it after protect, before you publish.

    Example: coprguard stamp
    """
    from coprguard_cli.jobs import stamp as job
    from coprguard_cli.reports import stamp_words

    result = job.stamp(
        authority,
        trust,
        dry_run=dry_run,
        on_send=lambda plan: say(f"Sending {stamp_words.plan(plan)}", errors=as_json),
    )
    if as_json:
        terminal.print_json(asdict(result))
        return
    for line in stamp_words.outcome(result):
        say(line)

"""coprguard verify"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from coprguard_cli.commands import model, options, stamp, terminal
from coprguard_cli.commands.terminal import say

STYLES = {"good": "bold green", "plain": "", "warning": "yellow"}


def verify(
    report: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The report's file.")],
    images: Annotated[list[Path], typer.Argument(help="What it audited.")],
    seed: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The key's seed, to recompute the verdict.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The baseline, if the audit used one.")
    ] = None,
    originals: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The artist's originals, if you have them.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="MODEL", help="For a model file, the base that it used.")
    ] = None,
    trust: stamp.Trust = None,
    as_json: options.Json = False,
) -> None:
    """Check somebody's audit report. It needs no key.

    Example: coprguard verify report.html ./suspect_images
    """
    from coprguard_cli.jobs import verify as job
    from coprguard_cli.reports import verify_words

    chosen = job.VerifyOptions(seed, baseline, originals, trust, base)
    gap = None
    try:
        with terminal.progress_bar() as progress:
            result = job.verify(report, images, chosen, progress, model.announce)
    except job.UnconfirmedError as error:
        result, gap = error.verification, str(error)
    if as_json:
        terminal.print_json({"valid": not gap, **asdict(result)} | ({"error": gap} if gap else {}))
    else:
        for tone, line in verify_words.lines(result):
            say(line, STYLES[tone])
    if gap:
        say(gap, "bold red", errors=True)
        raise typer.Exit(1)

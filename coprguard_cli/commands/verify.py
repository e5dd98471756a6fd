"""coprguard verify"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.text import counted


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
    as_json: options.Json = False,
) -> None:
    """Check somebody's audit report. It needs no key.

    Example: coprguard verify report.html ./suspect_images
    """
    from coprguard_cli.jobs import verify as job

    with terminal.progress_bar() as progress:
        result = job.verify(report, images, job.VerifyOptions(seed, baseline, originals), progress)
    if as_json:
        terminal.print_json({"valid": True, **asdict(result)})
        return
    say(f"The report is as the owner of the key {result.key} signed it.", "bold green")
    say(f"The {counted(result.images, 'image')} that it audited are here, unchanged.")
    terminal.list_unread((name, "the report does not cover it") for name in result.extra)
    stated = result.verdict.replace("_", " ")
    stated += "" if result.p_value is None else f" (p = {result.p_value:.2g})"
    if result.recomputed:
        say(f"The seed belongs to that key, and bears the report out: {stated}.")
    else:
        say(f"It states: {stated}. That is the signer's word until it is recomputed with --seed.")
    say(f"It takes the signer's word for {'; and '.join(result.signers_word)}.")
    for name in result.unconfirmed:
        say(
            f"  The mark in {name} is not confirmed: that takes its original and its seed.",
            "yellow",
        )
    if result.p_value_with_copies is not None:
        say(f"With the images that it sets aside as reposts, p = {result.p_value_with_copies:.2g}.")

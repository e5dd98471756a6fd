"""coprguard calibrate"""

from dataclasses import asdict
from typing import Annotated

import typer

from coprguard_cli.choices import DEFAULT_RATE
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say


def calibrate(
    paths: options.Paths,
    false_positive_rate: Annotated[
        float, typer.Option(metavar="R", help="Share of clean images that may be flagged.")
    ] = DEFAULT_RATE,
    key: options.KeyName = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Fit the threshold for flagging single images to images without your mark.

    Optional: it never changes a verdict. Example: coprguard calibrate ./clean
    """
    from coprguard_cli.jobs import calibrate as job

    with terminal.progress_bar() as progress:
        result = job.calibrate(
            paths, false_positive_rate, key=key, device=device, progress=progress
        )
    if as_json:
        terminal.print_json(asdict(result))
    else:
        terminal.list_unread((f.name, f.reason) for f in result.unread if f.is_picture)
        say(f"Threshold {result.threshold:.4f}, from {result.images} clean images.", "bold green")
        say(
            f"They support a false-positive rate of 1 in {round(1 / result.false_positive_rate):,}."
        )
        if result.false_positive_rate > result.requested_rate:
            wanted = round(1 / result.requested_rate)
            say(
                f"That is too few to show 1 in {wanted:,}, which takes {wanted - 1:,} images, so "
                "the threshold is no lower than the one proven for that rate."
            )
        say("audit uses this threshold from now on.")
    if any(file.status == "failed" for file in result.unread):
        raise typer.Exit(1)

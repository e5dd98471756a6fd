"""coprguard audit"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coprguard_cli import storage
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say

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
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a signed report to hand on.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="F.csv", help="Write the rows.")] = None,
    key: Annotated[
        str | None, typer.Option(metavar="NAME", help="Try this key alone, not all of yours.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Find out whether images come from a model trained on your pictures.

    Example: coprguard audit ./suspect_images --report report.html
    """
    from coprguard_cli.jobs import audit as job
    from coprguard_cli.reports import record

    options.check_destination(report, "--report", ".html", ".htm")
    options.check_destination(csv, "--csv", ".csv")
    with terminal.progress_bar() as progress:
        result = job.audit(paths, job.AuditOptions(threshold, baseline, key, device), progress)
    if report:
        from coprguard_cli.reports import audit_page

        storage.write_atomically(report, audit_page.render(result))
    if csv:
        storage.write_atomically(csv, record.as_csv(result))
    if as_json:
        terminal.print_json(record.as_record(result))
    else:
        _list_images(result)
        _explain(result, report)
    if any(file.status == "failed" for file in result.files):
        raise typer.Exit(1)


def _list_images(result: "AuditResult") -> None:
    from coprguard_cli.reports import wording

    rows = [
        [
            f"{file.score:.4f}",
            "yes" if file.flagged else "",
            file.path + (f"  (copy of {file.copy_of})" if file.copy_of else ""),
        ]
        for file in result.scored
    ]
    terminal.table(["Score", "Flagged", "Image"], rows)
    terminal.list_unread((f.path, f.reason) for f in result.files if f.reason and f.is_picture)
    flagged = sum(file.flagged for file in result.files)
    say()
    say(f"Threshold: {result.threshold:.4f}, {wording.THRESHOLD_SOURCES[result.threshold_source]}.")
    say(f"Flagged: {flagged} of {len(result.scored)} ({result.detection_ratio:.0%}).")
    if (less := result.weighing.less_baseline) and not result.reason:
        say(f"z is {result.weighing.alone.z:.2f} without the baseline, and {less.z:.2f} with it.")
    if result.keys_tried > 1:
        say(f"Tried {result.keys_tried} keys; the scores are for '{result.key.name}'.")


def _explain(result: "AuditResult", report: Path | None) -> None:
    from coprguard_cli.reports import wording

    say()
    say(
        f"{wording.TITLES[result.verdict]}. {wording.headline(result)}",
        STYLES.get(result.verdict, "bold"),
    )
    sentences = wording.certainty(result), wording.meaning(result), wording.about_copies(result)
    for sentence in filter(None, [*sentences, *result.notes]):
        say(sentence)
    say()
    say("What to do next:", "bold")
    for step in wording.next_steps(result):
        say(f"- {step}")
    if report:
        say(f"The signed report is in {report}.")
    elif result.verdict == "detected":
        say("- For a signed report to hand on, run this again with --report report.html.")

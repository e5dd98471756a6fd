"""The options of `audit` that make a report and a notice, for images and for a model alike."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coprguard_cli import outputs
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import CoprGuardError, UsageError

if TYPE_CHECKING:
    from coprguard_cli.jobs.audit import AuditResult
    from coprguard_cli.jobs.model.result import ModelResult

Report = Annotated[
    Path | None, typer.Option(metavar="F.html", help="Write a signed report to hand on.")
]
Notice = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="If detected, write takedown notices and their attachments."),
]
Urls = Annotated[
    list[str] | None,
    typer.Option("--url", metavar="[FILE=]URL", help="Where you found the suspect. Repeatable."),
]
Works = Annotated[
    list[str] | None,
    typer.Option("--work", metavar="[FILE=]URL", help="Where you published yours. Repeatable."),
]
Prompts = Annotated[
    list[str] | None,
    typer.Option("--prompt", metavar="TEXT", help="A prompt that the images were generated from."),
]


class Files:
    """What --report and --notice ask for. It is checked here, before the work.

    `save` never raises, so that the command can still print its verdict, and then exit 1 if
    `failed`.
    """

    def __init__(
        self,
        report: Path | None = None,
        notice: Path | None = None,
        urls: Sequence[str] | None = None,
        works: Sequence[str] | None = None,
        prompts: Sequence[str] | None = None,
        audited: Iterable[Path] = (),
    ) -> None:
        self.wanted, self.failed = bool(report or notice), False
        self._report, self._notice = options.Output(report, "--report", outputs.REPORT), notice
        self._lines: list[tuple[str, str]] = []
        if not self.wanted:
            if urls or works:
                raise UsageError("--url and --work go into a report: add --report or --notice.")
            return
        from coprguard_cli.reports import evidence
        from coprguard_cli.reports.evidence import folder

        self._case = evidence.Case(urls or (), works or (), prompts or ())
        evidence.check(self._case)
        if notice:
            folder.check(notice, audited)

    def save(self, result: AuditResult | ModelResult) -> None:
        if not self.wanted:
            if result.verdict == "detected" or _reposted(result):
                self._add("For a signed report and a takedown notice, add --notice FOLDER.")
            return
        try:
            self._save(result)
        except CoprGuardError as error:
            say(str(error), "red", errors=True)
            self.failed = True

    def tell(self, *, as_json: bool = False) -> None:
        """Say where the files are and what they lack. Beside JSON, that goes to standard error."""
        if self._lines and not as_json:
            say()
        for line, style in self._lines if self.wanted or not as_json else ():
            say(line, style, errors=as_json)

    def _save(self, result: AuditResult | ModelResult) -> None:
        from coprguard_cli.reports import evidence
        from coprguard_cli.reports.evidence import folder

        with terminal.progress_bar() as progress:
            made = evidence.build(result, self._case, progress)
        if self._report.path:
            self._report.save(made.report)
            self.failed = self._report.failed
        if self._report.path:  # None by now, if it could not be written
            self._add(f"The signed report is in {self._report.path}.", "bold")
        if self._notice and made.why_no_notice:
            self._add(made.why_no_notice, "yellow")
        elif self._notice:
            place = folder.save(self._notice, made.files())
            self._add(f"The notices, the report and the images to attach are in {place}.", "bold")
            self._add(evidence.BEFORE_SENDING)
        elif made.notices:
            self._add("For a takedown notice and comparison images, add --notice FOLDER.")
        for note in made.notes:
            self._add(f"- {note}", "yellow")

    def _add(self, line: str, style: str = "") -> None:
        self._lines.append((line, style))


def _reposted(result: AuditResult | ModelResult) -> bool:
    return any(file.marked for file in getattr(result, "copies", ()))

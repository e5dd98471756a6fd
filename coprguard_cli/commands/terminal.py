"""Output that every command shares. Whatever is printed is text: never markup or escapes."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coprguard_cli.progress import Progress, silent
from coprguard_cli.text import printable

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console(*, errors: bool = False) -> Console:
    """The one console of a stream, since only the progress bar's own can print above it."""
    from rich.console import Console

    return Console(stderr=errors, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "", *, errors: bool = False) -> None:
    """Print a line. It wraps at words on a terminal, and stays whole in a pipe."""
    out = console(errors=errors)
    out.print(printable(text), style=style or None, soft_wrap=not out.is_terminal)


def table(headings: list[str], rows: list[list[str]], styles: list[str] | None = None) -> None:
    """Print aligned columns. The last is left ragged, so that long names are never cut."""
    cells = [[printable(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    from rich.text import Text

    lines = Text()
    for row, style in zip(cells, ["bold", *(styles or [""] * len(rows))], strict=True):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        lines.append(f"  {line.rstrip()}\n", style)
    console().print(lines, soft_wrap=True, end="")


def list_unread(named: Iterable[tuple[str, str | None]]) -> None:
    for name, reason in named:
        say(f"  Left out {name}: {reason}", "yellow")


def short(path: Path) -> str:
    """Relative to the working folder, if it lies below that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def print_json(document: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(document, indent=2, default=str, allow_nan=False) + "\n")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console(errors=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def report(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=total)

        yield report

"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from coprguard_cli import choices
from coprguard_cli.errors import UsageError

Paths = Annotated[list[Path], typer.Argument(help="Folders or pictures.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Device = Annotated[choices.Device, typer.Option(help="auto takes CUDA when it loads.")]
KeyName = Annotated[
    str | None, typer.Option("--key", metavar="NAME", help="Use this key, not the newest.")
]


def check_destination(path: Path | None, option: str, *suffixes: str) -> None:
    """A slip of the tab key must not write a report over a picture."""
    if path and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise UsageError(f"{option} takes the name of a file that ends in {suffixes[0]}.")

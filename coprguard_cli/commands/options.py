"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from coprguard_cli import choices, outputs
from coprguard_cli.commands.terminal import say
from coprguard_cli.errors import CoprGuardError

Paths = Annotated[list[Path], typer.Argument(help="Folders or pictures.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Device = Annotated[choices.Device, typer.Option(help="auto takes CUDA when it loads.")]
KeyName = Annotated[
    str | None, typer.Option("--key", metavar="NAME", help="Use this key, not the one that marks.")
]


class Output:
    """A file that an option such as --report names, or None. It is checked here, before the work.

    `save` never raises, so that the command can still print its result, and then exit 1 if
    `failed`.
    """

    def __init__(self, path: Path | None, option: str, kind: outputs.Kind) -> None:
        if path:
            outputs.check(path, option, kind)
        self.path = path
        """After `save`, where the file is, or None if it could not be written."""
        self.failed = False

    def save(self, data: bytes) -> None:
        """Write the file. What there is to say goes to standard error, to be seen beside --json."""
        assert self.path is not None
        wanted, self.path = self.path, None
        try:
            saved = outputs.save(wanted, data)
        except CoprGuardError as error:
            say(str(error), "red", errors=True)
        else:
            self.path = saved.path
            if saved.earlier:
                say(f"The earlier {wanted} is now {saved.earlier}.", errors=True)
            if saved.path != wanted:
                locked = f"{wanted} is open in another program, so this one is {saved.path}."
                say(locked, "yellow", errors=True)
        self.failed = self.path != wanted

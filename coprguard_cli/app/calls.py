"""How the page calls Python: a typed function for each request, and paths that survive JSON."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote_to_bytes, urlencode

from pydantic import BeforeValidator, validate_call
from starlette.responses import Response

from coprguard_cli.app.drops import Drops
from coprguard_cli.app.tasks import Tasks, View
from coprguard_cli.text import printable

ACTIONS: dict[str, Callable[..., Any]] = {}
"""By name. Posted to, with their arguments as a JSON object."""
RESOURCES: dict[str, Callable[..., Any]] = {}
"""By name. Fetched, with their arguments in the query. They change nothing."""


class Window:
    """What lasts for as long as the server does. Every call takes it first."""

    def __init__(self) -> None:
        self.tasks, self.drops = Tasks(), Drops()

    def close(self) -> None:
        self.tasks.stop()
        self.drops.close()


def _register[Function: Callable[..., Any]](
    table: dict[str, Callable[..., Any]],
) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        table[function.__name__] = validate_call(config={"arbitrary_types_allowed": True})(function)
        return function

    return add


action, resource = _register(ACTIONS), _register(RESOURCES)


def link(function: Callable[..., Any], **arguments: object) -> str:
    """The relative address of a resource."""
    plain = {name: wire(v) if isinstance(v, Path) else v for name, v in arguments.items()}
    return f"get/{function.__name__}?{urlencode(plain)}"


def wire(path: Path) -> str:
    """A path for the page: percent-encoded, since a file's name need not be valid text."""
    return quote(os.fsencode(path))


def _unwire(text: object) -> Path:
    if not isinstance(text, str) or b"\0" in (raw := unquote_to_bytes(text)):
        raise ValueError("not a path")
    return Path(os.path.abspath(os.path.expanduser(os.fsdecode(raw))))


Place = Annotated[Path, BeforeValidator(_unwire)]
"""An argument that the page got from `wire`."""


def named(path: Path) -> View:
    return {"path": wire(path), "name": printable(path.name or str(path))}


def download(data: bytes, name: str) -> Response:
    """A file to save. It is never shown at the window's own address, where it could act."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(data, headers=headers, media_type="application/octet-stream")

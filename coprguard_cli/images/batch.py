"""Applies a function to every readable image under some paths. A bad file yields a result too."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from coprguard_cli import workers
from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.images import display, find, read
from coprguard_cli.images.kinds import NotAPictureError
from coprguard_cli.images.picture import Pixels
from coprguard_cli.progress import Progress

Value = TypeVar("Value")

FILE_ERRORS = (CoprGuardError, OSError, MemoryError)


@dataclass(frozen=True)
class Seen:
    name: str
    path: Path
    sha256: str
    view: Pixels


@dataclass(frozen=True)
class Unread:
    name: str
    status: Literal["skipped", "failed"]
    reason: str
    is_picture: bool

    @classmethod
    def because(cls, name: str, error: BaseException) -> "Unread":
        reason = error.strerror if isinstance(error, OSError) else None
        return cls(
            name,
            "skipped" if isinstance(error, UnsuitableError) else "failed",
            reason or str(error) or "there is not enough memory",
            not isinstance(error, NotAPictureError),
        )


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def load(found: find.Found) -> bytes:
    if found.problem:
        raise CoprGuardError(found.problem)
    return read.load(found.path)


def view_of(data: bytes) -> Pixels:
    picture = read.decode(data, enough=display.VIEW_SIDE)
    view = display.view(picture)
    display.check_content(picture, view)
    return view


def each_image(
    paths: find.PathLike | Iterable[find.PathLike],
    function: Callable[[Seen], Value],
    progress: Progress,
    stage: str,
) -> Iterator[Value | Unread]:
    def job(found: find.Found) -> Value | Unread:
        try:
            data = load(found)
            with workers.budget.holding(read.workload(data)):
                view = view_of(data)
        except FILE_ERRORS as error:
            return Unread.because(found.name, error)
        return function(Seen(found.name, found.path, sha256(data), view))

    files = find.find(find.as_paths(paths))
    for done, result in enumerate(workers.in_order(job, files), 1):
        progress(stage, done, len(files))
        yield result


def nothing_readable(unread: list[Unread]) -> str:
    pictures = [entry for entry in unread if entry.is_picture]
    example = f" ({pictures[0].name}: {pictures[0].reason})" if pictures else ""
    return f"Found no usable PNG, JPEG, WebP, AVIF, TIFF or BMP picture there{example}."

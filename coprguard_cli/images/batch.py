"""Applies a function to every image under some paths. A bad file yields a result too."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from coprguard_cli import workers
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import archives, display, find, kinds, read
from coprguard_cli.images.failures import Unread as Unread
from coprguard_cli.images.failures import nothing_readable as nothing_readable
from coprguard_cli.images.picture import Pixels
from coprguard_cli.progress import Progress


@dataclass(frozen=True)
class LoadedImage:
    """One image of a batch, as it is displayed."""

    source: find.Found
    """`load` gives its bytes again."""
    sha256: str
    size: tuple[int, int]
    """Its full width and height."""
    view: Pixels
    """What marks are read from."""
    pixels: Pixels
    """8-bit RGB, at the short side that was asked for."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def path(self) -> Path:
        """Of the file, or of the ZIP that holds it."""
        return self.source.path

    @property
    def folder(self) -> Path:
        return self.source.folder


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sources(paths: find.PathLike | Iterable[find.PathLike]) -> list[find.Found]:
    """Every file, with the members of a ZIP in its place."""
    return [
        source
        for found in find.find(find.as_paths(paths))
        for source in (archives.members(found) if archives.is_archive(found) else [found])
    ]


def load(found: find.Found) -> bytes:
    if found.problem:
        raise CoprGuardError(found.problem)
    if found.member is None:
        return read.load(found.path)
    name = PurePosixPath(found.member.name)
    if archives.may_be_picture(found.member.name):
        data = archives.unpack(found.path, found.member) if name.suffix not in kinds.ADVICE else b""
        kinds.check_supported(name, data)
        if name.suffix or kinds.shows_picture(data):
            return data
    raise kinds.NotAPictureError("not a picture")


def view_of(data: bytes, side: int | None = display.VIEW_SIDE) -> Pixels:
    """A file as it is displayed, with a short side of at most `side`."""
    return display.view(read.decode(data, enough=side), side)


def each_image[Value](
    paths: find.PathLike | Iterable[find.PathLike],
    function: Callable[[LoadedImage], Value],
    progress: Progress,
    stage: str,
    side: int | None = None,
) -> Iterator[Value | Unread]:
    """In the order of `sources`. `side` is that of each image's `pixels`: by default, the view's.

    A CoprGuardError from `function` is about the job, and ends it. Any other error is the file's.
    """

    def job(found: find.Found) -> Value | Unread:
        try:
            image = _load_image(found, side)
        except Exception as error:
            return Unread.because(found.name, error)
        try:
            return function(image)
        except CoprGuardError:
            raise
        except Exception as error:
            return Unread.because(found.name, error)

    files = sources(paths)
    progress(stage, 0, len(files))
    for done, result in enumerate(workers.in_order(job, files), 1):
        progress(stage, done, len(files))
        yield result


def _load_image(found: find.Found, side: int | None) -> LoadedImage:
    data = load(found)
    with workers.budget.holding(read.workload(data)):
        picture = read.decode(data, enough=display.VIEW_SIDE)
        view = pixels = display.view(picture)
        size = picture.reduced_from or picture.size
        if side:
            if picture.reduced_from and min(picture.size) < side:
                picture = read.decode(data, enough=side)
            pixels = display.view(picture, side)
    return LoadedImage(
        found, sha256(data), size, display.within_ratio(view), display.within_ratio(pixels)
    )

"""Lists the files under the paths that a user gave."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from coprguard_cli.errors import UsageError
from coprguard_cli.images import kinds

PathLike = str | os.PathLike[str]
Identity = tuple[int, int | str]

ICLOUD_PLACEHOLDER = re.compile(r"\.(.+)\.icloud", re.DOTALL)
NOT_DOWNLOADED = "not downloaded from iCloud; choose Download Now in Finder, and run this again"


class Member(NamedTuple):
    """A file inside a ZIP: all that is needed to unpack it without reading the ZIP's list again."""

    name: str
    offset: int
    compression: int
    packed_size: int
    size: int
    checksum: int


@dataclass(frozen=True)
class Found:
    path: Path
    name: str
    """Relative to the folder given, with forward slashes."""
    root: Path
    """The folder or file given."""
    problem: str = ""
    """Why this entry cannot be read, if the listing shows that already."""
    member: Member | None = None
    """Set if `path` is the ZIP that holds the file."""

    @property
    def folder(self) -> Path:
        """Inside a ZIP, the ZIP's path and the folder in it."""
        if self.member is None:
            return self.path.parent
        return self.path.joinpath(*PurePosixPath(self.member.name.lstrip("/")).parts[:-1])


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for path in given:
        if not os.path.exists(path):
            raise UsageError(f"There is no file or folder at {os.fspath(path)}.")
    return [Path(os.path.abspath(path)) for path in given]


def find(roots: list[Path], exclude: Iterable[Path] = ()) -> list[Found]:
    """Every file in a stable order. Links are followed, and each real folder is entered once.

    A bin, or a hidden or system folder, is listed in place of its files, unless it is a root.
    """
    seen = {identity(folder) for folder in exclude if folder.exists()}
    found: dict[Path, Found] = {}
    for root in roots:
        for entry in _walk(root, seen) if root.is_dir() else [Found(root, root.name, root)]:
            found.setdefault(entry.path, entry)
    return list(found.values())


def _walk(root: Path, seen: set[Identity]) -> Iterator[Found]:
    pending = [root]
    while pending:
        folder = pending.pop()
        if identity(folder) in seen:
            continue
        seen.add(identity(folder))
        prefix = "" if folder == root else folder.relative_to(root).as_posix() + "/"
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield Found(folder, prefix or ".", root, f"cannot open this folder: {error.strerror}")
            continue
        below = []
        for entry in entries:
            if not os.path.isdir(entry):
                yield _file(Path(entry), prefix, root)
            elif kinds.is_clutter_folder(entry.name):
                yield Found(Path(entry), prefix + entry.name, root)
            elif entry.is_symlink():
                pending.insert(0, Path(entry))  # last, so that real folders keep their own names
            else:
                below.append(Path(entry))
        pending.extend(reversed(below))


def _file(path: Path, prefix: str, root: Path) -> Found:
    """A picture that iCloud keeps online is listed under its own name, not its placeholder's."""
    if placeholder := ICLOUD_PLACEHOLDER.fullmatch(path.name):
        picture = path.parent / placeholder[1]
        if kinds.is_named_as_picture(picture) and not os.path.lexists(picture):
            return Found(picture, prefix + picture.name, root, NOT_DOWNLOADED)
    return Found(path, prefix + path.name, root)


def identity(path: Path) -> Identity:
    """The same for every way to reach one file. Some network drives give all files the number 0."""
    status = path.stat()
    return status.st_dev, status.st_ino or os.path.normcase(os.path.realpath(path))

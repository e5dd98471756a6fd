"""Lists the files under the paths that a user gave."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coprguard_cli.errors import UsageError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Found:
    path: Path
    name: str
    """Relative to the folder given, with forward slashes."""
    root: Path
    """The folder or file given."""
    problem: str = ""
    """Why this entry, a folder, could not be listed."""


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for path in given:
        if not os.path.exists(path):
            raise UsageError(f"There is no file or folder at {os.fspath(path)}.")
    return [Path(os.path.abspath(path)) for path in given]


def find(roots: list[Path], exclude: Iterable[Path] = ()) -> list[Found]:
    """Every file in a stable order. Links are followed, and each real folder is entered once."""
    seen = {identity(folder) for folder in exclude if folder.exists()}
    found: dict[Path, Found] = {}
    for root in roots:
        for entry in _walk(root, seen) if root.is_dir() else [Found(root, root.name, root)]:
            found.setdefault(entry.path, entry)
    return list(found.values())


def _walk(root: Path, seen: set[tuple[int, int]]) -> Iterator[Found]:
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
                yield Found(Path(entry), prefix + entry.name, root)
            elif entry.is_symlink():
                pending.insert(0, Path(entry))  # last, so that real folders keep their own names
            else:
                below.append(Path(entry))
        pending.extend(reversed(below))


def identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino

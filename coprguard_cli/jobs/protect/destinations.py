"""Decides where each copy goes, so that none lands on an original or on another copy."""

import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coprguard_cli import storage
from coprguard_cli.choices import WebFormat
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import find, kinds
from coprguard_cli.images.find import Found

SINGLE_FILES = "protected"


@dataclass(frozen=True)
class Task:
    found: Found
    target: Path
    export: Path | None = None
    """For a working file: the flat picture of the same name beside it, which takes its place."""


class Plan:
    """The files under `roots`, each with the path of its copy."""

    def __init__(self, roots: list[Path], output: Path | None, kind: WebFormat | None) -> None:
        by_root = {root: _folder_for(root, roots, output) for root in roots}
        self.folders = [output] if output else list(dict.fromkeys(by_root.values()))
        self.mirrors = list(dict.fromkeys(by_root[root] for root in roots if root.is_dir()))
        """The output folders that stand for a whole folder of originals."""
        self.inputs = [root.resolve() for root in roots if root.is_dir()]
        for folder in self.folders:
            if folder.exists() and not folder.is_dir():
                raise UsageError(f"{folder} is a file: the output must be a folder.")
            if folder.exists() and any(folder.samefile(root) for root in self.inputs):
                raise UsageError(f"{folder} holds your originals: choose another output folder.")
        self._outputs = [folder.resolve() for folder in self.folders]
        files = find.find(roots, exclude=[*self.folders, *by_root.values()])
        self._originals = {_identity(found.path) for found in files} - {None}
        self.tasks = _assign(files, by_root, kind)

    def check(self, target: Path) -> None:
        """Raise if a copy at `target` would replace an input, or lie among the inputs."""
        place = target.parent.resolve()
        holders = [root for root in self.inputs if place.is_relative_to(root)]
        set_aside = any(
            place.is_relative_to(output) and output.is_relative_to(root)
            for output in self._outputs
            for root in holders
        )
        if _identity(target) in self._originals or (holders and not set_aside):
            raise CoprGuardError("its copy would land among your originals; choose another -o")

    def is_under_input(self, target: Path) -> bool:
        return any(target.parent.resolve().is_relative_to(root) for root in self.inputs)

    def is_in_output(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.folders)

    def leftovers(self) -> list[Path]:
        """Scratch files, which a killed run leaves behind."""
        parents = {task.target.parent for task in self.tasks}
        return [path for parent in parents for path in parent.glob(storage.PARTIAL_PREFIX + "*")]


def _folder_for(root: Path, roots: list[Path], output: Path | None) -> Path:
    if output is not None:
        return output / root.name if len(roots) > 1 and root.is_dir() else output
    return root.parent / (f"{root.name}-{SINGLE_FILES}" if root.is_dir() else SINGLE_FILES)


def _assign(files: list[Found], folders: dict[Path, Path], kind: WebFormat | None) -> list[Task]:
    """Give each file a name of its own. One that can keep its name does."""
    exports = kinds.exports([found.path for found in files])
    wanted = [
        (folders[found.root] / found.name).with_name(kinds.copy_name(found.path, kind))
        for found in files
    ]
    order = sorted(
        (index for index, found in enumerate(files) if found.path not in exports),
        key=lambda i: (
            files[i].path.suffix.lower() not in kinds.PICTURES,
            wanted[i].name != files[i].path.name,
        ),
    )
    owners: dict[str, int] = {}
    for index in order:
        owners.setdefault(folded(wanted[index]), index)
    numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    for index in order:
        first = wanted[index]
        while owners.setdefault(folded(wanted[index]), index) != index:
            wanted[index] = first.with_stem(f"{first.stem}-{next(numbers[folded(first)])}")
    return [Task(f, target, exports.get(f.path)) for f, target in zip(files, wanted, strict=True)]


def is_default_output(name: str) -> bool:
    return name == SINGLE_FILES or name.endswith(f"-{SINGLE_FILES}")


def folded(path: Path | str) -> str:
    """The name as a disk that ignores case and the spelling of accents would compare it."""
    return unicodedata.normalize("NFD", str(path)).casefold()


def file_state(path: Path) -> str:
    """Changes whenever the file does, and costs no reading."""
    try:
        status = path.stat()
    except OSError:
        return "none;"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};"


def _identity(path: Path) -> object:
    return find.identity(path) if os.path.exists(path) else None

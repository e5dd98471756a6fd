"""Decides where each copy goes, so that none lands on an original or on another copy."""

import itertools
import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from coprguard_cli import storage
from coprguard_cli.choices import WebFormat
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import find, kinds
from coprguard_cli.images.find import Found

SUFFIXES: dict[WebFormat, tuple[str, ...]] = {
    "png": (".png",),
    "jpeg": (".jpg", ".jpeg"),
    "webp": (".webp",),
    "avif": (".avif",),
}


@dataclass(frozen=True)
class Task:
    found: Found
    target: Path


class Plan:
    def __init__(self, roots: list[Path], output: Path | None, kind: WebFormat | None) -> None:
        by_root = {root: _folder_for(root, roots, output) for root in roots}
        self.folders = [output] if output else list(dict.fromkeys(by_root.values()))
        self._inputs = [root.resolve() for root in roots if root.is_dir()]
        for folder in self.folders:
            if folder.exists() and not folder.is_dir():
                raise UsageError(f"{folder} is a file: the output must be a folder.")
            if folder.exists() and any(folder.samefile(root) for root in self._inputs):
                raise UsageError(f"{folder} holds your originals: choose another output folder.")
        self._outputs = [folder.resolve() for folder in self.folders]
        files = find.find(roots, exclude=[*self.folders, *by_root.values()])
        self._originals = {_identity(found.path) for found in files} - {None}
        self.tasks = _assign(files, by_root, kind)

    def check(self, target: Path) -> None:
        place = target.parent.resolve()
        holders = [root for root in self._inputs if place.is_relative_to(root)]
        set_aside = any(
            place.is_relative_to(output) and output.is_relative_to(root)
            for output in self._outputs
            for root in holders
        )
        if _identity(target) in self._originals or (holders and not set_aside):
            raise CoprGuardError("its copy would land among your originals; choose another -o")

    def is_under_input(self, target: Path) -> bool:
        return any(target.parent.resolve().is_relative_to(root) for root in self._inputs)

    def leftovers(self) -> list[Path]:
        """Scratch files, which a killed run leaves behind."""
        parents = {task.target.parent for task in self.tasks}
        return [path for parent in parents for path in parent.glob(storage.PARTIAL_PREFIX + "*")]


def _folder_for(root: Path, roots: list[Path], output: Path | None) -> Path:
    if output is not None:
        return output / root.name if len(roots) > 1 and root.is_dir() else output
    return root.parent / (f"{root.name}-protected" if root.is_dir() else "protected")


def _assign(files: list[Found], folders: dict[Path, Path], kind: WebFormat | None) -> list[Task]:
    """A file that can keep its name does. Names are compared as a case-blind disk would."""
    wanted = [_renamed(folders[found.root] / found.name, kind) for found in files]
    order = sorted(
        range(len(files)),
        key=lambda i: (
            files[i].path.suffix.lower() not in kinds.PICTURES,
            wanted[i].name != files[i].path.name,
        ),
    )
    owners: dict[str, int] = {}
    for index in order:
        owners.setdefault(_folded(wanted[index]), index)
    for index in order:
        first = wanted[index]
        spare = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        while owners.setdefault(_folded(wanted[index]), index) != index:
            wanted[index] = next(spare)
    return [Task(found, target) for found, target in zip(files, wanted, strict=True)]


def _renamed(path: Path, kind: WebFormat | None) -> Path:
    if kind is None or path.suffix.lower() in SUFFIXES[kind]:
        return path
    return path.with_suffix(SUFFIXES[kind][0])


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFD", str(path)).casefold()


def _identity(path: Path) -> tuple[int, int] | None:
    return find.identity(path) if os.path.exists(path) else None

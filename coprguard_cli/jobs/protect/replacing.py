"""Decides what becomes of a file that has the name a copy needs."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import likeness
from coprguard_cli.jobs.protect.destinations import Plan, Task
from coprguard_cli.jobs.protect.settings import Request
from coprguard_cli.ledger.pictures import Pictures, Protection

IN_THE_WAY = (
    "a file that was not made from this original is in the way of its copy; "
    "move that file, or replace it with --force"
)
ALTERED = "its copy was changed by something else; move that file, or replace it with --force"
ON_AN_ORIGINAL = "its copy would replace what may be an original; choose another -o"

Fate = Literal["replace", "set aside"]


@dataclass(frozen=True)
class Contents:
    """A file's bytes, and the ledger's records of a copy with those bytes."""

    data: bytes
    sha256: str
    as_copy: list[Protection]

    @classmethod
    def of(cls, data: bytes, pictures: Pictures) -> Contents:
        sha256 = batch.sha256(data)
        return cls(data, sha256, pictures.of_copy(sha256))


@dataclass(frozen=True)
class Replacing:
    plan: Plan
    request: Request
    pictures: Pictures

    def fate(self, task: Task, source: Contents, present: Contents, recipe: marking.Recipe) -> Fate:
        """Only a copy of the same picture is replaced for good. Raises if the file must stay."""
        if any(record.original_sha256 == source.sha256 for record in present.as_copy):
            return "replace"
        if any(record.original_path == task.found.path for record in present.as_copy):
            return "replace" if likeness.same_picture(source.data, present.data) else "set aside"
        if self._may_be_original(task.target, present):
            raise CoprGuardError(ON_AN_ORIGINAL)
        if present.as_copy:
            if self._is_edit_after_move(task, source, present):
                return "set aside"
            return self._if_forced(IN_THE_WAY)
        if likeness.made_from(source.data, recipe, present.data, self.request.stored):
            return "set aside"
        if any(r.original_sha256 == source.sha256 for r in self.pictures.written_to(task.target)):
            return self._if_forced(ALTERED)
        marked = likeness.marked_by(present.data, self.request.stored, self.request.options.device)
        if marked and likeness.same_picture(source.data, present.data):
            return "set aside"  # made on another computer, or before the ledger was lost
        if self.plan.is_under_input(task.target):
            raise CoprGuardError(ON_AN_ORIGINAL)
        return self._if_forced(IN_THE_WAY)

    def _if_forced(self, reason: str) -> Fate:
        if not self.request.options.force:
            raise CoprGuardError(reason)
        return "set aside"

    def _may_be_original(self, target: Path, present: Contents) -> bool:
        """By its place as well as its bytes, since it may be new or edited."""
        if any(record.psnr is not None for record in present.as_copy):
            return False
        return (
            any(record.psnr is not None for record in self.pictures.of_original(present.sha256))
            or bool(self.pictures.read_from(target))
            or find.identity(target.parent) in self._folders_of_originals
        )

    @cached_property
    def _folders_of_originals(self) -> set[object]:
        marked = (record for record in self.pictures.all() if record.psnr is not None)
        found = set[object]()
        for folder in {record.original_path.parent for record in marked}:
            with suppress(OSError):
                found.add(find.identity(folder))
        return found

    def _is_edit_after_move(self, task: Task, source: Contents, present: Contents) -> bool:
        """The copy shows this picture, and no other original that is still there has its place."""
        taken = any(
            record.output_path == task.target and os.path.exists(record.original)
            for record in present.as_copy
        )
        return not taken and likeness.same_picture(source.data, present.data)


def set_aside(path: Path, present: Contents) -> Path:
    """Keep a file's bytes in the state folder. Beside the copies it might be uploaded unmarked."""
    kept = storage.home() / "replaced" / present.sha256[:12] / path.name
    storage.write_atomically(kept, present.data, private=True)
    return kept

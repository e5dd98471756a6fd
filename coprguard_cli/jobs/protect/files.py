"""The two files of one picture, its original and its copy, and what the pictures of a run share."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect.destinations import Plan, Task, file_state
from coprguard_cli.jobs.protect.orphans import Orphans
from coprguard_cli.jobs.protect.replacing import Contents, Replacing
from coprguard_cli.jobs.protect.settings import Request, Settings
from coprguard_cli.keys.key import Key, now
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.mark.versions import CURRENT


@dataclass(frozen=True)
class Run:
    """What the pictures of one run share."""

    plan: Plan
    request: Request
    ledger: Ledger
    pictures: Pictures
    orphans: Orphans
    replacing: Replacing


class Files:
    """Each is read only when a step needs it, so that an unchanged picture costs no reading."""

    def __init__(self, run: Run, task: Task) -> None:
        self.run, self.task = run, task
        self.pictures, self.request, self.options = run.pictures, run.request, run.request.options
        self._state = file_state(task.found.path)  # first, so that an edit now is seen next time

    @cached_property
    def source(self) -> Contents:
        return Contents.of(batch.load(self.task.found), self.pictures)

    @cached_property
    def present(self) -> Contents | None:
        """The file that has the copy's name."""
        target = self.task.target
        if os.path.lexists(target) and not target.is_file():
            raise CoprGuardError(f"{target} is in the way of its copy, and is not a file; move it")
        return Contents.of(target.read_bytes(), self.pictures) if target.exists() else None

    @property
    def present_records(self) -> list[Protection]:
        """Of that file, if it is a copy that the ledger knows."""
        return self.present.as_copy if self.present else []

    @cached_property
    def recipe(self) -> marking.Recipe:
        """With the strength of the present copy, else of these bytes, else of this path."""
        path = self.task.found.path
        present = [record for record in self.present_records if record.name == path.name]
        earlier = self.pictures.read_from(path) + self.pictures.of_original(self.source.sha256)
        here = self.pictures.written_to(self.task.target) + self.present_records
        return self.request.recipe(earlier + present, here)

    def state(self) -> str:
        """Of both files, as `Protection.file_state` keeps it."""
        return self._state + file_state(self.task.target)

    def new_record(self, key: Key, output_sha256: str, psnr: float | None) -> Protection:
        """Of a copy that is made now. `located` gives it its paths."""
        settings = str(Settings.asked(key, self.recipe))
        about = now(), key.fingerprint, CURRENT.number, settings
        return Protection(*about, b"", self.source.sha256, b"", output_sha256, psnr, False)

    def located(self, record: Protection, state: str) -> Protection:
        """The record with the paths of these two files."""
        original, output = os.fsencode(self.task.found.path), os.fsencode(self.task.target)
        return replace(record, original=original, output=output, file_state=state)

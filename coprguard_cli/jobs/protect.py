"""Writes marked copies of pictures."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Literal

from coprguard_cli import storage, workers
from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find, read
from coprguard_cli.images.metadata import Removed
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.destinations import Plan, Task
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, now
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent

IN_THE_WAY = (
    "a file that was not made from this original is in the way of its copy; "
    "move that file, or replace it with --force"
)


@dataclass(frozen=True)
class ProtectOptions(marking.Recipe):
    output: find.PathLike | None = None
    """By default 'art-protected' beside the folder 'art', and 'protected' beside a single file."""
    key: str | None = None
    """A stored key's name. By default the newest, which the first run makes."""
    force: bool = False
    """Replace files that are in the way. Originals are never replaced."""
    dry_run: bool = False
    """Write nothing; pictures that would be marked get the status 'planned'."""
    device: Device = "auto"
    jobs: int | None = None
    """Pictures in work at once. By default, one for each core."""


@dataclass(frozen=True)
class ProtectedFile:
    path: str
    status: Literal["protected", "unchanged", "skipped", "failed", "planned"]
    reason: str | None = None
    output: Path | None = None
    psnr: float | None = None
    original: Path | None = None
    removed: list[Removed] = field(default_factory=list)
    weak: bool = False
    """A repost will be found, but training on this picture may well not be."""
    is_picture: bool = True


@dataclass(frozen=True)
class ProtectResult:
    key: str | None
    """The fingerprint. None in a dry run before there is a key."""
    files: list[ProtectedFile]
    folders: list[Path]
    new_key: Path | None
    """Where the key is, if this run made it."""


def protect(
    paths: find.PathLike | Iterable[find.PathLike],
    options: ProtectOptions | None = None,
    progress: Progress = silent,
    on_new_key: Callable[[Path], None] = lambda path: None,
) -> ProtectResult:
    """A file that cannot be protected gets a status and a reason; the others carry on.

    If this run makes the first key, `on_new_key` hears of it at once, as the run may be stopped.
    """
    options = options or ProtectOptions()
    output = None if options.output is None else Path(os.path.abspath(options.output))
    plan = Plan(find.as_paths(paths), output, options.format)
    if not any(read.may_be_picture(task.found.path) or task.found.problem for task in plan.tasks):
        raise CoprGuardError(batch.nothing_readable([]))
    CURRENT.networks(options.device)  # a broken install stops the job once, before a key is made
    made = not options.dry_run and options.key is None and keyring.ensure_first()
    keyless = options.dry_run and options.key is None and not keyring.stored()
    key = Key.generate("none") if keyless else keyring.marking_key(options.key)
    new_key = keyring.path_of(key.name) if made else None
    if new_key:
        on_new_key(new_key)

    leftovers, files = [] if options.dry_run else plan.leftovers(), []
    with closing(Ledger(create=not options.dry_run)) as ledger:
        run = _Run(plan, options, key, Pictures(ledger))
        with closing(workers.in_order(run.attempt, plan.tasks, options.jobs)) as results:
            for result in results:
                files.append(result)
                progress("Protecting", len(files), len(plan.tasks))
    for path in leftovers:  # another run's scratch file would be gone by now
        path.unlink(missing_ok=True)
    return ProtectResult(None if keyless else key.fingerprint, files, plan.folders, new_key)


@dataclass(frozen=True)
class _Run:
    plan: Plan
    options: ProtectOptions
    key: Key
    ledger: Pictures

    @property
    def settings(self) -> str:
        """All that decides an output, besides its original."""
        recipe = [getattr(self.options, item.name) for item in fields(marking.Recipe)]
        return " ".join(map(str, [self.key.fingerprint, CURRENT.number, *recipe]))

    def attempt(self, task: Task) -> ProtectedFile:
        try:
            return self._protect(task)
        except batch.FILE_ERRORS as error:
            why = batch.Unread.because(task.found.name, error)
            return ProtectedFile(why.name, why.status, why.reason, is_picture=why.is_picture)

    def _protect(self, task: Task) -> ProtectedFile:
        source, target = task.found.path, task.target
        done = ProtectedFile(
            task.found.name, "unchanged", "protected already", target, None, source
        )
        before = _stamp(source)  # taken first, so that an edit during the run is seen next time
        for record in self.ledger.written_to(target):
            if (record.settings, record.file_state) == (self.settings, before + _stamp(target)):
                return replace(done, psnr=record.psnr, weak=bool(record.weak))

        data = batch.load(task.found)
        self.plan.check(target)
        digest = batch.sha256(data)
        present = batch.sha256(target.read_bytes()) if target.is_file() else None
        history = self.ledger.of_copy(present) if present else []
        for record in history:
            if (record.settings, record.original_sha256) == (self.settings, digest):
                self._record(record, task, before)
                return replace(done, psnr=record.psnr, weak=bool(record.weak))
        free = not os.path.lexists(target) or self._may_replace(task, digest, present, history)

        if self.options.dry_run:
            with workers.budget.holding(read.workload(data)):
                marking.prepare(data, self.options)
            if not free:
                raise CoprGuardError(IN_THE_WAY)
            return replace(done, status="planned", reason=None)

        copy = marking.mark(data, self.key, self.options, CURRENT.networks(self.options.device))
        record = Protection(
            time=now(),
            fingerprint=self.key.fingerprint,
            mark_version=CURRENT.number,
            settings=self.settings,
            original=os.fsencode(source),
            original_sha256=digest,
            output=os.fsencode(target),
            output_sha256=batch.sha256(copy.data),
            psnr=copy.psnr,
            weak=copy.weak,
        )
        self.ledger.add_thumbnail(digest, copy.thumbnail)
        done = replace(done, psnr=copy.psnr, removed=copy.removed, weak=copy.weak)
        if record.output_sha256 != present:  # else it is ours, and only the ledger was lost
            if not free:
                raise CoprGuardError(IN_THE_WAY)
            self._record(record, task, None)  # first, so that after a kill the file is known
            storage.write_atomically(target, copy.data, new=not os.path.lexists(target))
            if copy.psnr is None:
                done = replace(done, reason="carries your mark already; copied, not marked twice")
            else:
                done = replace(done, status="protected", reason=None)
        self._record(record, task, before)
        return done

    def _may_replace(
        self, task: Task, digest: str, present: str | None, history: list[Protection]
    ) -> bool:
        source = os.fsencode(task.found.path)
        if any(r.original == source or r.original_sha256 == digest for r in history):
            return True
        if not history and (
            self.plan.is_under_input(task.target) or self.ledger.of_original(present or "")
        ):
            if self.options.force:
                raise CoprGuardError(
                    "its copy would replace what may be an original; choose another -o"
                )
            return False
        return self.options.force

    def _record(self, record: Protection, task: Task, before: str | None) -> None:
        if not self.options.dry_run:
            original, output = os.fsencode(task.found.path), os.fsencode(task.target)
            stamp = "" if before is None else before + _stamp(task.target)
            self.ledger.add(replace(record, original=original, output=output, file_state=stamp))


def _stamp(path: Path) -> str:
    """Changes whenever the file does, and costs no reading."""
    if not os.path.exists(path):
        return "none;"
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};"

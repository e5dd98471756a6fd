"""Brings one picture's copy up to date: it is kept, follows a rename, or is made."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from coprguard_cli import storage, workers
from coprguard_cli.errors import CoprGuardError, UnsuitableError
from coprguard_cli.images import batch, read
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import likeness, replacing
from coprguard_cli.jobs.protect.destinations import Plan, Task, file_state, is_default_output
from coprguard_cli.jobs.protect.orphans import Orphans
from coprguard_cli.jobs.protect.replacing import Contents, Replacing
from coprguard_cli.jobs.protect.result import Change, ProtectedFile
from coprguard_cli.jobs.protect.settings import Request, Settings
from coprguard_cli.keys.key import Key, now
from coprguard_cli.ledger import references
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.matching import reference

NOTABLE_GROWTH, NOTABLE_BYTES = 5, 1_000_000
"""A copy that is this many times its original, and this large, may pass a site's limit."""
PASSED_ON = "carries your mark already; copied, not marked twice"


@dataclass(frozen=True)
class Batch:
    """What the pictures of one run share."""

    plan: Plan
    request: Request
    ledger: Ledger
    pictures: Pictures
    orphans: Orphans
    replacing: Replacing


class Copying:
    """One picture's turn. Files are read only when a step needs them."""

    def __init__(self, shared: Batch, task: Task) -> None:
        self.shared, self.task = shared, task
        self.pictures, self.request = shared.pictures, shared.request
        self.options = shared.request.options
        self.state = file_state(task.found.path)  # first, so that an edit now is seen next time

    def run(self) -> ProtectedFile:
        if record := self._untouched():
            return self._kept(record)
        if self._is_own_copy():
            name, reason = self.task.found.name, "a copy that protect made"
            return ProtectedFile(name, "skipped", reason, is_picture=False, stands_for="own copy")
        self.shared.plan.check(self.task.target)
        if record := self._matching(self.present) or self._from_version_1():
            return self._kept(self._record(record))
        if self.options.only_new and (record := self._in_other_format()):
            return self._kept(record)
        try:
            return self._follow_rename() or self._pass_on() or self._mark()
        except UnsuitableError:
            if record := self._in_other_format():  # the advice to convert it was followed
                return self._kept(record)
            raise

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

    @cached_property
    def recipe(self) -> marking.Recipe:
        """With the strength of the present copy, else of these bytes, else of this path."""
        return self.request.recipe(
            self.pictures.read_from(self.task.found.path)
            + self.pictures.of_original(self.source.sha256)
            + [
                record
                for record in (self.present.as_copy if self.present else [])
                if record.name == self.task.found.path.name
            ]
        )

    def _untouched(self) -> Protection | None:
        """The record of a good copy, if neither file has been touched since. Reads neither."""
        seen = os.fsencode(self.task.found.path), self.state + file_state(self.task.target)
        records = self.pictures.written_to(self.task.target)
        same = (record for record in records if (record.original, record.file_state) == seen)
        return next(filter(self.request.accepts, same), None)

    def _is_own_copy(self) -> bool:
        """Whether the input is a copy that an earlier run left in a subfolder of the originals."""
        records, folders = self.source.as_copy, Path(self.task.found.name).parts[:-1]
        return bool(records and folders) and (
            any(map(is_default_output, folders))
            or any(
                record.output_path == self.task.found.path
                and record.original_path.is_relative_to(self.task.found.root)
                for record in records
            )
        )

    def _matching(self, file: Contents | None) -> Protection | None:
        """The record of a good copy of this original, if that is what the file is."""
        records = file.as_copy if file else []
        ours = (record for record in records if record.original_sha256 == self.source.sha256)
        return next(filter(self.request.accepts, ours), None)

    def _from_version_1(self) -> Protection | None:
        """A record for a copy by release 1.0.0 that came here without its ledger."""
        present, target = self.present, self.task.target
        if not present or present.as_copy or self.pictures.written_to(target):
            return None
        # That release wrote the key's fingerprint into every copy.
        named = [key for key in self.request.stored if key.fingerprint.encode() in present.data]
        if not named or target.stat().st_mtime < self.task.found.path.stat().st_mtime:
            return None
        key = likeness.marked_by(present.data, named, self.options.device)
        psnr = key and likeness.difference_db(self.source.data, self.recipe, present.data)
        if not (key and psnr):
            return None
        made = replace(self.recipe, strength="standard")
        record = replace(
            self._new_record(key, present.sha256, psnr),
            mark_version=1,
            settings=str(Settings.asked(key, made)._replace(version="1")),
        )
        return record if self.request.accepts(record) else None

    def _from_another_computer(self, fresh: Protection) -> Protection | None:
        """A record for an unknown file that is this copy but for its bytes, as processors differ.

        Without this, two computers that share a folder would replace each other's copies forever.
        """
        present, written = self.present, self.pictures.written_to(self.task.target)
        if not present or present.as_copy or present.sha256 == fresh.output_sha256:
            return None
        earlier = [record for record in written if record.original_sha256 == self.source.sha256]
        # A strength cannot be read from a copy, so one that is newly asked for makes it again.
        if not (any(map(self.request.accepts, earlier)) if earlier else not self.options.strength):
            return None
        keys = [key for key in self.request.stored if self.request.accepts_key(key.fingerprint)]
        if key := likeness.made_from(self.source.data, self.recipe, present.data, keys):
            return replace(fresh, fingerprint=key.fingerprint, output_sha256=present.sha256)
        return None

    def _in_other_format(self) -> Protection | None:
        """The record of this original's copy, if one lies beside the target in any format."""
        for path, record in self._other_names():
            if (
                path.is_file()
                and self.request.accepts_key(record.fingerprint)
                and batch.sha256(path.read_bytes()) == record.output_sha256
            ):
                return replace(record, output=os.fsencode(path))
        return None

    def _other_names(self) -> Iterator[tuple[Path, Protection]]:
        for record in self.pictures.of_original(self.source.sha256):
            if record.output_path.suffix != self.task.target.suffix:
                yield self.task.target.with_suffix(record.output_path.suffix), record

    def _follow_rename(self) -> ProtectedFile | None:
        """Give the copy its original's new name, so that it is neither redone nor left behind."""
        suffix = self.task.target.suffix.lower()
        claimed = not self.present and self.shared.orphans.claim(
            self.source.sha256,
            lambda path, record: path.suffix.lower() == suffix and self.request.accepts(record),
        )
        if not claimed:
            return None
        path, record = claimed
        self._write(path.read_bytes(), record)
        if not self.options.dry_run:
            path.unlink()
        return replace(self._kept(self._record(record)), renamed_from=path)

    def _pass_on(self) -> ProtectedFile | None:
        """An input that is byte for byte a finished copy needs no second mark."""
        if self.options.max_size or self.options.format:
            return None
        for record in self.source.as_copy:
            made = Settings.of(record)
            if (
                made.version == str(CURRENT.number)
                and made.opt_out in ("True", str(self.options.opt_out))
                and self.request.accepts_key(record.fingerprint)
            ):
                settings = str(Settings.asked(self.request.key, self.recipe))
                record = replace(
                    record, original_sha256=self.source.sha256, psnr=None, settings=settings
                )
                return self._publish(self.source.data, record)
        return None

    def _mark(self) -> ProtectedFile:
        data, target, key = self.source.data, self.task.target, self.request.key
        if self.options.dry_run:
            with workers.budget.holding(read.workload(data)):
                marking.prepare(data, self.recipe)
            if self.present:
                self.shared.replacing.fate(self.task, self.source, self.present, self.recipe)
            name, path = self.task.found.name, self.task.found.path
            return ProtectedFile(name, "planned", None, target, None, path, change=self._change())
        copy = marking.mark(data, key, self.recipe, CURRENT.networks(self.options.device))
        record = replace(
            self._new_record(key, batch.sha256(copy.data), copy.psnr),
            mark_version=copy.version,
            weak=copy.weak,
            shows=" ".join(copy.shows),
            height=copy.shape[0],
            width=copy.shape[1],
        )
        if twin := self._from_another_computer(record):
            return self._kept(self._record(twin))
        done = self._publish(copy.data, record, copy.reference)
        grew = len(copy.data) > max(NOTABLE_GROWTH * len(data), NOTABLE_BYTES)
        return replace(done, removed=copy.removed, grew=grew)

    def _publish(self, data: bytes, record: Protection, jpeg: bytes = b"") -> ProtectedFile:
        """Write a copy, unless the same bytes are there already, as after a lost ledger."""
        change, kept, present = self._change(), None, self.present
        is_there = present is not None and present.sha256 == record.output_sha256
        if present and not is_there:
            fate = self.shared.replacing.fate(self.task, self.source, present, self.recipe)
            if fate == "set aside" and not self.options.dry_run:
                kept = replacing.set_aside(self.task.target, present)
        if jpeg:  # of a marked input it depends on the key, which an audit must know
            source: reference.Source = "copy" if record.psnr is None else "original"
            references.add(self.shared.ledger, record.original_sha256, jpeg, source)
        if is_there:
            return self._kept(self._record(record))
        self._write(data, record)
        done = replace(self._kept(self._record(record)), set_aside=kept)
        if record.psnr is None:
            return replace(done, reason=PASSED_ON)
        return replace(done, status="protected", reason=None, change=change)

    def _write(self, data: bytes, record: Protection) -> None:
        if self.options.dry_run:
            return
        self.pictures.add(self._placed(record, ""))  # first, so that after a kill the file is known
        try:
            storage.write_atomically(self.task.target, data, new=self.present is None)
        except FileExistsError:
            raise
        except OSError as error:
            where = self.task.target.parent
            reason = f"its copy could not be written in {where}: {storage.explain(error)}"
            raise CoprGuardError(reason) from error

    def _change(self) -> Change:
        """A record without a file state is of a write that never finished."""
        replaced = self.present.as_copy if self.present else []
        here = [
            record
            for record in self.pictures.of_original(self.source.sha256)
            if record.file_state and self.shared.plan.is_in_output(record.output_path)
        ]
        if here or any(record.original_sha256 == self.source.sha256 for record in replaced):
            return "remade"
        finished = any(record.file_state for record in self.pictures.written_to(self.task.target))
        return "updated" if self.present or finished else "new"

    def _new_record(self, key: Key, output_sha256: str, psnr: float | None) -> Protection:
        settings = str(Settings.asked(key, self.recipe))
        about = now(), key.fingerprint, CURRENT.number, settings
        return Protection(*about, b"", self.source.sha256, b"", output_sha256, psnr, False)

    def _placed(self, record: Protection, state: str) -> Protection:
        original, output = os.fsencode(self.task.found.path), os.fsencode(self.task.target)
        return replace(record, original=original, output=output, file_state=state)

    def _record(self, record: Protection) -> Protection:
        """Store that the target is this copy, as both files stand now."""
        placed = self._placed(record, self.state + file_state(self.task.target))
        self.pictures.add(placed)
        return placed

    def _kept(self, record: Protection) -> ProtectedFile:
        self._ensure_reference(record)
        return ProtectedFile(
            self.task.found.name,
            "unchanged",
            "protected already",
            record.output_path,
            record.psnr,
            self.task.found.path,
            weak=bool(record.weak),
            shows=tuple(record.shows.split()),
            key=record.fingerprint,
            mark_version=record.mark_version,
            strength=Settings.of(record).strength,
            outdated=self.request.is_outdated(record),
        )

    def _ensure_reference(self, record: Protection) -> None:
        """A picture from an earlier release has none, and a damaged one counts as none."""
        ledger, sha256 = self.shared.ledger, record.original_sha256
        if self.options.dry_run or record.psnr is None or references.has(ledger, sha256):
            return
        jpeg = None
        with suppress(CoprGuardError, OSError):  # the copy is good all the same
            if self.source.sha256 == sha256:
                with workers.budget.holding(read.workload(self.source.data)):
                    jpeg = reference.of_file(self.source.data)
        if jpeg:
            references.add(ledger, sha256, jpeg)

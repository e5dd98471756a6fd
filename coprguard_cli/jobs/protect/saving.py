"""Writes a copy and its record, in an order that a kill at any moment leaves sound."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from coprguard_cli import storage, workers
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import read
from coprguard_cli.jobs.protect import replacing
from coprguard_cli.jobs.protect.files import Files
from coprguard_cli.jobs.protect.result import Change, ProtectedFile
from coprguard_cli.jobs.protect.settings import Settings
from coprguard_cli.ledger import references
from coprguard_cli.ledger.pictures import Protection
from coprguard_cli.matching import reference

PASSED_ON = "carries your mark already; copied, not marked twice"


def save(
    files: Files, data: bytes, record: Protection, reference_jpeg: bytes = b""
) -> ProtectedFile:
    """Write a copy, unless the same bytes are there already, as after a lost ledger."""
    why, kept, present = change(files), None, files.present
    is_there = present is not None and present.sha256 == record.output_sha256
    if present and not is_there:
        fate = files.run.replacing.fate(files.task, files.source, present, files.recipe)
        if fate == "set aside" and not files.options.dry_run:
            kept = replacing.set_aside(files.task.target, present)
    with files.run.ledger.transaction():  # one wait for the disk, not two
        if reference_jpeg:  # of a marked input it depends on the key, which an audit must know
            source: reference.Source = "copy" if record.psnr is None else "original"
            references.add(files.run.ledger, record.original_sha256, reference_jpeg, source)
        if not is_there:
            _announce(files, record)
    if is_there:
        return recorded(files, record)
    _write(files, data)
    done = replace(recorded(files, record), set_aside=kept)
    if record.psnr is None:
        return replace(done, reason=PASSED_ON)
    return replace(done, status="protected", reason=None, change=why)


def move(files: Files, copy: Path, record: Protection) -> ProtectedFile:
    """Give a copy that has another name the target's."""
    _announce(files, record)
    _write(files, copy.read_bytes())
    if not files.options.dry_run:
        copy.unlink()
    return replace(recorded(files, record), renamed_from=copy)


def recorded(files: Files, record: Protection) -> ProtectedFile:
    """Store that the target is this copy, as both files stand now."""
    record = files.located(record, files.state())
    files.pictures.add(record)
    return unchanged(files, record)


def unchanged(files: Files, record: Protection) -> ProtectedFile:
    """The result for a copy that is in place."""
    _ensure_reference(files, record)
    return ProtectedFile(
        files.task.found.name,
        "unchanged",
        "protected already",
        record.output_path,
        record.psnr,
        files.task.found.path,
        weak=bool(record.weak),
        shows=tuple(record.shows.split()),
        key=record.fingerprint,
        mark_version=record.mark_version,
        strength=Settings.of(record).strength,
        outdated=files.request.is_outdated(record),
    )


def change(files: Files) -> Change:
    """Why a copy is written. A record without a file state is of a write that never finished."""
    sha256, pictures = files.source.sha256, files.pictures
    had_copy_here = any(
        record.file_state and files.run.plan.is_in_output(record.output_path)
        for record in pictures.of_original(sha256)
    )
    if had_copy_here or any(record.original_sha256 == sha256 for record in files.present_records):
        return "remade"
    finished = any(record.file_state for record in pictures.written_to(files.task.target))
    return "updated" if files.present or finished else "new"


def _announce(files: Files, record: Protection) -> None:
    """Record a copy before it is written, so that after a kill the file is known."""
    if not files.options.dry_run:
        files.pictures.add(files.located(record, ""))


def _write(files: Files, data: bytes) -> None:
    if files.options.dry_run:
        return
    target = files.task.target
    try:
        storage.write_atomically(target, data, new=files.present is None)
    except FileExistsError:
        raise
    except OSError as error:
        reason = f"its copy could not be written in {target.parent}: {storage.explain(error)}"
        raise CoprGuardError(reason) from error


def _ensure_reference(files: Files, record: Protection) -> None:
    """A picture from an earlier release has none, and a damaged one counts as none."""
    ledger, sha256 = files.run.ledger, record.original_sha256
    if files.options.dry_run or record.psnr is None or references.has(ledger, sha256):
        return
    jpeg = None
    with suppress(CoprGuardError, OSError):  # the copy is good all the same
        if files.source.sha256 == sha256:
            with workers.budget.holding(read.workload(files.source.data)):
                jpeg = reference.of_file(files.source.data)
    if jpeg:
        references.add(ledger, sha256, jpeg)

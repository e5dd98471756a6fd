"""Brings one picture's copy up to date: it is kept, follows a rename, or is made."""

from dataclasses import replace
from pathlib import Path

from coprguard_cli import workers
from coprguard_cli.errors import UnsuitableError
from coprguard_cli.images import batch, read
from coprguard_cli.jobs import marking
from coprguard_cli.jobs.protect import existing, saving
from coprguard_cli.jobs.protect.destinations import is_default_output
from coprguard_cli.jobs.protect.files import Files
from coprguard_cli.jobs.protect.result import ProtectedFile
from coprguard_cli.jobs.protect.settings import Settings
from coprguard_cli.mark.versions import CURRENT

NOTABLE_GROWTH, NOTABLE_BYTES = 5, 1_000_000
"""A copy that is this many times its original, and this large, may pass a site's limit."""


def update(files: Files) -> ProtectedFile:
    """Try each way to have a good copy, the cheapest first."""
    if record := existing.untouched(files):
        return saving.unchanged(files, record)
    if _is_own_copy(files):
        name, reason = files.task.found.name, "a copy that protect made"
        return ProtectedFile(name, "skipped", reason, is_picture=False, stands_for="own copy")
    files.run.plan.check(files.task.target)
    if record := existing.by_hash(files) or existing.from_version_1(files):
        return saving.recorded(files, record)
    if files.options.only_new and (record := existing.in_other_format(files)):
        return saving.unchanged(files, record)
    try:
        make = _plan if files.options.dry_run else _mark
        return _follow_rename(files) or _pass_on(files) or make(files)
    except UnsuitableError:
        if record := existing.in_other_format(files):  # the advice to convert it was followed
            return saving.unchanged(files, record)
        raise


def _is_own_copy(files: Files) -> bool:
    """Whether the input is a copy that an earlier run left in a subfolder of the originals."""
    found = files.task.found
    records, folders = files.source.as_copy, Path(found.name).parts[:-1]
    return bool(records and folders) and (
        any(map(is_default_output, folders))
        or any(
            record.output_path == found.path and record.original_path.is_relative_to(found.root)
            for record in records
        )
    )


def _follow_rename(files: Files) -> ProtectedFile | None:
    """Give the copy its original's new name, so that it is neither redone nor left behind."""
    suffix = files.task.target.suffix.lower()
    claimed = not files.present and files.run.orphans.claim(
        files.source.sha256,
        lambda path, record: path.suffix.lower() == suffix and files.request.accepts(record),
    )
    return saving.move(files, *claimed) if claimed else None


def _pass_on(files: Files) -> ProtectedFile | None:
    """An input that is byte for byte a finished copy needs no second mark."""
    options, request = files.options, files.request
    if files.recipe.max_size or options.format:
        return None
    for record in files.source.as_copy:
        made = Settings.of(record)
        if (
            made.version == str(CURRENT.number)
            and made.opt_out in ("True", str(options.opt_out))
            and request.accepts_key(record.fingerprint)
        ):
            settings = str(Settings.asked(request.key, files.recipe))
            own = replace(record, original_sha256=files.source.sha256, psnr=None, settings=settings)
            return saving.save(files, files.source.data, own)
    return None


def _plan(files: Files) -> ProtectedFile:
    """Raise what `_mark` would, as far as that shows without marking."""
    found, target, recipe = files.task.found, files.task.target, files.recipe
    with workers.budget.holding(read.workload(files.source.data)):
        marking.prepare(files.source.data, recipe)
    if files.present:
        files.run.replacing.fate(files.task, files.source, files.present, recipe)
    change = saving.change(files)
    return ProtectedFile(found.name, "planned", None, target, None, found.path, change=change)


def _mark(files: Files) -> ProtectedFile:
    data, key = files.source.data, files.request.key
    copy = marking.mark(data, key, files.recipe, CURRENT.networks(files.options.device))
    record = replace(
        files.new_record(key, batch.sha256(copy.data), copy.psnr),
        mark_version=copy.version,
        weak=copy.weak,
        shows=" ".join(copy.shows),
        height=copy.shape[0],
        width=copy.shape[1],
    )
    if twin := existing.from_another_computer(files, record):
        return saving.recorded(files, twin)
    done = saving.save(files, copy.data, record, copy.reference)
    grew = len(copy.data) > max(NOTABLE_GROWTH * len(data), NOTABLE_BYTES)
    return replace(done, removed=copy.removed, grew=grew)

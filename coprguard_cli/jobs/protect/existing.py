"""Looks for a good copy that exists already. Each search gives the copy's record, or None."""

import os
from dataclasses import replace

from coprguard_cli.images import batch
from coprguard_cli.jobs.protect import likeness
from coprguard_cli.jobs.protect.files import Files
from coprguard_cli.jobs.protect.settings import Settings
from coprguard_cli.ledger.pictures import Protection


def untouched(files: Files) -> Protection | None:
    """A copy whose two files have not been touched since it was recorded. Reads neither."""
    seen = os.fsencode(files.task.found.path), files.state()
    records = files.pictures.written_to(files.task.target)
    same = (record for record in records if (record.original, record.file_state) == seen)
    return next(filter(files.request.accepts, same), None)


def by_hash(files: Files) -> Protection | None:
    """A copy that the ledger knows by the bytes of both files."""
    ours = (r for r in files.present_records if r.original_sha256 == files.source.sha256)
    return next(filter(files.request.accepts, ours), None)


def from_version_1(files: Files) -> Protection | None:
    """A copy by release 1.0.0 that came here without its ledger."""
    present, target = files.present, files.task.target
    if not present or present.as_copy or files.pictures.written_to(target):
        return None
    # That release wrote the key's fingerprint into every copy.
    named = [key for key in files.request.stored if key.fingerprint.encode() in present.data]
    if not named or target.stat().st_mtime < files.task.found.path.stat().st_mtime:
        return None
    key = likeness.marked_by(present.data, named, files.options.device)
    psnr = key and likeness.difference_db(files.source.data, files.recipe, present.data)
    if not (key and psnr):
        return None
    made = replace(files.recipe, strength="standard")
    record = replace(
        files.new_record(key, present.sha256, psnr),
        mark_version=1,
        settings=str(Settings.asked(key, made)._replace(version="1")),
    )
    return record if files.request.accepts(record) else None


def from_another_computer(files: Files, fresh: Protection) -> Protection | None:
    """An unknown file that is the `fresh` copy but for its bytes, as processors differ.

    Without this, two computers that share a folder would replace each other's copies forever.
    """
    present, request = files.present, files.request
    if not present or present.as_copy or present.sha256 == fresh.output_sha256:
        return None
    written = files.pictures.written_to(files.task.target)
    earlier = [record for record in written if record.original_sha256 == files.source.sha256]
    # A strength cannot be read from a copy, so one that is newly asked for makes it again.
    if not (any(map(request.accepts, earlier)) if earlier else not files.options.strength):
        return None
    keys = [key for key in request.stored if request.accepts_key(key.fingerprint)]
    if key := likeness.made_from(files.source.data, files.recipe, present.data, keys):
        return replace(fresh, fingerprint=key.fingerprint, output_sha256=present.sha256)
    return None


def in_other_format(files: Files) -> Protection | None:
    """A copy that lies beside the target, with another suffix."""
    target = files.task.target
    for record in files.pictures.of_original(files.source.sha256):
        path = target.with_suffix(record.output_path.suffix)
        if (
            path.suffix != target.suffix
            and path.is_file()
            and files.request.accepts_key(record.fingerprint)
            and batch.sha256(path.read_bytes()) == record.output_sha256
        ):
            return replace(record, output=os.fsencode(path))
    return None

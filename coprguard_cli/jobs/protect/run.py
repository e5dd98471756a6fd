"""One run of `protect`: its key, its batch of pictures, and what is left to say afterwards."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from coprguard_cli import workers
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find, read
from coprguard_cli.jobs import backup
from coprguard_cli.jobs.protect import copying
from coprguard_cli.jobs.protect.destinations import Plan, Task, file_state
from coprguard_cli.jobs.protect.files import Files, Run
from coprguard_cli.jobs.protect.orphans import Orphans
from coprguard_cli.jobs.protect.replacing import Replacing
from coprguard_cli.jobs.protect.result import Orphan, ProtectedFile, ProtectOptions, ProtectResult
from coprguard_cli.jobs.protect.settings import Request, usual_max_size
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key
from coprguard_cli.ledger import reminders, stamps
from coprguard_cli.ledger.database import Ledger, LedgerError
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.progress import Progress, silent

ADVISED_OPTION = re.compile(r"--(strength|format) \w+")
"""Advice for one picture, which must not redo all the others."""


def protect(
    paths: find.PathLike | Iterable[find.PathLike],
    options: ProtectOptions | None = None,
    progress: Progress = silent,
    on_new_key: Callable[[Path], None] = lambda path: None,
) -> ProtectResult:
    """Write a marked copy of each picture that lacks a good one.

    A file that cannot be protected gets a status and a reason, and the others carry on. If this
    run makes the first key, `on_new_key` hears of it at once, as the run may be stopped.
    """
    options = options or ProtectOptions()
    progress("Finding your pictures", 0, 0)
    output = None if options.output is None else Path(os.path.abspath(options.output))
    plan = Plan(find.as_paths(paths), output, options.format)
    if not any(read.may_be_picture(task.found.path) or task.found.problem for task in plan.tasks):
        raise CoprGuardError(batch.nothing_readable([]))
    CURRENT.networks(options.device)  # a broken install stops the job once, before a key is made
    made = not options.dry_run and options.key is None and keyring.ensure_first()
    keyless = options.dry_run and options.key is None and keyring.is_empty()
    key = Key.generate("none") if keyless else keyring.marking_key(options.key)
    new_key = keyring.path_of(key.name) if made else None
    if new_key:
        on_new_key(new_key)

    with Ledger(trial=options.dry_run) as ledger:
        with ledger.transaction():  # a lock is reported now, and not after the first picture
            pictures = Pictures(ledger)
        kept_size = usual_max_size(plan, pictures) if options.max_size is None else None
        request = Request(options, key, keyring.stored(), kept_size)
        orphans = Orphans(plan, pictures)
        run = Run(plan, request, ledger, pictures, orphans, Replacing(plan, request, pictures))
        files = _protect_all(run, progress)
        with ledger.transaction():
            files = [_noted(ledger, t, file) for t, file in zip(plan.tasks, files, strict=True)]
            left = [
                Orphan(path, reminders.repeats(ledger, path, file_state(path)))
                for path in orphans.unclaimed()
            ]
        unstamped = len(stamps.unstamped(ledger))
    fingerprint = None if keyless else key.fingerprint
    is_due = not options.dry_run and backup.is_due()
    return ProtectResult(
        fingerprint,
        files,
        plan.folders,
        new_key,
        options.dry_run,
        left,
        unstamped,
        is_due,
        kept_size,
    )


def _protect_all(run: Run, progress: Progress) -> list[ProtectedFile]:
    tasks, options = run.plan.tasks, run.request.options
    leftovers, files = [] if options.dry_run else run.plan.leftovers(), []
    progress("Protecting", 0, len(tasks))
    results = workers.in_order(lambda task: _attempt(run, task), tasks, options.jobs)
    with closing(results):
        for result in results:
            files.append(result)
            progress("Protecting", len(files), len(tasks))
    for path in leftovers:  # another run's scratch file would be gone by now
        with suppress(OSError):
            path.unlink()
    return files


def _attempt(run: Run, task: Task) -> ProtectedFile:
    """Whatever one file raises is its result. Only the ledger, which all need, ends the batch."""
    name = task.found.name
    if task.export:
        reason = f"its export {task.export.name} is protected instead"
        return ProtectedFile(name, "skipped", reason, is_picture=False, stands_for="working file")
    try:
        with suppress(FileExistsError):  # another run wrote this copy meanwhile, so look again
            return copying.update(Files(run, task))
        return copying.update(Files(run, task))
    except LedgerError:
        raise
    except Exception as error:
        why = batch.Unread.because(name, error)
        reason = ADVISED_OPTION.sub(r"\g<0> --only-new", why.reason)
        return ProtectedFile(name, why.status, reason, is_picture=why.is_picture)


def _noted(ledger: Ledger, task: Task, file: ProtectedFile) -> ProtectedFile:
    """Remember a problem, so that the next run need not list it in full."""
    if file.output or not file.is_picture:
        return file
    problem = f"{file_state(task.found.path)} {file.reason}"
    return replace(file, known=reminders.repeats(ledger, task.found.path, problem))

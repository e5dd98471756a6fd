"""Protect"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Annotated

import platformdirs
from pydantic import Field

from coprguard_cli.app import drops
from coprguard_cli.app.calls import Place, Window, action, link, named, wire
from coprguard_cli.app.phrases import lines
from coprguard_cli.app.screens.pictures import thumbnail
from coprguard_cli.app.tasks import Task, View
from coprguard_cli.choices import Strength, WebFormat
from coprguard_cli.jobs import protect as job
from coprguard_cli.jobs.protect.settings import Settings
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.reports import protect_summary
from coprguard_cli.text import printable

NEW_KEY = protect_summary.Section(
    "warning",
    "Your private key was made just now. Without it your mark cannot be found again.",
    command="coprguard key export",
)
LINKS = {
    "coprguard key export": {"href": "#keys", "label": "Back it up"},
    "coprguard stamp": {"href": "#library", "label": "Get one before you publish"},
}


@action
def protect(
    window: Window,
    paths: Annotated[list[Place], Field(min_length=1)],
    output: Place | None = None,
    strength: Strength | None = None,
    max_size: Annotated[int, Field(ge=0)] | None = None,
    format: WebFormat | None = None,
    opt_out: bool = True,
    force: bool = False,
    remark: bool = False,
    only_new: bool = False,
) -> None:
    """Start protecting. With no `max_size` the copies keep theirs, and 0 is the full size."""
    options = job.ProtectOptions(
        strength=strength,
        max_size=max_size,
        format=format,
        opt_out=opt_out,
        output=output,
        force=force,
        remark=remark,
        only_new=only_new,
    )

    def work(task: Task) -> View:
        roots, chosen = paths, options
        if all(map(window.drops.holds, paths)):
            roots = drops.keep(paths, task.progress)
            chosen = replace(options, output=output or _folder_for_dropped(roots))
        task.result = job.protect(roots, chosen, task.progress)
        return _view(task.result)

    window.tasks.start("protect", work)


@action
def earlier_settings(window: Window, paths: list[Place]) -> View | None:
    """What most of these pictures' copies were made with, so that a weekly run does the same."""
    wanted = {drops.kept_originals() / p.name if window.drops.holds(p) else p for p in paths}
    with Ledger(create=False) as ledger:
        records = Pictures(ledger).all()
    latest = {record.original_path: Settings.of(record).layout for record in records}
    layouts = [layout for path, layout in latest.items() if wanted & {path, *path.parents}]
    if not layouts:
        return None
    size, format, opt_out = (word.replace("None", "") for word in mode(layouts))
    return {"size": size, "format": format, "opt_out": opt_out != "False"}


@action
def show_copies(window: Window, id: str, number: int) -> None:
    """Open one of a run's output folders in the system's file manager."""
    _open_folder(window.tasks.get("protect", id).result.folders[number])


def _open_folder(folder: Path) -> None:
    if sys.platform == "win32":
        os.startfile(folder, "explore")
    else:
        opener = "open" if sys.platform == "darwin" else "xdg-open"
        subprocess.Popen([opener, folder], stdin=subprocess.DEVNULL, start_new_session=True)


def _folder_for_dropped(roots: list[Path]) -> Path:
    """Where copies of dropped pictures go, as the place of their originals is unknown."""
    folder = platformdirs.user_pictures_path() / "coprguard-protected"
    return folder / roots[0].name if len(roots) == 1 and roots[0].is_dir() else folder


def _view(result: job.ProtectResult) -> View:
    summary = protect_summary.sections(result, everything=True)
    sections = [_section(one, is_main=one is summary[0] or one.tone == "bad") for one in summary]
    if result.new_key:
        sections.insert(1, _section(NEW_KEY, is_main=False))
    sections.sort(key=lambda section: not section["is_main"] and section["tone"] == "plain")
    copies = sorted(result.files, key=lambda file: file.status != "protected")
    return {
        "sections": sections,
        "folders": [named(folder) | {"exists": folder.is_dir()} for folder in result.folders],
        "pictures": [_tile(file) for file in copies if file.output and file.original],
    }


def _section(section: protect_summary.Section, *, is_main: bool) -> View:
    """Advice to run a command becomes a link to the screen that does the same."""
    to = next((to for command, to in LINKS.items() if command in section.command), None)
    text = " ".join(lines(section.text, None if to else section.command))
    items = lines(*section.items)
    return {"tone": section.tone, "text": text, "items": items, "link": to, "is_main": is_main}


def _tile(file: job.ProtectedFile) -> View:
    assert file.original is not None
    assert file.output is not None
    return {
        "name": printable(file.path),
        "thumbnail": link(thumbnail, path=file.output),
        "badge": file.change and file.change.capitalize(),
        "pair": {"original": wire(file.original), "copy": wire(file.output)},
    }

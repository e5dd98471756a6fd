"""Choosing files where they are, and dropping them."""

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Literal

import platformdirs
from pydantic import NonNegativeInt

from coprguard_cli.app import drops
from coprguard_cli.app.calls import Place, Window, action, link, named, wire
from coprguard_cli.app.screens.pictures import thumbnail
from coprguard_cli.app.tasks import View
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators.files import is_model
from coprguard_cli.images import batch, kinds
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures
from coprguard_cli.text import counted, printable

Kind = Literal["pictures", "model", "backup", "report", "folder"]
WANTED: dict[Kind, tuple[Callable[[Path], bool], str]] = {
    "pictures": (
        lambda path: kinds.is_named_as_picture(path) or path.suffix.lower() == ".zip",
        "No pictures here.",
    ),
    "model": (is_model, "No model files here."),
    "backup": (lambda path: path.suffix.lower() == ".json", "No backups here."),
    "report": (lambda path: path.suffix.lower() in (".html", ".htm"), "No reports here."),
    "folder": (lambda path: False, "No folders in this one."),
}
"""For each kind of choice, which files are listed, and what to say when none is."""
PREVIEWED, RECENT_FOLDERS = 6, 4


@action
def places(window: Window) -> list[View]:
    """Where to start looking: the usual folders, those protected lately, and the drives."""
    usual = [
        Path.home(),
        platformdirs.user_pictures_path(),
        platformdirs.user_desktop_path(),
        platformdirs.user_documents_path(),
        platformdirs.user_downloads_path(),
    ]
    folders = dict.fromkeys([*usual, *_recent(), *_drives()])
    return [named(folder) for folder in folders if os.path.isdir(folder)]


@action
def browse(window: Window, folder: Place | None, kind: Kind) -> View:
    """List a folder. A file's path, pasted in, chooses that file."""
    folder = folder or next(filter(os.path.isdir, [platformdirs.user_pictures_path(), Path.home()]))
    is_wanted, empty = WANTED[kind]
    if folder.is_file() and kind != "folder":
        return {"file": named(folder)}
    with os.scandir(folder) as listing:
        paths = [Path(entry) for entry in listing if not _is_hidden(entry)]
    paths.sort(key=lambda path: path.name.casefold())
    folders = {path: named(path) | {"is_folder": True} for path in paths if os.path.isdir(path)}
    files = [
        named(path) | {"thumbnail": kinds.is_named_as_picture(path) and link(thumbnail, path=path)}
        for path in paths
        if path not in folders and is_wanted(path)
    ]
    return named(folder) | {
        "address": printable(str(folder)),
        "parent": folder.parent != folder and wire(folder.parent),
        "entries": [*folders.values(), *files],
        "empty": empty,
    }


@action
def preview(window: Window, paths: list[Place]) -> View:
    found = [one for one in batch.sources(paths) if kinds.is_named_as_picture(Path(one.name))]
    shown = [one.path for one in found if one.member is None][:PREVIEWED]
    thumbnails = [link(thumbnail, path=path) for path in shown]
    return {"count": counted(len(found), "picture"), "thumbnails": thumbnails}


@action
def begin_drop(window: Window, files: NonNegativeInt, size: NonNegativeInt) -> str:
    return window.drops.begin(files, size)


@action
def end_drop(window: Window, id: str) -> list[View]:
    return [named(path) for path in window.drops.roots(id)]


@action
def discard_drop(window: Window, id: str) -> None:
    window.drops.discard(id)


def _recent() -> list[Path]:
    with suppress(CoprGuardError), Ledger(create=False) as ledger:
        folders = dict.fromkeys(r.original_path.parent for r in reversed(Pictures(ledger).all()))
        chosen = [folder for folder in folders if not folder.is_relative_to(drops.kept_originals())]
        return chosen[:RECENT_FOLDERS]
    return []


def _drives() -> list[Path]:
    if sys.platform == "win32":
        return [Path(f"{letter}:\\") for letter in ascii_uppercase]
    user = Path.home().name
    mounts = "/Volumes", f"/media/{user}", f"/run/media/{user}"
    return [drive for folder in mounts for drive in sorted(Path(folder).glob("[!.]*"))]


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    if (
        sys.platform == "win32"
        and entry.stat(follow_symlinks=False).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN
    ):
        return True
    return entry.name.startswith(".")

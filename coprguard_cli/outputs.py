"""Files that the user names, such as a report: checked before the work, and never at a cost.

A name may be used again for the same kind of file. The earlier file then stays beside it, under
its date. Any other file is left alone, since a slip of the tab key must not move a picture, nor
put a private page under the name of one that is handed on.
"""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError, UsageError


@dataclass(frozen=True)
class Kind:
    noun: str
    suffixes: tuple[str, ...]
    marker: bytes
    """A regular expression that every file of this kind matches, and no other."""


REPORT = Kind("signed report", (".html", ".htm"), rb"<!-- coprguard signature [0-9a-f]{128} -->")
SHEET = Kind("before-and-after sheet", (".html", ".htm"), rb"<title>Before and after the mark<")
CSV = Kind("table of an audit", (".csv",), rb"\A(\xef\xbb\xbf)?\W?path\W+status\W+score\W")
PLOT = Kind("plot", (".png",), rb"Software\0coprguard spectrum")


@dataclass(frozen=True)
class Saved:
    path: Path
    """The name that was asked for, or the next free one if that file is locked."""
    earlier: Path | None = None
    """Where the file that had the name is now."""


def check(path: Path, option: str, kind: Kind) -> None:
    """Raise now whatever would keep a `kind` of file from being saved at `path` later."""
    if path.suffix.lower() not in kind.suffixes or os.path.isdir(path):
        raise UsageError(f"{option} takes the name of a file that ends in {kind.suffixes[0]}.")
    with storage.writing(path):
        storage.check_writable(path)
        if not _is_free(path) and not _is_kind(path, kind):
            raise CoprGuardError(
                f"{path} exists and is not an earlier {kind.noun}: choose another name."
            )


def save(path: Path, data: bytes) -> Saved:
    """Write `data`, and keep whatever file had the name."""
    # The new file is staged first, so that a full disk moves nothing.
    with storage.writing(path), storage.staged(path, data) as scratch:
        try:
            earlier = _set_aside(path, data)
            scratch.replace(path)
        except PermissionError:  # on Windows, a file that is open cannot be renamed
            spare = storage.free_name(path, "new")
            scratch.rename(spare)
            return Saved(spare)
        return Saved(path, earlier)


def _is_free(path: Path) -> bool:
    """Whether no file has the name, or only an empty one, with which scripts reserve it."""
    try:
        return path.stat().st_size == 0 and path.is_file()
    except FileNotFoundError:  # `exists` would also hide a name that cannot be used
        return True


def _is_kind(path: Path, kind: Kind) -> bool:
    return path.is_file() and re.search(kind.marker, path.read_bytes()) is not None


def _set_aside(path: Path, data: bytes) -> Path | None:
    if _is_free(path) or path.read_bytes() == data:
        return None
    date = datetime.fromtimestamp(path.stat().st_mtime).strftime("%Y-%m-%d")
    return path.rename(storage.free_name(path, date))

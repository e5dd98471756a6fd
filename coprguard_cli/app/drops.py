"""Files that were dropped on the page. A browser hands over their contents, never their places."""

import filecmp
import itertools
import os
import secrets
import shutil
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import anyio

from coprguard_cli import storage
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.images import batch, find, read
from coprguard_cli.progress import Progress

GB = 10**9
MOST_FILES, MOST_BYTES = 5_000, 8 * GB
"""In one drop. An SDXL checkpoint has 7 GB."""
LIMITS = f"One drop takes up to {MOST_FILES:,} files and {MOST_BYTES // GB} GB."
SPARE_BYTES = GB // 2
"""Left free on the disk, for the ledger and the copies."""
STALE_SECONDS = 7 * 24 * 3600
"""After this, the drops of a window that was killed are deleted."""


class TooLargeError(UsageError):
    """A request is over a stated limit."""


@dataclass
class _Drop:
    folder: Path
    files_left: int
    bytes_left: int


def kept_originals() -> Path:
    return storage.home().absolute() / "dropped"


class Drops:
    """A private folder for each drop, which goes when the window closes."""

    def __init__(self) -> None:
        self._root = (storage.cache() / "drops" / secrets.token_hex(8)).absolute()
        self._drops: dict[str, _Drop] = {}
        for old in self._root.parent.glob("*"):
            if time.time() - old.stat().st_mtime > STALE_SECONDS:
                shutil.rmtree(old, ignore_errors=True)

    def close(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def begin(self, files: int, size: int) -> str:
        """Make room for so many files and bytes, and no more. Returns the drop's id."""
        if files > MOST_FILES or size > MOST_BYTES:
            raise TooLargeError(f"{LIMITS} Use the Choose button, which has no limit.")
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        if size + SPARE_BYTES > shutil.disk_usage(self._root).free:
            raise CoprGuardError(
                "The disk has no room for a copy of these files. Use the Choose button, which "
                "reads them where they are."
            )
        id = secrets.token_hex(4)
        self._drops[id] = _Drop(self._root / id, files, size)
        self._drops[id].folder.mkdir()
        return id

    async def receive(self, id: str, name: str, chunks: AsyncIterator[bytes]) -> None:
        """Store one file under its relative `name`: all of it or nothing."""
        drop = self._drop(id)
        path = _free(drop.folder.joinpath(*_parts(name)))
        drop.files_left -= 1
        if drop.files_left < 0:
            raise TooLargeError("This drop has more files than it announced.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        try:
            async with await anyio.open_file(path, "wb") as file:
                async for chunk in chunks:
                    drop.bytes_left -= len(chunk)
                    if drop.bytes_left < 0:
                        raise TooLargeError("This drop is larger than it announced.")
                    await file.write(chunk)
        except BaseException:
            path.unlink()
            raise

    def roots(self, id: str) -> list[Path]:
        """The files and folders that were dropped."""
        return sorted(self._drop(id).folder.iterdir())

    def discard(self, id: str) -> None:
        shutil.rmtree(self._drop(id).folder, ignore_errors=True)
        del self._drops[id]

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self._root)

    def _drop(self, id: str) -> _Drop:
        if id not in self._drops:
            raise UsageError("These files are no longer here: drop them again.")
        return self._drops[id]


def keep(roots: list[Path], progress: Progress) -> list[Path]:
    """Copy dropped files and folders to a lasting place, and return where each is now.

    Judging the mark and testing a model need the original, and the ledger records where it is.
    Nothing there is replaced: another picture under a name that is taken gets a number.
    """
    storage.home().mkdir(0o700, parents=True, exist_ok=True)
    kept_originals().mkdir(0o700, exist_ok=True)
    files = [found.path for found in find.find(find.as_paths(roots)) if found.path.is_file()]
    kept = {}
    for done, path in enumerate(files):
        progress("Keeping the originals", done, len(files))
        if path in roots or read.may_be_picture(path):
            kept[path] = _keep_file(path, kept_originals() / path.relative_to(roots[0].parent))
    places = [kept.get(root, kept_originals() / root.name) for root in roots]
    if not any(place.exists() for place in places):
        raise CoprGuardError(batch.nothing_readable([]))
    return [place for place in places if place.exists()]


def _keep_file(path: Path, wanted: Path) -> Path:
    target = _free(wanted, unless_same_as=path)
    if not target.exists():
        storage.write_atomically(target, path.read_bytes(), new=True)
    return target


def _free(path: Path, unless_same_as: Path | None = None) -> Path:
    """The first of name, name-2, name-3... that is not taken by another file."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(
        name
        for name in itertools.chain([path], numbered)
        if not name.exists() or (unless_same_as and filecmp.cmp(name, unless_same_as, False))
    )


def _parts(name: str) -> list[str]:
    """The folders and the file in a relative name, none of which can lead out of the drop."""
    parts, forbidden = name.split("/"), "\0\\:" if os.name == "nt" else "\0"
    if any(not part.strip(". ") or set(part) & set(forbidden) for part in parts):
        raise UsageError(f"'{name}' cannot be the name of a dropped file.")
    return parts

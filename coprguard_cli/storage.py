"""Where state lives, and writes that never leave half a file under a final name."""

import errno
import itertools
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import platformdirs

from coprguard_cli.errors import CoprGuardError

PARTIAL_PREFIX = ".coprguard-partial-"
ABANDONED_AFTER_SECONDS = 3600
_ADVICE = {
    errno.ENOSPC: "the disk is full; free some space and try again",
    errno.EDQUOT: "the disk is full; free some space and try again",
    errno.EROFS: "the disk is read-only; choose another place",
    errno.EACCES: "it is open in another program, or its folder is not yours to write in",
}


def home() -> Path:
    """The folder for keys, calibrations and the ledger."""
    if chosen := os.environ.get("COPRGUARD_HOME"):
        return Path(chosen)
    usual = platformdirs.user_data_path("coprguard", appauthor=False)
    if sys.platform == "win32":
        # The Microsoft Store's Python diverts new AppData folders to one that uninstalling deletes.
        safe = Path.home() / ".coprguard"
        if safe.exists() or ("WindowsApps" in sys.base_prefix and not usual.exists()):
            return safe
    return usual


def cache() -> Path:
    """The folder for downloads and latents, all of which can be made again."""
    chosen = os.environ.get("COPRGUARD_HOME")
    return Path(chosen, "cache") if chosen else platformdirs.user_cache_path("coprguard")


def write_atomically(
    path: Path, data: bytes | Iterable[bytes], *, private: bool = False, new: bool = False
) -> None:
    """Write all of `data`, which may come in pieces, or nothing.

    A `private` file is readable by its owner alone. With `new`, an existing file is left as it
    is, and FileExistsError is raised.
    """
    with staged(path, data, private=private) as scratch:
        if new:
            _rename_if_free(scratch, path)
        else:
            scratch.replace(path)


@contextmanager
def staged(path: Path, data: bytes | Iterable[bytes], *, private: bool = False) -> Iterator[Path]:
    """A scratch file beside `path` that holds `data`, for the block to rename.

    An OSError names `path`, since the scratch file means nothing to the user.
    """
    scratch = path.with_name(PARTIAL_PREFIX + secrets.token_hex(8))
    mode = 0o600 if private else 0o666
    try:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except FileExistsError:  # which callers would take for `path` itself
            raise OSError(errno.ENOTDIR, "a file has the name of its folder") from None
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        yield scratch
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def check_writable(path: Path) -> None:
    """Raise OSError if no file can be made at `path`. Only a trial shows that on every system."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    with staged(nearest / path.name, b""):
        pass


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files and folders that a killed run left in a part of the state folder."""
    for path in folder.glob(PARTIAL_PREFIX + "*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def free_name(path: Path, label: str) -> Path:
    """`path` with a label after its stem, and a number too if that name is taken."""
    labels = itertools.chain([label], (f"{label}-{number}" for number in itertools.count(2)))
    names = (path.with_stem(f"{path.stem}-{text}") for text in labels)
    return next(name for name in names if not os.path.lexists(name))


def set_aside_damaged(path: Path) -> Path:
    """Move a file of the state folder to where nothing reads it, and an expert still could."""
    (home() / "damaged").mkdir(0o700, exist_ok=True)
    return path.rename(free_name(home() / "damaged" / path.name, date.today().isoformat()))


def explain(error: OSError) -> str:
    """Why a write failed, and where possible what to do."""
    return _ADVICE.get(error.errno or 0, error.strerror or str(error))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError in the block into a sentence about this file or folder."""
    try:
        yield
    except FileExistsError as error:
        raise CoprGuardError(f"{path} exists already: choose another name.") from error
    except OSError as error:
        raise CoprGuardError(f"Could not write {path}: {explain(error)}.") from error


def _rename_if_free(scratch: Path, path: Path) -> None:
    try:
        os.link(scratch, path)
    except OSError:  # the name is taken, or the disk (a USB stick, say) has no links
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
        scratch.rename(path)

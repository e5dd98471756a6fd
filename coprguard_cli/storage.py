"""Where state lives, and writes that never leave half a file under a final name."""

import errno
import os
import secrets
from pathlib import Path

import platformdirs

PARTIAL_PREFIX = ".coprguard-partial-"


def home() -> Path:
    """The folder for keys, calibrations and the ledger."""
    chosen = os.environ.get("COPRGUARD_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path("coprguard", appauthor=False)


def cache() -> Path:
    """The folder for downloads and latents, all of which can be made again."""
    chosen = os.environ.get("COPRGUARD_HOME")
    return Path(chosen, "cache") if chosen else platformdirs.user_cache_path("coprguard")


def write_atomically(path: Path, data: bytes, *, private: bool = False, new: bool = False) -> None:
    """Write all of `data` or nothing.

    A `private` file is readable by its owner alone. With `new`, an existing file is left as it
    is, and FileExistsError is raised.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(PARTIAL_PREFIX + secrets.token_hex(8))
    mode = 0o600 if private else 0o666
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if new:
            _rename_if_free(scratch, path)
        else:
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _rename_if_free(scratch: Path, path: Path) -> None:
    try:
        os.link(scratch, path)
    except OSError:  # the name is taken, or the disk (a USB stick, say) has no links
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
        scratch.rename(path)

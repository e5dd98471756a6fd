"""Saves a notice with its attachments. Two cases never share a folder, and nothing is replaced."""

import os
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

from coprguard_cli import storage
from coprguard_cli.errors import UsageError


def check(folder: Path, audited: Iterable[Path]) -> None:
    """Raise now whatever would keep a notice from being saved there later."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"--notice takes the name of a folder, and {folder} is a file.")
    for path in audited:
        if folder.resolve().is_relative_to(path.resolve()):
            raise UsageError(
                f"Put the notice outside {path}, or the next audit would test its images too."
            )
    with storage.writing(folder):
        storage.check_writable(folder / "notice")


def save(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Write into `folder` if it is new or empty, else into a new one inside it. Returns which."""
    with storage.writing(folder):
        if folder.exists() and any(folder.iterdir()):
            folder = storage.free_name(folder / "notice", date.today().isoformat())
        for name, data in files.items():
            storage.write_atomically(folder / name, data, private=name.endswith(".txt"), new=True)
    return folder

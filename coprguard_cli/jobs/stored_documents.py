"""The state folder's calibrations and claimant's details, as a backup and `doctor` see them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coprguard_cli import storage
from coprguard_cli.documents import DamagedFileError
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys import claimant
from coprguard_cli.statistics import calibration


@dataclass(frozen=True)
class Document:
    relative: str
    """Its path in the state folder."""
    kind: str
    command: str
    """The command that makes it."""
    read: Callable[[Path], object]

    @property
    def path(self) -> Path:
        return storage.home() / self.relative

    def check(self) -> None:
        """Raise CoprGuardError if it cannot be used."""
        try:
            self.read(self.path)
        except DamagedFileError as error:
            raise DamagedFileError(f"{error} Run 'coprguard doctor --repair'.") from error

    def set_aside_if_damaged(self) -> Path | None:
        """Returns where it went. One that is locked, or from a newer release, stays."""
        try:
            self.check()
        except CoprGuardError as error:
            if isinstance(error, DamagedFileError):
                return storage.set_aside_damaged(self.path)
        return None


def at(relative: str) -> Document | None:
    """The document that belongs at this path. None for any other path, whatever a backup says."""
    if relative == claimant.FILE_NAME:
        return Document(relative, "claimant", "coprguard claimant", claimant.read)
    if re.fullmatch(r"calibrations/[\w-]+\.json", relative):
        return Document(relative, "calibration", "coprguard calibrate", calibration.read)
    return None


def present() -> list[Document]:
    home = storage.home()
    paths = sorted([*home.glob("*.json"), *home.glob("*/*.json")])
    return [found for path in paths if (found := at(path.relative_to(home).as_posix()))]

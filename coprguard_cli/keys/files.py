"""The folder of key files. One bad file in it never hides the others."""

import re
import sys
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys.key import Key, Seed

MOST_NAME_LETTERS, MOST_NAME_BYTES = 64, 200
NAME_PUNCTUATION = " ._-\u200c\u200d"
"""The last two are the joiners that Persian and Indic spelling needs."""
WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Unreadable:
    """A file among the keys that does not open as one."""

    path: Path
    message: str
    """What is wrong, and what to do."""
    is_damaged: bool
    """False if the file may be sound, as when it is locked or from a newer release."""

    def held(self, key: Key) -> bool:
        """Whether what is left of the file shows that it was this key."""
        if not self.is_damaged:
            return False
        left = self.path.read_bytes()
        parts = key.fingerprint, key.seed.secret.hex(), key.identity.hex()
        return any(part.encode() in left for part in parts) or (
            self.path.stem == key.name and not re.search(rb"[0-9a-f]{32}", left)
        )


def folder() -> Path:
    return storage.home() / "keys"


def path_of(name: str) -> Path:
    return folder() / f"{name}.json"


def is_valid_name(name: str) -> bool:
    """Whether the name is in letters of any script, and can be a file's on every system."""
    return (
        re.match(r"\w", name) is not None
        and all(unicodedata.category(c)[0] in "LMN" or c in NAME_PUNCTUATION for c in name)
        and len(name) <= MOST_NAME_LETTERS
        and len(name.encode()) <= MOST_NAME_BYTES
        and b"?" not in name.encode(sys.getfilesystemencoding(), "replace")
        and not WINDOWS_DEVICES.fullmatch(name)
    )


def scan() -> tuple[list[Key], list[Unreadable]]:
    """A key for each file that opens, named after the file, and the files that do not."""
    keys, unreadable = [], []
    # Shortest first, so that 'default' comes before a stray 'default (1)'.
    for path in sorted(folder().glob("[!.]*.json"), key=lambda path: (len(path.name), path)):
        try:
            with documents.opened(path, "key") as fields:
                keys.append(replace(from_fields(fields), name=path.stem))
        except documents.DamagedFileError as error:
            if not isinstance(error, documents.OtherKindError) or b'"identity"' in _start(path):
                advice = (
                    "restore it with 'coprguard key import FILE'. If you have no backup, or it "
                    "is not a key, move it out of that folder"
                )
                unreadable.append(Unreadable(path, f"The key {path} is damaged: {advice}.", True))
        except CoprGuardError as error:
            unreadable.append(Unreadable(path, str(error), False))
    return keys, unreadable


def write(key: Key) -> Path:
    """Store a key, and return its file. Raises FileExistsError rather than replace one."""
    storage.home().mkdir(0o700, parents=True, exist_ok=True)
    folder().mkdir(0o700, exist_ok=True)
    data = documents.dump("key", to_fields(key))
    storage.write_atomically(path_of(key.name), data, private=True, new=True)
    return path_of(key.name)


def to_fields(key: Key) -> dict[str, Any]:
    public = {"name": key.name, "created": key.created, "fingerprint": key.fingerprint}
    return {**public, **seed_fields(key.seed), "identity": key.identity.hex()}


def from_fields(fields: dict[str, Any]) -> Key:
    identity = bytes.fromhex(fields["identity"])
    key = Key(str(fields["name"]), str(fields["created"]), seed_from(fields), identity)
    if key.fingerprint != fields["fingerprint"]:  # one wrong digit would silently find nothing
        raise ValueError("the fingerprint does not match")
    return key


def seed_fields(seed: Seed) -> dict[str, str]:
    return {"seed": seed.secret.hex(), "logo": seed.logo.hex()}


def seed_from(fields: dict[str, Any]) -> Seed:
    return Seed(bytes.fromhex(fields["seed"]), bytes.fromhex(fields["logo"]))


def _start(path: Path) -> bytes:
    """The part of a file where a key has its fields, and a backup has not yet begun its keys."""
    return path.read_bytes().partition(b"[")[0]

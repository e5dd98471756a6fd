"""The keys stored on this computer, and the choice of the one that marks."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.keys import files, logos
from coprguard_cli.keys.files import Unreadable
from coprguard_cli.keys.files import path_of as path_of
from coprguard_cli.keys.key import Key, now

FIRST_NAME = "default"
NO_KEY = (
    "There is no key on this computer: restore your backup with 'coprguard key import FILE', "
    "or start with 'coprguard protect'."
)
CHOOSE = "To mark with another key, run 'coprguard key use NAME' or 'coprguard key new NAME'."


@dataclass(frozen=True)
class Choice:
    """Which key marks."""

    fingerprint: str
    chosen: str | None
    """When the user chose it. None for a key that a first run made without being asked."""

    @classmethod
    def implied_by(cls, key: Key) -> Choice:
        """For a key with no choice on record. One with a name of its own was made on purpose."""
        automatic = re.fullmatch(rf"{FIRST_NAME}(-[0-9a-f]{{8}})?", key.name)
        return cls(key.fingerprint, None if automatic else key.created)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Choice:
        return cls(str(fields["fingerprint"]), fields["chosen"] and str(fields["chosen"]))


def stored() -> list[Key]:
    """Each key that can be read, once, newest first."""
    keys = {key.fingerprint: key for key in reversed(files.scan()[0])}
    return sorted(keys.values(), key=lambda key: key.created, reverse=True)


def damaged() -> list[Unreadable]:
    """The key files that cannot be read, unless another file holds the same key."""
    keys, unreadable = files.scan()
    return [file for file in unreadable if not any(map(file.held, keys))]


def select(name: str | None) -> list[Key]:
    """The named key, or with no name all that can be read, the marking one first; never none."""
    if name is not None:
        return [_named(name)]
    if not (keys := stored()):
        raise CoprGuardError(next((file.message for file in damaged()), NO_KEY))
    choice = current_choice()
    return sorted(keys, key=lambda key: not choice or key.fingerprint != choice.fingerprint)


def marking_key(name: str | None = None) -> Key:
    """The named key, else the chosen one, else the newest.

    It never falls back on another, since an older key may have been handed to an arbiter.
    """
    if name is not None:
        return _named(name)
    choice, keys = current_choice(), stored()
    for key in keys:
        if choice and key.fingerprint == choice.fingerprint:
            return key
    if unreadable := damaged():
        raise CoprGuardError(f"{unreadable[0].message} {CHOOSE}")
    if choice:
        raise CoprGuardError(
            f"The key that marks, {choice.fingerprint}, is no longer in {files.folder()}: "
            f"restore it with 'coprguard key import FILE'. {CHOOSE}"
        )
    if keys:
        raise CoprGuardError(
            f"{_choice_path()} is damaged: say which key marks with 'coprguard key use NAME'."
        )
    raise CoprGuardError(NO_KEY)


def current_choice() -> Choice | None:
    """Which key marks. None if there is no key, or if damage hides which."""
    if _choice_path().exists():
        with suppress(CoprGuardError), documents.opened(_choice_path(), "choice") as fields:
            return Choice.from_fields(fields)
        return None
    keys = stored()
    return Choice.implied_by(keys[0]) if keys and not damaged() else None


def use(name: str) -> Key:
    """Make the named key the one that marks."""
    key = _named(name)
    _store(Choice(key.fingerprint, now()))
    return key


def create(name: str = FIRST_NAME, logo: Path | None = None) -> Key:
    """Make a key, which marks from now on."""
    key = Key.generate(_checked(name), logos.from_file(logo) if logo else None)
    add(key)
    return use(key.name)


def is_empty() -> bool:
    """Whether this computer has never had a key."""
    return not any(files.scan()) and not _choice_path().exists()


def ensure_first() -> bool:
    """Make a key if there has never been one, and say whether this call made it."""
    storage.remove_abandoned(files.folder())
    if is_empty():
        with suppress(FileExistsError):  # another first run got there, and its key serves both
            files.write(Key.generate(FIRST_NAME))
            return True
    return False


def add(key: Key) -> Path:
    try:
        return files.write(key)
    except FileExistsError as error:
        raise CoprGuardError(
            f"A key named '{key.name}' exists already, and keys are never replaced: "
            "give the new one another name."
        ) from error


def restore(keys: list[Key], choice: Choice | None, name: str | None = None) -> list[Key]:
    """Store the keys of a backup, and return them under their names here. `name` is the first's.

    A damaged file of one of them is set aside. Of the two computers' choices the later one holds.
    """
    name = name and _checked(name)
    for file in damaged():
        if any(file.held(key) for key in keys):
            storage.set_aside_damaged(file.path)
    here = current_choice()  # before the new keys arrive, as one of them may be the newest
    undecided = here is None and damaged() and not _choice_path().exists()
    restored = [_restore(key, None if number else name) for number, key in enumerate(keys)]
    if (winner := _prevailing(here, choice)) and not undecided:
        _store(winner)
    return restored


def _restore(key: Key, name: str | None) -> Key:
    for present in stored():
        if present.fingerprint == key.fingerprint:
            return present
    if name is None:
        names = key.name, f"{key.name}-{key.fingerprint[:8]}", key.fingerprint
        name = next(n for n in names if files.is_valid_name(n) and not path_of(n).exists())
    key = replace(key, name=name)
    add(key)
    return key


def _prevailing(*choices: Choice | None) -> Choice | None:
    """The latest deliberate choice. Without one the oldest key, as the others were accidents."""
    known = [choice for choice in choices if choice]
    if deliberate := [choice for choice in known if choice.chosen]:
        return max(deliberate, key=lambda choice: choice.chosen or "")
    created = {key.fingerprint: key.created for key in stored()}
    return min(known, key=lambda choice: created.get(choice.fingerprint, ""), default=None)


def _named(name: str) -> Key:
    """The key with this name or fingerprint."""
    wanted = unicodedata.normalize("NFC", name)
    keys, unreadable = files.scan()
    for key in keys:
        if wanted in (unicodedata.normalize("NFC", key.name), key.fingerprint):
            return key
    for file in unreadable:
        if wanted == unicodedata.normalize("NFC", file.path.stem):
            raise CoprGuardError(file.message)
    raise CoprGuardError(f"There is no key named '{name}': see 'coprguard key list'.")


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not files.is_valid_name(name):
        raise UsageError(
            f"A key's name has up to {files.MOST_NAME_LETTERS} letters, digits, spaces, dots or "
            "dashes, and is not one that Windows reserves, such as 'con'."
        )
    return name


def _choice_path() -> Path:
    return storage.home() / "marking-key.json"


def _store(choice: Choice) -> None:
    storage.write_atomically(_choice_path(), documents.dump("choice", asdict(choice)), private=True)

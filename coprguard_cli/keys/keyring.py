"""The keys stored on this computer."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.keys.key import Key, Seed

FIRST_NAME = "default"


def path_of(name: str) -> Path:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise UsageError("A key's name has up to 64 letters, digits, spaces, dots or dashes.")
    return storage.home() / "keys" / f"{name}.json"


def stored() -> list[Key]:
    """Newest first. The newest is the one that marks."""
    keys = [_read(path) for path in (storage.home() / "keys").glob("[!.]*.json")]
    return sorted(keys, key=lambda key: key.created, reverse=True)


def select(name: str | None) -> list[Key]:
    """The named key, or with no name all of them; never none."""
    if name is not None:
        if not path_of(name).exists():
            raise CoprGuardError(f"There is no key named '{name}': see 'coprguard key list'.")
        return [_read(path_of(name))]
    if keys := stored():
        return list({key.fingerprint: key for key in keys}.values())
    raise CoprGuardError(
        "There is no key on this computer: restore your backup with 'coprguard key import FILE', "
        "or start with 'coprguard protect'."
    )


def ensure_first() -> bool:
    """Make a key if there is none, and say whether this call made it."""
    if not stored():
        with suppress(FileExistsError):  # another first run got there, and its key serves both
            _write(Key.generate(FIRST_NAME))
            return True
    return False


def add(key: Key) -> Path:
    try:
        return _write(key)
    except FileExistsError as error:
        raise CoprGuardError(
            f"A key named '{key.name}' exists already, and keys are never replaced: "
            "give the new one another name."
        ) from error


def restore(key: Key, name: str | None) -> Key:
    """Store a key from a backup, unless it is here already."""
    for present in stored():
        if present.fingerprint == key.fingerprint:
            return present
    if name is None and path_of(key.name).exists():
        name = f"{key.name[:55]}-{key.fingerprint[:8]}"
    key = replace(key, name=name or key.name)
    add(key)
    return key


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


def _read(path: Path) -> Key:
    with documents.opened(path, "key") as fields:
        return replace(from_fields(fields), name=path.stem)


def _write(key: Key) -> Path:
    path = path_of(key.name)
    storage.home().mkdir(0o700, parents=True, exist_ok=True)
    path.parent.mkdir(0o700, exist_ok=True)
    storage.write_atomically(path, documents.dump("key", to_fields(key)), private=True, new=True)
    return path

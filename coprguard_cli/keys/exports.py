"""Files that carry secrets off the computer: a single key, and a seed for an arbiter."""

from collections.abc import Iterable
from pathlib import Path

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.keys import files, keyring, sealing
from coprguard_cli.keys.key import Key, Seed
from coprguard_cli.keys.locks import Lock


def export_key(key: Key, path: Path, passphrase: str | None = None) -> None:
    """Write one key alone, which is small enough for a password manager."""
    data = documents.dump("key", files.to_fields(key))
    if passphrase is not None:
        data = Lock.new(passphrase).document("locked key", data)
    write_new(path, data)


def export_seed(key: Key, path: Path) -> None:
    """Write what an arbiter needs to find the mark. It cannot sign."""
    fields = {"fingerprint": key.fingerprint, **files.seed_fields(key.seed)}
    write_new(path, documents.dump("seed", fields))


def key_to_disclose(name: str | None = None, report: Path | None = None) -> Key:
    """The key whose seed an arbiter is to get. A seed cannot be taken back, so never a guess."""
    if report:
        wanted = sealing.open_sealed(documents.read(report))["key"]
        key = next((key for key in keyring.stored() if key.fingerprint == wanted), None)
        if key is None:
            raise CoprGuardError(
                f"{report} was made with the key {wanted}, which is not on this computer: "
                "restore it with 'coprguard key import FILE'."
            )
        if name is not None and keyring.select(name)[0].fingerprint != wanted:
            raise UsageError(f"{report} was made with the key '{key.name}': leave out --key.")
        return key
    keys = keyring.select(name)
    if name is None and len(keys) + len(keyring.damaged()) > 1:
        raise UsageError(
            "You have several keys, and the arbiter needs the one that made your report: "
            "add --report with the report's file, or --key NAME."
        )
    return keys[0]


def read_seed(path: Path) -> Seed:
    with documents.opened(path, "seed", "key") as fields:
        return files.seed_from(fields)


def check_new(path: Path) -> None:
    """Raise now what `write_new` would, before a passphrase is typed."""
    try:
        if path.exists():
            raise FileExistsError
        storage.check_writable(path)
    except OSError as error:
        raise _unwritten(path, error) from error


def write_new(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write a private file. It never replaces one, which may be the only backup of a key."""
    try:
        storage.write_atomically(path, data, private=True, new=True)
    except OSError as error:
        raise _unwritten(path, error) from error


def _unwritten(path: Path, error: OSError) -> CoprGuardError:
    if isinstance(error, FileExistsError):
        return CoprGuardError(f"{path} exists already: choose another file name.")
    return CoprGuardError(f"Could not write {path}: {storage.explain(error)}.")

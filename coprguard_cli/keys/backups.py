"""Files that carry secrets off the computer: their lock, a single key, and a seed."""

import base64
import secrets
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError, UsageError
from coprguard_cli.keys import files, keyring, sealing
from coprguard_cli.keys.key import Key, Seed

LOCKED_KINDS = ("locked backup", "locked key")
NOT_TEXT = "The passphrase has bytes that are not valid text: set your terminal to UTF-8."


def export_key(key: Key, path: Path, passphrase: str | None = None) -> None:
    """Write one key alone, which is small enough for a password manager."""
    plain = documents.dump("key", files.to_fields(key))
    write_new(path, plain if passphrase is None else lock(plain, passphrase, "locked key"))


def seed_document(key: Key) -> bytes:
    """What an arbiter needs to find the mark. It cannot sign."""
    fields = {"fingerprint": key.fingerprint, **files.seed_fields(key.seed)}
    return documents.dump("seed", fields)


def export_seed(key: Key, path: Path) -> None:
    write_new(path, seed_document(key))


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


def lock(plain: bytes, passphrase: str, kind: str) -> bytes:
    """A document of one of the locked kinds, which holds `plain`."""
    if not passphrase:
        raise UsageError("The passphrase is empty: type one, or make the backup without a lock.")
    salt, nonce = secrets.token_bytes(16), secrets.token_bytes(12)
    sealed = _cipher(passphrase, salt).encrypt(nonce, plain, None)
    text = sealed.hex() if kind == "locked key" else base64.b64encode(sealed).decode()
    del sealed  # a backup can be hundreds of megabytes
    return documents.dump(kind, {"salt": salt.hex(), "nonce": nonce.hex(), "sealed": text})


def unlock(fields: dict[str, Any], name: str, ask_passphrase: Callable[[], str]) -> bytes:
    """What `lock` was given. Messages call the file `name`."""
    salt, nonce, text = (
        bytes.fromhex(fields["salt"]),
        bytes.fromhex(fields["nonce"]),
        fields["sealed"],
    )
    sealed = bytes.fromhex(text) if fields["coprguard"] == "locked key" else base64.b64decode(text)
    try:
        return _cipher(ask_passphrase(), salt).decrypt(nonce, sealed, None)
    except InvalidTag as error:
        raise CoprGuardError(
            f"The passphrase does not open {name}. If it is the right one, the file is damaged."
        ) from error


def check_new(path: Path) -> None:
    """Raise now what `write_new` would, before a passphrase is typed."""
    try:
        if path.exists():
            raise FileExistsError
        storage.check_writable(path)
    except OSError as error:
        raise _unwritten(path, error) from error


def write_new(path: Path, data: bytes) -> None:
    """Write a private file. It never replaces one, which may be the only backup of a key."""
    try:
        storage.write_atomically(path, data, private=True, new=True)
    except OSError as error:
        raise _unwritten(path, error) from error


def _unwritten(path: Path, error: OSError) -> CoprGuardError:
    if isinstance(error, FileExistsError):
        return CoprGuardError(f"{path} exists already: choose another file name.")
    return CoprGuardError(f"Could not write {path}: {storage.explain(error)}.")


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    try:
        typed = unicodedata.normalize("NFC", passphrase).encode()
    except UnicodeError as error:  # such bytes could not be typed again on another computer
        raise UsageError(NOT_TEXT) from error
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))

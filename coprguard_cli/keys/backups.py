"""Keys that leave the computer: whole backups, and the seed alone for an arbiter."""

import json
import secrets
import unicodedata
from collections.abc import Callable
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from coprguard_cli import documents, storage
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.keys import keyring
from coprguard_cli.keys.key import Key, Seed


def export_key(key: Key, path: Path, passphrase: str | None = None) -> None:
    plain = documents.dump("key", keyring.to_fields(key))
    if passphrase is None:
        return _write(path, plain)
    salt, nonce = secrets.token_bytes(16), secrets.token_bytes(12)
    sealed = _cipher(passphrase, salt).encrypt(nonce, plain, None)
    fields = {"salt": salt.hex(), "nonce": nonce.hex(), "sealed": sealed.hex()}
    return _write(path, documents.dump("locked key", fields))


def export_seed(key: Key, path: Path) -> None:
    fields = {"fingerprint": key.fingerprint, **keyring.seed_fields(key.seed)}
    _write(path, documents.dump("seed", fields))


def read_key(path: Path, ask_passphrase: Callable[[], str]) -> Key:
    with documents.opened(path, "key", "locked key") as fields:
        if fields["coprguard"] == "key":
            return keyring.from_fields(fields)
        salt, nonce, sealed = (bytes.fromhex(fields[name]) for name in ("salt", "nonce", "sealed"))
        try:
            plain = _cipher(ask_passphrase(), salt).decrypt(nonce, sealed, None)
        except InvalidTag as error:
            raise CoprGuardError(f"The passphrase does not open {path}.") from error
        return keyring.from_fields(json.loads(plain))


def read_seed(path: Path) -> Seed:
    with documents.opened(path, "seed", "key") as fields:
        return keyring.seed_from(fields)


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    typed = unicodedata.normalize("NFC", passphrase).encode()
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))


def _write(path: Path, data: bytes) -> None:
    try:
        storage.write_atomically(path, data, private=True, new=True)
    except FileExistsError as error:
        raise CoprGuardError(f"{path} exists already: choose another file name.") from error

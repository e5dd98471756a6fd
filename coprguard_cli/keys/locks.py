"""Locks a key or a backup with a passphrase: AES-256-GCM, keyed by scrypt."""

import secrets
import unicodedata
from collections.abc import Callable
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from coprguard_cli import documents
from coprguard_cli.errors import CoprGuardError, UsageError

KINDS = ("locked backup", "locked key")
SALT_BYTES, NONCE_BYTES = 16, 12
NOT_TEXT = "The passphrase has bytes that are not valid text: set your terminal to UTF-8."


class Lock:
    def __init__(self, passphrase: str, salt: bytes) -> None:
        try:
            typed = unicodedata.normalize("NFC", passphrase).encode()
        except UnicodeError as error:  # such bytes could not be typed again on another computer
            raise UsageError(NOT_TEXT) from error
        self._salt = salt
        self._cipher = AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))

    @classmethod
    def new(cls, passphrase: str) -> Lock:
        if not passphrase:
            raise UsageError("The passphrase is empty: type one, or go without a lock.")
        return cls(passphrase, secrets.token_bytes(SALT_BYTES))

    def seal(self, plain: bytes) -> bytes:
        """A new nonce, followed by `plain` encrypted under it."""
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes:
        """What `seal` was given. Raises ValueError for another lock's bytes, or changed ones."""
        try:
            return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)
        except InvalidTag as error:
            raise ValueError("the seal does not fit") from error

    def document(self, kind: str, plain: bytes) -> bytes:
        """A document of one of the `KINDS`, which holds `plain`."""
        sealed = self.seal(plain)
        parts = {"salt": self._salt, "nonce": sealed[:NONCE_BYTES], "sealed": sealed[NONCE_BYTES:]}
        return documents.dump(kind, {name: part.hex() for name, part in parts.items()})


def unlock(
    fields: dict[str, Any], name: str, ask_passphrase: Callable[[], str]
) -> tuple[Lock, bytes]:
    """The lock of a locked document, and what it holds. Messages call the file `name`."""
    salt, sealed = bytes.fromhex(fields["salt"]), bytes.fromhex(fields["nonce"] + fields["sealed"])
    lock = Lock(ask_passphrase(), salt)
    try:
        return lock, lock.open(sealed)
    except ValueError as error:
        raise CoprGuardError(
            f"The passphrase does not open {name}. If it is the right one, the file is damaged."
        ) from error

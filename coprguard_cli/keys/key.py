"""A key: a secret seed that makes the mark, and a separate identity that signs reports."""

import hashlib
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from coprguard_cli.keys import logos


@dataclass(frozen=True)
class Seed:
    """All that is needed to make or find one artist's mark."""

    secret: bytes = field(repr=False)
    logo: bytes = field(repr=False)
    """One bit for each cell of the watermark."""

    @classmethod
    def public(cls, label: str) -> Seed:
        """A seed that anyone can derive, for decoys and experiments."""
        secret = hashlib.sha256(b"coprguard public seed\0" + label.encode()).digest()
        return cls(secret, logos.emblem(secret))

    @property
    def commitment(self) -> str:
        """Names the seed without revealing it."""
        return self._derive("commitment", 32).hex()

    def signs(self, purpose: str, count: int) -> NDArray[np.float32]:
        """Fair signs, +1 or -1, independent of those for any other purpose."""
        stream = self._derive(purpose, -(-count // 8))
        bits = np.unpackbits(np.frombuffer(stream, np.uint8), count=count)
        return bits.astype(np.float32) * 2 - 1

    def _derive(self, purpose: str, length: int) -> bytes:
        """Hash the secret with the logo, so that a logo cannot be drawn to fit given images."""
        material = f"coprguard {purpose}\0".encode() + self.secret + self.logo
        return hashlib.shake_256(material).digest(length)


def fingerprint(commitment: str, signer: str) -> str:
    """The public name of a key. It fixes both the seed and who may sign for it."""
    return hashlib.sha256(f"coprguard key\0{commitment}\0{signer}".encode()).hexdigest()[:32]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Key:
    name: str
    created: str
    seed: Seed
    identity: bytes = field(repr=False)
    """The private half of an Ed25519 pair."""

    @classmethod
    def generate(cls, name: str, logo: bytes | None = None) -> Key:
        # The emblem is shown in reports, so it must not be drawn from the secret.
        seed = Seed(secrets.token_bytes(32), logo or logos.emblem(secrets.token_bytes(32)))
        return cls(name, now(), seed, secrets.token_bytes(32))

    @cached_property
    def signer(self) -> str:
        """The public half of the identity."""
        return (
            Ed25519PrivateKey.from_private_bytes(self.identity)
            .public_key()
            .public_bytes_raw()
            .hex()
        )

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.seed.commitment, self.signer)

    def sign(self, message: bytes) -> bytes:
        return Ed25519PrivateKey.from_private_bytes(self.identity).sign(message)

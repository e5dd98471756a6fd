"""Keeps each finished piece of a long test, so that an interrupted one goes on where it stopped."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from coprguard_cli import __version__, storage
from coprguard_cli.mark.canvas import Vector


class Work:
    """A folder in the cache. No key goes into what it holds."""

    def __init__(self, *about: object) -> None:
        """`about` is all that the pieces depend on, besides their own names."""
        self.folder = storage.cache() / "models" / digest(__version__, *about)

    def file(self, name: str, compute: Callable[[], bytes]) -> Path:
        path = self.folder / name
        if not path.exists():
            storage.write_atomically(path, compute(), private=True)
        return path

    def numbers(self, name: tuple[object, ...], compute: Callable[[], Any]) -> Vector:
        def packed() -> bytes:
            buffer = io.BytesIO()
            np.save(buffer, np.asarray(compute(), np.float32))
            return buffer.getvalue()

        stored: Vector = np.load(self.file(f"probe/{digest(*name)}.npy", packed))
        return stored


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]

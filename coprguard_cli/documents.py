"""The JSON files that users keep: each says what it is, and in which format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from coprguard_cli.errors import CoprGuardError

FORMAT_VERSION = 1


class DamagedFileError(CoprGuardError):
    """The file is not JSON, or a field is missing or malformed."""


class OtherKindError(DamagedFileError):
    """The file is one of ours, but not of the kind that was asked for."""


def dump(kind: str, fields: dict[str, Any]) -> bytes:
    document = {"coprguard": kind, "format": FORMAT_VERSION, **fields}
    return json.dumps(document, indent=2).encode() + b"\n"


@contextmanager
def opened(path: Path, *kinds: str) -> Iterator[dict[str, Any]]:
    """The fields of a file. A missing or malformed one inside the block is reported as damage."""
    with parsed(read(path), str(path), *kinds) as document:
        yield document


def read(path: Path) -> bytes:
    with stream(path) as file:
        return file.read()


def stream(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise CoprGuardError(f"Could not read {path}: {error.strerror}.") from error


@contextmanager
def parsed(data: bytes, name: str, *kinds: str) -> Iterator[dict[str, Any]]:
    """Like `opened`, for bytes that messages call `name`."""
    try:
        document = json.loads(data)
        if document["coprguard"] not in kinds:
            raise OtherKindError(f"{name} is a {document['coprguard']} file, not a {kinds[0]}.")
        if int(document["format"]) > FORMAT_VERSION:
            raise CoprGuardError(f"{name} was written by a newer coprguard: upgrade to open it.")
        yield document
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise DamagedFileError(f"{name} is damaged, or is not a coprguard {kinds[0]}.") from error

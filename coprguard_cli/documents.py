"""The JSON files that users keep: each says what it is, and in which format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coprguard_cli.errors import CoprGuardError

FORMAT_VERSION = 1


def dump(kind: str, fields: dict[str, Any]) -> bytes:
    document = {"coprguard": kind, "format": FORMAT_VERSION, **fields}
    return json.dumps(document, indent=2).encode() + b"\n"


@contextmanager
def opened(path: Path, *kinds: str) -> Iterator[dict[str, Any]]:
    """A missing or malformed field inside the block is reported as damage to the file."""
    try:
        document = json.loads(path.read_bytes())
        if document["coprguard"] not in kinds:
            raise CoprGuardError(f"{path} is a {document['coprguard']} file, not a {kinds[0]}.")
        if int(document["format"]) > FORMAT_VERSION:
            raise CoprGuardError(f"{path} was written by a newer coprguard: upgrade to open it.")
        yield document
    except OSError as error:
        raise CoprGuardError(f"Could not read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise CoprGuardError(f"{path} is damaged, or is not a coprguard {kinds[0]}.") from error

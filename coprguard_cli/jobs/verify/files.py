"""Finds the files that a report audited."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch
from coprguard_cli.text import counted


@dataclass(frozen=True)
class Present:
    images: int
    extra: list[str]
    """Files that the report does not cover."""


def check(rows: list[dict[str, Any]], roots: list[Path], noun: str) -> Present:
    """Raise unless every audited file is there. They go by content, so they may be renamed.

    A name may not hold other content in place of what was audited under it, as a reader would
    take that file for the evidence.
    """
    audited = [row for row in rows if row["sha256"]]
    wanted, names = Counter(row["sha256"] for row in audited), {row["path"] for row in rows}
    contents: dict[str, set[str]] = {}
    extra = []
    for found in batch.sources(roots):
        try:
            digest = batch.sha256(batch.load(found))
        except CoprGuardError, OSError:
            continue
        contents.setdefault(found.name, set()).add(digest)
        if wanted[digest]:
            wanted[digest] -= 1
        elif found.name not in names:
            extra.append(found.name)

    audited_as: dict[str, set[str]] = {}
    for row in audited:
        audited_as.setdefault(row["path"], set()).add(row["sha256"])
    for name, digests in audited_as.items():
        if name in contents and not digests & contents[name]:
            raise CoprGuardError(f"The {noun} {name} is not the one that was audited.")
    if missing := [row["path"] for row in audited if wanted[row["sha256"]]]:
        raise CoprGuardError(
            f"{counted(len(missing), f'audited {noun} is', f'audited {noun}s are')} missing or "
            f"changed, such as {missing[0]}."
        )
    return Present(len(audited), extra)

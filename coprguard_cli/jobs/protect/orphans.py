"""Finds the copies in the output folders whose original was renamed or deleted."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from coprguard_cli.images import batch
from coprguard_cli.jobs.protect.destinations import Plan, file_state, folded
from coprguard_cli.ledger.pictures import Pictures, Protection


class Orphans:
    """Threads may share it."""

    def __init__(self, plan: Plan, pictures: Pictures) -> None:
        self._lock = threading.Lock()
        self._by_original: dict[str, dict[Path, Protection]] = {}
        for path, records in _find(plan, pictures):
            self._by_original.setdefault(records[-1].original_sha256, {})[path] = records[-1]

    def claim(
        self, original_sha256: str, fits: Callable[[Path, Protection], bool]
    ) -> tuple[Path, Protection] | None:
        """Hand a fitting copy over to its original, which has turned up under another name."""
        with self._lock:
            copies = self._by_original.get(original_sha256, {})
            path = next((path for path, record in copies.items() if fits(path, record)), None)
            return None if path is None else (path, copies.pop(path))

    def unclaimed(self) -> list[Path]:
        return sorted(path for copies in self._by_original.values() for path in copies)


def _find(plan: Plan, pictures: Pictures) -> Iterator[tuple[Path, list[Protection]]]:
    # Only names that some copy's path had are looked at, as the output may be a huge folder.
    names = {folded(part) for path in pictures.outputs() for part in re.split(r"[/\\]", path)}
    targets = {folded(task.target) for task in plan.tasks}
    sources = {(folded(task.target.with_suffix("")), task.found.path.name) for task in plan.tasks}
    for path in _files(plan, names):
        if folded(path) in targets or not (records := _records(path, pictures)):
            continue
        stem = folded(path.with_suffix(""))  # the same picture may have copies in several formats
        if not any((stem, r.name) in sources or os.path.exists(r.original) for r in records):
            yield path, records


def _files(plan: Plan, names: set[str]) -> Iterator[Path]:
    for top in plan.mirrors:
        for folder, below, files in os.walk(top):
            below[:] = [
                name
                for name in below
                if folded(name) in names and Path(folder, name).resolve() not in plan.inputs
            ]
            yield from (Path(folder, name) for name in files if folded(name) in names)


def _records(path: Path, pictures: Pictures) -> list[Protection]:
    """Of the copy that the file is, at any place. Empty if it is no copy."""
    with suppress(OSError):
        state = file_state(path)
        for record in pictures.written_to(path):
            if record.file_state.endswith(";" + state):
                return pictures.of_copy(record.output_sha256)
        if path.is_file():
            return pictures.of_copy(batch.sha256(path.read_bytes()))
    return []

"""How long jobs tell a caller where they are, without printing, and how the caller stops them."""

from collections.abc import Callable
from threading import Event

from coprguard_cli.errors import Cancelled

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the units done and the units in all. May raise Cancelled."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""


def cancellable(stop: Event, progress: Progress = silent) -> Progress:
    """A callback that reports to `progress`, and ends its job once `stop` is set."""

    def report(stage: str, done: int, total: int) -> None:
        progress(stage, done, total)
        if stop.is_set():
            raise Cancelled

    return report

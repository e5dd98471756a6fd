"""Long work, which runs in the server and so outlives the page that started it."""

import logging
import secrets
import threading
from collections.abc import Callable
from typing import Any, Literal

from coprguard_cli.app.phrases import for_window
from coprguard_cli.errors import Cancelled, CoprGuardError, UsageError, explain_import
from coprguard_cli.progress import cancellable
from coprguard_cli.text import printable

Screen = Literal["protect", "images", "model", "images_evidence", "model_evidence"]
FOLLOWS: dict[Screen, Screen] = {"images": "images_evidence", "model": "model_evidence"}
"""The task that builds on each one's result, and so goes when that does."""
State = Literal["running", "cancelling", "cancelled", "failed", "done"]
View = dict[str, Any]
"""What the page shows, as JSON."""


def explain(error: Exception) -> str:
    """One sentence for any failure. An unforeseen one leaves its traceback in the terminal."""
    if isinstance(error, CoprGuardError):
        return for_window(str(error))
    if isinstance(error, OSError):
        return printable(f"{error.strerror}: {error.filename}" if error.filename else str(error))
    if isinstance(error, ImportError):
        return explain_import(error)
    logging.getLogger(__name__).error("coprguard failed unexpectedly", exc_info=error)
    return printable(f"coprguard failed unexpectedly ({error!r}). Its terminal has the details.")


class Task:
    """One run of a job on a thread of its own."""

    def __init__(self, work: Callable[[Task], View]) -> None:
        self.id = secrets.token_hex(8)
        self.notices: list[str] = []
        """What the job wants known before it ends."""
        self.result: Any = None
        """The job's own result, where later requests need it."""
        self.view: View | None = None
        self._ended: State | None = None
        self._error: str | None = None
        self._position = ("Starting", 0, 0)
        self._stop = threading.Event()
        self.progress = cancellable(self._stop, self._move)
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._ended is None

    def status(self) -> View:
        stage, done, total = self._position
        state = self._ended or ("cancelling" if self._stop.is_set() else "running")
        position = {"stage": stage, "done": done, "total": total}
        return {
            "id": self.id,
            "state": state,
            "error": self._error,
            "notices": self.notices,
        } | position

    def cancel(self) -> None:
        self._stop.set()

    def wait(self) -> None:
        self._thread.join()

    def _move(self, stage: str, done: int, total: int) -> None:
        self._position = stage, done, total

    def _run(self, work: Callable[[Task], View]) -> None:
        try:
            self.view = work(self)
            self._ended = "done"
        except Cancelled:
            self._ended = "cancelled"
        except Exception as error:
            self._error, self._ended = explain(error), "failed"


class Tasks:
    """The latest task of each screen."""

    def __init__(self) -> None:
        self._latest: dict[Screen, Task] = {}
        self._lock = threading.RLock()

    def start(self, screen: Screen, work: Callable[[Task], View]) -> None:
        with self._lock:
            self.clear(screen)
            self._latest[screen] = Task(work)

    def clear(self, screen: Screen) -> None:
        with self._lock:
            if screen in self._latest and self._latest[screen].is_running:
                raise UsageError("This screen is still at work: wait for it, or cancel it.")
            self._latest.pop(screen, None)
            if screen in FOLLOWS and (follower := self._latest.pop(FOLLOWS[screen], None)):
                follower.cancel()

    def get(self, screen: Screen, id: str) -> Task:
        """A screen's task. The id keeps a page in an older tab from acting on a newer one."""
        task = self._latest.get(screen)
        if task is None or task.id != id:
            raise UsageError("Newer work has taken the place of this: reload the page.")
        return task

    def statuses(self) -> dict[Screen, View]:
        with self._lock:
            return {screen: task.status() for screen, task in self._latest.items()}

    def stop(self) -> None:
        """Cancel everything, and wait for the files that are being written."""
        tasks = list(self._latest.values())
        for task in tasks:
            task.cancel()
        for task in tasks:
            task.wait()

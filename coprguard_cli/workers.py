"""Runs a job on many files at once, in bounded memory.

Threads are enough, since the codecs, OpenCV and onnxruntime all release the interpreter.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

MOST_JOBS = 16
PIXELS_AT_ONCE = 100_000_000


def default_jobs() -> int:
    return min(os.process_cpu_count() or 1, MOST_JOBS)


def in_order[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None
) -> Generator[Result]:
    """Like `map`. Only a few items are in flight, so a stop leaves the rest untouched."""
    count = min(jobs or default_jobs(), MOST_JOBS)
    # Freeing one large block makes glibc keep such blocks, rather than fault in each picture anew.
    bytes(32_000_000)
    pool, pending = ThreadPoolExecutor(count), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) >= 4 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class PixelBudget:
    """Limits the pixels that are decoded at once. A picture over the budget runs alone."""

    def __init__(self) -> None:
        self._used = 0
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._used or self._used + pixels <= PIXELS_AT_ONCE)
            self._used += pixels
        try:
            yield
        finally:
            with self._changed:
                self._used -= pixels
                self._changed.notify_all()


budget = PixelBudget()

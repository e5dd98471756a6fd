"""Joins the requests of many threads into one call, so that a GPU gets full batches."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from coprguard_cli.mark.canvas import Vector

Pair = tuple[Vector, Vector]


class Batcher:
    """Nobody waits for a batch to fill: it is whatever arrived during the previous call.

    `run` maps tiles and frames to a result for each tile and a result for each frame.
    """

    def __init__(self, run: Callable[[Vector, Vector], Pair]) -> None:
        self._run, self._turn = run, threading.Lock()
        self._waiting = deque[tuple[Pair, Future[Pair]]]()

    def __call__(self, tiles: Vector, frames: Vector) -> Pair:
        answer = Future[Pair]()
        self._waiting.append(((tiles, frames), answer))
        with self._turn:
            if not answer.done():
                self._serve([self._waiting.popleft() for _ in range(len(self._waiting))])
        return answer.result()

    def _serve(self, requests: list[tuple[Pair, Future[Pair]]]) -> None:
        inputs = list(zip(*(given for given, _ in requests), strict=True))
        try:
            outputs = self._run(*map(np.concatenate, inputs))
        except Exception as error:  # it belongs to every caller in the batch
            for _, answer in requests:
                answer.set_exception(error)
            return
        by_tile, by_frame = (
            np.split(output, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
            for output, parts in zip(outputs, inputs, strict=True)
        )
        for (_, answer), tiles, frames in zip(requests, by_tile, by_frame, strict=True):
            answer.set_result((tiles, frames))

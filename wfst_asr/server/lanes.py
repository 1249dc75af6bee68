"""Threads for work that would stall the event loop, and how much of it the machine can take."""

from __future__ import annotations

import asyncio
import itertools
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import PriorityQueue
from typing import Any, TypeVar

import numpy as np

from wfst_asr.model.model import Model
from wfst_asr.recognizer.recognizer import Recognizer

Answer = TypeVar("Answer")

CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 3)
"""The interpreter's lock keeps one process from filling more."""
_MEMORY_SECONDS, _AHEAD_SECONDS = 2.0, 1.5
_STREAM_OVER_SCORING, _LARGE_OVER_SCORING = 5.0, 2.0
FEWEST_STREAMS = 4


class Lane:
    """The job that is due first goes first, so a client that sends a file at full speed holds up no live one."""

    def __init__(self, name: str, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, name)
        self._jobs: PriorityQueue[tuple[float, int, Future[Any], Callable[[], Any]]] = PriorityQueue()
        self._numbers, self._load = itertools.count(), (0.0, 0.0)

    @property
    def load(self) -> float:
        """How many threads to a core have lately been at work that could not have waited."""
        load, when = self._load
        return load * math.exp((when - time.monotonic()) / _MEMORY_SECONDS)

    @property
    def waiting(self) -> int:
        return self._jobs.qsize()

    async def run(self, job: Callable[[], Answer], due: float = 0.0) -> Answer:
        future: Future[Answer] = Future()
        self._jobs.put((due, next(self._numbers), future, job))
        self._pool.submit(self._run_next)
        return await asyncio.wrap_future(future)

    def _run_next(self) -> None:
        (due, _, future, job), start = self._jobs.get(), time.monotonic()
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        if due < start + _AHEAD_SECONDS:
            self._load = self.load + (time.monotonic() - start) / _MEMORY_SECONDS / CORES, time.monotonic()


def most_streams(recognizer: Recognizer) -> int:
    """From the time that the model takes here. A burst of clients must be judged before their load can be seen."""
    work = _STREAM_OVER_SCORING * _scoring_time((follower := recognizer.task.follower).searcher.model)
    if follower is not recognizer.task:
        work += _LARGE_OVER_SCORING * _scoring_time(recognizer.model)
    return max(int(CORES / work), FEWEST_STREAMS)


def _scoring_time(model: Model) -> float:
    """CPU seconds for a second of audio."""
    scorer, seconds, times = model.scorer, 2, []
    noise = np.random.default_rng(0).normal(0, 0.1, seconds * scorer.rate).astype(np.float32)
    noise *= np.linspace(0, 1, len(noise), dtype=np.float32)
    for _ in range(5):
        start = time.process_time()
        list(scorer.scores(noise, model.acoustics.plain_units))
        times.append(time.process_time() - start)
    return max(min(times), time.get_clock_info("process_time").resolution) / seconds

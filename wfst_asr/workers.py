"""Mapping a function over items, on this machine's threads or on a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from wfst_asr.errors import AsrError, needs_extra

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MOST_JOBS = 256


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None
    """With none, work is done in the calling thread."""
    width: int = 1
    remote: bool = False

    def map(self, function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
        """Answers come in the order of the items, so sums repeat exactly, and only a few are held at once."""
        if self.executor is None:
            yield from map(function, items)
            return
        pending: deque[Future[Answer]] = deque()
        try:
            for item in items:
                pending.append(self.executor.submit(function, item))
                if len(pending) > 4 * self.width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


LOCAL = Workers()


@contextmanager
def open_workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Workers]:
    """`jobs` threads, or the Dask cluster at `scheduler`. Its workers need this package and the same paths."""
    if not 1 <= jobs <= MOST_JOBS:
        raise AsrError(f"the number of jobs must be from 1 to {MOST_JOBS}")
    if scheduler:
        with needs_extra("cluster"):
            from distributed import Client
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as cause:
            raise AsrError(f"no Dask scheduler answers at {scheduler}") from cause
        with client:  # the scheduler gives the tasks of a lost worker to another
            yield Workers(client.get_executor(pure=False), max(sum(client.nthreads().values()), 2), remote=True)
    elif jobs == 1:
        yield LOCAL
    else:
        with ThreadPoolExecutor(jobs) as threads:
            yield Workers(threads, jobs)

"""Running many small jobs on several cores. Results come in order, so the number of cores changes no answer."""

import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from multiprocessing.pool import AsyncResult, Pool
from typing import Any, Self, TypeVar

from irm_symbolic.budget import checkpoint, seconds_left, time_limit

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_SECONDS_ALONE = 0.5
_SECONDS_IN_A_BATCH = 0.05


class Workers:
    """The other processes are started only once the work has taken a while."""

    def __init__(self, jobs: int, progress: Callable[[str], None] | None) -> None:
        self.jobs, self.progress, self.done = jobs, progress, 0
        self._started = time.monotonic()
        self._pool: Pool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.terminate()

    def results(self, job: Callable[[_Item], _Result], items: Iterable[_Item], doing: str) -> Iterator[_Result]:
        for result in self._in_order(job, iter(items)):
            self.done += 1
            if self.progress:
                self.progress(f"{self.done:,} scenarios tried; {doing}")
            yield result

    def _in_order(self, job: Callable[[_Item], _Result], items: Iterator[_Item]) -> Iterator[_Result]:
        while self.jobs < 2 or time.monotonic() - self._started < _SECONDS_ALONE:
            if not (batch := list(islice(items, 1))):
                return
            yield from _run(job, batch, seconds_left())
        self._pool = self._pool or multiprocessing.Pool(self.jobs, signal.signal, (signal.SIGINT, signal.SIG_IGN))
        size = max(1, int(_SECONDS_IN_A_BATCH * self.done / (time.monotonic() - self._started)))
        pending: deque[AsyncResult[Any]] = deque()
        while True:
            while len(pending) < 2 * self.jobs and (batch := list(islice(items, size))):
                pending.append(self._pool.apply_async(_run_until, (job, batch, time.time() + seconds_left())))
            if not pending:
                return
            yield from pending.popleft().get()


def _run(job: Callable[[_Item], _Result], batch: list[_Item], seconds: float) -> list[_Result]:
    with time_limit(seconds):
        checkpoint()
        return list(map(job, batch))


def _run_until(job: Callable[[_Item], _Result], batch: list[_Item], deadline: float) -> list[_Result]:
    return _run(job, batch, deadline - time.time())

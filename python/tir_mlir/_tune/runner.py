"""Handing jobs to an executor, and again if their worker is lost."""

import concurrent.futures
import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import NamedTuple, Self

from ..error import TVMError
from . import processes
from .jobs import Job, Outcome

_ATTEMPTS = 3
# They time one after the other, so more would only wait.
_MOST_LOCAL_WORKERS = 8


class _Waiting(NamedTuple):
    job: Job
    then: Callable[[Outcome], None]
    attempt: int


def _count_workers(executor: Executor | None) -> int:
    """The interface of an executor does not tell, so this knows Dask's and Python's own."""
    if client := getattr(executor, "_client", None):
        return max(sum(client.nthreads().values()), 1)
    cores = min(len(os.sched_getaffinity(0)), _MOST_LOCAL_WORKERS)
    return int(getattr(executor, "_max_workers", cores))


class Runner:
    def __init__(self, executor: Executor | None, workers: int | None) -> None:
        self.workers = workers or _count_workers(executor)
        self._pool = None if executor else processes.Pool()
        self._executor = executor or ThreadPoolExecutor(self.workers)
        self._waiting: dict[Future[Outcome], _Waiting] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for future in self._waiting:
            future.cancel()
        if self._pool:
            self._pool.close()
            self._executor.shutdown()

    @property
    def has_room(self) -> bool:
        """One job more than workers, so that none waits for the next to be made."""
        return len(self._waiting) <= self.workers

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting)

    def submit(self, job: Job, then: Callable[[Outcome], None], attempt: int = 1) -> None:
        """`then` is called by `wait`, on its thread."""
        try:
            future = self._executor.submit(self._pool.run if self._pool else processes.run, job)
        except (BrokenExecutor, RuntimeError) as error:
            raise TVMError(f"the executor takes no more work: {error}") from error
        self._waiting[future] = _Waiting(job, then, attempt)

    def wait(self, timeout: float | None = None) -> None:
        """Until at least one job has ended."""
        done, _ = concurrent.futures.wait(self._waiting, timeout, "FIRST_COMPLETED")
        # What has been measured is kept first, whatever becomes of the rest.
        for future in sorted(done, key=lambda each: each.cancelled() or bool(each.exception())):
            job, then, attempt = self._waiting.pop(future)
            error = (
                concurrent.futures.CancelledError() if future.cancelled() else future.exception()
            )
            if not error:
                then(future.result())
            elif attempt < _ATTEMPTS:
                self.submit(job, then, attempt + 1)
            else:
                raise TVMError(f"a job was lost {attempt} times: {error!r}") from error

    def finish(self) -> None:
        while self._waiting:
            self.wait()

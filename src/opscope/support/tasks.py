"""Running many jobs, here or on any `concurrent.futures.Executor`."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from opscope.support import collector
from opscope.support.errors import OpscopeError, collecting_warnings, one_line

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

Progress = Callable[[int, int], object]
"""A function that is called with the number of files that are done, and the number of all."""


@dataclass
class Outcome(Generic[_Result]):
    """What a piece of work gave and said, in a form that can travel between processes."""

    result: _Result | None = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)


def attempt(work: Callable[[], _Result]) -> Outcome[_Result]:
    outcome: Outcome[_Result] = Outcome()
    with collecting_warnings(outcome.warnings), collector.paused():
        try:
            outcome.result = work()
        except OpscopeError as error:
            outcome.error = str(error)
    return outcome


def reachable(path: Path, origin: Path) -> Path:
    """Return a path that was given in the folder `origin`, for a worker that may be elsewhere."""
    return path if Path.cwd() == origin else origin / path


def about(file: object, message: str) -> str:
    return message if str(file) in message else f"{file}: {message}"


def run(
    work: Callable[[_Job], _Result], jobs: Sequence[_Job], executor: Executor | None
) -> Iterator[_Result]:
    """Yield the result of each job, in order. A single job is not worth a worker."""
    with submitted(work, jobs, executor if len(jobs) > 1 else None) as results:
        yield from results


@contextmanager
def submitted(
    work: Callable[[_Job], _Result], jobs: Sequence[_Job], executor: Executor | None
) -> Iterator[Iterator[_Result]]:
    """Start the jobs, and give their results in order. The caller may work in the meantime."""
    if executor is None:
        yield map(work, jobs)
        return
    futures: deque[Future[_Result]] = deque()
    try:
        futures.extend(executor.submit(work, job) for job in jobs)
        yield (futures.popleft().result() for _ in jobs)
    except BrokenExecutor as error:
        raise OpscopeError(
            f"a worker died ({one_line(error)}); if memory ran out, try --jobs 1"
        ) from None
    finally:
        for future in futures:
            future.cancel()


def capacity(executor: Executor | None) -> int:
    """Return how many jobs may run at once. Only Python's own executors tell, and not a cluster."""
    if executor is None:
        return 1
    return getattr(executor, "_max_workers", None) or 2 * (os.cpu_count() or 1)

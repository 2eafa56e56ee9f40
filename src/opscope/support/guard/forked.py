"""Guarded work in a fork of the command's own process."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from opscope.support.guard.job import Job, WorkFailedError

_FAILED = 1


@contextmanager
def started(job: Job) -> Iterator[Callable[[], bytes]]:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        os.close(reading)
        _work_and_exit(job, writing)
    os.close(writing)
    has_ended = False

    def result() -> bytes:
        nonlocal has_ended
        content = pipe.read()
        status, has_ended = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), True
        if status == _FAILED:
            raise WorkFailedError(content.decode(errors="replace"))
        if status:
            raise job.failure(status)
        return content

    try:
        with os.fdopen(reading, "rb") as pipe:
            yield result
    finally:
        if not has_ended:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _work_and_exit(job: Job, writing: int) -> NoReturn:
    status = _FAILED
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a crash has last words
        outcome = job.outcome()
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(
                outcome if isinstance(outcome, bytes) else str(outcome).encode(errors="replace")
            )
        status = 0 if isinstance(outcome, bytes) else _FAILED
    finally:
        os._exit(status)

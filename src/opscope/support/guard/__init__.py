"""Runs native code that bad input can crash or send astray, in a process with caps.

The command forks for each piece of work. In someone else's program, and on Windows, the work goes
to a fresh Python, so it must pickle there.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from opscope.support import process
from opscope.support.guard import forked
from opscope.support.guard.job import Job, Work, WorkFailedError

__all__ = ["WorkFailedError", "contained", "forks", "started"]


def forks() -> bool:
    """Return whether the work will see this process's memory, open files and imported modules."""
    return process.is_ours() and hasattr(os, "fork")


def started(
    work: Work, *, seconds: float, memory: int
) -> AbstractContextManager[Callable[[], bytes]]:
    """Run the work beside a `with` block, which gets a function that waits for the result.

    That function raises `WorkFailedError` if the work fails, crashes or meets a cap.
    """
    if forks():
        return forked.started(Job(work, seconds, memory))
    from opscope.support.guard import spawned

    return spawned.started(Job(work, seconds, memory))


def contained(work: Work, *, seconds: float, memory: int) -> bytes:
    """Run the work, and wait for its result."""
    with started(work, seconds=seconds, memory=memory) as result:
        return result()

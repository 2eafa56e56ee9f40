"""The processes of the commands that take many files."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from opscope.support import process

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MOST_ON_WINDOWS = 61  # it cannot wait for more processes at once

jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="How many processes share the files.  [default: one for each core]",
)


@contextmanager
def pool(jobs: int | None) -> Iterator["Executor | None"]:
    """Yield a pool whose processes start when there is work, or None for a single job."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    jobs = jobs or _cores()
    if sys.platform == "win32":
        jobs = min(jobs, _MOST_ON_WINDOWS)
    if jobs == 1:
        yield None
        return
    # A forked worker has nothing to import, but someone else's threads might hold locks.
    can_fork = sys.platform == "linux" and process.is_ours()
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    executor = ProcessPoolExecutor(jobs, context, _start_worker)
    others = set(multiprocessing.active_children())
    try:
        yield executor
    except BaseException:  # Ctrl-C should not wait for the work in hand
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def _start_worker() -> None:
    process.claim()
    gc.enable()  # it may be given any number of files
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _cores() -> int:
    """Return how many cores this process may use, which may be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""Guarded work in a fresh Python, which stays for the next piece: starting costs more than most."""

import atexit
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import Popen

from opscope.support import process, spawning
from opscope.support.guard.job import Job, WorkFailedError

_LARGE_RESULT = 4 << 20
"""After work of this size a child ends, which gives its memory back."""
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # each thread's buffer counts to the cap on memory

_idle: list[Popen[bytes]] = []


@contextmanager
def started(job: Job) -> Iterator[Callable[[], bytes]]:
    if not (child := _take_child()):
        yield job.work
        return
    can_stay = False

    def result() -> bytes:
        nonlocal can_stay
        assert child and child.stdout
        try:
            outcome: bytes | WorkFailedError = pickle.load(child.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise job.failure(child.wait()) from None
        can_stay = not isinstance(outcome, bytes) or len(outcome) < _LARGE_RESULT
        if isinstance(outcome, WorkFailedError):
            raise outcome
        return outcome

    try:
        spawning.send(child.stdin, job)
        yield result
    finally:
        (_idle.append if can_stay else spawning.stop)(child)


def _take_child() -> Popen[bytes] | None:
    """Return an idle child or a new one; None in a frozen or embedded Python, which has none."""
    with suppress(IndexError):  # threads may share the list
        while (child := _idle.pop()).poll() is not None:
            spawning.stop(child)
        return child
    if Path(sys.executable or "").name.lower().startswith(("python", "pypy")):
        with suppress(OSError):
            return spawning.spawn(_serve, _ONE_THREAD)
    return None


def _serve() -> None:
    process.claim()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    to_parent = spawning.pipe_to_parent()
    with suppress(EOFError):
        while True:
            spawning.send(to_parent, pickle.load(sys.stdin.buffer).outcome())


@atexit.register
def _stop_idle() -> None:
    while _idle:
        spawning.stop(_idle.pop())


def _disown_idle() -> None:
    """Forget the children of the process that this one was forked from."""
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_idle)

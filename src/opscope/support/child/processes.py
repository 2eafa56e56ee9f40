"""The processes that do jobs: a fork, or a fresh Python that may stay for the next one."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

from opscope.support import process
from opscope.support.child.protocol import Child, Job, send, serve

_Python = subprocess.Popen[bytes]

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "pickle.load(sys.stdin.buffer)()"
)
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # each thread's buffer counts to the cap on memory
# Else glibc comes to keep tensors of up to 32 MB on its heap, where their gaps count to the cap.
_RETURN_LARGE_BLOCKS = {"MALLOC_MMAP_THRESHOLD_": "12000000", "MALLOC_TRIM_THRESHOLD_": "100000000"}
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}  # else onnxruntime reports to its makers

_LARGE_RESULT = 4 << 20
"""After work of this size a child ends, which gives its memory back."""

_idle: list[_Python] = []


def forks() -> bool:
    """Return whether the work will see this process's memory, open files and imported modules."""
    return process.is_ours() and hasattr(os, "fork")


def working_on(job: Job) -> AbstractContextManager[Child | None]:
    """Start a child on a job, and end it with the block. A frozen or embedded Python has none."""
    return _forked(job) if forks() and not job.caps.runs_a_model else _spawned(job)


@contextmanager
def _forked(job: Job) -> Iterator[Child]:
    reading, writing = os.pipe()
    if not (id := os.fork()):
        os.close(reading)
        _work_and_exit(job, writing)
    os.close(writing)

    @cache
    def wait() -> int:
        return os.waitstatus_to_exitcode(os.waitpid(id, 0)[1])

    try:
        with os.fdopen(reading, "rb") as pipe:
            yield Child(pipe, wait)
    finally:
        if not wait.cache_info().currsize:
            os.kill(id, signal.SIGKILL)
            wait()


def _work_and_exit(job: Job, writing: int) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a crash has last words
        serve(job, os.fdopen(writing, "wb"))
    finally:
        os._exit(0)


@contextmanager
def _spawned(job: Job) -> Iterator[Child | None]:
    is_a_run = job.caps.runs_a_model
    if not (python := _spawn(_RETURN_LARGE_BLOCKS | _NO_TELEMETRY) if is_a_run else _idle_or_new()):
        yield None
        return
    assert python.stdout
    child = Child(python.stdout, python.wait, python.stdin)
    try:
        send(python.stdin, job)
        yield child
    finally:
        stays = child.has_answered and not is_a_run and sys.getsizeof(child.result) < _LARGE_RESULT
        (_idle.append if stays else _stop)(python)


def _idle_or_new() -> _Python | None:
    with suppress(IndexError):  # threads may share the list
        while (python := _idle.pop()).poll() is not None:
            _stop(python)
        return python
    if Path(sys.executable or "").name.lower().startswith(("python", "pypy")):
        with suppress(OSError):
            return _spawn(_ONE_THREAD)
    return None


def _spawn(defaults: dict[str, str]) -> _Python:
    """Start a fresh Python. Unlike a fork, that is safe whatever threads this program has."""
    python = subprocess.Popen(
        [sys.executable, "-P", "-c", _START],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # a crash has last words
        env={**defaults, **os.environ},
    )
    send(python.stdin, sys.path, _serve_all)
    return python


def _serve_all() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that no library prints into the pipe
    process.claim()
    with suppress(EOFError):
        while True:
            serve(pickle.load(sys.stdin.buffer), to_parent)


def _stop(python: _Python) -> None:
    with suppress(BrokenPipeError), python:
        python.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _disown_idle() -> None:
    """Forget the children of the process that this one was forked from."""
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_idle)

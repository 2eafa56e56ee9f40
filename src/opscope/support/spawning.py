"""Starting a fresh Python, and talking to it through its standard streams."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "pickle.load(sys.stdin.buffer)()"
)


def spawn(main: Callable[[], None], defaults: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Run a function in a fresh Python. `defaults` are for variables that the environment lacks.

    Unlike a fork, that is safe in someone else's program, whatever threads it has.
    """
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", _START],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # a crash has last words
        env={**defaults, **os.environ},
    )
    send(child.stdin, sys.path, main)
    return child


def send(pipe: IO[bytes] | None, *messages: object) -> None:
    """Pickle messages into a pipe. If its reader is dead, the lack of an answer will tell."""
    assert pipe
    with suppress(BrokenPipeError):
        for message in messages:
            pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()


def pipe_to_parent() -> IO[bytes]:
    """Return a spawned child's standard output, to which no library can print from now on."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def stop(child: subprocess.Popen[bytes]) -> None:
    """End a spawned child, and close its pipes."""
    with suppress(BrokenPipeError), child:
        child.kill()

"""Does work that bad input can crash or send astray in a child process, with caps.

The command forks for each piece of work. In someone else's program, on Windows, and to run a model,
the work goes to a fresh Python, so it must pickle. Its result always must.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from opscope.support.child import processes
from opscope.support.child.processes import forks
from opscope.support.child.protocol import (
    Callback,
    Caps,
    ChildError,
    Job,
    announce,
    outcome,
    progress,
)

__all__ = [
    "Callback",
    "Caps",
    "ChildError",
    "announce",
    "contained",
    "forks",
    "progress",
    "started",
]

_Result = TypeVar("_Result")


@contextmanager
def started(work: Callable[[], _Result], caps: Caps) -> Iterator[Callable[[], _Result]]:
    """Do the work beside a `with` block, which gets a function that waits for the result.

    The work's warnings and any `OpscopeError` arrive there. Other failures are a `ChildError`.
    """
    with processes.working_on(Job(work, caps)) as child:
        yield partial(outcome, child, caps) if child else work


def contained(work: Callable[[], _Result], caps: Caps) -> _Result:
    """Do the work, and wait for its result."""
    with started(work, caps) as result:
        return result()

"""What a child does with a job, and what its parent hears of that."""

import faulthandler
import itertools
import pickle
import signal
import sys
import time
import traceback
import weakref
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar, Literal, NamedTuple

from opscope.support.errors import OpscopeError, collecting_warnings, warn
from opscope.support.phases import note_progress

_DATA_PAGES = 5
"""The field of `/proc/self/statm` that `RLIMIT_DATA` is about."""
_DELAY = 0.05  # seconds, by which the parent may hear of progress late

_to_parent: IO[bytes] | None = None
_seconds = 0.0


class Caps(NamedTuple):
    seconds: float
    memory: int
    """The bytes that the work may add to its process. Only Linux enforces this."""
    runs_a_model: bool = False
    """Such work has threads and may wait, so it gets a process of its own and goes by the clock."""


class Job(NamedTuple):
    work: Callable[[], Any]
    caps: Caps


@dataclass
class Child:
    """A process at work, as its parent sees it."""

    pipe: IO[bytes]
    wait: Callable[[], int]
    replies: IO[bytes] | None = None
    start: float = field(default_factory=time.monotonic)
    has_answered: bool = False
    result: object = None


class ChildError(Exception):
    """Work in a child did not finish. The message says why."""

    def __init__(
        self, cause: Literal["time", "memory", "crash", "error"], message: str, details: str = ""
    ) -> None:
        super().__init__(message)
        self.cause, self.details = cause, details
        self.doing = ""
        """What the child last announced."""


def announce(doing: str) -> None:
    """Say what the child is about to do, for the message if it dies. Elsewhere, do nothing."""
    if _to_parent:
        send(_to_parent, ("doing", doing))


def progress(words: str) -> None:
    """Say that one of many runs of a model begins. Each has the whole cap on time."""
    if not _to_parent:
        note_progress(words)
        return
    send(_to_parent, ("progress", words))
    _watch_the_clock(_seconds)


class Callback:
    """A function that stays in the user's process, where a child that runs a model can call it."""

    _numbers = itertools.count()
    _alive: ClassVar[MutableMapping[int, "Callback"]] = weakref.WeakValueDictionary()

    def __init__(self, function: Callable[..., Any]) -> None:
        self._number, self._function = next(self._numbers), function
        self._alive[self._number] = self

    def __getstate__(self) -> dict[str, object]:
        return {"_number": self._number}

    def __call__(self, *args: object) -> Any:
        if not _to_parent:
            return self._alive[self._number]._function(*args)
        send(_to_parent, ("call", (self, args)))
        return pickle.load(sys.stdin.buffer)


def send(pipe: IO[bytes] | None, *messages: object) -> None:
    """Pickle messages into a pipe. If its reader is dead, the lack of an answer will tell."""
    assert pipe
    with suppress(BrokenPipeError):
        for message in messages:
            pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()


def serve(job: Job, to_parent: IO[bytes]) -> None:
    """Do a job here, under its caps, and tell the parent. The cap on time ends this process."""
    global _to_parent, _seconds
    _to_parent, _seconds = to_parent, job.caps.seconds
    warnings: list[str] = []
    ending: tuple[str, Any]
    try:
        with _time_cap(job.caps), _memory_cap(job.caps.memory), collecting_warnings(warnings):
            ending = "result", job.work()
    except MemoryError:
        ending = "failure", ("memory", "out of memory")
    except OpscopeError as error:
        ending = "refusal", str(error)
    except Exception as error:  # native code maps its failures to many types
        ending = "failure", ("error", str(error), traceback.format_exc())
    send(to_parent, *(("warning", text) for text in warnings), ending)


def outcome(child: Child, caps: Caps) -> Any:
    """Wait for a child's result, and pass on its warnings and errors."""
    doing = ""
    while True:
        try:
            kind, content = pickle.load(child.pipe)
        except (EOFError, pickle.UnpicklingError):
            error = _death(child, caps)
            break
        if kind == "doing":
            doing = content
        elif kind == "warning":
            warn(content)
        elif kind == "progress":
            note_progress(content)
            child.start = time.monotonic()
        elif kind == "call":
            send(child.replies, content[0](*content[1]))
        else:
            child.has_answered = True
            if kind == "refusal":
                raise OpscopeError(content)
            if kind == "result":
                child.result = content
                return content
            error = ChildError(*content)
            break
    error.doing = doing
    raise error


def _goes_by_the_clock(caps: Caps) -> bool:
    return caps.runs_a_model or not hasattr(signal, "setitimer")


def _death(child: Child, caps: Caps) -> ChildError:
    status, seconds = child.wait(), time.monotonic() - child.start
    is_late = (
        seconds >= caps.seconds - _DELAY if _goes_by_the_clock(caps) else status == -signal.SIGPROF
    )
    if is_late:
        return ChildError("time", f"stopped after {caps.seconds:.0f} s")
    return ChildError("crash", "it crashed", f"status {status}")


def _watch_the_clock(seconds: float) -> None:
    faulthandler.dump_traceback_later(max(seconds, 1e-3), exit=True)


@contextmanager
def _time_cap(caps: Caps) -> Iterator[None]:
    with ExitStack() as undo:
        if _goes_by_the_clock(caps):  # this watchdog also ends native code, and outlives the parent
            _watch_the_clock(caps.seconds)
            undo.callback(faulthandler.cancel_dump_traceback_later)
        else:  # processor time, so a busy machine is no harm
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, caps.seconds)
            undo.callback(signal.setitimer, signal.ITIMER_PROF, 0)
        yield


@contextmanager
def _memory_cap(memory: int) -> Iterator[None]:
    with ExitStack() as undo:
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with suppress(OSError, ValueError):  # not Linux, or under a lower cap already
                pages = int(Path("/proc/self/statm").read_text().split()[_DATA_PAGES])
                before = resource.getrlimit(resource.RLIMIT_DATA)
                cap = pages * resource.getpagesize() + memory
                resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
                undo.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
        yield

"""A piece of guarded work, its caps, and the ways in which it can end."""

import faulthandler
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

Work = Callable[[], bytes]

_ENDED_BY_WATCHDOG = 1


class WorkFailedError(Exception):
    """Guarded work did not finish. The message says why."""


class Job(NamedTuple):
    work: Work
    seconds: float
    memory: int
    """The bytes that the work may add to its process. Only Linux enforces this."""

    def outcome(self) -> bytes | WorkFailedError:
        """Do the work here, under the caps. The one on time ends this process."""
        try:
            with _time_cap(self.seconds), _memory_cap(self.memory):
                return self.work()
        except MemoryError:
            return WorkFailedError("out of memory")
        except Exception as error:
            return WorkFailedError(str(error))

    def failure(self, status: int) -> WorkFailedError:
        """Return the error for a process that ended with this status, and gave no outcome."""
        too_slow = -signal.SIGPROF if hasattr(signal, "setitimer") else _ENDED_BY_WATCHDOG
        cause = f"stopped after {self.seconds:.0f} s" if status == too_slow else "it crashed"
        return WorkFailedError(cause)


@contextmanager
def _time_cap(seconds: float) -> Iterator[None]:
    with ExitStack() as undo:
        if hasattr(signal, "setitimer"):  # processor time, so a busy machine is no harm
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            undo.callback(signal.setitimer, signal.ITIMER_PROF, 0)
        else:  # this watchdog is native, so it also ends native code
            faulthandler.dump_traceback_later(seconds, exit=True)
            undo.callback(faulthandler.cancel_dump_traceback_later)
        yield


@contextmanager
def _memory_cap(memory: int) -> Iterator[None]:
    with ExitStack() as undo:
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with suppress(OSError, ValueError):  # not Linux, or under a lower cap already
                pages = int(Path("/proc/self/statm").read_text().split()[0])
                before = resource.getrlimit(resource.RLIMIT_AS)
                cap = pages * resource.getpagesize() + memory
                resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
                undo.callback(resource.setrlimit, resource.RLIMIT_AS, before)
        yield

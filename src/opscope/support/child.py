"""Running a model in a fresh process, capped in time and memory."""

import faulthandler
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, ParamSpec, TypeVar

from opscope.support import limits, spawning
from opscope.support.errors import OpscopeError, collecting_warnings, warn
from opscope.support.phases import phase

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Else glibc comes to keep tensors of up to 32 MB on its heap, where their gaps count to the cap.
_RETURN_LARGE_BLOCKS = {"MALLOC_MMAP_THRESHOLD_": "12000000", "MALLOC_TRIM_THRESHOLD_": "100000000"}
_to_parent: IO[bytes] | None = None


@phase("running the model")
def in_child(
    work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Return what a function gives in a capped child. It, its arguments and its result must pickle.

    The child's errors and warnings arrive here. A crash or a cap becomes an `OpscopeError`.
    """
    seconds, megabytes = limits.RUN_SECONDS.current(), limits.RUN_MEMORY.current()
    start, doing = time.monotonic(), "starting the runtime"
    child = spawning.spawn(_serve, _RETURN_LARGE_BLOCKS)
    assert child.stdout
    try:
        spawning.send(child.stdin, (seconds, megabytes), (work, args, kwargs))
        while True:
            match pickle.load(child.stdout):
                case "doing", doing:
                    pass
                case "warning", text:
                    warn(text)
                case "result", result:
                    return result  # type: ignore[no-any-return]
                case "out of memory", _:
                    raise OpscopeError(f"{doing}: {limits.RUN_MEMORY.refusal()}")
                case "error", error:
                    raise error
    except (EOFError, pickle.UnpicklingError):
        if time.monotonic() - start >= seconds:
            raise OpscopeError(f"{doing}: {limits.RUN_SECONDS.refusal()}") from None
        cause = f"the process crashed with status {child.wait()}"
        raise OpscopeError(f"{doing}: {cause}") from None
    finally:
        spawning.stop(child)


def announce(doing: str) -> None:
    """Say what the child is about to do, for the message if it dies. Elsewhere, do nothing."""
    if _to_parent:
        _send("doing", doing)


def _serve() -> None:
    """Do the work that arrives on standard input. This is the child's main function."""
    global _to_parent
    _to_parent = spawning.pipe_to_parent()
    _cap(*pickle.load(sys.stdin.buffer))
    warnings: list[str] = []
    ending: tuple[str, Any]
    try:
        with collecting_warnings(warnings):
            work, args, kwargs = pickle.load(sys.stdin.buffer)
            ending = "result", work(*args, **kwargs)
    except MemoryError:
        ending = "out of memory", None
    except OpscopeError as error:
        ending = "error", OpscopeError(str(error))
    except Exception:
        ending = "error", RuntimeError(f"in opscope's child process:\n{traceback.format_exc()}")
    for text in warnings:
        _send("warning", text)
    _send(*ending)


def _send(kind: str, content: object) -> None:
    spawning.send(_to_parent, (kind, content))


def _cap(seconds: int, megabytes: int) -> None:
    # This watchdog is native, so it also ends native code, and it outlives a killed parent.
    faulthandler.dump_traceback_later(max(seconds, 1e-3), exit=True)
    with suppress(ImportError, OSError, ValueError):  # not POSIX, or under a lower cap already
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

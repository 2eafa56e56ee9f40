"""Work on models, in whichever process can do it: a capped child, or for live ones, the user's."""

import tempfile
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from opscope.running.capped import in_child
from opscope.running.runnable import Runnable

_Result = TypeVar("_Result")

_is_in_the_child = ContextVar("is_in_the_child", default=False)
_folder: ContextVar[Path] = ContextVar("folder")


def on_program(side: Runnable, work: Callable[..., _Result], *args: Any) -> _Result:
    """Return `work(program, *args)`."""
    return where_they_run([side], partial(_on_opened, side, work, *args))


def where_they_run(sides: Iterable[Runnable], work: Callable[..., _Result], *args: Any) -> _Result:
    """Return `work(*args)`, from one child for all of it unless a side is live."""
    if _is_in_the_child.get():
        return work(*args)
    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        if any(side.is_live for side in sides):
            return _with_folder(Path(folder), False, work, *args)
        return in_child(_with_folder, Path(folder), True, work, *args)


def scratch_folder() -> Path:
    """Return the running job's folder. The user's process removes it, however the job ends."""
    return _folder.get()


def _with_folder(folder: Path, is_child: bool, work: Callable[..., _Result], *args: Any) -> _Result:
    tokens = _folder.set(folder), _is_in_the_child.set(is_child)
    try:
        return work(*args)
    finally:
        _folder.reset(tokens[0])
        _is_in_the_child.reset(tokens[1])


def _on_opened(side: Runnable, work: Callable[..., _Result], *args: Any) -> _Result:
    with side.opened() as program:
        return work(program, *args)

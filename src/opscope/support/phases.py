"""The phases of the work, for whoever wants to know where the time goes or what is going on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

OTHER = "imports and the rest"

_watchers: ContextVar[tuple["Timings", ...]] = ContextVar("watchers", default=())


class Timings:
    """The wall time of each phase, without that of the phases inside it. It prints as a table."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._open, self._since = [OTHER], time.perf_counter()
        self._progress = ""

    def __str__(self) -> str:
        rows = sorted(self.seconds.items(), key=lambda row: -row[1])
        total = sum(self.seconds.values())
        return "\n".join(
            f"{seconds:8.3f} s {seconds / (total or 1):5.0%}  {name}"
            for name, seconds in (*rows, ("in all", total))
        )

    def _settle(self) -> None:
        """Give the time since the last change to the innermost open phase."""
        name, now = self._open[-1], time.perf_counter()
        self.seconds[name] = self.seconds.get(name, 0) + now - self._since
        self._since = now


@contextmanager
def timings() -> Iterator[Timings]:
    """Time the phases of opscope's work in a `with` block, as `--timings` does.

    Returns:
        A context manager. It gives an object that prints as a table after the block, and whose
        `seconds` are by phase. The names of the phases may change between releases.

    Example:
        ```python
        with opscope.timings() as spent:
            opscope.draw("model.onnx", "model.svg")
        print(spent)
        ```
    """
    watcher = Timings()
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield watcher
    finally:
        _watchers.reset(token)
        watcher._settle()


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Count a block, or each call of a decorated function, towards the phase of this name."""
    watchers = _watchers.get()
    for watcher in watchers:
        watcher._settle()
        watcher._open.append(name)
    try:
        yield
    finally:
        for watcher in watchers:
            watcher._settle()
            watcher._open.pop()
            watcher._progress = ""


def note_progress(words: str) -> None:
    """Say how far the phase that is going on has got."""
    for watcher in _watchers.get():
        watcher._progress = words


def current(watcher: Timings) -> str:
    """Return the phase that is going on, or how far it has got. Another thread may ask."""
    name = watcher._progress or watcher._open[-1]
    return "" if name == OTHER else name

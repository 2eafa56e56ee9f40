"""A runtime on one device: it compiles a file of a model, and runs it."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from opscope.running.closeness import FLOAT64
from opscope.running.tensors import Array
from opscope.support.child import announce
from opscope.support.errors import OpscopeError
from opscope.support.words import shorten

Loaded = Callable[[dict[str, Array]], list[Array]]
"""Takes the inputs by name and in order, and returns the outputs in order."""

_NO_MEMORY = re.compile(r"bad_alloc|bad allocation|Failed to allocate memory")


class Settings(NamedTuple):
    """What is asked of a runtime. What is left empty is its own choice."""

    device: str = ""
    precision: str = ""
    is_plain: bool = False
    """Whether to run ops as they are written, as far as the runtime can be told to."""


class Profiled(NamedTuple):
    profile: Path | dict[int, float]
    """The runtime's own file, or else the microseconds of each op when it runs alone."""
    optimized: Path | None = None
    """The graph that ran, if the profile is of that."""


class Failures(NamedTuple):
    """Turns what a runtime raises into one clear line."""

    runtime: str
    noise: re.Pattern[str] = re.compile("$^")
    """What its messages hold besides the cause."""

    @contextmanager
    def running(self, doing: str) -> Iterator[None]:
        """Say what the runtime is about to do, and put that in front of its error or its crash."""
        announce(doing)
        with self.explained(doing):
            yield

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (OpscopeError, MemoryError):
            raise
        except Exception as error:  # a runtime's classes share no base
            if _NO_MEMORY.search(str(error)):
                raise MemoryError from None
            cause = " ".join((self.noise.sub("", str(error)).strip() or str(error)).split())
            raise OpscopeError(f"{doing}: {self.runtime} failed: {shorten(cause, 400)}") from None


class Engine(ABC):
    """It is made and used in a child. What it cannot do as asked is an `OpscopeError`."""

    failures: Failures
    where: str
    """The runtime's version, the device, and what else was set."""
    remark = ""
    precision = FLOAT64
    """The coarsest format that it computes in, whatever a model's dtypes."""

    @abstractmethod
    def load(self, path: Path) -> Loaded: ...

    def profile(self, path: Path, arrays: dict[str, Array], folder: Path) -> Profiled | None:
        """Time a model's ops, and leave the files in the folder. None if it has no profiler."""
        return None

    def bare_run(self, path: Path, arrays: dict[str, Array]) -> Callable[[], object]:
        """Return a run of a model on these inputs, with as little copying as can be."""
        return partial(self.load(path), arrays)


def repeat(run: Callable[[], object], most: int = 20) -> None:
    """Run something for a profile: three times, and more while that takes under two seconds."""
    start = time.monotonic()
    for count in range(1, max(most, 3) + 1):
        run()
        if count >= 3 and time.monotonic() - start > 2:
            break

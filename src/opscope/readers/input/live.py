"""Frameworks' own objects. They are told by their classes' names, so nothing is imported to ask."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, get_args

from msgspec.structs import replace

from opscope.ir.model import CAPTION, UNREAD, UNSEEN_CODE, Model
from opscope.readers.input.source import Code, Hashing
from opscope.support.errors import OpscopeError, one_line

TraceMode = Literal["export", "eager"]

ONE_RUN = "one run"
"""How the caption starts of a model that has only the ops which ran on the example inputs."""


class Example(NamedTuple):
    """How to read a live object: the arguments with which to trace it, and what to hash."""

    args: Sequence[Any] | None
    kwargs: Mapping[str, Any] | None
    trace: TraceMode | None = None
    backward: bool = False
    hashing: Hashing = "constants"

    @property
    def must_run(self) -> bool:
        return self.trace == "eager" or self.backward

    def checked(self) -> "Example":
        if self.trace not in (None, *get_args(TraceMode)):
            raise OpscopeError(f"unknown trace {self.trace!r}; choose from export, eager")
        if self.trace == "export" and self.backward:
            raise OpscopeError('backward=True records one run; drop trace="export"')
        return self

    def check_honoured_by(self, *models: Model) -> None:
        """Raise an error if a run was asked for, and none of these models is of one."""
        if self.must_run and not any(map(is_one_run, models)):
            option = "backward=True" if self.backward else 'trace="eager"'
            raise OpscopeError(f"{option} needs a PyTorch module or function, with its args")

    def required(self, why: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if self.args is None and self.kwargs is None:
            raise OpscopeError(f"{why}, so it needs example inputs: pass args=(x,)")
        args = () if self.args is None else self.args
        return tuple(args) if isinstance(args, list | tuple) else (args,), dict(self.kwargs or {})


def noting_unread(model: Model, causes: Sequence[str]) -> Model:
    """Return the model with the first of the causes for which contents or code are unknown."""
    firsts = {UNSEEN_CODE if isinstance(it, Code) else UNREAD: str(it) for it in reversed(causes)}
    return replace(model, metadata=model.metadata | firsts) if causes else model


def is_one_run(model: Model) -> bool:
    return model.metadata.get(CAPTION, "").startswith(ONE_RUN)


@contextmanager
def tracing(failure: str, advice: str) -> Iterator[None]:
    """Report any exception as a failure to trace, because the user's own code runs in here."""
    try:
        yield
    except OpscopeError:
        raise
    except Exception as error:
        raise OpscopeError(f"{failure} ({one_line(error)}); {advice}") from error


def class_names(thing: object) -> Iterator[tuple[str, str]]:
    """Yield the package and the name of each class of an object, the most specific first."""
    for cls in type(thing).__mro__:
        yield cls.__module__.partition(".")[0].partition("_")[0], cls.__name__

"""Frameworks' own objects. They are told by their classes' names, so nothing is imported to ask."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from opscope.ir.model import CAPTION, UNREAD, UNSEEN_CODE, Model
from opscope.readers.input.source import Code
from opscope.support.errors import OpscopeError, one_line

ONE_RUN = "one run"
"""How the caption starts of a model that has only the ops which ran on the example inputs."""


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

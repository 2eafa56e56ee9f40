"""The one error and the one warning that opscope raises on purpose."""

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType


class OpscopeError(Exception):
    """Bad input or an impossible request. The message is one line, written for the user."""


class TextError(OpscopeError):
    """Bad input at one place in a text."""

    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(line, column, cause)
        self.line, self.column, self.cause = line, column, cause

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.cause}"


class ReaderBugError(OpscopeError):
    """A reader failed through a fault of its own. The cause is the exception that it raised."""


class OpscopeWarning(UserWarning):
    """The work went on, but something about the input is worth knowing."""


_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def warn(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, OpscopeWarning, stacklevel=2)
    else:
        collected.append(message)


@contextmanager
def collecting_warnings(messages: list[str]) -> Iterator[None]:
    """Gather our warnings in `messages`. Those of other threads and packages stay as they are."""
    token = _collected.set(messages)
    try:
        yield
    finally:
        _collected.reset(token)


@contextmanager
def remembering_warnings() -> Iterator[list[str]]:
    """Yield a list that gathers our warnings, which are given when the block ends."""
    messages: list[str] = []
    try:
        with collecting_warnings(messages):
            yield messages
    finally:
        for message in messages:
            warn(message)


def one_line(error: BaseException) -> str:
    """Return another package's exception as one short line, to quote in a message."""
    text = f"{type(error).__name__}: {str(error).strip()}"
    return text.replace(":\n", ": ", 1).partition("\n")[0][:200]


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise OpscopeError(
            f"{purpose} needs the '{extra}' extra; install it with: pip install {package}"
        ) from None

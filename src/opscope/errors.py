"""The one error and the one warning that opscope raises on purpose."""

import importlib
import warnings
from types import ModuleType


class OpscopeError(Exception):
    """Bad input or an impossible request. The message is one line, written for the user."""


class OpscopeWarning(UserWarning):
    """The work went on, but something about the input is worth knowing."""


def warn(message: str) -> None:
    warnings.warn(message, OpscopeWarning, stacklevel=2)


def one_line(error: BaseException) -> str:
    """Someone else's exception, to quote in a message of ours."""
    return f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0][:200]


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise OpscopeError(
            f"{purpose} needs the '{extra}' extra; install it with: pip install {module}"
        ) from None

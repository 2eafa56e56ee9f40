"""Which of the objects that a program can reach hold its state, and what they hold."""

import random
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy
import torch

from opscope.readers.formats.torch.eager.owners import NOT_THE_USERS

CONTAINERS = (dict, list, set, deque)

_LIBRARIES = (*{sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib")}, *NOT_THE_USERS)
_TRAINING_STATE = (
    *(torch.nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler),
    *(torch.amp.GradScaler, SimpleNamespace),
)
_DATA = (torch.utils.data.Dataset, torch.utils.data.DataLoader, Iterator)
"""These may be huge, or be in step with files and other processes."""


@lru_cache(maxsize=1024)
def holds_state(cls: type) -> bool:
    """Return whether a class is the user's or works with tensors, unlike a logger or a socket."""
    if issubclass(cls, _TRAINING_STATE):
        return True
    if issubclass(cls, _DATA) or cls.__module__.partition(".")[0] in ("torch", "opscope"):
        return False
    return _is_the_users(cls) or "torch" in getattr(sys.modules.get(cls.__module__), "__dict__", ())


def inside(thing: Any) -> Iterable[Any]:
    """Return what a container holds, and what a callable or a class of the user's refers to."""
    if isinstance(thing, dict):
        return dict.values(thing)
    if isinstance(thing, (*CONTAINERS, tuple, frozenset)):
        return thing
    if isinstance(thing, MethodType):
        return thing.__self__, thing.__func__
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, FunctionType):
        return thing.__defaults__, thing.__kwdefaults__, vars(thing)
    return thing.__bases__ if isinstance(thing, type) and _is_the_users(thing) else ()


def rewinder(thing: object) -> Callable[[], object] | None:
    """Return what sets a random generator back to where it is now."""
    if type(thing) is random.Random:
        return partial(thing.setstate, thing.getstate())
    if isinstance(thing, numpy.random.RandomState | torch.Generator):
        return partial(thing.set_state, thing.get_state())
    if isinstance(thing, numpy.random.Generator):
        return partial(setattr, thing.bit_generator, "state", thing.bit_generator.state)
    return None


def variables_of(owner: FunctionType | type) -> Iterator[tuple[Any, str, Any]]:
    """Yield the holder, name and value of each variable of a class or a function of the user's."""
    if not isinstance(owner, type):
        yield from _named_by(owner)
    elif _is_the_users(owner):
        yield from ((owner, name, value) for name, value in vars(owner).items())


def _named_by(function: FunctionType) -> Iterator[tuple[Any, str, Any]]:
    if function.__code__.co_filename.startswith(_LIBRARIES):
        return
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is not yet assigned
            yield cell, "cell_contents", cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += (it for it in code.co_consts if isinstance(it, CodeType))
        for name in code.co_names:
            if name in function.__globals__:
                yield function.__globals__, name, function.__globals__[name]


def _is_the_users(cls: type) -> bool:
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return cls.__module__ == "__main__" or not (file or "").startswith(_LIBRARIES)

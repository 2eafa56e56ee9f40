"""What a program returned: tensors and literals as outputs, and the rest as details."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy
import torch

from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.readers.formats.torch import fx
from opscope.readers.formats.torch.eager import nests
from opscope.readers.formats.torch.eager.watching import Watcher
from opscope.readers.input.streams import digest_of

_LITERALS = (
    *(bool, int, float, complex, str, bytes, type(None), Enum),
    *(torch.dtype, torch.device, numpy.generic, numpy.ndarray),
)


class Output(NamedTuple):
    """Where a result of a call is found."""

    path: str
    is_hidden: bool = False
    """Whether it is inside an object such as a cache, and not in a dict, a list or a dataclass."""
    is_argument: bool = False


class Results(NamedTuple):
    outputs: list[tuple[str, Any]]
    """The name of each output, with its value or its literal."""
    details: dict[str, Any]
    hidden: frozenset[str] = frozenset()
    """The names of the outputs that are inside objects."""


def of_call(result: object, watcher: Watcher) -> Results:
    """Sort what a call returned. The literals inside objects such as a cache are only details."""
    in_plain_sight = {path for path, _ in nests.walk({"": result}, opens=_is_a_record)}
    leaves = [
        (path, watcher.value_of(it) if isinstance(it, torch.Tensor) else it)
        for path, it in nests.walk({"": result})
        if isinstance(it, (torch.Tensor, *_LITERALS)) and result is not None
    ]
    shown = [path for path, it in leaves if isinstance(it, _LITERALS) and path in in_plain_sight]
    outputs, others = [], []
    for path, it in leaves:
        if not isinstance(it, _LITERALS):
            outputs.append((name_of(path), it))
        elif path in in_plain_sight and len(shown) <= MAX_KEPT_ELEMENTS:
            outputs.append((name_of(path), watcher.value_of_float(it) or _literal(it)))
        elif path in in_plain_sight or "._" not in f".{path}":
            others.append(f"{path} = {_literal(it)!r}")
    hidden = frozenset(name_of(path) for path, _ in leaves if path not in in_plain_sight)
    return Results(outputs, {"other results": others} if others else {}, hidden)


def by_path(result: object) -> dict[str, Any]:
    """Return the tensors and literals that a call returned, under the names of their outputs."""
    leaves = ((name_of(path), it) for path, it in nests.walk({"": result}))
    return {
        name: it if isinstance(it, torch.Tensor) or _holds_numbers(it) else _literal(it)
        for name, it in leaves
        if isinstance(it, (torch.Tensor, *_LITERALS))
    }


def name_of(path: str) -> str:
    return path if path[:1].isalpha() else f"output.{path}".rstrip(".")


def _is_a_record(thing: object) -> bool:
    return isinstance(thing, Mapping | list | tuple) or is_dataclass(thing)


def _holds_numbers(thing: object) -> bool:
    return isinstance(thing, numpy.ndarray) and not thing.dtype.hasobject


def _literal(value: Any) -> Any:
    if isinstance(value, numpy.ndarray):
        content = repr(value.tolist()).encode() if value.dtype.hasobject else value.tobytes()
        return f"{value.dtype} array {value.shape} {digest_of(content)[:16]}"
    if isinstance(value, numpy.generic):
        value = value.item()
    is_plain = type(value) in (bool, int, float, str, type(None))
    return value if is_plain else str(fx.plain(value))

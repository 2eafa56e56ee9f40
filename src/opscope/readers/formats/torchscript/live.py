"""Script modules and functions, which hold the values that their printed graphs lack."""

from enum import Enum
from functools import reduce
from typing import Any

import torch
from msgspec.structs import replace

from opscope.ir import Element, Model, TensorType, Type
from opscope.ir.literals import flatten
from opscope.ir.model import BUFFER
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.torch import calls, contents
from opscope.readers.formats.torchscript.convert import Converter
from opscope.readers.formats.torchscript.stored import Stored, Values
from opscope.readers.input.live import noting_unread
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Hashing
from opscope.readers.input.streams import digest_of

_PLAIN = Element | complex | torch.device | torch.dtype | torch.qscheme | Enum | None


def from_script(script: Any, options: ReadOptions) -> Model:
    name, graph = getattr(script, "original_name", None) or script.name, script.inlined_graph
    values = _LiveValues(script, graph, options.hashing)
    model = Converter(str(graph), name, values).run()
    return noting_unread(model, values.gaps) if options.hashing == "everything" else model


class _LiveValues(Values):
    def __init__(self, script: Any, graph: Any, hashing: Hashing) -> None:
        super().__init__()
        self._script, self._hashing = script, hashing
        constants = (node.output() for node in graph.findAllNodes("prim::Constant"))
        self._constants = {value.debugName(): value for value in constants}

    def attribute(self, path: str, type: Type) -> Stored:
        try:
            value = reduce(getattr, path.split("."), self._script)
        except (AttributeError, RuntimeError):
            return super().attribute(path, type)
        stored = self._stored(value, type, path)
        if isinstance(value, torch.Tensor):
            is_learned = value.requires_grad or isinstance(value, torch.nn.Parameter)
            details = calls.placement("" if value.is_meta else str(value.device))
            details |= {} if is_learned else dict([BUFFER])  # type: ignore[list-item]
            return stored._replace(details=details, memory=_memory(value))
        return stored

    def constant(self, name: str, type: Type) -> Stored:
        try:
            return self._stored(self._constants[name].toIValue(), type, f"%{name}")
        except (KeyError, RuntimeError):  # it is in a subgraph, or Python has no type for it
            return super().constant(name, type)

    def digest(self, name: str) -> str:
        if self._hashing != "everything" or name not in self._constants:
            return super().digest(name)
        return _digest(self._constants[name].toIValue()) or super().digest(name)

    def _stored(self, value: Any, type: Type, name: str) -> Stored:
        found = Contents()
        if isinstance(value, torch.Tensor):
            shape = None if value.is_nested else tuple(value.shape)
            type = replace(
                type if isinstance(type, TensorType) else TensorType(),
                dtype=str(value.dtype).removeprefix("torch."),
                shape=shape,
            )
            if tensors.is_wanted(type, self._hashing):
                found = Contents(digest=contents.digest(value))
        elif value is None or isinstance(value, Element):
            found = Contents(("None" if value is None else value,))
        elif isinstance(value, list) and all(isinstance(item, Element) for item in value):
            found = Contents(data := flatten(value)[1], _digest(value) if data is None else "")
        elif self._hashing == "everything":
            found = Contents(digest=_digest(value))
        if found == Contents():
            self.gaps.append(f"{name} is a {value.__class__.__name__} whose contents cannot be had")
        return Stored(type, found)


def _memory(tensor: torch.Tensor) -> object:
    """Return what is equal for two attributes that are one tensor."""
    if tensor.layout != torch.strided or tensor.is_nested or not tensor.data_ptr():
        return None
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _digest(value: Any) -> str:
    """Return a hash of a value and of all that it holds, or nothing if a part is unknown."""
    parts: list[object] = []
    pending = [value]
    for item in pending:
        if isinstance(item, _PLAIN):
            parts.append(item)
        elif isinstance(item, list | tuple | dict):
            parts.append([len(item)])
            pending += item.items() if isinstance(item, dict) else item
        elif isinstance(item, torch.Tensor) and (digest := contents.digest(item)):
            parts.append((item.dtype, item.is_nested or item.shape, digest))
        elif isinstance(item, torch.ScriptObject) and item._has_method("__getstate__"):
            pending.append(item.__getstate__())  # such as packed, quantized weights
        else:
            return ""
    return digest_of(repr(parts).encode())

"""A trace without side effects: each write makes a value, and each later read takes that."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec.structs import replace

from opscope.ir import Importer, Model, Node, OpTraits, TensorType, Value
from opscope.ir.kinds import Kind
from opscope.ir.model import ROOT_SCOPE
from opscope.ir.scopes import ScopePath
from opscope.readers.common.tracebacks import source_line
from opscope.readers.completion import completed
from opscope.readers.formats.torch import internals
from opscope.readers.formats.torch.fx import scope_of
from opscope.running.torch import calls
from opscope.running.wiring import BACKWARD_OF, RANDOM

AFTER_WRITES = "view after writes"
"""The op that reads a view after writes to its storage through other views."""

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]
"""A view's size, strides and offset in its storage."""


class Held(NamedTuple):
    """How a tensor of a run was held."""

    dtype: Any
    device: Any
    storage: Hashable = None
    geometry: Geometry | None = None
    tensor: Any = None
    """The contents of one from outside the run."""
    node: Any = None
    """The node of an FX graph that made it."""
    backward_of: str = ""
    """The op or the `autograd.Function` whose backward made it."""
    drawn: int = 0
    """A hash of the random state after it was made. A checkpoint draws the same numbers again."""

    @classmethod
    def of(cls, tensor: Any, /, **more: Any) -> "Held":
        if tensor.layout != torch.strided or tensor.is_nested:
            return cls(tensor.dtype, tensor.device, **more)
        geometry = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
        storage = internals.storage_identity(tensor)
        return cls(tensor.dtype, tensor.device, storage, geometry, **more)


class Functional(NamedTuple):
    model: Model
    held: dict[str, Held]
    """By the names of the values."""
    outputs: list[str]
    """The name of what each output of the trace holds at the end."""


def functional(trace: Model, kept: dict[int, Held]) -> Functional:
    return _Rewriter(trace, kept).run()


class _Storage:
    """Which write each element of a storage is from."""

    def __init__(self) -> None:
        self.writes: list[str] = []
        self._writers = np.zeros(0, np.int32)

    def write(self, name: str, geometry: Geometry) -> None:
        self.writes.append(name)
        self._within(geometry)[...] = len(self.writes)

    def writes_after(self, count: int, geometry: Geometry) -> list[str]:
        if count == len(self.writes):
            return []
        return [self.writes[it - 1] for it in np.unique(self._within(geometry)) if it > count]

    def _within(self, geometry: Geometry) -> Any:
        shape, strides, offset = geometry
        end = offset + sum(max(n - 1, 0) * step for n, step in zip(shape, strides, strict=True)) + 1
        if end > len(self._writers):
            self._writers = np.pad(self._writers, (0, max(end, 2 * len(self._writers))))
        steps = [step * self._writers.itemsize for step in strides]
        return np.lib.stride_tricks.as_strided(self._writers[offset:], shape, steps)


class _Rewriter:
    def __init__(self, trace: Model, kept: dict[int, Held]) -> None:
        self._trace, self._kept, self._graph = trace, kept, Importer(trace.main.name)
        self._held: dict[str, Held] = {}
        self._current: dict[int, tuple[str, int]] = {}
        """For each value of the trace, its name, and how many writes that has seen."""
        self._storages: dict[Hashable, _Storage] = {}
        self._taken = {value.name for value in trace.values.values()}
        self._used: set[str] = set()

    def run(self) -> Functional:
        trace, graph = self._trace, self._graph
        for id in trace.main.inputs:
            graph.input(self._define(id), trace.values[id].type)
        for value in trace.values.values():
            if value.id not in self._current and value.producer is None:
                self._add_literal(value)
        for node in trace.nodes.values():
            if node.op.count(".") == 2:  # the others hand a tensor to Python
                self._add_op(node)
        outputs = [self._read(id, None) for id in trace.main.outputs]
        graph.output(*outputs)
        return Functional(
            completed(graph.finish(format="fx", traits=self._traits)), self._held, outputs
        )

    def _add_literal(self, value: Value) -> None:
        tensor = getattr(self._kept.get(value.id), "tensor", None)
        data = (
            tensor.flatten().tolist() if tensor is not None and tensor.numel() <= 8 else value.data
        )
        add = self._graph.weight if value.kind == "weight" else self._graph.constant
        add(self._define(value.id), type=value.type, value=data)

    def _add_op(self, node: Node) -> None:
        by_role = {
            role: id for role, id in zip(node.roles, node.operands, strict=True) if id is not None
        }
        written = [by_role[role] for role in calls.written_roles(node)]
        results = [id for id in node.results if id is not None]
        if not (results or written):
            return
        is_a_view = not written and self._is_a_view(node, results)
        operands = [
            self._current[id][0] if is_a_view else self._read(id, node) for id in by_role.values()
        ]
        seen = self._current[next(iter(by_role.values()))][1] if is_a_view else None
        names = [None if id is None else self._define(id, seen) for id in node.results]
        types = [None if id is None else self._trace.values[id].type for id in node.results]
        for id in written if not results else ():  # it returns nothing, so its results are those
            names.append(self._define(id))
            types.append(self._trace.values[id].type)
        backward_of = (self._kept[id].backward_of for id in results if id in self._kept)
        self._graph.op(
            node.op,
            operands,
            names,
            type=types,
            name=node.name,
            roles=list(by_role),
            attributes=node.attributes,
            instance=next((BACKWARD_OF + it for it in backward_of if it), ""),
            **self._place(node),
        )
        if calls.draws(node):
            self._graph.describe_op(details=dict([RANDOM]))
        changes_contents = torch.Tag.inplace_view not in calls.overload(node.op).tags
        for id in self._holders(written, results) if changes_contents else ():
            self._note_write(id)

    def _holders(self, written: list[int], results: list[int]) -> Iterator[int]:
        """Yield the values that hold what an op has written."""
        storages = {self._kept[id].storage for id in written if id in self._kept}
        return (
            id
            for id in results or written
            if id in self._kept and self._kept[id].storage in storages
        )

    def _is_a_view(self, node: Node, results: list[int]) -> bool:
        """Return whether an op reads no element, so that its operand may be out of date."""
        first = self._kept.get(node.operands[0] or 0) if node.operands else None
        if first is None or first.storage is None or "as_strided" in node.op:
            return False
        return all(id in self._kept and self._kept[id].storage in {first.storage} for id in results)

    def _define(self, id: int, seen: int | None = None) -> str:
        """Give a value of the trace a new name, under which it has seen this many writes or all."""
        name = stem = self._trace.values[id].name
        while name in self._used or (name != stem and name in self._taken):
            name = f"{stem}_{len(self._used) + len(name)}"
        self._used.add(name)
        storage = None
        if held := self._kept.get(id):
            self._held[name], storage = held, self._storages.get(held.storage)
        self._current[id] = name, len(storage.writes) if storage and seen is None else seen or 0
        return name

    def _note_write(self, id: int) -> None:
        held, name = self._kept[id], self._current[id][0]
        if held.geometry and held.storage is not None:
            storage = self._storages.setdefault(held.storage, _Storage())
            storage.write(name, held.geometry)
            self._current[id] = name, len(storage.writes)

    def _read(self, id: int, reader: Node | None) -> str:
        """Return the name of what a value holds by now."""
        (name, seen), held = self._current[id], self._kept.get(id)
        storage = self._storages.get(held.storage) if held else None
        if not (
            held
            and held.geometry
            and storage
            and (later := storage.writes_after(seen, held.geometry))
        ):
            return name
        if self._held[later[-1]].geometry == held.geometry:
            self._current[id] = later[-1], len(storage.writes)
            return later[-1]
        fresh, place = self._define(id), self._place(reader) if reader else {}
        self._graph.op(
            AFTER_WRITES, [name, *later], [fresh], type=[self._trace.values[id].type], **place
        )
        return fresh

    def _place(self, node: Node) -> dict[str, Any]:
        """Return the module and the line of an op. For generated code, its graph has them."""
        levels, scope = [], node.scope or ROOT_SCOPE
        while scope != ROOT_SCOPE:
            level = self._trace.scopes[scope]
            levels.append((level.name, level.class_name))
            scope = level.parent
        path: ScopePath = tuple(levels[::-1])
        made = (self._kept[id].node for id in node.results if id in self._kept)
        if (origin := next(made, None)) is None:
            return {"scope": path, "source": node.source}
        return {"scope": scope_of(origin) or path, "source": source_line(origin.stack_trace or "")}

    def _traits(self, domain: str, op: str) -> OpTraits:
        traits = self._trace.traits.get(op) or OpTraits()
        kind = Kind.FILL if traits.kind == Kind.CONSTANT else traits.kind
        return replace(traits, kind=kind, writes=(), aliases=(), effects=())


def type_of(tensor: Any) -> TensorType:
    return TensorType(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape))

"""Follows in-place writes to the ops that see them.

After `z[:, 0] = y`, nothing uses the write's result, yet each later reader of `z` depends on it.
Values that may share memory count as one buffer, so a link may be spare but none is missing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from opscope.ir import Graph, Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.order import callees_first
from opscope.ir.traits import OperandRefs
from opscope.support.union_find import UnionFind


@dataclass
class Writes:
    mutated: set[int] = field(default_factory=set)
    """The values whose memory some op writes."""
    seen_by: dict[int, list[int]] = field(default_factory=dict)
    """For an op, the writers whose work it reads without taking their results."""
    at_exit: dict[int, dict[int, int]] = field(default_factory=dict)
    """For a graph, the last such writer of each output, input or captured value that has one."""


def find_writes(model: Model) -> Writes:
    if not any(traits.writes for traits in model.traits.values()):
        return Writes()
    tracker = _Tracker(model)
    for graph in callees_first(model):
        tracker.follow(graph)
    return tracker.finish()


def _referred(node: Node, refs: OperandRefs) -> Iterator[int]:
    for position, value in enumerate(node.operands if refs else ()):
        if value is not None and (
            position in refs or node.role(position).partition("[")[0] in refs
        ):
            yield value


class _Tracker:
    def __init__(self, model: Model) -> None:
        self._model, self._writes = model, Writes()
        memory = UnionFind(model.values)
        for node in model.nodes.values():
            traits = model.traits_of(node)
            for operand in _referred(node, (0,) if traits.bookkeeping else traits.aliases):
                for result in node.results:
                    if result is not None:
                        memory.join(result, operand)
            for body in node.bodies.values() if traits.kind == Kind.IF else ():
                for output, result in zip(model.graphs[body].outputs, node.results, strict=False):
                    if result is not None:
                        memory.join(result, output)
        self._buffer_of = memory.leader
        self._written: set[int] = set()
        self._from_outside: dict[int, dict[int, list[int]]] = {}
        """For a graph, the values that it takes or captures, each with the ops that read it."""

    def follow(self, graph: Graph) -> None:
        model, buffer_of = self._model, self._buffer_of
        last_writer: dict[int, int] = {}
        includes: dict[int | None, int | None] = {}  # the last write that each own result shows
        outer = self._from_outside[graph.id] = {id: [] for id in graph.inputs}

        def unseen(value: int) -> int | None:
            writer = last_writer.get(buffer_of(value))
            return None if writer == includes.get(value) else writer

        for node in map(model.nodes.__getitem__, graph.nodes):
            traits = model.traits_of(node)
            read = [
                value
                for position, value in enumerate(node.operands)
                if value is not None and position not in traits.shape_operands
            ]
            if traits.bookkeeping and len(read) == 1 and read[0] in includes:
                includes |= dict.fromkeys(node.results, includes[read[0]])
                continue
            captured = self._captured_by(node)
            for value in (*read, *captured):
                if value not in includes:
                    outer.setdefault(value, []).append(node.id)
                if (writer := unseen(value)) is not None:
                    for reader in (node.id, *captured.get(value, ())):
                        self._link(writer, reader)
            for value in (*_referred(node, traits.writes), *self._written_by_bodies(node)):
                last_writer[buffer_of(value)] = node.id
                for reader in captured.get(value, ()):  # in a loop, the next round sees it
                    self._link(node.id, reader)
            for result in node.results:
                includes[result] = None if result is None else last_writer.get(buffer_of(result))

        self._written.update(last_writer)
        writers = ((value, unseen(value)) for value in (*graph.outputs, *outer))
        if at_exit := {value: writer for value, writer in writers if writer is not None}:
            self._writes.at_exit[graph.id] = at_exit

    def finish(self) -> Writes:
        self._writes.mutated = {
            id for id in self._model.values if self._buffer_of(id) in self._written
        }
        return self._writes

    def _link(self, writer: int, reader: int) -> None:
        writers = self._writes.seen_by.setdefault(reader, [])
        if writer not in writers[-1:]:
            writers.append(writer)

    def _captured_by(self, node: Node) -> dict[int, list[int]]:
        captured: dict[int, list[int]] = {}
        for id in node.bodies.values():
            inputs = set(self._model.graphs[id].inputs)
            for value, readers in self._from_outside.get(id, {}).items():
                if value not in inputs:
                    captured.setdefault(value, []).extend(readers)
        return captured

    def _written_by_bodies(self, node: Node) -> Iterator[int]:
        """Yield the operands and captured values that this op's bodies write."""
        for id in node.bodies.values():
            written, inputs = self._writes.at_exit.get(id, {}), self._model.graphs[id].inputs
            passed = dict(zip(reversed(inputs), reversed(node.operands), strict=False))
            for value in self._from_outside.get(id, {}) if written else ():
                if value in written and (outside := passed.get(value, value)) is not None:
                    yield outside

"""The dependencies that no operand shows, as links between points of the flow.

An op is two points, so that a walk can pass a call without entering it, or enter without passing.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

from opscope.analysis.flow.writes import Writes
from opscope.ir import Graph, Model, Node

Point = tuple[Literal["value", "start", "end"], int]
"""A value, or the start or end of an op, with its id."""


class Link(NamedTuple):
    source: Point
    target: Point
    kind: Literal["level", "call", "return"] = "level"
    """Whether it leads into a body or function, out of one, or neither."""


class Tables(Protocol):
    """The tables of a `Flow` from which links follow."""

    model: Model

    @property
    def callers(self) -> dict[int, list[Node]]: ...

    @property
    def graph_of(self) -> dict[int, Graph]: ...

    @property
    def writes(self) -> Writes: ...


def indirect_links(flow: Tables) -> Iterator[Link]:
    for graph in flow.model.graphs.values():
        for caller in flow.callers[graph.id]:
            for value in graph.inputs:
                yield Link(("start", caller.id), ("value", value), "call")
            for value in graph.outputs:
                yield Link(("value", value), ("end", caller.id), "return")
    for find in BESIDES_CALLS:
        yield from find(flow)


def _written(flow: Tables) -> Iterator[Link]:
    """Link each in-place op to the callers and the readers that see its work."""
    for graph, written in flow.writes.at_exit.items():
        for caller in flow.callers[graph]:
            for writer in written.values():
                yield Link(("end", writer), ("end", caller.id), "return")
    for reader, writers in flow.writes.seen_by.items():
        for writer in writers:
            yield Link(("end", writer), ("start", reader))


def _loop_carried(flow: Tables) -> Iterator[Link]:
    """Link what a loop's body returns to the inputs of the next round, its condition's too."""
    model = flow.model
    for node in model.nodes.values():
        for role, shift in model.traits_of(node).carries if node.bodies else ():
            outputs = model.graphs[node.bodies[role]].outputs if role in node.bodies else ()
            arguments = node.meaning.arguments
            for own, body in node.bodies.items():
                inputs = model.graphs[body].inputs[arguments.get("invariants", {}).get(own, 0) :]
                for position, output in enumerate(outputs[: arguments.get("carried")], shift):
                    if 0 <= position < len(inputs):
                        yield Link(("value", output), ("value", inputs[position]))


def _run_carried(flow: Tables) -> Iterator[Link]:
    """Link the op that stores a variable to those that load it in the model's next run."""
    model = flow.model
    if not any(traits.stores for traits in model.traits.values()):
        return
    ops = [(node, model.traits_of(node)) for node in model.nodes.values()]
    writers = {op.attributes[its.stores]: op for op, its in ops if its.stores in op.attributes}
    for node, traits in ops:
        if writer := writers.get(node.attributes.get(traits.loads)):
            yield Link(("end", writer.id), ("start", node.id))


def _captures(flow: Tables) -> Iterator[Link]:
    """Link a value that a body uses to each op around the body, up to the value's own graph."""
    model = flow.model
    if len(model.graphs) == 1:
        return
    homes = {value: graph for graph in model.graphs.values() for value in _defined(model, graph)}
    pending = [
        (value, graph)
        for graph in model.graphs.values()
        for value in _used(model, graph)
        if value is not None and homes.get(value, graph) is not graph
    ]
    done: set[tuple[int, int]] = set()
    while pending:
        value, graph = pending.pop()
        if graph is not homes[value] and (value, graph.id) not in done:
            done.add((value, graph.id))
            for caller in flow.callers[graph.id]:
                yield Link(("value", value), ("end", caller.id))
                pending.append((value, flow.graph_of[caller.id]))


BESIDES_CALLS = _written, _loop_carried, _run_carried, _captures
"""These find all but the links between an op and the inputs and outputs of its graphs."""


def _defined(model: Model, graph: Graph) -> list[int | None]:
    return [*graph.inputs, *(value for id in graph.nodes for value in model.nodes[id].results)]


def _used(model: Model, graph: Graph) -> list[int | None]:
    return [*graph.outputs, *(value for id in graph.nodes for value in model.nodes[id].operands)]

"""Rules for ops that only hand a value on: bookkeeping, and broadcasts that the source implied."""

from collections.abc import Collection
from dataclasses import dataclass, field

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, TensorType, TupleType
from opscope.ir.kinds import Kind
from opscope.ir.op import operands_of, shape_of
from opscope.ir.traits import category


@dataclass
class Handovers:
    ops: set[int] = field(default_factory=set)
    sources: dict[int, int] = field(default_factory=dict)
    """For each of their results, the value that it was before any of these ops."""
    unstretched: dict[int, int] = field(default_factory=dict)
    """For each result of a broadcast, the value that it was before that."""


def handovers(flow: Flow, bookkeeping: set[int], broadcasts: set[int]) -> Handovers:
    found = Handovers(bookkeeping | broadcasts)
    for node in flow.order if found.ops else ():
        if node.id in found.ops and (first := handed_on(flow.model, node)) is not None:
            results = [id for id in node.results if id is not None]
            found.sources |= dict.fromkeys(results, found.sources.get(first, first))
            if node.id in broadcasts:
                found.unstretched |= dict.fromkeys(results, found.unstretched.get(first, first))
    return found


def handed_on(model: Model, node: Node) -> int | None:
    """Return the operand that such an op passes on: the first, unless it is joined to nothing."""
    if node.meaning.kind is Kind.CONCAT and (filled := nonempty_operands(model, node)):
        return filled[0]
    return node.operands[0] if node.operands else None


def nonempty_operands(model: Model, concat: Node) -> list[int | None]:
    return [id for id in operands_of(model, concat, "data") if 0 not in (shape_of(model, id) or ())]


def bookkeeping_ops(flow: Flow, fixed: Collection[int], *, of_inputs_too: bool) -> set[int]:
    """Return the ops that pick a part of a tuple or pass their first operand through."""
    model = flow.model
    inputs = (model.values[id] for graph in model.graphs.values() for id in graph.inputs)
    tuple_inputs = {value.id for value in inputs if isinstance(value.type, TupleType)}
    return {
        node.id
        for node in map(model.nodes.__getitem__, flow.ops_where(lambda it: it.bookkeeping))
        if _can_hand_on(node, fixed) and (of_inputs_too or node.operands[0] not in tuple_inputs)
    }


def implicit_broadcasts(flow: Flow, fixed: Collection[int], static: Collection[int]) -> set[int]:
    """Return the ops that only stretch a computed value to fit the elementwise ops that use it."""
    model = flow.model
    if not any(traits.stretches for traits in model.traits.values()):
        return set()
    found: list[Node] = []
    fitted: set[int | None] = set()
    needed: set[int | None] = {*flow.outputs}
    for node in reversed(flow.order):
        traits = model.traits_of(node)
        is_implicit = (
            traits.stretches
            and fitted.issuperset(node.results)
            and needed.isdisjoint(node.results)
            and _keeps_dimensions(model, node)
        )
        if is_implicit:
            found.append(node)
        (fitted if is_implicit or category(traits) == "elementwise" else needed).update(
            node.operands
        )
    return {n.id for n in found if _can_hand_on(n, fixed) and n.operands[0] not in static}


def awaited_tuples(flow: Flow, fixed: Collection[int], handed: Handovers) -> set[int]:
    """Return the ops that pack values into a tuple for which only bookkeeping waits."""
    model, source = flow.model, handed.sources.get
    found: set[int] = set()
    if not any(model.traits_of(model.nodes[id]).bookkeeping for id in handed.ops):
        return found
    used: set[int] = set()
    read = {source(id, id) for id in flow.outputs}
    for node in reversed(flow.order) if handed.sources else ():
        operands = [source(id, id) for id in node.operands if id is not None]
        if node.id in handed.ops:
            read.update(operands[:1])
        elif (
            node.id not in fixed
            and _packs(model, node)
            and not used.isdisjoint(node.results)
            and read.isdisjoint(node.results)
        ):
            found.add(node.id)
        else:
            read.update(operands)
        used.update(operands)
    return found


def _can_hand_on(node: Node, fixed: Collection[int]) -> bool:
    first = node.operands[0] if node.operands else None
    return node.id not in fixed and first is not None and first not in node.results


def _packs(model: Model, node: Node) -> bool:
    types = (model.values[id].type for id in node.results if id is not None)
    return category(model.traits_of(node)) == "movement" and all(
        isinstance(type, TupleType | None) for type in types
    )


def _keeps_dimensions(model: Model, node: Node) -> bool:
    """Return whether each dimension of the operand, but those of size 1, is in the result."""
    ids = node.operands + node.results
    match [model.values[id].type for id in ids if id is not None]:
        case [TensorType(shape=tuple(before)), TensorType(shape=tuple(after))] if node.results:
            remaining = iter(after)
            return all(size in remaining for size in before if size != 1)
    return False

"""The plumbing that a simplified picture folds: ops that do nothing, tuples and dead code."""

from collections.abc import Collection, Mapping

from opscope.analysis.flow import Flow
from opscope.analysis.folding.handovers import handed_on, nonempty_operands
from opscope.ir import Model, Node, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known
from opscope.ir.traits import UNKNOWN_OP, is_pure
from opscope.ir.types import TokenType

_MAY_CHANGE_NOTHING = (
    Kind.IDENTITY,
    Kind.COPY,
    Kind.CAST,
    Kind.RESHAPE,
    Kind.BROADCAST,
    Kind.CONCAT,
    Kind.SLICE,
)
_LARGEST_DEAD_SHARE = 0.5


def no_ops(flow: Flow, fixed: Collection[int]) -> set[int]:
    """Return the ops whose result is one of their operands, such as dropout in eval mode."""
    suspects = flow.ops_where(lambda it: it.kind in _MAY_CHANGE_NOTHING or it.inert_when)
    return {id for id in suspects if id not in fixed and _does_nothing(flow, flow.model.nodes[id])}


def idle_waits(flow: Flow, fixed: Collection[int], no_ops: Collection[int]) -> set[int]:
    """Return the ops that only gather control edges for ops that do nothing."""
    model = flow.model
    awaited = (id for op in no_ops for id in model.nodes[op].operands[1:] if id is not None)
    tokens = (model.values[id] for id in awaited if isinstance(model.values[id].type, TokenType))
    producers = (model.nodes[token.producer] for token in tokens if token.producer is not None)
    return {
        node.id
        for node in producers
        if node.id not in fixed
        and is_pure(model.traits_of(node))
        and len(node.results) == 1
        and flow.outputs.isdisjoint(node.results)
        and all(user.id in no_ops for user in flow.users[node.results[0] or 0])
    }


def packing_ops(
    flow: Flow, fixed: Collection[int], static: Collection[int], sources: Mapping[int, int]
) -> set[int]:
    """Return the ops that only pack values into a tuple, for an op or an output to take whole."""
    model, picked = flow.model, set(sources.values())
    return {
        node.id
        for node in map(model.nodes.__getitem__, flow.ops_where(lambda it: it.kind == Kind.TUPLE))
        if node.id not in fixed
        and picked.isdisjoint(node.results)
        # An output's pill has no rows in which to show the constants among them.
        and (flow.outputs.isdisjoint(node.results) or not any(id in static for id in node.operands))
    }


def dead_code(flow: Flow, fixed: Collection[int]) -> set[int]:
    """Return the ops on which no output and no effect depends.

    If that is most of a graph, the file does not list its outputs, and none of it counts.
    """
    model, dead = flow.model, set()
    needed: set[int | None] = {*flow.outputs, *flow.writes.mutated}
    if len(model.graphs) > 1:  # a body comes before what it captures is known to be needed
        graphs = (graph for graph in model.graphs.values() if graph.kind != "main")
        captured = (
            value
            for graph in graphs
            for id in graph.nodes
            for value in model.nodes[id].operands
            if value is not None and flow.graph_of.get(model.values[value].producer) is not graph  # type: ignore[arg-type]
        )
        needed.update(captured)
    for node in reversed(flow.order):
        if node.results and needed.isdisjoint(node.results) and node.id not in fixed:
            traits = model.traits_of(node)
            if traits is not UNKNOWN_OP and is_pure(traits):
                dead.add(node.id)
                continue
        needed.update(node.operands)
    for graph in model.graphs.values() if dead else ():
        ops = set(graph.nodes)
        if flow.count(dead & ops) > _LARGEST_DEAD_SHARE * flow.count(ops) or not graph.outputs:
            return set()
    return dead


def _does_nothing(flow: Flow, node: Node) -> bool:
    model, traits = flow.model, flow.model.traits_of(node)
    first, *others = node.results or [None]
    if first is None or not node.operands or node.operands[0] in (None, first) or traits.writes:
        return False
    if others and any(id in flow.users or id in flow.outputs for id in others):
        return False
    if first in flow.writes.mutated:
        return False
    if traits.inert_when:
        return is_inert(model, node)
    kind, arguments = node.meaning.kind, node.meaning.arguments
    is_understood = node.meaning.is_plain or not node.attributes
    if not (is_pure(traits) and is_understood and kind in _MAY_CHANGE_NOTHING):
        return False
    if kind == Kind.IDENTITY:
        return True
    before, after = model.values[handed_on(model, node) or 0], model.values[first]
    a, b = before.type, after.type
    if not (
        isinstance(a, TensorType) and isinstance(b, TensorType) and a.dtype and a.dtype == b.dtype
    ):
        return False
    keeps_shape = a.shape is not None and None not in a.shape and a.shape == b.shape
    if not keeps_shape and kind not in (Kind.CAST, Kind.COPY):
        return False
    if before.device != after.device or arguments.get("device") not in (None, "cpu"):
        return False
    if (a.layout, a.sharding, a.quantization) != (b.layout, b.sharding, b.quantization):
        return False
    if b.strides and a.strides != b.strides and kind in (Kind.CAST, Kind.COPY):
        return False  # it chooses a memory format, such as channels last
    if kind == Kind.CAST:  # the type of its result may be stale
        return arguments.get("dtype") in (None, a.dtype)
    if kind == Kind.CONCAT:
        return len(nonempty_operands(model, node)) == 1
    if kind == Kind.SLICE:  # it may also turn an axis round
        return if_known(Op.of(model, node).ranges) == {}
    if kind == Kind.COPY:
        return len(node.operands) == 1
    # A broadcast to the same shape may still permute it.
    return kind == Kind.RESHAPE or not traits.stretches


def is_inert(model: Model, node: Node) -> bool:
    """Return whether an op is switched off, as dropout is outside training."""
    when = model.traits_of(node).inert_when
    return bool(when) and all(_setting(model, node, name) == value for name, value in when)


def _setting(model: Model, node: Node, name: str) -> object:
    """Return an attribute, or the constant operand of that role.

    One that is not given is False, unless the file may have given it by a position that it lost.
    """
    for position, id in enumerate(node.operands):
        if id is not None and node.role(position) == name:
            return (model.values[id].data or [None])[0]
    return model.settings_of(node).get(name, False if model.ordered_operands else None)

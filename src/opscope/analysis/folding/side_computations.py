"""The rule for side computations: ops that depend only on constants, weights and shapes."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

from opscope.analysis.flow import Flow
from opscope.analysis.folding.handovers import handed_on
from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.traits import UNKNOWN_OP, category, is_pure


class Static(NamedTuple):
    """The ops and values that do not change with the contents of the inputs."""

    ops: set[int]
    values: set[int]


def static_part(
    flow: Flow, fixed: Collection[int], bookkeeping: Collection[int], measured: Collection[int] = ()
) -> Static:
    """Return it. Of the first operand of an op in `measured`, only the shape matters."""
    model, mutated = flow.model, flow.writes.mutated
    values: set[int | None] = {None, *flow.literals - mutated}
    # A matmul of weights is real work, which a reader wants to see.
    foldable = flow.ops_where(lambda it: is_pure(it) and category(it) != "contraction")
    foldable.difference_update(fixed)
    shape_readers = flow.ops_where(lambda it: it.shape_operands).union(measured)
    unknown = flow.ops_where(lambda it: it is UNKNOWN_OP)

    def reads_only_shapes(node: Node) -> bool:
        positions = (0,) if node.id in measured else model.traits_of(node).shape_operands
        return all(id in values or at in positions for at, id in enumerate(node.operands))

    ops = set()
    for node in flow.order:
        id, results = node.id, node.results
        if id in bookkeeping:
            values.update(results if handed_on(model, node) in values and id not in fixed else ())
        elif (
            (values.issuperset(node.operands) or (id in shape_readers and reads_only_shapes(node)))
            and id in foldable
            and (node.operands or id not in unknown)  # an unknown source could be anything
            and results.count(None) < len(results)
            and mutated.isdisjoint(results)
        ):
            ops.add(id)
            values.update(results)
    return Static(ops, cast("set[int]", values - {None}))


def only_measured(flow: Flow) -> set[int]:
    """Return the transposes that an exporter has left only so that their shape can be read."""
    model = flow.model
    readers = (model.nodes[id] for id in flow.ops_where(lambda it: it.kind == Kind.SHAPE))
    makers = (model.values[op.operands[0] or 0].producer for op in readers if op.operands)
    transposes = (model.nodes[id] for id in makers if id is not None)
    return {
        op.id
        for op in transposes
        if op.meaning.kind is Kind.TRANSPOSE
        and flow.outputs.isdisjoint(op.results)
        and all(user.meaning.kind is Kind.SHAPE for user in flow.whole.users_of(op))
        and len(flow.users[op.operands[0] or 0]) > 1
    }


def side_computations(flow: Flow, static: Collection[int], sources: Mapping[int, int]) -> set[int]:
    """Return the static ops that serve others. One that makes an output or a dead end stays."""
    outputs = {sources.get(id, id) for id in flow.outputs}
    found = set()
    used_by_main_flow: set[int | None] = set()
    used_by_the_rest: set[int | None] = set()
    for node in reversed(flow.order) if static else ():
        users = used_by_main_flow
        if node.id in static:
            is_used = not used_by_main_flow.isdisjoint(node.results) or not (
                node.operands or used_by_the_rest.isdisjoint(node.results)
            )
            if is_used and outputs.isdisjoint(node.results):
                found.add(node.id)
            else:
                users = used_by_the_rest
        for id in node.operands:
            if id is not None:
                users.add(sources.get(id, id))
    return found

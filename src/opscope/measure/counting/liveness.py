"""How many bytes of activations exist at each op, if the ops run in program order."""

from collections.abc import Mapping
from itertools import accumulate

from opscope.ir import Graph
from opscope.ir.kinds import Kind
from opscope.measure.costs import OpCost
from opscope.measure.counting.ops import Rule


def note_live_bytes(
    graph: Graph,
    ops: list[OpCost],
    rules: list[Rule],
    sizes: Mapping[int | None, int | None],
    captures: Mapping[int, set[int]],
) -> None:
    """Set `live` of one graph's ops. A value lives until the last use of it, or of a view of it.

    Args:
        sizes: The bytes of each activation, and 0 for weights and what is made from them alone.
        captures: For each op with bodies, the values that those use without their being operands.
    """
    end = len(ops)
    last_use: dict[int | None, int] = dict.fromkeys(graph.outputs, end - 1)
    changes = [0] * (end + 1)
    for index in reversed(range(end)):
        node, rule = ops[index].node, rules[index]
        if rule.way == "view" or rule.is_in_place:
            needed = index
            for id in node.results:
                needed = max(needed, last_use.get(id, index))
            for id in node.operands if node.meaning.kind is Kind.TUPLE else node.operands[:1]:
                last_use[id] = max(needed, last_use.get(id, index))
        else:
            for id in node.results:
                if size := sizes[id]:
                    changes[index] += size
                    changes[max(index, last_use.get(id, index)) + 1] -= size
        for id in (*node.operands, *captures[node.id]) if node.bodies else node.operands:
            if id not in last_use:
                last_use[id] = index
    for id in graph.inputs if graph.kind == "main" else ():  # those of a body are its caller's
        changes[0] += sizes[id] or 0
        changes[last_use.get(id, -1) + 1] -= sizes[id] or 0
    for op, live in zip(ops, accumulate(changes), strict=False):
        op.live = live

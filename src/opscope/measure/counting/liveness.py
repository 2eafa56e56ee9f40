"""How long each activation exists, if the ops run in program order."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from opscope.analysis.flow import Flow
from opscope.ir import Graph, Node, TupleType
from opscope.ir.kinds import Kind
from opscope.measure.costs import NEVER, Life, OpCost
from opscope.measure.counting.ops import Rule


def lives_in(
    graph: Graph,
    ops: list[OpCost],
    rules: list[Rule],
    sizes: Mapping[int | None, int | None],
    captures: Mapping[int, set[int]],
    donated: Mapping[int, int],
    kept: list[int],
) -> Iterator[Life]:
    """Yield the values that have memory of their own. It lives until the last use of any view.

    Args:
        sizes: The bytes of each activation, and 0 for weights and what is made from them alone.
        captures: For each op with bodies, the values that those use without their being operands.
        donated: For each input that the caller gives away, the result that gets its memory.
        kept: The outputs that outlast the graph.
    """
    end, last_read = len(ops) - 1, dict[int | None, int]()
    returned: set[int | None] = {*kept, *donated}
    in_an_input: set[int | None] = {*donated.values()}
    for index in reversed(range(len(ops))):
        node, rule = ops[index].node, rules[index]
        if rule.way == "view" or rule.is_in_place:
            bases = node.operands if node.meaning.kind is Kind.TUPLE else node.operands[:1]
            needed = index
            for id in node.results:
                needed = max(needed, last_read.get(id, index))
                if id in returned:
                    returned.update(bases)
                    in_an_input.update(bases if id in in_an_input else ())
            for id in bases:
                last_read[id] = max(needed, last_read.get(id, index))
        else:
            for id in node.results:
                if id is not None and (size := sizes[id]) and id not in in_an_input:
                    read = last_read.get(id, NEVER)
                    yield id, size, index, end if id in returned else max(index, read), read
        for id in (*node.operands, *captures[node.id]) if node.bodies else node.operands:
            if id not in last_read:
                last_read[id] = index
    for id in graph.inputs if graph.kind == "main" else ():  # those of a body are its caller's
        read = last_read.get(id, NEVER)
        yield id, sizes[id] or 0, 0, end if id in returned else read, read


def with_updates_in_place(
    flow: Flow, graph: Graph, nodes: list[Node], rules: list[Rule]
) -> Iterator[Rule]:
    """Yield the rules, where a loop over a tuple, and a scatter in a loop, reuse its state."""
    model = flow.model
    is_in_a_loop = any(it.meaning.kind is Kind.LOOP for it in flow.callers[graph.id])

    def scatters(node: Node) -> bool:
        roots = (
            [id for body in flow.bodies(node) for id in body.outputs]
            if node.meaning.is_fused
            else []
        )
        maker = model.values[roots[0]].producer if len(roots) == 1 else None
        return (node if maker is None else model.nodes[maker]).meaning.kind is Kind.SCATTER

    for node, rule in zip(nodes, rules, strict=True):
        if node.meaning.kind is Kind.LOOP and len(node.operands) == len(node.results) == 1:
            is_in_place = isinstance(model.values[node.results[0] or 0].type, TupleType)
        else:
            is_in_place = is_in_a_loop and scatters(node)
        yield rule._replace(is_in_place=True) if is_in_place else rule


def note_live_bytes(ops: list[OpCost], lives: list[Life]) -> None:
    changes = [0] * (len(ops) + 1)
    for _, size, first, last, _ in lives:
        changes[first] += size
        changes[last + 1] -= size
    for op, live in zip(ops, accumulate(changes), strict=False):
        op.live = live

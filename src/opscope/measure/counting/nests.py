"""The arithmetic of an op that runs its body on single elements in nested loops."""

from collections import Counter
from math import prod

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.measure.counting.products import Arithmetic


def arithmetic_of_nest(model: Model, node: Node) -> Arithmetic | None:
    """Return what a nest computes. A product that it adds up along a loop is a multiply-add."""
    maps, reduces = (node.meaning.arguments[term] for term in ("maps", "reduces"))
    lengths = {
        loop: size
        for loops, operand in zip(maps, node.operands, strict=False)
        for loop, size in zip(loops, shape_of(model, operand) or (), strict=False)
        if loop is not None and type(size) is int
    }
    body = [model.nodes[id] for graph in node.bodies.values() for id in model.graphs[graph].nodes]
    kinds = Counter(op.meaning.kind for op in body)
    if len(lengths) < len(reduces) or any(op.bodies or not op.meaning.kind for op in body):
        return None
    trips = prod(lengths.values())
    steps = sum(n for kind, n in kinds.items() if kind.category in ("elementwise", "activation"))
    is_a_product = any(reduces) and len(maps) > 2 and kinds[Kind.MUL] == 1 and kinds[Kind.ADD] > 0
    return Arithmetic(trips, (steps - 2) * trips) if is_a_product else Arithmetic(0, steps * trips)

"""Pairs the weights of a model and its conversion, where no name, shape or bit of them is kept.

A converter transposes, folds and quantizes weights, but keeps the size of each and the order of
the layers that multiply by them.
"""

from difflib import SequenceMatcher
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.analysis.flow.view import View
from opscope.ir import Model, Node, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.traits import category

_LONGEST_WAY_TO_A_WEIGHT = 6
_MOST_COMPARISONS = 4_000_000


class _Layer(NamedTuple):
    depth: int
    """How many layers lie on the longest way to it."""
    size: int
    visit: int
    """Its turn in a walk back from the outputs, which has queries before keys in any export."""
    weight: int


def corresponding_weights(old: Flow, new: Flow) -> dict[int, int]:
    """Return the new id of the main weight of each layer that has a counterpart."""
    olds, news = sorted(_layers(old)), sorted(_layers(new))
    before, after = ([layer.size for layer in side] for side in (olds, news))
    if before == after:
        runs = [(0, 0, len(olds))]
    elif len(olds) * len(news) <= _MOST_COMPARISONS:
        runs = list(SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks())
    else:
        runs = []
    return {olds[a + n].weight: news[b + n].weight for a, b, count in runs for n in range(count)}


def _layers(flow: Flow) -> list[_Layer]:
    model, visits = flow.model, _visits(flow)
    depths: dict[int, int] = {}
    layers: dict[int, _Layer] = {}
    for node in flow.order:
        depth = max((depths.get(id, 0) for id in flow.producers(node)), default=0)
        if found := _main_weight(model, node):
            size, weight = found
            layers.setdefault(weight, _Layer(depth, size, visits.get(node.id, len(visits)), weight))
        depths[node.id] = depth + bool(found)
    return list(layers.values())


def _main_weight(model: Model, node: Node) -> tuple[int, int] | None:
    """Return the size and the id of the largest weight that an op multiplies by."""
    if category(model.traits_of(node)) != "contraction":
        return None
    found = []
    for id in node.operands:
        for _ in range(_LONGEST_WAY_TO_A_WEIGHT):
            if id is None or (made_by := model.values[id].producer) is None:
                break
            producer = model.nodes[made_by]
            is_stored = category(model.traits_of(producer)) in ("movement", "quantization")
            is_stored = is_stored and model.traits_of(producer).kind not in (
                Kind.GATHER,
                Kind.EMBEDDING,
            )
            id = producer.operands[0] if is_stored and producer.operands else None
        value = None if id is None else model.values[id]
        if value and value.kind == "weight" and isinstance(value.type, TensorType):
            found.append((value.type.size or 0, value.id))
    return max(found, default=None)


def _visits(flow: Flow) -> dict[int, int]:
    first_operand_first = View(flow.whole.ops, lambda op: op.operands[::-1])
    walk = first_operand_first.upstream(reversed(flow.model.main.outputs))
    return {op.id: number for number, op in enumerate(walk)}

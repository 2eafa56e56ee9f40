"""The arithmetic and the memory traffic of single ops."""

from functools import partial
from math import prod
from typing import Literal, NamedTuple

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known
from opscope.measure.costs import Gap, OpCost
from opscope.measure.counting.nests import arithmetic_of_nest
from opscope.measure.counting.products import arithmetic
from opscope.measure.counting.sizes import ValueSizes

_VIEWS = (Kind.IDENTITY, Kind.RESHAPE, Kind.TUPLE, Kind.TUPLE_ITEM, Kind.BITCAST, Kind.DROPOUT)
_LOOKUPS = (Kind.EMBEDDING, Kind.GATHER, Kind.SLICE)
_SEVERAL_PASSES = (Kind.SOFTMAX, Kind.LOG_SOFTMAX)
_FLOPS_OF_SEVERAL_PASSES = 5


class Rule(NamedTuple):
    """How equal ops are counted."""

    way: Literal["view", "free", "map", "reduce", "product", "unknown"]
    flops: int = 0
    """The operations for each element that a `map` writes."""
    unread: tuple[int, ...] = ()
    """The positions of the operands of which only the shape is read."""
    tables: tuple[int, ...] = ()
    """The positions of the operands of which it reads only as much as it writes."""
    is_in_place: bool = False
    rearranges: bool = False
    """Whether what it makes from a weight is still that weight."""
    gap: Gap = ""


class Rules:
    """The rule for each distinct op in a model."""

    def __init__(self, model: Model) -> None:
        examples = {id(node.meaning): node for node in model.nodes.values()}
        self._by_meaning = {key: _rule(model, node) for key, node in examples.items()}

    def of(self, node: Node) -> Rule:
        return self._by_meaning[id(node.meaning)]


def _rule(model: Model, node: Node) -> Rule:
    traits, meaning = model.traits_of(node), node.meaning
    kind, category = meaning.kind, meaning.kind.category
    rule = Rule(
        "map",
        unread=traits.shape_operands,
        tables=tuple(meaning.positions("data" if kind in _LOOKUPS else "tables")),
        is_in_place=bool(traits.writes and traits.aliases),
        rearranges=category in ("movement", "quantization"),
    )
    may_copy = kind in (Kind.CAST, Kind.COPY)
    if category == "control" and kind is not Kind.LOOP_NEST:
        return rule._replace(
            way="free", gap="trips" if "closes_a_cycle" in meaning.arguments else ""
        )
    if meaning.unknown:
        return rule._replace(way="unknown", rearranges=False)
    if category == "contraction" or kind is Kind.LOOP_NEST:
        return rule._replace(way="product")
    if kind in (Kind.CONSTANT, Kind.SHAPE):
        return rule._replace(way="free")
    if kind in _VIEWS or traits.bookkeeping or (traits.aliases and not (traits.writes or may_copy)):
        return rule._replace(way="view", rearranges=True)
    if category == "reduction":
        return rule._replace(way="reduce")
    if category == "normalization" or kind in _SEVERAL_PASSES:
        return rule._replace(flops=_FLOPS_OF_SEVERAL_PASSES)
    if category in ("elementwise", "activation", "quantization"):
        return rule._replace(flops=1)
    return rule if category in ("movement", "communication") else rule._replace(way="unknown")


def count_op(model: Model, sizes: ValueSizes, node: Node, rule: Rule) -> OpCost:
    """Return what the op costs when it runs once, without its bodies."""
    way = rule.way
    if way == "view" or way == "free":
        return OpCost(node, gap=rule.gap)
    operands, results = node.operands, node.results
    if rule.unread or rule.tables:
        taken = {at: results[0] for at in rule.tables if results} | dict.fromkeys(rule.unread)
        operands = tuple(taken.get(at, id) for at, id in enumerate(operands))
    read, written = _sum(sizes.bytes, operands), _sum(sizes.bytes, results)
    made = sizes.elements[results[0]] if results else 0
    if results[1:] and not model.ordered_operands:  # the main result may be any of them
        made = made and max(sizes.elements[id] or 0 for id in results)
    macs: int | None = 0
    flops: int | None = 0
    if way == "map":
        flops = rule.flops and made and rule.flops * made
    elif way == "product":
        is_a_nest = node.meaning.kind is Kind.LOOP_NEST
        found = (arithmetic_of_nest if is_a_nest else arithmetic)(model, node)
        macs, flops = (found.macs, 2 * found.macs + found.other_flops) if found else (None, None)
        if not found and read is not None and written is not None:
            return OpCost(node, None, None, read, written, "formula")
    elif way == "unknown":
        return OpCost(
            node, None, None, read, written, "opaque" if node.meaning.unknown else "formula"
        )
    elif window := _window_size(model, node):
        flops = made and made * window
    else:
        flops = _sum(sizes.elements, operands[:1])
    if flops is not None and "activation" in node.meaning.arguments:
        flops = None if made is None else flops + made
    is_known = not (flops is None or read is None or written is None)
    return OpCost(node, macs, flops, read, written, "" if is_known else "shape")


def _window_size(model: Model, node: Node) -> int | None:
    """Return how many elements a pool reads for each that it writes, if it has a fixed window."""
    if "kernel" not in node.meaning.arguments or "sizes" in node.meaning.arguments:
        return None
    op = Op.of(model, node)
    kernel = if_known(partial(op.integers, "kernel"))
    space = if_known(lambda: op.layout(len(op.shape()) - op.has("over_time")).space)
    return (
        kernel[0] ** len(space)
        if kernel and len(kernel) == 1 and space
        else (kernel and prod(kernel)) or None
    )


def _sum(sizes: dict[int | None, int | None], values: tuple[int | None, ...]) -> int | None:
    total = 0
    for id in values:
        if (size := sizes[id]) is None:
            return None
        total += size
    return total

"""Attention: `softmax(q @ k.T * scale + mask) @ v`, with the splitting and joining of its heads."""

import math
from dataclasses import dataclass, field
from itertools import islice

from opscope.analysis.idioms import heads
from opscope.analysis.idioms.evaluation import Step, run
from opscope.analysis.idioms.roles import port_name
from opscope.analysis.idioms.search import Search, Shape
from opscope.ir import Attribute, Node
from opscope.ir.dtypes import bits_of
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Operand
from opscope.ir.numbers import float32
from opscope.ir.op import operand_of

_LONGEST_CHAIN = 10
_KEYS_LAST = 0, 2, 3, 1
_LOW_SCORE = -1e4
_SELECTS = {"condition": Operand(0), "data": Operand(1), "other": Operand(2)}
"""The operands of a call that only selects."""


@dataclass
class _Parts:
    ops: list[Node] = field(default_factory=list)
    scale: float = 1.0
    """NaN if it is only known when the model runs."""
    masks: list[int] = field(default_factory=list)
    hides_where: list[bool] = field(default_factory=list)
    """For each mask that selects, the value at which it hides a score."""
    kv_heads: Attribute = None
    shape: Shape | None = None
    """That of the queries, with their heads as the second axis."""
    operands: dict[str, int | None] = field(default_factory=dict)
    pasts: dict[str, int | None] = field(default_factory=dict)
    caches: list[Node] = field(default_factory=list)
    """The ops that append the new keys and values to the past ones."""


def find(search: Search) -> None:
    folded = (idiom for idiom in search.idioms() if idiom.kind == Kind.SOFTMAX)
    for ops in [idiom.ops for idiom in folded if idiom.parameters["axis"] == -1]:
        _spelled_out(search, ops)
    for softmax in search.of_kind(Kind.SOFTMAX):
        if search.axes(softmax) == (-1,) and "scale" not in softmax.meaning.arguments:
            _spelled_out(search, [softmax])
    for fused in search.of_kind(Kind.ATTENTION):
        _around_fused(search, fused)


def _around_fused(search: Search, fused: Node) -> None:
    given = [id for id in fused.operands if id is not None]
    if (
        len(given) < 3
        or operand_of(fused, "key") != given[1]
        or len(search.shape(given[0]) or ()) != 4
    ):
        return
    parts = _Parts([fused], shape=search.shape(given[0]))
    for role, value in zip("qkv", given, strict=False):
        _take_heads(search, parts, role, value)
    for position, id in enumerate(fused.operands):
        if position > 2 and id is not None:
            parts.operands[port_name(fused, position)] = id
    parts.ops += heads.join(search, fused)
    traits = search.model.traits_of(fused)
    shown = {
        name: value
        for name, value in fused.attributes.items()
        if (name, value) not in traits.defaults and name not in traits.incidental
    }
    _add(search, parts, shown)


def _spelled_out(search: Search, softmax: list[Node]) -> None:
    parts = _Parts(list(softmax))
    scores = _back_to_scores(search, parts, softmax[0].operands[0])
    weighing = _on_to_values(search, parts, softmax[-1])
    if not (scores and weighing) or "bias" in scores.meaning.arguments:
        return
    contracted, factor = search.summed_axes(scores, may_scale=True), _own_scale(scores)
    if not contracted or contracted[0] != -1 or not factor:
        return
    parts.scale *= factor
    product, values = weighing
    parts.ops += scores, product
    queries, _ = _back_to_heads(search, parts, scores.operands[0], may_swap=False)
    keys, is_swapped = _back_to_heads(
        search, parts, scores.operands[1], may_swap=contracted[1] == -2
    )
    transposer = search.producer(keys, Kind.TRANSPOSE)
    keys_last = transposer is not None and search.order(transposer) == _KEYS_LAST
    if contracted[1] == -2 and not (is_swapped or keys_last):
        return
    shape = search.shape(scores.results[0])
    parts.shape = shape if len(shape or ()) == 4 else search.shape(queries)
    order = _KEYS_LAST if keys_last and not is_swapped else heads.HEADS_FIRST
    _take_heads(search, parts, "q", queries)
    _take_heads(search, parts, "k", keys, order)
    scale = parts.scale
    unscaled, _ = _back_to_heads(search, parts, values, may_swap=False, may_scale=False)
    _take_heads(search, parts, "v", unscaled)

    last = product
    if (unmerge := search.only_user(last)) and _keeps_matrices(search, unmerge):
        parts.ops.append(last := unmerge)
    parts.ops += heads.join(search, last)
    if _rounds_on_the_way(search, parts.ops, (scores, product)):
        return
    settings: dict[str, Attribute] = {"scale": "computed" if math.isnan(scale) else float32(scale)}
    if hiding := tuple(parts.hides_where):
        settings["masked where"] = hiding if hiding[1:] else hiding[0]
    _add(search, parts, settings)


def _rounds_on_the_way(search: Search, ops: list[Node], products: tuple[Node, Node]) -> bool:
    """Return whether a cast makes a dtype that is narrower than both products multiply in."""
    narrowest = min(bits_of(search.dtype(op.operands[0]) or "") for op in products)
    casts = (op for op in ops if search.kinds[op.id] == Kind.CAST)
    return any(0 < bits_of(search.dtype(op.results[0]) or "") < narrowest for op in casts)


def _own_scale(product: Node) -> float | None:
    """Return the factor that is fused into a product. A second one would be that of its bias."""
    match product.meaning.arguments.get("scale", 1):
        case int(factor) | float(factor) | (int(factor) | float(factor), _):
            return factor
    return None


def _add(search: Search, parts: _Parts, settings: dict[str, Attribute]) -> None:
    count = parts.shape[1] if parts.shape and len(parts.shape) == 4 else None
    found: dict[str, Attribute] = {"heads": count, "key-value heads": parts.kv_heads} | settings
    parameters: dict[str, Attribute] = {
        name: value for name, value in found.items() if value is not None
    }
    masks = {"mask" if at == 0 else f"mask {at + 1}": id for at, id in enumerate(parts.masks)}
    taken = parts.operands | masks | parts.pasts
    operands = {role: id for role, id in taken.items() if id is not None}
    search.add("Attention", Kind.ATTENTION, parts.ops, parameters, operands, exits=parts.caches)


def _back_to_scores(search: Search, parts: _Parts, value: int | None) -> Node | None:
    """Go back from the softmax, over masks and then scales, to the product of queries and keys."""
    for _ in range(_LONGEST_CHAIN):
        node = search.producer(value)
        if node is None or node.id in search.idiom_of:
            return None
        if search.kinds[node.id] == Kind.MATMUL:
            return node
        parts.ops.append(node)
        if _keeps_matrices(search, node):
            value = node.operands[0]
        elif scaled := _scaling(search, node):
            value, parts.scale = scaled[0], parts.scale * scaled[1]
        elif parts.scale == 1 and (added := _added_mask(search, node)):
            value = added[0]
            parts.masks.insert(0, added[1])
        elif selected := _selecting_mask(search, node):
            value = selected[0]
            parts.masks.insert(0, selected[1])
            parts.hides_where.insert(0, selected[2])
        else:
            return None
    return None


def _added_mask(search: Search, node: Node) -> tuple[int, int] | None:
    """Return the scores and the mask, if the op adds one of floats. One of flags hides nothing."""
    if search.kinds[node.id] != Kind.ADD or not search.is_simple_sum(node):
        return None
    for scores, mask in node.operands[:2], node.operands[1::-1]:
        if scores is not None and mask is not None and _leads_to_a_product(search, scores):
            is_a_mask = _may_be_float(search, mask) and not search.same(scores, mask)
            return (scores, mask) if is_a_mask else None
    return None


def _selecting_mask(search: Search, node: Node) -> tuple[int, int, bool] | None:
    """Return the scores, the mask, and the flag at which the op fills in a very low number."""
    if search.kinds[node.id] != Kind.SELECT:
        return None
    arguments = _SELECTS if node.bodies else node.meaning.arguments
    given = {
        term: node.operands[it.position] for term, it in arguments.items() if type(it) is Operand
    }
    for kept, filled in ("data", "other"), ("other", "data"):
        scores, mask = given.get(kept), given.get("condition")
        fill = search.number(given[filled]) if filled in given else arguments.get(filled)
        is_low = isinstance(fill, int | float) and fill <= _LOW_SCORE
        if is_low and scores is not None and mask is not None:
            return scores, mask, filled == "data"
    return None


def _may_be_float(search: Search, value: int | None) -> bool:
    return "float" in (search.dtype(value) or "float")


def _leads_to_a_product(search: Search, value: int) -> bool:
    pending = [value]
    for id in islice(pending, 2 * _LONGEST_CHAIN):  # which grows as it is walked
        node = search.producer(
            id,
            Kind.MATMUL,
            Kind.ADD,
            Kind.MUL,
            Kind.DIV,
            Kind.SELECT,
            Kind.CAST,
            Kind.RESHAPE,
            Kind.AFFINE,
        )
        if node and search.only_user(node):
            if search.kinds[node.id] == Kind.MATMUL:
                return True
            pending += [operand for operand in node.operands if operand is not None]
    return False


def _on_to_values(search: Search, parts: _Parts, node: Node) -> tuple[Node, int] | None:
    """Go on from the softmax to the matmul that weighs the values, and return it with those."""
    for _ in range(_LONGEST_CHAIN):
        users = search.users(node)
        if len(users) == 2 and _replaces_nan(search, *users):
            parts.ops += users
            node = users[1]
            continue
        if not (user := search.only_user(node)):
            return None
        if search.kinds[user.id] == Kind.MATMUL:
            own = [at for at, id in enumerate(user.operands) if search.producer(id) is node]
            contracted = search.summed_axes(user)
            if (
                len(own) != 1
                or "bias" in user.meaning.arguments
                or own[0] > 1
                or not contracted
                or contracted[own[0]] != -1
            ):
                return None
            values = user.operands[1 - own[0]]
            return None if values is None else (user, values)
        if not _keeps_matrices(search, user):
            return None
        parts.ops.append(node := user)
    return None


def _replaces_nan(search: Search, test: Node, select: Node) -> bool:
    """Return whether two ops give zero for a row that is masked whole, as exporters add."""
    if (search.kinds[test.id], search.kinds[select.id]) != (Kind.IS_NAN, Kind.SELECT):
        return False
    operands = select.operands
    return (
        len(operands) == 3
        and search.producer(operands[0]) is test
        and search.number(operands[1]) == 0
    )


def _back_to_heads(
    search: Search, parts: _Parts, value: int | None, may_swap: bool, may_scale: bool = True
) -> tuple[int | None, bool]:
    """Go back over scales and reshapes of the batch, and say whether the matrix was transposed."""
    is_swapped = False
    for _ in range(_LONGEST_CHAIN):
        node = search.producer(value)
        if node is None or node.id in search.idiom_of or not search.only_user(node):
            break
        order = search.kinds[node.id] == Kind.TRANSPOSE and search.order(node)
        if may_scale and (scaled := _scaling(search, node)):
            value, parts.scale = scaled[0], parts.scale * scaled[1]
        elif order and may_swap and not is_swapped and _swaps_the_last_two(order):
            value, is_swapped = node.operands[0], True
        elif _keeps_matrices(search, node):
            value = node.operands[0]
        else:
            break
        parts.ops.append(node)
    return value, is_swapped


def _swaps_the_last_two(order: tuple[int, ...]) -> bool:
    rank = len(order)
    return order == (*range(rank - 2), rank - 1, rank - 2)


def _take_heads(
    search: Search,
    parts: _Parts,
    role: str,
    value: int | None,
    order: tuple[int, ...] = heads.HEADS_FIRST,
) -> None:
    """Take in the repeating, the caching and the splitting of heads, where they serve only it."""
    producer = search.producer(value)
    repeat = producer and search.only_user(producer) and search.idiom_of.get(producer.id)
    if repeat and repeat.kind == Kind.TILE:
        parts.ops += repeat.ops
        parts.kv_heads, value = repeat.parameters["heads"], repeat.ops[0].operands[0]
    if role != "q" and (cache := _cache(search, value)):
        parts.ops.append(cache)
        parts.caches.append(cache)
        parts.pasts[f"past {role}"], value = search.joined(cache)
    if (producer := search.producer(value)) and search.only_user(producer):
        ops, value = heads.split(search, value, order)
        parts.ops += ops
    parts.operands[role] = value


def _cache(search: Search, value: int | None) -> Node | None:
    """Return the op that makes this value by appending new tokens to an input with past ones."""
    concat = search.producer(value, Kind.CONCAT)
    if not concat or len(search.users(concat)) != 1 or search.axes(concat) != (-2,):
        return None
    match search.joined(concat):
        case int(past), int() if search.folding.source(past).kind == "input":
            return concat
    return None


def _keeps_matrices(search: Search, node: Node) -> bool:
    """Return whether the op only casts or copies, or regroups the axes before the last two."""
    kind = search.kinds[node.id]
    before, after = (
        search.shape(node.operands[0] if node.operands else None),
        search.shape(node.results[0] if node.results else None),
    )
    if kind in (Kind.CAST, Kind.COPY, Kind.IDENTITY):
        return _may_be_float(search, node.results[0])
    if (
        kind not in (Kind.RESHAPE, Kind.BROADCAST)
        or not before
        or not after
        or min(len(before), len(after)) < 3
    ):
        return False
    if kind == Kind.BROADCAST and after == (1,) * (len(after) - len(before)) + before:
        return True
    compared = slice(None) if kind == Kind.BROADCAST else slice(-2, None)
    pairs = zip(before[compared], after[compared], strict=False)
    return (kind == Kind.RESHAPE or len(before) == len(after)) and all(
        a == b or None in (a, b) for a, b in pairs
    )


def _scaling(search: Search, node: Node) -> tuple[int, float] | None:
    """Return the operand and the factor, if the op multiplies or divides by a scalar."""
    kind, operands = search.step(node) or (Kind.UNKNOWN, [])
    if kind not in (Kind.MUL, Kind.DIV, Kind.AFFINE) or (kind == Kind.AFFINE and operands[2]):
        return None
    for scaled, factor in [operands[:2], operands[1::-1]][: 2 if kind == Kind.MUL else 1]:
        number = factor if type(factor) is float else _scalar(search, int(factor))
        if type(scaled) is int and number:
            return scaled, 1 / number if kind == Kind.DIV else number
    return None


def _scalar(search: Search, value: int, depth: int = 4) -> float | None:
    """Return the number that a folded scalar holds, or NaN if only a run would tell."""
    if (number := search.number(value)) is not None:
        return number
    shape, made_by = search.shape(value), search.model.values[value].producer
    if not search.folding.is_inlined(value) or made_by is None:
        return None
    producer = search.model.nodes[made_by]
    first = producer.operands[0] if producer.operands else None
    if search.model.traits_of(producer).stretches and first is not None and depth:
        return _scalar(search, first, depth - 1)
    if any(size != 1 for size in shape or ()):
        return None
    step = search.step(producer) if depth else None
    operands = (
        [_scalar(search, o, depth - 1) if type(o) is int else o for o in step[1]]
        if step
        else [None]
    )
    if not step or None in operands:
        return math.nan
    found = run([Step(step[0], tuple(float(o or 0) for o in operands))], {-1: [0.0]}, 1)
    return found[0] if found else math.nan

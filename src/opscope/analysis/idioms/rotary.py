"""Rotary position embedding, in both of the ways in which it is written."""

from opscope.analysis.idioms import heads
from opscope.analysis.idioms.search import Name, Search
from opscope.ir import Attribute, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known

_NAME: Name = "RotaryEmbedding"
_Term = tuple[Node, int, int]
"""A product, and its two factors in one of their orders."""


def find(search: Search) -> None:
    for concat in search.of_kind(Kind.CONCAT):
        joined = search.joined(concat)
        if len(joined) != 2 or search.axes(concat) != (-1,):
            continue
        if found := _with_rotated_half(search, concat, *joined) or _half_by_half(
            search, concat, *joined
        ):
            ops, x, tables = found
            if not _add_partial(search, ops, x, tables):
                _add(search, ops, x, tables, {})


def _add(
    search: Search, ops: list[Node], x: int, tables: dict[str, int], settings: dict[str, Attribute]
) -> bool:
    # Splitting into heads belongs to it, unless another op takes that too.
    return any(
        search.add(_NAME, Kind.ROTARY_EMBEDDING, ops + more, settings, {"x": start} | tables)
        for more, start in (heads.split(search, x), ([], x))
        if start is not None
    )


def _add_partial(search: Search, ops: list[Node], x: int, tables: dict[str, int]) -> bool:
    """Add one that turns only the first channels of each head, and passes on the others."""
    concat = search.only_user(ops[-1], Kind.CONCAT)
    match concat and search.axes(concat) == (-1,) and search.joined(concat):
        case turned, rest if concat and search.producer(turned) is ops[-1]:
            if parts := _parts(search, x, rest):
                cuts, whole, channels = parts
                return _add(search, [*ops, *cuts, concat], whole, tables, {"channels": channels})
    return False


def _with_rotated_half(
    search: Search, concat: Node, first: int | None, second: int | None
) -> tuple[list[Node], int, dict[str, int]] | None:
    """Match `x * cos + concat(-high, low) * sin`."""
    negate, by_sin = search.producer(first, Kind.NEG), search.only_user(concat, Kind.MUL)
    add = by_sin and search.only_user(by_sin, Kind.ADD)
    halves = negate and _halves(search, second, negate.operands[0])
    if not (negate and by_sin and add and halves and search.is_simple_sum(add)):
        return None
    cuts, x = halves
    terms = [term for id in add.operands for term in _terms(search, id)]
    cos = [
        (op, table) for op, factor, table in terms if op is not by_sin and search.same(factor, x)
    ]
    sin = [
        table for op, factor, table in terms if op is by_sin and search.producer(factor) is concat
    ]
    if len(cos) != 1 or len(sin) != 1 or not _are_tables(search, cos[0][1], sin[0]):
        return None
    return [*cuts, negate, concat, by_sin, cos[0][0], add], x, {"cos": cos[0][1], "sin": sin[0]}


def _half_by_half(
    search: Search, concat: Node, left: int | None, right: int | None
) -> tuple[list[Node], int, dict[str, int]] | None:
    """Match `concat(low * cos - high * sin, high * cos + low * sin)`."""
    sub, add = search.producer(left, Kind.SUB), search.producer(right, Kind.ADD)
    if not (sub and add and len(sub.operands) == len(add.operands) == 2):
        return None
    others = [term for id in add.operands for term in _terms(search, id)]
    for first, low, cos in _terms(search, sub.operands[0]):
        for second, high, sin in _terms(search, sub.operands[1]):
            crossed = [
                op
                for half, table in ((high, cos), (low, sin))
                for op, a, b in others
                if search.same(a, half) and _same_table(search, b, table)
            ]
            halves = _halves(search, low, high)
            if halves and len({op.id for op in crossed}) == 2 and _are_tables(search, cos, sin):
                ops = [*halves[0], first, second, *crossed, sub, add, concat]
                plain = search.is_simple_sum(sub) and search.is_simple_sum(add)
                return (ops, halves[1], {"cos": cos, "sin": sin}) if plain else None
    return None


def _terms(search: Search, value: int | None) -> list[_Term]:
    product = search.producer(value, Kind.MUL)
    match product and product.operands:
        case (int(a), int(b)) if product and search.step(product):
            return [(product, a, b), (product, b, a)]
    return []


def _halves(search: Search, low: int | None, high: int | None) -> tuple[list[Node], int] | None:
    """Return the ops that cut these two halves from the last axis of one value, and that value."""
    if not (parts := _parts(search, low, high)):
        return None
    cuts, x, middle = parts
    size = (search.shape(x) or [None])[-1]
    return (cuts, x) if not isinstance(size, int) or size == 2 * middle else None


def _parts(search: Search, low: int | None, high: int | None) -> tuple[list[Node], int, int] | None:
    """Return the ops that cut the last axis of a value into these two, the value and the place."""
    a, b = (search.producer(it, Kind.SLICE, Kind.SPLIT) for it in (low, high))
    if not (a and b) or (x := a.operands[0]) is None or not search.same(x, b.operands[0]):
        return None
    shape = search.shape(x) or ()
    if a is b:
        sizes = [(search.shape(it) or [None])[-1] for it in (low, high)]
        is_in_order = [_part(search, a, value) for value in (low, high)] == [0, 1]
        match sizes, shape:
            case [int(middle), int(rest)], [*_, size] if middle + rest == size and is_in_order:
                return ([a], x, middle) if search.axes(a) == (-1,) else None
        return None
    match [list((search.ranges(op) or {}).items()) for op in (a, b)]:
        case [[(axis, (0, int(middle), 1))], [(other, (start, end, 1))]] if start == middle:
            size = shape[-1] if shape and isinstance(shape[-1], int) else 2 * middle
            is_last = {axis, other} <= {-1, len(shape) - 1}
            return ([a, b], x, middle) if is_last and end in (None, size) else None
    return None


def _part(search: Search, split: Node, value: int | None) -> int | None:
    if value in split.results:
        return split.results.index(value)
    pick = search.model.nodes[search.model.values[value or 0].producer or 0]
    return if_known(lambda: Op.of(search.model, pick).integers("index")[0])


def _same_table(search: Search, a: int, b: int) -> bool:
    return table_origin(search, a) == table_origin(search, b)


def _are_tables(search: Search, cos: int, sin: int) -> bool:
    """Return False if the two are one, or are known to be the other way round."""
    origins = table_origin(search, cos), table_origin(search, sin)
    producers = (search.model.values[id].producer for id in origins)
    kinds = [id is not None and search.model.nodes[id].meaning.kind for id in producers]
    return origins[0] != origins[1] and kinds[0] != Kind.SIN and kinds[1] != Kind.COS


def table_origin(search: Search, value: int) -> int:
    """Return the value that a table was before it was cast, reshaped, broadcast or scaled."""
    model = search.model
    while (producer := model.values[value].producer) is not None:
        node = model.nodes[producer]
        kind = node.meaning.kind if node.operands and not node.meaning.unknown else None
        is_scaling = kind == Kind.MUL and (
            len(node.operands) == 1 or search.number(node.operands[1]) is not None
        )
        if not (
            is_scaling
            or kind in (Kind.CAST, Kind.RESHAPE, Kind.BROADCAST, Kind.IDENTITY, Kind.COPY)
        ):
            break
        if node.operands[0] is None or node.operands[0] >= value:
            break
        value = node.operands[0]
    return value

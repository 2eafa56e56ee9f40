"""What attention is given besides its data: the mask, and the tables of rotary embedding.

These are known by their use and not by a formula, so their cards claim no more than that.
"""

from collections.abc import Iterator

from opscope.analysis.idioms.roles import port_name
from opscope.analysis.idioms.rotary import table_origin
from opscope.analysis.idioms.search import Search
from opscope.analysis.summary import parameter_count
from opscope.ir import Node
from opscope.ir.kinds import Kind

_TABLES = "cos", "sin"
_MOST_OPS = 48
_ADAPTING = Kind.MUL, Kind.CAST, Kind.RESHAPE, Kind.BROADCAST
_MOST_FREQUENCIES = 1024


def find_masks(search: Search) -> None:
    uses = list(_uses(search, Kind.ATTENTION, "mask"))
    takers = {op.id for ops, _ in uses for op in ops}
    ends = [op for _, mask in uses if (op := search.producer(mask))]
    seen: set[int] = set()
    for end in ends:  # which grows: a layer may cut its own mask from one that all share
        if end.id in seen or not _only_prepares(search, end):
            continue
        if not all(user.id in takers for user in search.users(end)):
            continue
        ops = search.cone([end], lambda op: _only_prepares(search, op))
        seen.update(op.id for op in ops)
        takers.update(op.id for op in ops)
        ends += filter(None, (search.producer(id) for op in ops for id in op.operands))
        if len(ops) <= _MOST_OPS and not any(_takes_a_layers_result(search, op) for op in ops):
            search.add("Mask", Kind.SELECT, ops, results={end.results[0] or 0: "mask"})


def find_rotary_tables(search: Search) -> None:
    cos, sin = (_uses(search, Kind.ROTARY_EMBEDDING, role) for role in _TABLES)
    pairs = zip(cos, sin, strict=False)
    for origins in dict.fromkeys(tuple(table_origin(search, id) for _, id in it) for it in pairs):
        starts = [search.producer(id, Kind.COS, Kind.SIN, Kind.GATHER) for id in origins]
        if not all(op and op.id not in search.idiom_of for op in starts):
            continue
        ends = [_adapted(search, op) for op in starts if op]
        ops = search.cone(ends, lambda op: op.id not in search.idiom_of and not op.bodies)
        rest = (op for op in ops if op not in starts)  # a lookup may have a large table
        if len(ops) <= _MOST_OPS and all(
            _only_prepares(search, op, _MOST_FREQUENCIES) for op in rest
        ):
            results = {end.results[0] or 0: it for end, it in zip(ends, _TABLES, strict=True)}
            search.add("RotaryTables", Kind.COS, ops, exits=ends, results=results)


def _uses(search: Search, kind: Kind, role: str) -> Iterator[tuple[list[Node], int]]:
    """Yield the ops of each idiom or op of this kind that has such an operand, and the operand."""
    for idiom in search.idioms():
        for name, id in idiom.operands.items() if idiom.kind is kind else ():
            if name.startswith(role):
                yield idiom.ops, id
    for op in list(search.of_kind(kind)):
        for position, operand in enumerate(op.operands):
            if operand is not None and port_name(op, position) == role:
                yield [op], operand


def _takes_a_layers_result(search: Search, op: Node) -> bool:
    """Return whether an op goes on from something learned, which makes a bias and no mask."""
    producers = filter(None, map(search.producer, op.operands))
    return any(it.meaning.kind.category == "contraction" for it in producers)


def _adapted(search: Search, op: Node) -> Node:
    """Return the last of the ops that only scale, cast or reshape this one's result."""
    while (user := search.only_user(op, *_ADAPTING)) and user.id not in search.idiom_of:
        if len(search.folding.edges[user.id]) > 1:
            break
        op = user
    return op


def _only_prepares(search: Search, op: Node, most_parameters: int = 0) -> bool:
    """Return whether an op is understood, and is no layer of the model proper."""
    if op.id in search.idiom_of or op.bodies or not op.meaning.kind:
        return False
    behind = search.folding.behind(op.operands, set())
    taken = (
        search.model.values[id] for it in (op, *behind) for id in it.operands if id is not None
    )
    weights = parameter_count([value for value in taken if value.kind == "weight"])
    multiplies_data = op.meaning.kind.category == "contraction" and search.folding.edges[op.id][1:]
    return weights <= most_parameters and not multiplies_data

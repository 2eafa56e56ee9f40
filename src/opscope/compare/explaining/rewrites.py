"""Sorts the unpaired ops into rewrites, each bounded by the values that survive."""

from collections import Counter
from collections.abc import Callable, Iterator

from opscope.analysis.signatures import agree
from opscope.compare.matching.ancestry import Ancestry
from opscope.compare.matching.pairing import Pairing
from opscope.compare.matching.side import Side, telling_name
from opscope.compare.matching.unique import unique_matches
from opscope.compare.matching.uses import Use
from opscope.compare.result import Replacement, Rewrite
from opscope.ir import Node, TensorType, Type, Value
from opscope.support.union_find import UnionFind

_OLD, _NEW = 0, 1
_FEWEST_FOLDED = 4

_Op = tuple[int, int]
"""An op, as its side and its id."""

_Survivor = tuple[Value, Value]
"""A value that an unpaired op makes on each side."""


def find_rewrites(
    pairing: Pairing, sources: Ancestry, uses: list[Use], moved: Rewrite
) -> list[Rewrite]:
    """Return the rewrites that hold all unpaired ops but the `moved` constants.

    `uses` are those at which either side has the result of an unpaired op.
    """
    sides = pairing.old, pairing.new
    explained = {node.id for node in moved.removed}, {node.id for node in moved.added}
    free = [
        [side.model.nodes[id] for id in ids if id not in left_out]
        for side, ids, left_out in zip(sides, pairing.free_ops(), explained, strict=True)
    ]
    groups = UnionFind((which, node.id) for which in (_OLD, _NEW) for node in free[which])

    def producers(values: _Survivor) -> list[_Op]:
        ops = ((which, v.producer) for which, v in enumerate(values) if v.producer is not None)
        return [op for op in ops if op in groups]

    replaced = [(use.old, use.new) for use in uses if use.old and use.new]
    survivors = [values for values in replaced if len(producers(values)) == 2]
    survivors += _inner_survivors(pairing, sources, free, survivors)
    for values in survivors:
        groups.join(*producers(values))
    for which, side in enumerate(sides):
        borders = {values[which].id for values in survivors}
        if not pairing.same_format:
            borders |= _folded_constants(free[which], sources[which])
        for a, b in _ties(side, free[which], borders):
            groups.join((which, a), (which, b))

    rewrites: dict[_Op, Rewrite] = {}
    for node in free[_OLD]:
        rewrites.setdefault(groups.leader((_OLD, node.id)), Rewrite()).removed.append(node)
    for node in free[_NEW]:
        rewrites.setdefault(groups.leader((_NEW, node.id)), Rewrite()).added.append(node)
    counts = Counter(
        (u.old.id, u.new.id) for u in uses if u.old and u.new and not u.is_of_constants
    )
    for (x, y), count in counts.items():
        values = pairing.old.model.values[x], pairing.new.model.values[y]
        if len(ops := producers(values)) == 1:
            rewrites[groups.leader(ops[0])].replaced.append(Replacement(*values, count))
    return list(rewrites.values())


def moved_constants(pairing: Pairing, uses: list[Use]) -> Rewrite:
    """Return the unpaired ops that only define a literal whose users all still take one.

    `uses` are those of one literal in place of another, which are compared by their contents.
    """
    counts = Counter(u.old and u.old.id for u in uses), Counter(u.new and u.new.id for u in uses)
    found: list[list[Node]] = []
    for side, ids, replaced in zip(
        (pairing.old, pairing.new), pairing.free_ops(), counts, strict=True
    ):
        nodes = (side.model.nodes[id] for id in ids)
        definitions = (node for node in nodes if not side.literals.isdisjoint(node.results))
        found.append(
            [n for n in definitions if 0 < replaced[n.results[0]] == len(side.below[n.id])]
        )
    return Rewrite(removed=found[_OLD], added=found[_NEW])


def _ties(side: Side, nodes: list[Node], borders: set[int]) -> Iterator[tuple[int, int]]:
    """Yield pairs of unpaired ops of one side that belong together.

    A value that many share, such as a mask or a constant, goes with its first user and those
    that start from the same surviving value. Otherwise it would tie all layers into one rewrite.
    """
    values, free = side.model.values, {node.id for node in nodes}
    position = {node.id: index for index, node in enumerate(side.flow.order)}
    starts: dict[int, int] = {}
    first_users: dict[int, int] = {}
    for node in nodes:
        producers = [
            (producer, producer in free and id not in borders)
            for id in node.operands
            if id is not None and (producer := values[id].producer) is not None
        ]
        start = starts[node.id] = max(
            (
                starts.get(producer, -1) if inner else position[producer]
                for producer, inner in producers
            ),
            default=-1,
        )
        for producer in (producer for producer, inner in producers if inner):
            first = first_users.setdefault(producer, node.id)
            if first == node.id or (side.model.nodes[producer].operands and starts[first] == start):
                yield producer, node.id
        for owner in side.flow.callers[side.flow.graph_of[node.id].id][:1]:
            if owner.id in free:
                yield owner.id, node.id


def _folded_constants(nodes: list[Node], sources: dict[int, int]) -> set[int]:
    """Return the ends of long computations on no paired value, which a converter folds away."""
    sizes: dict[int | None, int] = {}
    for node in nodes:
        if not any(sources.get(id) for id in node.results if id is not None):
            size = 1 + sum(sizes.get(id, 0) for id in set(node.operands))
            sizes |= dict.fromkeys(node.results, min(size, _FEWEST_FOLDED))
    users = (node for node in nodes if sizes.keys().isdisjoint(node.results))
    taken = {id for node in users for id in node.operands if id is not None}
    return {id for id in taken if sizes.get(id) == _FEWEST_FOLDED}


def _inner_survivors(
    pairing: Pairing, sources: Ancestry, free: list[list[Node]], known: list[_Survivor]
) -> list[_Survivor]:
    """Find the borders between rewrites: values of one name, or the last made from some sources."""
    old_values, new_values = pairing.old.model.values, pairing.new.model.values
    named = unique_matches(
        sources.old,
        sources.new,
        lambda id: telling_name(old_values[id]),
        lambda id: telling_name(new_values[id]),
    )
    # An auto-numbered name may have slipped onto an unrelated value; a fused op may take more in.
    by_name = [(x, y) for x, y in named if _one_holds_the_other(sources.old[x], sources.new[y])]
    last = unique_matches(
        _last_of_their_sources(free[_OLD], sources.old),
        _last_of_their_sources(free[_NEW], sources.new),
        lambda id: sources.old[id] or None,
        lambda id: sources.new[id] or None,
    )
    fit: Callable[[Type | None, Type | None], bool] = agree
    if not pairing.same_format:  # a converter changes layouts and dtypes, and adds reshapes
        earliest = [
            {its_sources[id]: id for id in sorted(_last_of_their_sources(nodes, its_sources))[::-1]}
            for nodes, its_sources in zip(free, sources, strict=True)
        ]
        last += [
            (id, earliest[_NEW][bits])
            for bits, id in earliest[_OLD].items()
            if bits and bits in earliest[_NEW]
        ]
        fit = _have_one_size
    found = []
    taken = {(which, value.id) for values in known for which, value in enumerate(values)}
    for x, y in by_name + last:
        ends = {(_OLD, x), (_NEW, y)}
        if taken.isdisjoint(ends) and fit(old_values[x].type, new_values[y].type):
            taken |= ends
            found.append((old_values[x], new_values[y]))
    return found


def _have_one_size(a: Type | None, b: Type | None) -> bool:
    sizes = {type.size for type in (a, b) if isinstance(type, TensorType)}
    return len(sizes - {None}) <= 1


def _one_holds_the_other(a: int, b: int) -> bool:
    return bool(a and b) and a | b in (a, b)


def _last_of_their_sources(nodes: list[Node], sources: dict[int, int]) -> set[int]:
    """Return the values that meet a further source in some unpaired op."""
    last = set()
    for node in nodes:
        for result in (id for id in node.results if id is not None):
            last |= {
                id
                for id in node.operands
                if id is not None and sources.get(id, sources[result]) != sources[result]
            }
    return last

"""Sorts the unpaired ops into rewrites, each bounded by the values that survive."""

from collections import Counter
from collections.abc import Iterable

from opscope.compare.pairing import Pairing, unique_matches
from opscope.compare.result import Replacement, Rewrite
from opscope.compare.side import Side
from opscope.compare.sources import Sources
from opscope.compare.uses import Use
from opscope.ir import Node, Value
from opscope.ir.types import agree

_Op = tuple[bool, int]
"""Whether it is on the new side, and its id."""


def find_rewrites(pairing: Pairing, sources: Sources, uses: list[Use]) -> list[Rewrite]:
    """`uses` are those at which either side has the result of an unpaired op."""
    old, new = pairing.old, pairing.new
    olds, news = (
        [side.model.nodes[id] for id in ids]
        for side, ids in zip((old, new), pairing.free_ops(), strict=True)
    )
    free = {(False, node.id) for node in olds} | {(True, node.id) for node in news}

    def maker(is_new: bool, value: Value | None) -> _Op | None:
        op = is_new, -1 if value is None or value.producer is None else value.producer
        return op if op in free else None

    survivors = [
        (use.old, use.new)
        for use in uses
        if use.old and use.new and maker(False, use.old) and maker(True, use.new)
    ]
    survivors += _inner_survivors(pairing, sources, olds, news, survivors)
    groups = _Groups(free)
    for a, b in survivors:
        groups.join(maker(False, a), maker(True, b))
    for is_new, side, nodes in ((False, old, olds), (True, new, news)):
        borders = {pair[is_new].id for pair in survivors}
        claimed: set[int] = set()
        for node in nodes:
            for value in _operands(side, node):
                if (
                    (op := maker(is_new, value))
                    and value.id not in borders
                    and op[1] not in claimed
                ):
                    groups.join(op, (is_new, node.id))
                    if not side.model.nodes[op[1]].operands:  # a shared constant ties nothing
                        claimed.add(op[1])
            for owner in side.flow.callers[side.flow.graph_of[node.id].id][:1]:
                if (is_new, owner.id) in free:
                    groups.join((is_new, owner.id), (is_new, node.id))

    rewrites: dict[_Op, Rewrite] = {}
    for node in olds:
        rewrites.setdefault(groups.leader((False, node.id)), Rewrite()).removed.append(node)
    for node in news:
        rewrites.setdefault(groups.leader((True, node.id)), Rewrite()).added.append(node)
    counts = Counter(
        (use.old.id, use.new.id) for use in uses if use.old and use.new and not use.is_of_constants
    )
    for (x, y), count in counts.items():
        a, b = old.model.values[x], new.model.values[y]
        makers = [op for op in (maker(False, a), maker(True, b)) if op]
        if len(makers) == 1:
            rewrites[groups.leader(makers[0])].replaced.append(Replacement(a, b, count))
    return list(rewrites.values())


def _operands(side: Side, node: Node) -> list[Value]:
    return [side.model.values[id] for id in node.operands if id is not None]


def _inner_survivors(
    pairing: Pairing,
    sources: Sources,
    olds: list[Node],
    news: list[Node],
    known: list[tuple[Value, Value]],
) -> list[tuple[Value, Value]]:
    """The borders between rewrites: the last value made from some sources, or one of one name."""
    old_sources, new_sources = sources
    old_values, new_values = pairing.old.model.values, pairing.new.model.values
    by_name = unique_matches(
        old_sources,
        new_sources,
        lambda id: (old_sources[id], old_values[id].name),
        lambda id: (new_sources[id], new_values[id].name),
    )
    last = unique_matches(
        _last_of_their_sources(olds, old_sources),
        _last_of_their_sources(news, new_sources),
        lambda id: old_sources[id] or None,
        lambda id: new_sources[id] or None,
    )
    found = []
    taken = {(is_new, pair[is_new].id) for pair in known for is_new in (False, True)}
    for x, y in by_name + last:
        ends = {(False, x), (True, y)}
        if taken.isdisjoint(ends) and agree(old_values[x].type, new_values[y].type):
            taken |= ends
            found.append((old_values[x], new_values[y]))
    return found


def _last_of_their_sources(nodes: list[Node], sources: dict[int, int]) -> set[int]:
    """The values that meet a further source in some unpaired op."""
    return {
        id
        for node in nodes
        for id in node.operands
        if id is not None
        and id in sources
        and any(
            sources.get(-1 if r is None else r, sources[id]) != sources[id] for r in node.results
        )
    }


class _Groups:
    """Union-find."""

    def __init__(self, ops: Iterable[_Op]) -> None:
        self._parents = {op: op for op in ops}

    def leader(self, op: _Op) -> _Op:
        parents = self._parents
        while parents[op] != op:
            parents[op] = parents[parents[op]]
            op = parents[op]
        return op

    def join(self, a: _Op | None, b: _Op | None) -> None:
        if a and b:
            self._parents[self.leader(a)] = self.leader(b)

"""Chooses the ops of a slice."""

from typing import NamedTuple

from opscope.analysis.flow import Direction, Flow, reach
from opscope.analysis.folding import Folding, fold
from opscope.analysis.query import find, in_scope
from opscope.ir import Node
from opscope.support.errors import OpscopeError
from opscope.support.phases import phase
from opscope.support.words import quoted

_BOTH_WAYS: tuple[Direction, ...] = "upstream", "downstream"


class Selection(NamedTuple):
    folding: Folding
    ops: set[int]
    anchors: set[int]
    """The ops among them that a query named."""


@phase("slicing")
def select(
    flow: Flow,
    *,
    scope: str | None,
    around: str | None,
    radius: int,
    start: str | None,
    end: str | None,
) -> Selection:
    """Return the ops that meet every condition given."""
    model = flow.model
    named = {query: _ids(find(model, query), query) for query in (around, start, end) if query}
    anchors = set[int]().union(*named.values())
    folding = fold(flow, keep=anchors)

    chosen = set(model.nodes)
    if scope:
        chosen &= _with_unscoped(folding, _ids(in_scope(model, scope), scope))
    if around:
        above, below = (
            reach(flow, named[around], direction, radius=radius, uncounted=folding.folded)
            for direction in _BOTH_WAYS
        )
        chosen &= above | below
    if start:
        chosen &= reach(flow, named[start], "downstream")
    if end:
        chosen &= reach(flow, named[end], "upstream")
    if not chosen:
        raise OpscopeError("no op meets all the conditions of the slice; drop one of them")
    # Folded ops come with the ops that use them, unless they are all there is to see.
    return Selection(folding, chosen - folding.folded or chosen, anchors & chosen)


def _ids(nodes: list[Node], asked: str) -> set[int]:
    if not nodes:
        raise OpscopeError(f"nothing matches {quoted(asked)}; look for it with opscope find")
    return {node.id for node in nodes}


def _with_unscoped(folding: Folding, inside: set[int]) -> set[int]:
    """Add the ops without a scope that lie between ops of this one."""
    unscoped = {node.id for node in folding.shown if node.scope is None}
    if not unscoped:
        return inside
    passable = unscoped | folding.handovers.ops
    above, below = (
        reach(folding.flow, inside, direction, admits=passable.__contains__)
        for direction in _BOTH_WAYS
    )
    return inside | (above & below & unscoped)

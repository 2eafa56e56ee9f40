"""Within a rewrite, which removed ops each added op came from.

Lowering may replace a whole graph in one rewrite, but its ops keep their lines or scopes.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from opscope.analysis.signatures import signature
from opscope.compare.result import Comparison, Rewrite
from opscope.ir import Model, Node
from opscope.support.words import quoted


class Move(NamedTuple):
    """An op that is gone from one graph and new in another, as by inlining or outlining."""

    new: int
    old: int
    home: str


class Part(NamedTuple):
    removed: list[int]
    added: list[int]


class Provenance(NamedTuple):
    moved: list[Move]

    parts: list[Part]
    """The other added ops, with what they came from. A removed op's last part is the surest."""


def by_stated_origin(comparison: Comparison) -> Comparison:
    """Return the comparison with a rewrite for each removed op that added ones name as origin.

    The compiler's word beats the wiring, by which neighbouring decompositions run together.
    """
    removed = (node for rewrite in comparison.rewrites for node in rewrite.removed)
    stated = {node.name: Rewrite([node]) for node in removed if node.name and not node.origin}
    for rewrite in comparison.rewrites:
        for node in rewrite.added:
            if node.origin in stated:
                stated[node.origin].added.append(node)
    if not (stated := {name: rewrite for name, rewrite in stated.items() if rewrite.added}):
        return comparison
    sources = {rewrite.removed[0].id for rewrite in stated.values()}
    rest = (
        replace(
            rewrite,
            removed=[node for node in rewrite.removed if node.id not in sources],
            added=[node for node in rewrite.added if node.origin not in stated],
        )
        for rewrite in comparison.rewrites
    )
    return replace(
        comparison, rewrites=[*stated.values(), *(it for it in rest if it.removed or it.added)]
    )


def _place(model: Model, node: Node) -> Hashable:
    scope = model.scope_path(node.scope)
    return (node.source, scope) if node.source or scope else None


def _innermost_place(model: Model, node: Node) -> Hashable:
    """Return an op's line and last scope, which a gradient shares with its forward op."""
    return node.scope and (node.source, model.scopes[node.scope].name)


def _by_identity(model: Model, nodes: list[Node]) -> dict[Hashable, list[Node]]:
    found: dict[Hashable, list[Node]] = {}
    for node in nodes:
        own = signature(model, node)._replace(details="")  # which may say where it stands
        found.setdefault((own, _place(model, node)), []).append(node)
    return found


_CLUES: tuple[Callable[[Model, Node], Hashable], ...] = (
    lambda model, node: node.origin,
    _place,
    _innermost_place,
    lambda model, node: node.source,
    lambda model, node: model.scope_path(node.scope),
    lambda model, node: "any",
)


class Tracer:
    def __init__(self, comparison: Comparison) -> None:
        old, new, self._inherited = comparison.old_flow, comparison.new_flow, comparison.inherited
        self._old, self._new = old.model, new.model
        self._old_homes, self._new_homes = old.graph_of, new.graph_of

    def trace(self, rewrite: Rewrite) -> Provenance:
        added = [  # an inherited scope is no clue
            structs.replace(it, scope=None) if it.id in self._inherited else it
            for it in rewrite.added
        ]
        moves = list(self._moves(rewrite.removed, added))
        was = {move.new: move.old for move in moves}
        wrappers, others = [], []
        for node in added:
            inner = (id for body in node.bodies.values() for id in self._new.graphs[body].nodes)
            if node.id in was:
                continue
            if taken_in := [was[id] for id in inner if id in was]:
                wrappers.append(Part(taken_in, [node.id]))
            else:
                others.append(node)
        return Provenance(
            moves, [*self._by_clues(rewrite.removed, others, len(added) > 1), *wrappers]
        )

    def _moves(self, removed: list[Node], added: list[Node]) -> Iterator[Move]:
        olds, news = _by_identity(self._old, removed), _by_identity(self._new, added)
        alike = ((nodes, news.get(key, [])) for key, nodes in olds.items())
        # Twins keep their order, but if some are gone there is no telling which.
        for old, new in (
            pair for a, b in alike if len(a) == len(b) for pair in zip(a, b, strict=True)
        ):
            left, entered = self._old_homes[old.id], self._new_homes[new.id]
            if left.name != entered.name and not left.kind == entered.kind == "main":
                home = "the main graph" if entered.kind == "main" else quoted(entered.name)
                yield Move(new.id, old.id, home)

    def _by_clues(self, removed: list[Node], added: list[Node], several: bool) -> list[Part]:
        """Group removed and added ops by line or scope. A lone added op comes from them all."""
        parts = []
        for clue in _CLUES if several else _CLUES[-1:]:
            groups: dict[Hashable, Part] = {}
            for node in removed:
                if key := clue(self._old, node):
                    groups.setdefault(key, Part([], [])).removed.append(node.id)
            unexplained = []
            for node in added:
                if group := groups.get(clue(self._new, node)):
                    group.added.append(node.id)
                else:
                    unexplained.append(node)
            parts += [group for group in groups.values() if group.added]
            added = unexplained
        return [Part([], [node.id for node in added]), *reversed(parts)]

"""Builds the tree from module scopes, bodies and functions."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import groupby

from opscope.analysis.flow import Flow
from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.hoisting import hoist_shared_work
from opscope.analysis.hierarchy.tree import Group, Item
from opscope.analysis.idioms import Idiom
from opscope.ir import Graph, Node
from opscope.ir.model import ROOT_SCOPE, shared_levels
from opscope.support.phases import phase

_DEEPEST_IN_PLACE = 32

_Chain = tuple[int, ...]
_Links = dict[int, list[int]]
_Run = tuple[int | None, list[Node]]
"""Consecutive ops in one child scope, or (with None) a single op that is in none."""


@phase("grouping")
def group_ops(folding: Folding, idioms: Sequence[Idiom] = (), *, simplify: bool = False) -> Group:
    """Return the main graph's group. Functions that do not open in place end its children."""
    return _Grouper(folding, idioms, nest=True, hoists=simplify).run()


def group_by_function(folding: Folding) -> Group:
    """Return a group for each function and the main graph, side by side, and none for scopes."""
    return _Grouper(folding, (), nest=False, hoists=False).run()


class _Grouper:
    def __init__(self, folding: Folding, idioms: Sequence[Idiom], nest: bool, hoists: bool) -> None:
        self._nest = nest
        self._flow, self._model = folding.flow, folding.model
        self._folding = folding
        self._nodes: dict[int, list[Node]] = {id: [] for id in self._model.graphs}
        # An idiom is grouped as its last op, which stands for the others.
        self._idioms = {idiom.ops[-1].id: idiom for idiom in idioms}
        self._inner = inner = {
            node.id: idiom.ops[-1].id for idiom in idioms for node in idiom.ops[:-1]
        }
        for node in folding.shown:
            if node.id not in inner:
                self._nodes[self._flow.graph_of[node.id].id].append(node)
        self._in_place = _opened_in_place(self._flow)
        if not nest:
            self._in_place = {g.id for g in self._model.graphs.values() if g.kind == "body"}
        self._summarized = folding.summarized
        self._in_place -= self._summarized
        self._chains = self._scope_chains(folding.shown)
        if hoists:
            hoist_shared_work(folding, self._chains)
        for last, idiom in self._idioms.items():
            products = [op for op in idiom.ops if op.meaning.kind.category == "contraction"]
            self._chains[last] = self._shared(products or idiom.ops)
        self._pending: list[tuple[Group, list[Node], int]] = []

    def run(self) -> Group:
        placed = self._in_place | self._summarized
        apart = [graph for graph in self._model.graphs.values() if graph.id not in placed]
        root, *functions = (self._graph_group(graph, "") for graph in apart)
        while self._pending:
            group, nodes, depth = self._pending.pop()
            group.children = [self._item(run) for run in self._runs(nodes, depth)]
        if not self._nest:
            root = Group("scope", ROOT_SCOPE, [root])
        root.children += functions
        return root

    @cached_property
    def _links(self) -> tuple[_Links, _Links]:
        """Each op's producers and users. Only unscoped or interleaved ops need them."""
        return _dependencies(self._folding)

    @cached_property
    def _links_of_idioms(self) -> tuple[_Links, _Links]:
        """The same, where each idiom is its last op."""
        before, after = map(dict, self._links)
        for last, idiom in self._idioms.items():
            before[last] = [id for node in idiom.ops for id in before[node.id]]
        for links in (before, after) if self._inner else ():
            links |= {id: [self._inner.get(other, other) for other in links[id]] for id in links}
        return before, after

    def _graph_group(self, graph: Graph, role: str) -> Group:
        group = self._group_of(self._nodes[graph.id])
        group.kind, group.graph, group.name = "graph", graph, role
        return group

    def _group_of(self, nodes: list[Node]) -> Group:
        """Return a group for the ops' deepest shared scope, which drops single-child levels."""
        chain = self._shared(nodes)
        group = Group("scope", chain[-1] if chain else ROOT_SCOPE)
        self._pending.append((group, nodes, len(chain)))
        return group

    def _shared(self, nodes: list[Node]) -> _Chain:
        return shared_levels([self._chains[node.id] for node in nodes])

    def _item(self, nodes: list[Node]) -> Item:
        if len(nodes) > 1:
            return self._group_of(nodes)
        (node,) = nodes
        if idiom := self._idioms.get(node.id):
            chain = self._chains[node.id]
            return Group(
                "idiom",
                chain[-1] if chain else ROOT_SCOPE,
                [self._with_bodies(op) if op.bodies else op for op in idiom.ops],
                idiom=idiom,
            )
        return self._with_bodies(node) if node.bodies else node

    def _with_bodies(self, node: Node) -> Item:
        if self._in_place.isdisjoint(node.bodies.values()):
            return node
        bodies = [
            self._graph_group(self._model.graphs[id], role)
            for role, id in node.bodies.items()
            if id in self._in_place
        ]
        return Group("op", node.scope or ROOT_SCOPE, [node, *bodies])

    def _runs(self, nodes: list[Node], depth: int) -> list[list[Node]]:
        """Split the ops by child scope. A scope that is left and entered again makes two runs."""

        def child_scope(node: Node) -> int | None:
            chain = self._chains[node.id]
            return chain[depth] if len(chain) > depth else None

        runs: list[_Run] = []
        for scope, members in groupby(nodes, child_scope):
            run = list(members)
            runs += [(None, [node]) for node in run] if scope is None else [(scope, run)]
        scopes = [scope for scope, _ in runs if scope is not None]
        if len(set(scopes)) == len(scopes):
            return [run for _, run in runs]
        # Optimisers interleave independent ops, so first undo the splits that are only that.
        before, after = self._links_of_idioms
        runs = _merge(_merge(runs[::-1], after)[::-1], before)
        position = {node.id: index for index, node in enumerate(nodes)}
        return [sorted(run, key=lambda node: position[node.id]) for _, run in runs]

    def _scope_chains(self, nodes: list[Node]) -> dict[int, _Chain]:
        """Return each op's scopes. One without any takes what its neighbours have in common."""
        chain_of = cache(self._model.scope_chain)
        chains = {node.id: chain_of(node.scope) for node in nodes if node.scope is not None}
        unscoped = [node.id for node in nodes if node.scope is None]
        if not chains or not self._nest:
            return {node.id: () for node in nodes}
        if not unscoped:
            return chains
        (before, after), above, below = self._links, dict(chains), dict(chains)
        graphs, values = self._model.graphs.values(), self._model.values
        last = {values[id].producer for graph in graphs for id in graph.outputs}
        border = {
            graph.id: shared_levels(chains[id] for id in graph.nodes if id in chains)
            for graph in graphs
            if graph.kind != "main"
        }
        graph_of = self._flow.graph_of
        for id in unscoped:
            if known := [other for other in before[id] if other in above]:
                above[id] = above[max(known)]
            elif self._folding.edges[id]:  # it starts from an input
                above[id] = border.get(graph_of[id].id, ())
        for id in reversed(unscoped):
            if known := [other for other in after[id] if other in below]:
                below[id] = below[min(known)]
            elif id in last:
                below[id] = border.get(graph_of[id].id, ())
        for id in unscoped:
            chains[id] = shared_levels(side[id] for side in (above, below) if id in side)
        return chains


def _merge(runs: list[_Run], earlier: _Links) -> list[_Run]:
    """Join each run to the last one it depends on, if that is of the same scope."""
    merged: list[_Run] = []
    run_of: dict[int, int] = {}
    for scope, nodes in runs:
        index = max(
            (run_of[id] for node in nodes for id in earlier[node.id] if id in run_of), default=-1
        )
        if scope is None or index < 0 or merged[index][0] != scope:
            index = len(merged) - 1
            if scope is None or index < 0 or merged[index][0] != scope:
                index += 1
                merged.append((scope, []))
        merged[index][1].extend(nodes)
        run_of |= dict.fromkeys((node.id for node in nodes), index)
    return merged


def _dependencies(folding: Folding) -> tuple[_Links, _Links]:
    """Return each shown op's producers and users in its own graph, counting its bodies' too."""
    flow = folding.flow
    before: _Links = {node.id: [] for node in folding.shown}
    after: _Links = {node.id: [] for node in folding.shown}
    for node in folding.shown:
        for value in folding.arriving(node):
            producer = folding.source(value).producer
            if producer not in before:
                continue
            graph = flow.graph_of[producer]
            user: Node | None = node
            if flow.graph_of[node.id] is not graph:
                user = next((n for n in flow.enclosing(node) if flow.graph_of[n.id] is graph), None)
            if user:
                before[user.id].append(producer)
                after[producer].append(user.id)
    return before, after


def _opened_in_place(flow: Flow) -> set[int]:
    """Return all bodies, and the functions that have one caller and do not lead back to it."""
    host = {
        id: flow.graph_of[callers[0].id].id
        for id, callers in flow.callers.items()
        if len(callers) == 1 and flow.model.graphs[id].kind != "main"
    }
    in_place = set(host)
    visited_from: dict[int, int] = {}
    for start in host:
        id = start
        while id in host and id not in visited_from:
            visited_from[id] = start
            id = host[id]
        if visited_from.get(id) == start:  # a cycle: some function on it must stand alone
            while flow.model.graphs[id].kind != "function":
                id = host[id]
            in_place.discard(id)
    _break_long_chains(in_place, host, flow)
    return in_place


def _break_long_chains(in_place: set[int], host: dict[int, int], flow: Flow) -> None:
    """Let a function that is too many calls deep stand alone, as drawing costs ops × depth."""
    depths: dict[int, int] = {}
    for start in host:
        chain, id = [], start
        while id in in_place and id not in depths:
            chain.append(id)
            id = host[id]
        for id in reversed(chain):
            depths[id] = depths.get(host[id], 0) + 1
            if depths[id] > _DEEPEST_IN_PLACE and flow.model.graphs[id].kind == "function":
                in_place.discard(id)
                depths[id] = 0

"""Finds the ops of a model whose work each op of its optimised form does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold
from opscope.compare.comparison import compare
from opscope.compare.result import Rewrite
from opscope.ir import Model, Node
from opscope.measure.costs import Costs, OpCost
from opscope.measure.names import Names, full_origin
from opscope.readers.common.arguments import shape_of
from opscope.support.errors import OpscopeError

_LONGEST_EPILOGUE = 8
_NAMELESS = -1
"""The anchor of the products whose names do not survive."""


class Unfusing:
    """Follows the diff of the two: its pairs, and within each rewrite the names that survive.

    Args:
        former_names: For an op of the optimised model, the names that its own was made from.
    """

    def __init__(
        self, written: Costs, optimized: Costs, former_names: Mapping[int, tuple[str, ...]]
    ) -> None:
        self._names, self._former_names = Names(written), former_names
        self._flows = written.flow, optimized.flow
        has_origins = any(self._names.of_origin(full_origin(op)) for op in optimized.ops)
        if not (has_origins or _give_the_same(written.flow.model, optimized.flow.model)):
            raise OpscopeError(
                "the optimised model has other outputs than the model; give the one made from it"
            )
        comparison = compare(*self._flows)
        self._ahead_of_time = fold(written.flow).folded
        self._products = products_of(written), products_of(optimized)
        self._views = {op.node.id for op in optimized.ops if op.bytes == 0 and not op.callers}
        self._removed = {node.id for rewrite in comparison.rewrites for node in rewrite.removed}
        self._replaced = {new.id: self._with_epilogue(old, new) for old, new, _ in comparison.pairs}
        self._removed -= {id for ids in self._replaced.values() for id in ids}
        for rewrite in comparison.rewrites:
            self._replaced |= self._split(rewrite)

    def originals(self, op: OpCost) -> list[OpCost]:
        """Return the ops that this one stands for. One that the optimiser only added has none."""
        ids = self._replaced.get(op.node.id, [])
        if alike := self._names.of_origin(origin := full_origin(op)):
            ops = (original for id in ids for original in self._names.of_node(id))
            return [original for original in ops if full_origin(original) == origin] or alike
        if (source := next(self._named(self._former_names.get(op.node.id, ())), None)) is not None:
            chain = self._up_to_a_product(source) if op.node.id in self._products[1] else []
            if not ids or (chain and chain[-1] == source and source not in ids):
                ids = chain or [source]  # the diff cannot tell blocks apart that are alike
        at_run_time = [id for id in ids if id not in self._ahead_of_time]
        if op.node.id not in self._products[1]:  # a product's time is that of the op that does it
            at_run_time = [id for id in at_run_time if id not in self._products[0]] or at_run_time
        return [original for id in at_run_time or ids for original in self._names.of_node(id)]

    def _named(self, names: Iterable[str]) -> Iterator[int]:
        return (op.node.id for name in names for op in self._names.of_name(name))

    def _namesakes(self, new: Node) -> Iterator[int]:
        """Yield the written ops after which this op, or one of its results, is named."""
        results = (self._flows[1].model.values[id].name for id in new.results if id is not None)
        return self._named((new.name, *self._former_names.get(new.id, ()), *results))

    def _up_to_a_product(self, id: int) -> list[int]:
        def is_free(id: int) -> bool:
            is_gone = id in self._removed or id in self._products[0]
            return is_gone and id not in self._ahead_of_time

        return up_to_a_product(self._flows[0], id, self._products[0], is_free)

    def _with_epilogue(self, old: Node, new: Node) -> list[int]:
        """Return a paired op, with the ops after it that the new op's name shows it to include."""
        if old.id in self._products[0]:
            last = next((id for id in self._namesakes(new) if id in self._removed), None)
            if last is not None and (chain := self._up_to_a_product(last))[-1:] == [old.id]:
                return chain
        return [old.id]

    def _split(self, rewrite: Rewrite) -> dict[int, list[int]]:
        """Return the removed ops for each added one. Those around a surviving name go together."""
        removed = [node for node in rewrite.removed if node.id in self._removed]
        own = {node.id for node in removed}
        old: dict[int, int] = {}
        new: dict[int, int] = {}
        for node in (node for node in rewrite.added if node.id not in self._views):
            anchor = next((id for id in self._namesakes(node) if id in own), None)
            if anchor is not None:
                chain = self._up_to_a_product(anchor) if node.id in self._products[1] else []
                is_free = chain and own.issuperset(chain) and old.keys().isdisjoint(chain)
                new[node.id] = old.setdefault(anchor, anchor)
                old |= dict.fromkeys(chain if is_free else (), old[anchor])
        if nameless := self._products[1].intersection(n.id for n in rewrite.added) - new.keys():
            new |= dict.fromkeys(nameless, _NAMELESS)
            old = dict.fromkeys(own & self._products[0], _NAMELESS) | old
        _spread(old, removed, self._flows[0], self._products[0])
        _spread(new, rewrite.added, self._flows[1], self._products[1])
        members = defaultdict(list)
        for node in removed:
            members[old.get(node.id)].append(node.id)
        everything = [node.id for node in removed]
        return {node.id: members.get(new.get(node.id)) or everything for node in rewrite.added}


def products_of(costs: Costs) -> set[int]:
    return {op.node.id for op in costs.ops if op.macs != 0}


def up_to_a_product(
    flow: Flow, id: int, products: set[int], is_free: Callable[[int], bool]
) -> list[int]:
    """Return the ops from this one back to the product whose result it finishes, or none.

    Args:
        is_free: Whether an op on the way may have been fused with this one.
    """
    chain = [id]
    while chain[-1] not in products:
        producers = list(filter(is_free, flow.producers(flow.model.nodes[chain[-1]])))
        if not producers or len(chain) > _LONGEST_EPILOGUE:
            return []
        chain.append(max(producers))
    return chain


def _spread(anchors: dict[int, int], nodes: list[Node], flow: Flow, products: set[int]) -> None:
    """Give each of these ops the anchor of an op that feeds it, or else of one that it feeds.

    A product starts a kernel, so it goes with what it feeds where it can.
    """

    def from_above(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if fed := [id for id in flow.producers(node) if id in anchors]:
                anchors.setdefault(node.id, anchors[max(fed)])

    from_above(node for node in nodes if node.id not in products)
    for node in reversed(nodes):
        users = (user for id in node.results if id is not None for user in flow.users.get(id, ()))
        if feeds := [id for id in users if id in anchors]:
            anchors.setdefault(node.id, anchors[min(feeds)])
    from_above(nodes)


def _give_the_same(a: Model, b: Model) -> bool:
    """Return whether two models have as many outputs, with no fixed size that differs."""
    shapes = ([shape_of(it, id) for id in it.main.outputs] for it in (a, b))
    return len(a.main.outputs) == len(b.main.outputs) and all(
        not (x and y)
        or (
            len(x) == len(y)
            and all(m == n or {type(m), type(n)} != {int} for m, n in zip(x, y, strict=True))
        )
        for x, y in zip(*shapes, strict=True)
    )

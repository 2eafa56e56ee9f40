"""Finds the ops of a model whose work each op of its optimised form does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold
from opscope.compare.comparison import compare
from opscope.compare.result import Rewrite
from opscope.ir import Model, Node
from opscope.ir.kinds import Category
from opscope.ir.op import shape_of
from opscope.measure.costs import Costs, OpCost
from opscope.measure.names import Names, full_origin
from opscope.support.errors import OpscopeError

_LONGEST_EPILOGUE = 8
_REORDERS = ("ReorderInput", "ReorderOutput")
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
        added = {node.id for rewrite in comparison.rewrites for node in rewrite.added}
        self._moves = {
            op.node.id
            for op in optimized.ops
            if op.node.id in added and _only_moves(op, optimized.flow.model)
        }
        self._folded_into = {
            origin: self._with_their_products(self._names.of_origin(origin))
            for origin in {full_origin(op) for op in optimized.ops if op.macs}
        }
        self._renamed = {id(op) for ops in self._folded_into.values() for op in ops if op.macs}

    def originals(self, op: OpCost) -> list[OpCost]:
        """Return the ops that this one stands for. One that the optimiser only added has none."""
        ids = self._replaced.get(op.node.id, [])
        if self._names.of_origin(origin := full_origin(op)):
            return (op.macs and self._folded_into[origin]) or self._of_origin(origin, ids)
        if (source := next(self._named(self._former_names.get(op.node.id, ())), None)) is not None:
            chain = self._up_to_a_product(source) if op.node.id in self._products[1] else []
            if not ids or (chain and chain[-1] == source and source not in ids):
                ids = chain or [source]  # the diff cannot tell blocks apart that are alike
        at_run_time = [id for id in ids if id not in self._ahead_of_time]
        if op.node.id not in self._products[1]:  # a product's time is that of the op that does it
            at_run_time = [id for id in at_run_time if id not in self._products[0]] or at_run_time
        ops = [original for id in at_run_time or ids for original in self._names.of_node(id)]
        if op.node.id in self._moves:  # a change of layout does none of the arithmetic around it
            return [it for it in ops if _only_moves(it, self._flows[0].model)]
        return ops

    def _of_origin(self, origin: str, ids: list[int]) -> list[OpCost]:
        """Return the ops from this origin: those among `ids`, or else all that still have it."""

        def has_it(op: OpCost) -> bool:
            return full_origin(op) == origin and id(op) not in self._renamed

        alike = self._names.of_origin(origin)
        paired = (op for id in ids for op in self._names.of_node(id))
        return list(filter(has_it, paired)) or list(filter(has_it, alike)) or alike

    def _with_their_products(self, ops: list[OpCost]) -> list[OpCost]:
        """Return ops with the products that feed them, or none if they include a product.

        XLA folds a transpose into the dot before it, and gives that dot the transpose's origin.
        """
        if any(op.macs != 0 for op in ops):
            return []
        flow, products = self._flows[0], self._products[0]
        found: dict[int, OpCost] = {}

        def is_free(id: int) -> bool:
            return id in products or _category(flow.model.nodes[id], flow.model) == "movement"

        for op in ops:
            callers = tuple(node.id for node in op.callers)
            for node in up_to_a_product(flow, op.node.id, products, is_free):
                found |= {id(it): it for it in self._names.of_call(node, callers)}
        return list(found.values())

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


def _category(node: Node, model: Model) -> Category | None:
    return "movement" if node.op in _REORDERS else node.meaning.kind.category


def _only_moves(op: OpCost, model: Model) -> bool:
    return _category(op.node, model) in ("movement", "communication") and op.bytes != 0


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
        users = (user.id for user in flow.whole.users_of(node))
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

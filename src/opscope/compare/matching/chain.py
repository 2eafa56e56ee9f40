"""The chain of matchers."""

from collections.abc import Hashable
from functools import partial

from opscope.analysis.flow import Flow
from opscope.compare.matching import ancestry
from opscope.compare.matching.by_names import NameMatcher, pair_leftovers_by_name
from opscope.compare.matching.by_structure import Spreader, pair_equal_cones
from opscope.compare.matching.pairing import Pairing
from opscope.compare.matching.side import Side
from opscope.compare.matching.unique import unique_matches
from opscope.compare.matching.uses import paired_values
from opscope.ir import Graph, Model
from opscope.ir.model import ENTRY_POINT


def match(old: Flow, new: Flow) -> Pairing:
    """Pair the ops of two models. Only ops of the same type are ever paired."""
    pairing = Pairing(old, new)
    spreader = Spreader(pairing)
    names = NameMatcher(pairing)
    names.pair_surely()
    spreader.spread_surely()
    _pair_functions(pairing)
    spreader.spread_surely()
    pair_equal_cones(pairing, spreader, both_ways=True)
    names.pair_doubtful()
    spreader.spread(reach=2)
    spreader.spread(reach=4)
    pair_equal_cones(pairing, spreader, both_ways=False)
    spreader.spread(reach=2)
    _pair_between_rewrites(pairing)
    pair_leftovers_by_name(pairing)
    spreader.spread(reach=2)
    if pairing.same_format:
        _release_outlined_ops(pairing)
    return pairing


def _release_outlined_ops(pairing: Pairing) -> None:
    """Leave ops that went into a new function, as fused ops do, to the rewrite that calls it."""
    surviving = set(pairing.graphs.values())
    for old in list(pairing.matchers):
        new = pairing.forward[old]
        assert isinstance(new, int)
        left, entered = pairing.old.flow.graph_of[old], pairing.new.flow.graph_of[new]
        if entered.id not in surviving and (left.id in pairing.graphs or left.kind == "body"):
            pairing.remove(old)


def _pair_between_rewrites(pairing: Pairing) -> None:
    """Pair ops between two rewrites, which have no paired neighbour but the same ancestry."""
    traced = ancestry.trace(pairing, paired_values(pairing))

    def key(side: Side, its_sources: dict[int, int], id: int) -> Hashable:
        found = next((its_sources[r] for r in side.model.nodes[id].results if r is not None), 0)
        return (found, side.fingerprints[id]) if found else None

    keys = partial(key, pairing.old, traced.old), partial(key, pairing.new, traced.new)
    for old, new in unique_matches(*pairing.free_ops(), *keys):
        pairing.add(old, new, "sources")


def _pair_functions(pairing: Pairing) -> None:
    """Pair the functions that no pair of calls led to, by name or else by the ops they hold."""

    def free(model: Model, paired: set[int]) -> list[Graph]:
        return [g for g in model.graphs.values() if g.kind == "function" and g.id not in paired]

    old_model, new_model = pairing.old.model, pairing.new.model
    for key in _entry_point, _name, _ops:
        olds = free(old_model, set(pairing.graphs))
        news = free(new_model, set(pairing.graphs.values()))
        for old, new in unique_matches(
            olds, news, partial(key, old_model), partial(key, new_model)
        ):
            pairing.pair_graphs(old, new)
    twins: dict[Hashable, list[Graph]] = {}  # with the same ops, so only their order is left
    for new in reversed(free(new_model, set(pairing.graphs.values()))):
        twins.setdefault(_ops(new_model, new), []).append(new)
    for old in free(old_model, set(pairing.graphs)):
        if alike := twins.get(_ops(old_model, old)):
            pairing.pair_graphs(old, alike.pop())


def _entry_point(model: Model, graph: Graph) -> Hashable:
    return dict(graph.details).get(ENTRY_POINT)


def _name(model: Model, graph: Graph) -> Hashable:
    return graph.name


def _ops(model: Model, graph: Graph) -> Hashable:
    return len(graph.inputs), *sorted(model.nodes[id].op for id in graph.nodes)

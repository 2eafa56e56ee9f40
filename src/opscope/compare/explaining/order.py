"""Finds the ops whose order matters though no value connects them, and that changed places.

Ranks that issue their collectives in another order hang, random ops draw from one stream, and
an op means something else on the other side of a switch such as autocast.
"""

from collections.abc import Iterator
from itertools import pairwise

from opscope.analysis.folding.plumbing import is_inert
from opscope.compare.explaining.differences import Difference
from opscope.compare.matching.pairing import Pairing
from opscope.ir import Model, Node
from opscope.ir.order import callees_first
from opscope.ir.traits import Effect
from opscope.readers import registry
from opscope.support.words import quoted


def reorderings(pairing: Pairing) -> dict[int, Difference]:
    """Return a difference for each old op that now runs after one which it ran before."""
    old, new = pairing.old.model, pairing.new.model
    before, after = (registry.of_model(model.format).ordered_effects for model in (old, new))
    ordered = before & after
    effects = _effects(old, ordered)
    found = {}
    for graph in old.graphs.values() if effects else ():
        place = {id: at for at, id in enumerate(graph.nodes)}
        counterpart = new.graphs.get(pairing.graphs.get(graph.id, -1))
        olds = map(pairing.backward.get, counterpart.nodes if counterpart else ())
        now = [id for id in olds if isinstance(id, int) and id in place]
        for first, second in _successors(now, effects):
            if place[first] > place[second]:
                text = f"order: now after {_described(old, old.nodes[first])}, not before"
                found[second] = Difference(text, "wiring")
    return found


def _effects(model: Model, ordered: frozenset[Effect]) -> dict[int, frozenset[Effect]]:
    """Return the ordered effects of each op that has some, also through the graphs it calls."""
    if not any(ordered.intersection(traits.effects) for traits in model.traits.values()):
        return {}
    found: dict[int, frozenset[Effect]] = {}
    of_graphs: dict[int, frozenset[Effect]] = {}
    for graph in callees_first(model):
        for node in map(model.nodes.__getitem__, graph.nodes):
            own = ordered.intersection(model.traits_of(node).effects)
            own = frozenset() if own and is_inert(model, node) else own
            if whole := own.union(*(of_graphs.get(id, ()) for id in node.bodies.values())):
                found[node.id] = whole
                of_graphs[graph.id] = whole.union(of_graphs.get(graph.id, ()))
    return found


def _successors(ops: list[int], effects: dict[int, frozenset[Effect]]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of ops that must stay in this order."""
    for effect in sorted({it for id in ops for it in effects.get(id, ())}):
        yield from pairwise(id for id in ops if effect in effects.get(id, ()))
    for is_reversed in False, True:
        switch = None
        for id in reversed(ops) if is_reversed else ops:
            if switch is not None:
                yield (id, switch) if is_reversed else (switch, id)
            switch = id if "mode" in effects.get(id, ()) else switch


def _described(model: Model, node: Node) -> str:
    operand = next((model.values[id] for id in node.operands if id is not None), None)
    dims = getattr(operand and operand.type, "dims", "")
    return " ".join(
        filter(
            None,
            (
                model.traits_of(node).short_name or node.op,
                node.name and quoted(node.name),
                dims and f"of {dims}",
            ),
        )
    )

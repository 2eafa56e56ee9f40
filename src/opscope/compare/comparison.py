"""From two models to what differs between them."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from opscope.analysis.flow import Flow
from opscope.analysis.signatures import agree, contents
from opscope.compare.explaining.conversions import with_lone_activations_apart
from opscope.compare.explaining.differences import Differ, Difference, changed
from opscope.compare.explaining.ignoring import Ignored
from opscope.compare.explaining.inherited_scopes import inherit_scopes
from opscope.compare.explaining.interface import Interface
from opscope.compare.explaining.operands import Operands
from opscope.compare.explaining.order import reorderings
from opscope.compare.explaining.rewrites import find_rewrites, moved_constants
from opscope.compare.explaining.ripples import Ripples
from opscope.compare.matching import ancestry
from opscope.compare.matching.chain import match
from opscope.compare.matching.layers import corresponding_weights
from opscope.compare.matching.pairing import Pairing
from opscope.compare.matching.uses import Use, paired_values
from opscope.compare.result import Change, Comparison, Pair, Rewrite
from opscope.ir import Graph, Node
from opscope.support.phases import phase
from opscope.support.words import quoted


@phase("comparing")
def compare(old: Flow, new: Flow, ignore: Iterable[str] = ()) -> Comparison:
    """Pair the ops of two models, and explain all that differs, but for the rules in `ignore`."""
    return _Comparer(match(old, new), Ignored(ignore, old.model, new.model)).run()


class _Comparer:
    def __init__(self, pairing: Pairing, ignored: Ignored) -> None:
        self._pairing, self._ignored = pairing, ignored
        self._old, self._new = pairing.old.model, pairing.new.model
        old_flow, new_flow = pairing.old.flow, pairing.new.flow
        self._values = paired_values(pairing)
        layers = {} if pairing.same_format else corresponding_weights(old_flow, new_flow)
        taken = set(self._values.values())
        layers = {old: new for old, new in layers.items() if new not in taken}
        self._ancestry = ancestry.trace(pairing, layers | self._values)
        self._differ = Differ(self._old, self._new, ignored.attribute)
        self._operands = Operands(pairing, self._values, self._ancestry, self._differ)
        self._ripples = Ripples(self._new)
        self._reorderings = reorderings(pairing)
        self._involved = _involved(old_flow).union(self._reorderings), _involved(new_flow)
        self._ignored_count = 0

    def run(self) -> Comparison:
        pairing = self._pairing
        moved = moved_constants(pairing, self._operands.of_literals)
        rewrites = find_rewrites(pairing, self._ancestry, self._operands.rewritten, moved)
        if not pairing.same_format:
            rewrites = with_lone_activations_apart(self._old, self._new, rewrites)
        kept = [rewrite for rewrite in rewrites if not self._ignored.rewrite(rewrite)]
        self._ignored_count += len(rewrites) - len(kept)
        self._follow_uses(rewrites, set(kept))

        graphs = [(self._old.graphs[a], self._new.graphs[b]) for a, b in pairing.graphs.items()]
        border = Interface(pairing, self._differ, self._operands, self._ripples)
        interface = [change for a, b in graphs for change in border.input_changes(a, b)]
        pairs = [
            Pair(self._old.nodes[old], node, pairing.matchers[old])
            for node in pairing.new.flow.order
            if isinstance(old := pairing.backward.get(node.id), int)
        ]
        self._differ.note_unknown_attributes(pair.old for pair in pairs)
        suspects = (pair for pair in pairs if not self._are_plainly_alike(pair.old, pair.new))
        changes = [change for pair in suspects if (change := self._change(pair.old, pair.new))]
        interface += [change for a, b in graphs for change in border.output_changes(a, b)]
        if not (interface or rewrites or changes or self._ignored_count):
            interface = border.consequences  # of nothing, so they are changes of their own

        comparison = Comparison(
            pairing.old.flow,
            pairing.new.flow,
            pairs,
            interface,
            kept,
            changes,
            moved,
            border.renamings,
            self._differ.uncompared,
            self._ignored_count,
        )
        inherit_scopes(comparison)
        return comparison

    def _follow_uses(self, rewrites: list[Rewrite], kept: set[Rewrite]) -> None:
        """Blame each rewrite for the types that it changes, and look through the ignored ones."""
        added = {node.id: rewrite for rewrite in rewrites for node in rewrite.added}
        removed = {node.id: rewrite for rewrite in rewrites for node in rewrite.removed}

        def causes(use: Use) -> list[Rewrite]:
            sides = (added, use.new), (removed, use.old)
            return [made[v.producer] for made, v in sides if v and v.producer in made]

        for use in self._operands.rewritten:
            if not (use.old and use.new and (its_causes := causes(use))):
                continue
            if not agree(use.old.type, use.new.type, strict=self._differ.strict, renaming=True):
                self._ripples.starts_at(use.new.id, its_causes[0])
            if kept.isdisjoint(its_causes):
                self._operands.look_through(use)

    def _are_plainly_alike(self, old: Node, new: Node) -> bool:
        """Return True for most unchanged ops, which spares them the search for differences."""
        before, after = self._pairing.old, self._pairing.new
        if not (
            len(old.results) == len(new.results) == 1
            and before.signatures[old.id] == after.signatures[new.id]
            and old.id not in self._involved[0]
            and new.id not in self._involved[1]
            and self._operands.are_kept(old)
        ):
            return False
        x, y = old.results[0], new.results[0]
        if x is None or y is None:
            return x is y
        a, b = self._old.values[x], self._new.values[y]
        is_alike = (a.type, a.details, a.device) == (b.type, b.details, b.device)
        return is_alike and (bool(old.operands) or contents(a) == contents(b) != "")

    def _change(self, old: Node, new: Node) -> Change | None:
        found = list(self._differences(old, new))
        if not found or not (own := self._ripples.explain(new, found)):
            return None
        change = Change(old, new, [difference.text for difference in own])
        change.weights = {it.text: it.weight for it in own if it.weight is not None}
        if any(difference.kind == "type" for difference in own):
            for id in new.results:
                self._ripples.starts_at(id, change)
        if self._ignored.pair(old, new):
            # What an ignored op reads still decides what the ops after it get.
            change.what = [difference.text for difference in own if difference.kind == "wiring"]
            change.weights = {}
            self._ignored_count += len(change.what) < len(own)
        return change if change.what else None

    def _differences(self, old: Node, new: Node) -> Iterator[Difference]:
        before, after = self._pairing.old, self._pairing.new
        if before.signatures[old.id] != after.signatures[new.id]:
            yield from self._differ.of_ops(old, new)
        yield from self._operands.of_op(old, new)
        seen = before.flow.writes.seen_by.get(old.id, ()), after.flow.writes.seen_by.get(new.id, ())
        if any(seen):
            yield from self._operands.of_writes(*seen)
        if old.id in self._reorderings:
            yield self._reorderings[old.id]
        if len(self._old.graphs) > 1 or len(self._new.graphs) > 1:
            yield from self._of_bodies(old, new)
        yield from self._of_results(old, new)

    def _of_bodies(self, old: Node, new: Node) -> Iterator[Difference]:
        """Yield the differences in the graphs that the op holds, and in the one that holds it."""
        graphs = self._pairing.graphs
        for role in old.bodies | (new.bodies if self._pairing.same_format else {}):
            a, b = old.bodies.get(role, -1), new.bodies.get(role)
            if b is None or graphs.get(a) != b:
                was = self._old.graphs[a].name if a in self._old.graphs else "none"
                now = "none" if b is None else self._new.graphs[b].name
                yield Difference(changed(role, was, now if now != was else f"another {now}"))
        left, entered = (
            self._pairing.old.flow.graph_of[old.id],
            self._pairing.new.flow.graph_of[new.id],
        )
        is_literal = not self._pairing.old.literals.isdisjoint(old.results)
        if (
            self._pairing.same_format
            and not is_literal
            and graphs.get(left.id, entered.id) != entered.id
        ):
            yield Difference(f"moved from {_named(left)} to {_named(entered)}")

    def _of_results(self, old: Node, new: Node) -> Iterator[Difference]:
        given = zip_longest(old.results, new.results)
        if self._pairing.same_format and any((a is None) != (b is None) for a, b in given):
            yield Difference(changed("results", *map(_results_text, (old, new))))
        results = [(id, self._values[id]) for id in old.results if id in self._values]
        for index, (a, b) in enumerate(results):
            before, after = self._old.values[a], self._new.values[b]
            subject = f"result {index} " if len(results) > 1 else ""
            yield from self._differ.of_values(subject, before, after)
            holds_contents = (
                a in self._pairing.old.literals or before.digest or before.data is not None
            )
            if not old.operands and "value" not in old.attributes and holds_contents:
                yield from self._differ.of_contents("value", before, after)


def _involved(flow: Flow) -> set[int]:
    """Return the ops that have more to compare than a signature, operands and results."""
    graphs = [graph for graph in flow.model.graphs.values() if graph.kind != "main"]
    owners = (node.id for callers in flow.callers.values() for node in callers)
    return {*flow.writes.seen_by, *owners, *(id for graph in graphs for id in graph.nodes)}


def _named(graph: Graph) -> str:
    return "the main graph" if graph.kind == "main" else quoted(graph.name or "a body")


def _results_text(node: Node) -> str:
    given = [str(position) for position, id in enumerate(node.results) if id is not None]
    return str(len(given)) if len(given) == len(node.results) else f"only {', '.join(given)}"

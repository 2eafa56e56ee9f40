"""From two models to what differs between them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from opscope.analysis.clutter import LITERAL_KINDS
from opscope.compare import differences, sources
from opscope.compare.differences import Difference
from opscope.compare.ignoring import Ignored
from opscope.compare.matching import match
from opscope.compare.pairing import Pairing
from opscope.compare.result import Change, Comparison, InterfaceChange, Pair, Rewrite
from opscope.compare.rewrites import find_rewrites
from opscope.compare.ripples import Ripples
from opscope.compare.side import Vertex
from opscope.compare.uses import Use, differing_uses, paired_values
from opscope.ir import Graph, Model, Node, Scope, Value
from opscope.words import quoted


def compare(old: Model, new: Model, ignore: Iterable[str] = ()) -> Comparison:
    return _Comparer(match(old, new), Ignored(ignore, old, new)).run()


class _Comparer:
    def __init__(self, pairing: Pairing, ignored: Ignored) -> None:
        self._pairing, self._ignored, self._alike = pairing, ignored, pairing.alike
        self._old, self._new = pairing.old.model, pairing.new.model
        self._values = paired_values(pairing)
        self._new_values = set(self._values.values())
        self._sources = sources.trace(pairing, self._values)
        self._ripples = Ripples(self._new)
        self._uses: dict[Vertex, list[Use]] = {}
        self._rewritten: list[Use] = []
        self._uncompared: set[int] = set()
        for use in differing_uses(pairing, self._values, self._sources):
            if self._is_rewritten(use):
                self._rewritten.append(use)
            if not (self._is_rewritten(use) and use.old and use.new) or use.is_of_constants:
                self._uses.setdefault(use.user, []).append(use)

    def run(self) -> Comparison:
        rewrites = find_rewrites(self._pairing, self._sources, self._rewritten)
        self._blame_rewrites(rewrites)
        graphs = [
            (self._old.graphs[a], self._new.graphs[b]) for a, b in self._pairing.graphs.items()
        ]
        interface = [change for a, b in graphs for change in self._input_changes(a, b)]
        pairs = [
            Pair(self._old.nodes[old], node, self._pairing.matchers[old])
            for node in self._pairing.new.flow.order
            if isinstance(old := self._pairing.backward.get(node.id), int)
        ]
        changes = [change for pair in pairs if (change := self._change(pair.old, pair.new))]
        interface += [change for a, b in graphs for change in self._output_changes(a, b)]

        new = _with_inherited_scopes(self._old, self._new, rewrites)
        kept_rewrites = [rewrite for rewrite in rewrites if not self._ignored.rewrite(rewrite)]
        kept_changes = [c for c in changes if not self._ignored.pair(c.old, c.new)]
        ignored = len(rewrites) + len(changes) - len(kept_rewrites) - len(kept_changes)
        return Comparison(
            self._old,
            new,
            pairs,
            interface,
            kept_rewrites,
            kept_changes,
            len(self._uncompared),
            ignored,
        )

    def _is_rewritten(self, use: Use) -> bool:
        """Whether an unpaired op makes the value on either side."""
        old, new = use.old and use.old.producer, use.new and use.new.producer
        return (isinstance(old, int) and old not in self._pairing.forward) or (
            isinstance(new, int) and new not in self._pairing.backward
        )

    def _blame_rewrites(self, rewrites: list[Rewrite]) -> None:
        added = {node.id: rewrite for rewrite in rewrites for node in rewrite.added}
        removed = {node.id: rewrite for rewrite in rewrites for node in rewrite.removed}
        for _, _, old, new in self._rewritten:
            if old and new and any(differences.of_types("", old.type, new.type, self._alike)):
                makers = added.get(_maker(new)), removed.get(_maker(old))
                self._ripples.starts_at(new.id, next(filter(None, makers)))

    def _input_changes(self, old: Graph, new: Graph) -> Iterator[InterfaceChange]:
        where = "" if old.kind == "main" else f" of {quoted(old.name or 'a body')}"
        for value in map(self._old.values.__getitem__, old.inputs):
            name = f"input {quoted(value.name)}{where}"
            if value.id not in self._values:
                yield InterfaceChange(f"{name} removed")
                continue
            now = self._new.values[self._values[value.id]]
            found = differences.of_inputs(value.type, now.type, self._alike)
            if found and old.kind == "main":  # a body's inputs follow from its op's operands
                change = InterfaceChange(f"{name} {', '.join(d.text for d in found)}")
                self._ripples.starts_at(now.id, change)
                self._ripples.input_resized(found, change)
                yield change
        for id in new.inputs:
            if id not in self._new_values:
                yield InterfaceChange(f"input {quoted(self._new.values[id].name)}{where} added")
        yield from self._reordering("input", old, 0)

    def _output_changes(self, old: Graph, new: Graph) -> Iterator[InterfaceChange]:
        where = "" if old.kind == "main" else f" of {quoted(old.name or 'a body')}"
        for index, id in enumerate(old.outputs):
            value, partner = self._old.values[id], self._pairing.forward.get((old.id, index))
            name = f"output {quoted(value.name)}{where}"
            if not isinstance(partner, tuple):
                yield InterfaceChange(f"{name} removed")
                continue
            found = [
                d
                for use in self._uses.get((old.id, index), ())
                for d in self._of_use(use._replace(role="value"))
            ]
            now = self._new.values[new.outputs[partner[1]]]
            cause = self._ripples.cause_of_type(now.id)
            if old.kind == "main" and not isinstance(cause, InterfaceChange):
                found += differences.of_types("", value.type, now.type, self._alike)
            if found:
                yield InterfaceChange(f"{name} {', '.join(d.text for d in found)}")
        for index, id in enumerate(new.outputs):
            if (new.id, index) not in self._pairing.backward:
                yield InterfaceChange(f"output {quoted(self._new.values[id].name)}{where} added")
        yield from self._reordering("output", old, 1)

    def _reordering(self, noun: str, old: Graph, side: int) -> Iterator[InterfaceChange]:
        pairing, new = self._pairing, self._new.graphs[self._pairing.graphs[old.id]]
        expected = [
            pairing.forward[v] for v in pairing.old.boundary(old)[side] if v in pairing.forward
        ]
        found = [v for v in pairing.new.boundary(new)[side] if v in pairing.backward]
        if expected != found and pairing.ordered and self._alike:
            yield InterfaceChange(f"the {noun}s are in another order")

    def _change(self, old: Node, new: Node) -> Change | None:
        settings = self._old.settings_of(old), self._new.settings_of(new)
        found = list(differences.of_settings(*settings, self._alike, self._ignored.attribute))
        found += differences.of_placement(old, new, self._alike)
        found += self._of_operands(old, new)
        for role, graph in old.bodies.items():
            other = new.bodies.get(role)
            if other is None or self._pairing.graphs.get(graph) != other:
                names = (
                    self._old.graphs[graph].name,
                    "none" if other is None else self._new.graphs[other].name,
                )
                found.append(Difference(differences.changed(role, *names)))
        results = [(id, self._values[id]) for id in old.results if id in self._values]
        for index, (a, b) in enumerate(results):
            before, after = self._old.values[a], self._new.values[b]
            subject = f"result {index} " if len(results) > 1 else ""
            found += differences.of_types(subject, before.type, after.type, self._alike)
            if not old.operands and "value" not in old.attributes:
                found += self._of_contents("value", before, after)
        if not found or not (own := self._ripples.explain(new, found)):
            return None
        change = Change(old, new, [difference.text for difference in own])
        if any(difference.kind == "type" for difference in own):
            for id in new.results:
                self._ripples.starts_at(id, change)
        return change

    def _of_operands(self, old: Node, new: Node) -> Iterator[Difference]:
        uses = self._uses.get(old.id, [])
        mapped = [self._values.get(use.old.id) if use.old else None for use in uses]
        if (
            len(uses) == 2
            and None not in mapped
            and mapped[::-1] == [use.new and use.new.id for use in uses]
        ):
            yield Difference(f"{uses[0].role} and {uses[1].role} are swapped")
        else:
            for use in uses:
                yield from self._of_use(use)
        for position, id in enumerate(old.operands):  # the named weights that it still uses
            if id is None or self._old.values[id].kind != "weight":
                continue
            if (same := self._values.get(id)) is not None and same in new.operands:
                yield from self._of_literals(
                    old.role(position), self._old.values[id], self._new.values[same]
                )

    def _of_use(self, use: Use) -> Iterator[Difference]:
        _, role, old, new = use
        if old and new:
            named = old.id in self._values and new.id in self._new_values
            if use.is_of_constants or (
                old.kind in LITERAL_KINDS and new.kind in LITERAL_KINDS and not named
            ):
                yield from self._of_literals(role, old, new)
                return
            if old.kind == new.kind == "undefined":
                return
        yield Difference(
            differences.changed(role, _source(self._old, old), _source(self._new, new))
        )

    def _of_literals(self, role: str, old: Value, new: Value) -> Iterator[Difference]:
        types = list(differences.of_types(f"{role} ", old.type, new.type, self._alike))
        # A constant's size may follow from an input's; nothing else about a literal ripples.
        yield from (d if d.sizes and old.kind != "weight" else Difference(d.text) for d in types)
        if not types or (old.data is not None and new.data is not None):
            yield from self._of_contents(role, old, new)

    def _of_contents(self, subject: str, old: Value, new: Value) -> Iterator[Difference]:
        known = (old.data is not None and new.data is not None) or (old.digest and new.digest)
        if not known and old.kind == "weight":
            self._uncompared.add(old.id)
        return differences.of_contents(subject, old, new)


def _maker(value: Value) -> int:
    return -1 if value.producer is None else value.producer


def _source(model: Model, value: Value | None) -> str:
    if value is None:
        return "nothing"
    maker = value.kind if value.producer is None else model.nodes[value.producer].op
    return f"{maker} {quoted(value.name)}"


def _with_inherited_scopes(old: Model, new: Model, rewrites: list[Rewrite]) -> Model:
    """Also puts the rescoped ops into the rewrites."""
    scopes, nodes = list(new.scopes), dict(new.nodes)
    children = {(scope.parent, scope.name): index for index, scope in enumerate(scopes) if index}
    for rewrite in rewrites:
        removed = {node.scope for node in rewrite.removed} - {None}
        if not removed or all(node.scope is not None for node in rewrite.added):
            continue
        scope = 0
        for level in old.scope_chain(old.common_scope(removed)):
            name, class_name = old.scopes[level].name, old.scopes[level].class_name
            if (scope, name) not in children:
                children[scope, name] = len(scopes)
                scopes.append(Scope(name, scope, class_name))
            scope = children[scope, name]
        rewrite.added = [replace(n, scope=scope) if n.scope is None else n for n in rewrite.added]
        nodes |= {node.id: node for node in rewrite.added}
    return replace(new, nodes=nodes, scopes=scopes)

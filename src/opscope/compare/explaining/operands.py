"""What differs in the values that a paired op, or an output, takes."""

from collections.abc import Iterable, Iterator

from opscope.compare.explaining.detours import Detours
from opscope.compare.explaining.differences import Differ, Difference, changed
from opscope.compare.matching.ancestry import Ancestry
from opscope.compare.matching.pairing import Pairing
from opscope.compare.matching.side import Side, Vertex
from opscope.compare.matching.uses import Use, differing_uses
from opscope.ir import Node, Value
from opscope.support.words import quoted


class Operands:
    """Sorts the uses of paired ops into those that a rewrite explains and those that changed.

    Args:
        values: The new id of each old value that has a counterpart.
    """

    def __init__(
        self, pairing: Pairing, values: dict[int, int], ancestry: Ancestry, differ: Differ
    ) -> None:
        self._pairing, self._values, self._differ = pairing, values, differ
        self._old, self._new = pairing.old, pairing.new
        self._detours = Detours(pairing, values)
        self.rewritten: list[Use] = []
        """The uses of what unpaired ops make."""
        self.of_literals: list[Use] = []
        """The uses of one literal in place of another."""
        self._changed: dict[Vertex, list[Use]] = {}
        for use in differing_uses(pairing, values, ancestry):
            self._sort(use)

    def _sort(self, use: Use) -> None:
        old, new = use.old, use.new
        are_literals = old and new and old.id in self._old.literals and new.id in self._new.literals
        if are_literals:
            self.of_literals.append(use)
        is_rewritten = self._is_rewritten(use)
        if is_rewritten:
            self.rewritten.append(use)
        if not (is_rewritten and old and new) or are_literals or use.is_of_constants:
            self._add_change(use)
        elif ends := self._detours.other_ends(old, new):
            self._add_change(use._replace(old=ends[0], new=ends[1]))

    def look_through(self, use: Use) -> None:
        """Report a use whose rewrite is ignored, if other values or weights now feed it."""
        if not (use.old and use.new) or any(
            other.role == use.role for other in self._changed.get(use.user, ())
        ):
            return
        if ends := self._detours.other_sources(use.old, use.new):
            self._add_change(use._replace(old=ends[0], new=ends[1]))
        for old, new in self._detours.weights_behind(use.old, use.new):
            self._add_change(use._replace(old=old, new=new))

    def are_kept(self, old: Node) -> bool:
        """Return whether the op takes the same values as before, none of them a weight."""
        return old.id not in self._changed and self._old.weight_keys.keys().isdisjoint(old.operands)

    def of_output(self, output: Vertex, value: int) -> Iterator[Difference]:
        for use in self._changed.get(output, ()):
            yield from self._of_use(use._replace(role="value"))
        if output not in self._changed:
            yield from self._of_kept_weight("value", value)

    def of_op(self, old: Node, new: Node) -> Iterator[Difference]:
        uses = self._changed.get(old.id, [])
        mapped = [self._values.get(use.old.id) if use.old else None for use in uses]
        if (
            len(uses) == 2
            and None not in mapped
            and mapped[0] != mapped[1]
            and mapped[::-1] == [use.new and use.new.id for use in uses]
            and not any(use.is_of_constants for use in uses)
        ):
            yield Difference(f"{uses[0].role} and {uses[1].role} are swapped", "wiring")
        else:
            for use in uses:
                yield from self._of_use(use)
        for position, id in enumerate(old.operands):
            if id in self._old.weight_keys and self._values[id] in new.operands:
                yield from self._of_kept_weight(old.role(position), id)

    def of_writes(
        self, olds: Iterable[int | None], news: Iterable[int | None]
    ) -> Iterator[Difference]:
        """Yield a difference if a reader now comes before a paired write, or after one."""
        forward, backward = self._pairing.forward, self._pairing.backward
        writers = [id for id in olds if id is not None], [id for id in news if id is not None]
        if not (
            all(id in forward for id in writers[0]) and all(id in backward for id in writers[1])
        ):
            return  # a rewrite explains it
        if {forward[id] for id in writers[0]} != set(writers[1]):
            texts = (
                ", ".join(side.model.nodes[id].op for id in ids) or "none"
                for side, ids in zip((self._old, self._new), writers, strict=True)
            )
            before, after = texts
            after = after if after != before else f"another {after}"
            yield Difference(changed("in-place write seen", before, after), "wiring")

    def _add_change(self, use: Use) -> None:
        self._changed.setdefault(use.user, []).append(use)

    def _of_kept_weight(self, role: str, id: int) -> Iterator[Difference]:
        if id in self._old.weight_keys:
            old, new = self._old.model.values[id], self._new.model.values[self._values[id]]
            yield from self._of_literals(role, old, new)

    def _of_use(self, use: Use) -> Iterator[Difference]:
        _, role, old, new = use
        if old and new:
            keys = self._old.weight_keys.get(old.id), self._new.weight_keys.get(new.id)
            are_others = None not in keys and keys[0] != keys[1]
            are_literals = old.id in self._old.literals and new.id in self._new.literals
            if use.is_of_constants or (are_literals and not are_others):
                yield from self._of_literals(role, old, new)
                return
            if old.kind == new.kind == "undefined":
                return
            if old.graph is not None and self._pairing.graphs.get(old.graph, -1) == new.graph:
                return
        yield Difference(changed(role, *self._told_apart(old, new)), "wiring")

    def _of_literals(self, role: str, old: Value, new: Value) -> Iterator[Difference]:
        types = self._differ.of_values(f"{role} ", old, new)
        # A constant's size may follow from an input's; nothing else about a literal ripples.
        yield from (d if d.sizes and old.kind != "weight" else Difference(d.text) for d in types)
        if not types or (old.data is not None and new.data is not None):
            yield from self._differ.of_contents(role, old, new)

    def _is_rewritten(self, use: Use) -> bool:
        """Return whether an unpaired op makes the value on either side."""
        old, new = use.old and use.old.producer, use.new and use.new.producer
        return (isinstance(old, int) and old not in self._pairing.forward) or (
            isinstance(new, int) and new not in self._pairing.backward
        )

    def _told_apart(self, old: Value | None, new: Value | None) -> tuple[str, str]:
        """Describe two values with as little as it takes for the descriptions to differ."""
        before, after = _descriptions(self._old, old), _descriptions(self._new, new)
        pairs = list(zip(before, after, strict=False))
        return next(
            (pair for pair in pairs if pair[0] != pair[1]), (pairs[0][0], f"another {pairs[0][1]}")
        )


def _descriptions(side: Side, value: Value | None) -> Iterator[str]:
    if value is None:
        yield "nothing"
    elif value.producer is None:
        yield f"{value.kind} {quoted(value.name)}"
    else:
        producer = side.model.nodes[value.producer]
        yield f"{producer.op} {quoted(value.name)}"
        weight = side.landmarks.get(producer.id)
        yield f"{producer.op} of {quoted(side.weights[weight].name)}" if weight else producer.op
        yield f"{producer.op} in {quoted(side.model.scope_path(producer.scope))}"

"""Changes to the inputs, outputs and details of paired graphs."""

from collections.abc import Iterator
from dataclasses import replace

from opscope.compare.explaining.differences import Differ, Difference
from opscope.compare.explaining.operands import Operands
from opscope.compare.explaining.ripples import Ripples
from opscope.compare.matching.pairing import Pairing
from opscope.compare.result import InterfaceChange, Renaming
from opscope.ir import Graph, Value
from opscope.support.words import quoted


class Interface:
    def __init__(
        self, pairing: Pairing, differ: Differ, operands: Operands, ripples: Ripples
    ) -> None:
        self._pairing, self._differ = pairing, differ
        self._operands, self._ripples = operands, ripples
        self._old, self._new = pairing.old.model, pairing.new.model
        self.renamings: list[Renaming] = []
        self.consequences: list[InterfaceChange] = []
        """The changes to the inputs of bodies and functions, which their callers mostly explain."""

    def input_changes(self, old: Graph, new: Graph) -> Iterator[InterfaceChange]:
        where, forward = _where(old), self._pairing.forward
        for difference in self._differ.of_details(old.details, new.details):
            yield InterfaceChange((f"{quoted(old.name)} " if where else "") + difference.text)
        olds = [self._old.values[id] for id in old.inputs if (id,) in forward]
        news = [self._new.values[self._pairing.counterpart(value.id)] for value in olds]
        if old.kind == "main":
            found = self._differ.of_inputs(olds, news)
        else:
            found = (self._differ.of_values("", *pair) for pair in zip(olds, news, strict=True))
        paired = {a.id: (b, its) for a, b, its in zip(olds, news, found, strict=True)}

        for value in map(self._old.values.__getitem__, old.inputs):
            if value.id not in paired:
                yield _went("input", value, where)
                continue
            now, differences = paired[value.id]
            self._note_name("input", old, value, now)
            if not differences:
                continue
            change = _changed(f"input {quoted(value.name)}{where}", differences, value, now)
            if old.kind != "main" and all(d.kind == "type" for d in differences):
                self.consequences.append(change)
                continue
            self._ripples.starts_at(now.id, change)
            self._ripples.input_resized(differences, change)
            yield change
        for id in new.inputs:
            if (id,) not in self._pairing.backward:
                yield _came("input", self._new.values[id], where)
        yield from self._reordering("input", old, 0)

    def output_changes(self, old: Graph, new: Graph) -> Iterator[InterfaceChange]:
        where = _where(old)
        for index, id in enumerate(old.outputs):
            value, partner = self._old.values[id], self._pairing.forward.get((old.id, index))
            if not isinstance(partner, tuple):
                yield _went("output", value, where)
                continue
            found = list(self._operands.of_output((old.id, index), id))
            now = self._new.values[new.outputs[partner[1]]]
            self._note_name("output", old, value, now)
            cause = self._ripples.cause_of_type(now.id)
            if old.kind == "main" and not isinstance(cause, InterfaceChange):
                found += self._differ.of_types("", value.type, now.type, id)
            found += self._operands.of_writes(
                [self._pairing.old.flow.writes.at_exit.get(old.id, {}).get(id)],
                [self._pairing.new.flow.writes.at_exit.get(new.id, {}).get(now.id)],
            )
            if found:
                yield _changed(f"output {quoted(value.name)}{where}", found, value, now)
        for index, id in enumerate(new.outputs):
            if (new.id, index) not in self._pairing.backward:
                yield _came("output", self._new.values[id], where)
        yield from self._reordering("output", old, 1)

    def _note_name(self, noun: str, graph: Graph, old: Value, new: Value) -> None:
        are_names = not (old.name.startswith("%") or new.name.startswith("%"))
        if graph.kind == "main" and old.name != new.name and are_names:
            self.renamings.append(Renaming(noun, old.name, new.name))

    def _reordering(self, noun: str, old: Graph, side: int) -> Iterator[InterfaceChange]:
        pairing, new = self._pairing, self._new.graphs[self._pairing.graphs[old.id]]
        expected = [
            pairing.forward[v] for v in pairing.old.boundary(old)[side] if v in pairing.forward
        ]
        found = [v for v in pairing.new.boundary(new)[side] if v in pairing.backward]
        if expected != found and pairing.ordered and pairing.same_format:
            yield InterfaceChange(f"the {noun}s{_where(old)} are in another order")


def _where(graph: Graph) -> str:
    return "" if graph.kind == "main" else f" of {quoted(graph.name or 'a body')}"


def _changed(
    subject: str, differences: list[Difference], old: Value, new: Value
) -> InterfaceChange:
    return InterfaceChange(f"{subject} {', '.join(d.text for d in differences)}", old=old, new=new)


def _came(noun: str, value: Value, where: str) -> InterfaceChange:
    return replace(_came_or_went(noun, value, f"{where} added"), new=value)


def _went(noun: str, value: Value, where: str) -> InterfaceChange:
    return replace(_came_or_went(noun, value, f"{where} removed"), old=value)


def _came_or_went(noun: str, value: Value, ending: str) -> InterfaceChange:
    what = f"{noun} {quoted(value.name)}{ending}"
    return InterfaceChange(what, alike=(noun, ending), name=value.name)

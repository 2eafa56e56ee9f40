"""A model's main graph as a run sees it: each op with its bodies is one step."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from opscope.analysis.flow import Flow
from opscope.analysis.flow.view import View
from opscope.ir import Node, TensorType
from opscope.ir.dtypes import bits_of
from opscope.ir.kinds import Kind, kind_named
from opscope.running.closeness import FLOAT64, Precision

RANDOM = "random", True
"""The detail of an op that drew random numbers, where its type alone does not tell."""
GRADIENT = ".grad"
"""How the name of an output ends that is a gradient."""
BACKWARD_OF = "the backward of "
"""How the instance name of an op starts that computes a gradient."""


class Wiring(View):
    """The steps of a run in order, and the values that pass between them. Literals are no steps."""

    def __init__(self, flow: Flow, computes_in: Precision = FLOAT64) -> None:
        self.flow, self.model, self.computes_in = flow, flow.model, computes_in
        """The coarsest format that the runtime computes in, whatever the dtypes say."""
        main = self.model.main
        self.inputs, self.outputs = main.inputs, main.outputs
        on_top = set(main.nodes)
        ops = [op for op in flow.order if op.id in on_top and not self._is_literal(op)]
        super().__init__(ops, self._needs_of)
        self.passed = {*self.inputs, *self.producer}
        self.needs = {op.id: [id for id in self.taken(op) if id in self.passed] for op in ops}

    def taken(self, op: Node) -> list[int]:
        """Return all that an op and its bodies read, once each."""
        read = [id for inner in self.within(op) for id in inner.operands]
        read += (
            id for it in self.within(op) for body in self.flow.bodies(it) for id in body.outputs
        )
        return [id for id in dict.fromkeys(read) if id is not None]

    def kind(self, op: Node) -> Kind:
        return kind_named(self.model.traits_of(op).kind)

    def name(self, value: int) -> str:
        return self.model.values[value].name

    def literals(self, ops: Iterable[Node]) -> set[int]:
        """Return the weights and constants that these ops read."""
        read = (id for op in ops for id in self.taken(op) if id not in self.passed)
        return {id for id in read if self.model.values[id].kind in ("weight", "constant")}

    def bytes_of(self, value: int) -> int:
        type = self.model.values[value].type
        return (
            (type.size or 0) * bits_of(type.dtype or "") // 8 if isinstance(type, TensorType) else 0
        )

    def behind(self, values: Iterable[int]) -> list[Node]:
        """Return the ops that these values depend on, in order."""
        return self.in_order(self.upstream(values))

    @cached_property
    def elements(self) -> int:
        """How many elements the weights and the values of known sizes have together."""
        types = (value.type for value in self.model.values.values())
        return sum(it.size or 0 for it in types if isinstance(it, TensorType))

    @cached_property
    def varying(self) -> set[int]:
        """The values that depend on the numbers in the inputs, or on chance."""
        varying = set(self.inputs)
        for op in self.ops:
            is_fed = self.kind(op) is not Kind.SHAPE and not varying.isdisjoint(self.needs[op.id])
            if is_fed or op.id in self.random:
                varying.update(results(op))
        return varying

    @cached_property
    def from_literals(self) -> set[int]:
        """The values that are computed from weights and constants alone."""
        found: set[int] = set()
        for op in self.ops:
            if found.issuperset(self.needs[op.id]) and op.id not in self.random:
                found.update(results(op))
        return found

    @cached_property
    def left_to_chance(self) -> set[int]:
        """The values that depend on random numbers."""
        found: set[int] = set()
        for op in self.ops if self.random else ():
            if op.id in self.random or not found.isdisjoint(self.needs[op.id]):
                found.update(results(op))
        return found

    @cached_property
    def random(self) -> set[int]:
        """The ops that draw random numbers."""
        return {op.id for op in self.ops if any(map(self._is_random, self.within(op)))}

    def _needs_of(self, op: Node) -> list[int]:
        return self.needs[op.id]

    def _is_literal(self, op: Node) -> bool:
        return not op.operands and self.kind(op) is Kind.CONSTANT

    def _is_random(self, op: Node) -> bool:
        traits = self.model.traits_of(op)
        if "random" not in traits.effects:
            return RANDOM in op.details
        given = {op.role(at): id for at, id in enumerate(op.operands) if id is not None}
        return not traits.inert_when or any(
            role in given and self.model.values[given[role]].data != (inert,)
            for role, inert in traits.inert_when
        )

    def within(self, op: Node) -> Iterator[Node]:
        """Yield an op, and those in its bodies and in the functions that it calls."""
        found, entered = [op], set()
        for node in found:
            yield node
            for body in self.flow.bodies(node):
                if body.id not in entered:
                    entered.add(body.id)
                    found += map(self.model.nodes.__getitem__, body.nodes)


def results(op: Node) -> list[int]:
    return [id for id in op.results if id is not None]


def border_of(wiring: Wiring, ops: list[Node]) -> list[int]:
    """Return the values that these ops need, and that none of them makes."""
    made = {id for op in ops for id in op.results}
    return [*dict.fromkeys(id for op in ops for id in wiring.needs[op.id] if id not in made)]

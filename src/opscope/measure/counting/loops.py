"""How often a loop runs, where constants or shapes say so."""

from collections.abc import Sequence

from msgspec.structs import replace

from opscope.ir import Graph, Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known, shape_of

_LONGEST_CHAIN = 8
_NO_LIMIT = 2**31 - 1


def trip_count(model: Model, loop: Node) -> int | None:
    """Return how often the body of a loop or a scan runs, or None if that depends on data."""
    if type(stated := loop.meaning.arguments.get("trips")) is int:
        return stated
    if "sliced" in loop.meaning.arguments and "trips" not in loop.meaning.arguments:
        return if_known(lambda: _slices(Op.of(model, loop)))
    bodies = {role: model.graphs[id] for role, id in loop.bodies.items()}
    for role, count in loop.meaning.arguments.get("invariants", {}).items():
        if role in bodies:  # what is left lines up with what the body returns
            bodies[role] = replace(bodies[role], inputs=bodies[role].inputs[count:])
            loop = replace(loop, operands=loop.operands[count:])
    reader = _Reader(model)
    if loop.meaning.kind is Kind.SCAN:
        return reader.scanned_length(loop, next(iter(bodies.values())))
    if "body" not in bodies:
        return None
    if conditions := [graph for role, graph in bodies.items() if role != "body"]:
        return reader.counted_while(loop, conditions[0], bodies["body"])
    return reader.counted_for(loop, bodies["body"])


def _slices(loop: Op) -> int | None:
    """Return into how many parts a loop cuts an operand. A bound of -1 is the axis's end."""
    size, (start, end, step) = loop.shape("sliced")[loop.get("axes")], loop.integers("span")
    if type(size) is not int:
        return None
    first, last = (bound + size + 1 if bound < 0 else bound for bound in (start, end))
    return abs(last - first) // step


class _Reader:
    def __init__(self, model: Model) -> None:
        self._model = model

    def scanned_length(self, scan: Node, body: Graph) -> int | None:
        """Return the size of the axis that an operand has and the body's input for it lacks."""
        for operand, input in zip(reversed(scan.operands), reversed(body.inputs), strict=False):
            whole, part = (shape_of(self._model, id) for id in (operand, input))
            if whole is not None and part is not None and len(whole) == len(part) + 1:
                differs = (size for size, same in zip(whole, part, strict=False) if size != same)
                length = next(differs, whole[-1])
                return length if isinstance(length, int) else None
        return None

    def counted_for(self, loop: Node, body: Graph) -> int | None:
        """Return the trips of a loop that takes its bounds, or a count and a flag, as operands."""
        match [True if id is None else self._constant(id) for id in loop.operands[:3]]:
            case [int(count), True, *_] if type(count) is int and body.outputs:
                flag = self._origin(body.outputs[0])
                goes_on = flag in body.inputs[1:2] or self._constant(flag) is True
                return max(count, 0) if goes_on and count < _NO_LIMIT else None
            case [start, stop, step]:
                return _length_of_range(start, stop, step)
        return None

    def counted_while(self, loop: Node, condition: Graph, body: Graph) -> int | None:
        """Return the trips of a loop whose counter goes up in fixed steps to a fixed bound."""
        test = self._origin_op(condition.outputs[0]) if condition.outputs else None
        if not (test and test.operands and test.meaning.arguments.get("test") == "<"):
            return None
        initial, returned = self._items(loop.operands), self._items(body.outputs)
        slot = self._slot(test.operands[0], condition)
        if slot is None or slot >= min(len(initial), len(returned)):
            return None
        advance = self._origin_op(returned[slot])
        if not (advance and advance.operands and advance.meaning.kind is Kind.ADD):
            return None
        if self._slot(advance.operands[0], body) != slot:
            return None

        def second_operand(node: Node, graph: Graph) -> object:
            if len(node.operands) < 2:
                return node.meaning.arguments.get("other")
            at = self._slot(node.operands[1], graph)
            if at is None or at >= len(initial):
                return self._constant(node.operands[1])
            is_fixed = at >= len(returned) or self._slot(returned[at], body) == at
            return self._constant(initial[at]) if is_fixed else None

        stop, step = second_operand(test, condition), second_operand(advance, body)
        return _length_of_range(self._constant(initial[slot]), stop, step)

    def _producer(self, value: int | None) -> Node | None:
        id = None if value is None else self._model.values[value].producer
        return None if id is None else self._model.nodes[id]

    def _origin(self, value: int | None) -> int | None:
        """Return the value of which this one is only a copy."""
        for _ in range(_LONGEST_CHAIN):
            producer = self._producer(value)
            if not (
                producer
                and len(producer.operands) == 1
                and producer.meaning.kind in (Kind.IDENTITY, Kind.COPY)
            ):
                break
            value = producer.operands[0]
        return value

    def _origin_op(self, value: int | None) -> Node | None:
        return self._producer(self._origin(value))

    def _constant(self, value: int | None) -> object:
        origin = self._origin(value)
        data = None if origin is None else self._model.values[origin].data
        return data[0] if data and len(data) == 1 else None

    def _items(self, values: Sequence[int | None]) -> Sequence[int | None]:
        """Return what a loop carries, also where that is packed into one tuple."""
        producer = self._origin_op(values[0]) if len(values) == 1 else None
        return producer.operands if producer and producer.meaning.kind is Kind.TUPLE else values

    def _slot(self, value: int | None, graph: Graph) -> int | None:
        """Return which of the carried values this one is, inside one of the loop's graphs."""
        if (origin := self._origin(value)) in graph.inputs:
            return graph.inputs.index(origin)
        producer = self._producer(origin)
        if (
            producer
            and producer.meaning.kind is Kind.TUPLE_ITEM
            and [*producer.operands[:1]] == graph.inputs
        ):
            return if_known(lambda: Op.of(self._model, producer).integers("index")[0])
        return None


def _length_of_range(start: object, stop: object, step: object) -> int | None:
    if type(start) is int and type(stop) is int and type(step) is int and step > 0:
        return max(0, -((start - stop) // step))
    return None

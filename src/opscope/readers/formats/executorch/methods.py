"""A method's instructions as ops. Its jumps become the conditionals and loops that they were."""

from collections.abc import Iterable, Iterator

from opscope.ir import Importer
from opscope.ir.nesting import Walk, run_nested
from opscope.readers.formats.executorch import kernels
from opscope.readers.formats.executorch.delegates import Delegates
from opscope.readers.formats.executorch.operands import PORTABLE, Operands
from opscope.readers.formats.executorch.records import (
    Call,
    Delegate,
    Jump,
    Method,
    Move,
    Tensor,
    members,
)
from opscope.readers.formats.executorch.storage import Storage
from opscope.readers.formats.torch import calls, ops

LOOP, JUMP = "loop", "jump_if_false"


class MethodReader:
    def __init__(
        self,
        method: Method,
        storage: Storage,
        catalog: ops.Catalog,
        delegates: Delegates,
        root: Importer,
    ) -> None:
        self._method, self._steps, self._root = method, method.instructions, root
        self._catalog, self._delegates = catalog, delegates
        self._operands = Operands(method, root, storage)
        self._loop_ends = {
            step.target: index
            for index, step in enumerate(self._steps)
            if isinstance(step, Jump) and step.target <= index
        }

    def run(self) -> dict[str, object]:
        """Add the inputs, ops and outputs, and return the details that they give the graph."""
        method, root, operands = self._method, self._root, self._operands
        for number in method.inputs:
            name = root.input(operands.write(root, number), operands.type(number))
            if not isinstance(value := method.values[number], Tensor):
                root.describe_value(name, details={"value": value})  # the runtime takes no other
        run_nested(self._add(root, 0, len(self._steps)))
        returned = [operands.argument(root, number) for number in method.outputs]
        return method.details | calls.add_outputs(root, returned)

    def _add(self, graph: Importer, index: int, end: int) -> Walk:
        while index < end:
            step, following = self._steps[index], index + 1
            if (last := self._loop_ends.pop(index, end)) < end:
                yield from self._add_loop(graph, index, last)
                following = last + 1
            elif isinstance(step, Jump) and (after := self._end_of_branches(index, step, end)):
                yield from self._add_branches(graph, index, step, after)
                following = after
            elif isinstance(step, Jump):
                condition, by = self._operands.read(graph, step.condition), step.target - index
                graph.op(JUMP, [condition], [], attributes={"by": by}, **PORTABLE)
            elif isinstance(step, Move):
                self._operands.alias(step.target, self._operands.read(graph, step.origin))
            elif step and isinstance(step.callee, Delegate):
                self._delegates.add(graph, step, index, self._method.values, self._operands)
            elif step and isinstance(step.callee, kernels.Kernel):
                self._add_kernel(graph, step, step.callee)
            index = following

    def _add_kernel(self, graph: Importer, step: Call, kernel: kernels.Kernel) -> None:
        operands, schema = self._operands, self._catalog.schema(kernel.op)
        roles = kernels.names(kernel.op, len(step.arguments))
        given = [
            (role, kernels.spelled(role, operands.argument(graph, number, role)))
            for role, number in zip(roles, step.arguments, strict=True)
        ]
        calls.sort_arguments(kernel.op, given, schema).add_to(
            graph,
            self._catalog,
            [operands.write(graph, number, kernel.op) for number in step.results],
            # A custom op that takes a mutable buffer, such as a cache, may well write it.
            returns=not any(map(operands.is_state, step.arguments)),
            type=list(map(operands.type, step.results)),
            source=step.source,
            instance=kernel.name,
            **PORTABLE,
        )

    def _end_of_branches(self, index: int, jump: Jump, end: int) -> int:
        """Return where a conditional ends, or 0. Its first branch always jumps over the second."""
        skip = self._steps[jump.target - 1] if index + 1 < jump.target <= end else None
        if not (isinstance(skip, Jump) and self._operands.is_literal(skip.condition)):
            return 0
        is_taken = self._method.values[skip.condition] is False
        return skip.target if is_taken and jump.target <= skip.target <= end else 0

    def _add_branches(self, graph: Importer, index: int, jump: Jump, end: int) -> Walk:
        operands = self._operands
        condition = operands.read(graph, jump.condition)
        spans = {"then": (index + 1, jump.target - 1), "else": (jump.target, end)}
        first, second = (dict.fromkeys(self._moved_to(*span)) for span in spans.values())
        results = [number for number in first if number in second]
        bodies = {role: graph.body(role) for role in spans}
        for role, body in bodies.items():
            yield self._add(body, *spans[role])
            body.output(*(operands.read(body, number) for number in results))
        self._add_control(graph, "higher_order.cond", [condition], results, bodies)

    def _add_loop(self, graph: Importer, start: int, last: int) -> Walk:
        """Add a loop that runs until its body's last output is true."""
        operands, jump = self._operands, self._steps[last]
        assert isinstance(jump, Jump)
        carried, body = self._carried(start, last), graph.body("body")
        initial = [operands.read(graph, number) for number in carried]
        for number in carried:
            body.input(operands.write(body, number), operands.type(number))
        yield self._add(body, start, last)
        body.output(*(operands.read(body, number) for number in (*carried, jump.condition)))
        self._add_control(graph, LOOP, initial, carried, {"body": body})

    def _add_control(
        self,
        graph: Importer,
        op: str,
        given: Iterable[str],
        made: list[int],
        bodies: dict[str, Importer],
    ) -> None:
        results = [self._operands.write(graph, number, op) for number in made]
        types = list(map(self._operands.type, made))
        graph.op(op, list(given), results, type=types, bodies=bodies, **PORTABLE)

    def _moved_to(self, start: int, end: int) -> Iterator[int]:
        return (step.target for step in self._steps[start:end] if isinstance(step, Move))

    def _carried(self, start: int, end: int) -> list[int]:
        """Return the values that a loop reads before it writes them."""
        read: dict[int, None] = {}
        written: set[int] = set()
        for step in self._steps[start:end]:
            if isinstance(step, Call):
                taken = (it for n in step.arguments for it in members(self._method.values, n))
                read |= {number: None for number in taken if number not in written}
                written.update(step.results)
        return [number for number in read if number in written]

"""Defines each of a method's values in the model when an instruction first reads it."""

from typing import Any

from opscope.ir import Importer, ScalarType, Type
from opscope.readers.common import tensors
from opscope.readers.formats.executorch import kernels
from opscope.readers.formats.executorch.records import Call, Items, Method, Move, Tensor, members
from opscope.readers.formats.executorch.storage import Storage
from opscope.readers.formats.torch import calls, ops
from opscope.readers.formats.torch.ops.meanings import split

PORTABLE: dict[str, Any] = {"device": "portable", "scope": ""}
"""The fields of the ops that no backend has taken."""

_FILL_THEIR_FIRST = ("aten.copy_.default", kernels.COPY_INDEX)


class Operands:
    """The values of one method, which go by their numbers.

    A view of a static tensor has no instruction. It is a value that nothing writes, and it shows
    the *owner* of its address in the plan of memory: the tensor that was written there last.
    """

    def __init__(self, method: Method, root: Importer, storage: Storage) -> None:
        self._values, self._root, self._storage = method.values, root, storage
        self._ends = {number: f"output_{at}" for at, number in enumerate(method.outputs)}
        self._ends |= {number: f"input_{at}" for at, number in enumerate(method.inputs)}
        self._names: dict[int, str] = {}
        self._implied: set[tuple[Importer, int]] = set()
        inputs = set(method.inputs)
        self._variable, self._filled = set(inputs), set[int]()
        self._last_readers: dict[int, int] = {}
        for index, step in enumerate(method.instructions):
            if isinstance(step, Move):
                self._variable.add(step.target)
            elif isinstance(step, Call):
                self._variable.update(step.results)
                for argument in step.arguments:
                    self._last_readers |= dict.fromkeys(members(self._values, argument), index)
                if isinstance(step.callee, kernels.Kernel) and step.callee.op in _FILL_THEIR_FIRST:
                    self._filled.update(step.arguments[:1])
        self._owners: dict[tuple[int, int] | None, int] = {}
        self._unread: set[int] = set()
        self._state: set[int] = set()
        """The mutable buffers, and the views of them."""
        for number in range(max(method.inputs, default=0)):  # buffers come before the inputs
            if number not in inputs and self._occupy(number):
                self._state.add(number)

    def type(self, number: int) -> Type:
        value = self._values[number]
        return value.type if isinstance(value, Tensor) else ScalarType(type(value).__name__)

    def is_literal(self, number: int) -> bool:
        return number not in self._variable and not isinstance(self._values[number], Tensor | Items)

    def is_state(self, number: int) -> bool:
        return number in self._state

    def argument(self, graph: Importer, number: int | None, role: str = "") -> Any:
        """Return a value as `calls.sort_arguments` takes it. No list holds another."""
        if number is None or self.is_literal(number):
            return None if number is None else self._values[number]
        if isinstance(value := self._values[number], Items):
            return [self.argument(graph, item) for item in value.numbers]
        return calls.Use(self.read(graph, number, role))

    def read(self, graph: Importer, number: int, role: str = "") -> str:
        """Return the name of a value, and define it if nothing has."""
        self._unread.discard(number)
        if number in self._names:
            return self._names[number]
        if not isinstance(value := self._values[number], Tensor):  # such as a loop's counter
            literal = None if isinstance(value, Items) else value
            return self._root.constant(self.write(self._root, number), literal, self.type(number))
        owner = self._owners.get(value.address, number)
        is_fresh = number in self._filled and owner not in self._state and not value.stored
        if is_fresh or value.type.size == 0:
            return self._add_implied(graph, number, "aten.empty.memory_format", [])
        if owner == number:
            return self._add_stored(number, role)
        self._unread.discard(owner)
        base = self._names.get(owner) or self._add_stored(owner, role)
        if owner in self._state:
            self._state.add(number)
        op = kernels.VIEW if self._fits(number, owner) else "overlap"
        return self._add_implied(graph, number, op, [base])

    def write(self, graph: Importer, number: int, maker: str = "value") -> str:
        """Return the name for new contents of a value."""
        self.alias(number, name := self._own_name(number, maker))
        if isinstance(value := self._values[number], Tensor) and value.details:
            graph.describe_value(name, details=value.details)
        return name

    def alias(self, number: int, name: str) -> None:
        """Let a value stand for the one of this name from here on."""
        self._occupy(number)
        self._unread.add(number)
        self._names[number] = name

    def first_result(self, numbers: list[int], index: int) -> int:
        """Return where the results start among a delegate's arguments, which nothing marks.

        They are the last ones, and have consecutive numbers and no contents yet. `index` is
        the place of the call among the instructions.
        """
        first = max(len(numbers) - 1, 0)
        while first and numbers[first - 1] == numbers[first] - 1:
            if self._has_contents(numbers[first - 1], index):
                break
            first -= 1
        return first

    def _own_name(self, number: int, maker: str) -> str:
        return self._ends.get(number) or f"{split(maker)[1]}_{number}"

    def _has_contents(self, number: int, index: int) -> bool:
        value = self._values[number]
        if number in self._names or not isinstance(value, Tensor) or value.stored:
            return True
        if (owner := self._owners.get(value.address)) is None or not self._fits(number, owner):
            return False
        # A result may take the address of a tensor that is no longer needed.
        is_read_later = self._last_readers.get(owner, -1) >= index
        return is_read_later or owner in self._unread or owner in self._state

    def _fits(self, view: int, base: int) -> bool:
        a, b = self._values[view].type, self._values[base].type
        return (a.dtype, a.size) == (b.dtype, b.size)

    def _occupy(self, number: int) -> bool:
        """Make a value the owner of its address, and return whether it has one."""
        value = self._values[number]
        if has_one := isinstance(value, Tensor) and bool(value.address and value.type.size != 0):
            self._owners[value.address] = number
        return has_one

    def _add_implied(self, graph: Importer, number: int, op: str, operands: list[str]) -> str:
        """Add an op that has no instruction, once for each graph that needs its result."""
        type, name = self._values[number].type, self._own_name(number, op)
        if (graph, number) not in self._implied:
            self._implied.add((graph, number))
            roles, size = ["self"] if operands else [], {"size": type.shape}
            graph.op(op, operands, name, type=type, roles=roles, attributes=size, **PORTABLE)
        return name

    def _add_stored(self, number: int, role: str) -> str:
        """Add a constant, or a buffer that keeps its contents from one run to the next."""
        name, tensor = self.write(self._root, number), self._values[number]
        details = dict(tensor.details)
        if tensor.stored:
            contents = self._storage.contents(tensor.stored, tensor.type)
        else:  # the file has no contents for it, so a diff misses none
            contents = tensors.Contents(digest="uninitialised")
        if is_mutable := bool(tensor.address or not tensor.stored):
            self._state.add(number)
            details["mutable"] = True
        if is_mutable or ops.is_buffer(tensor.name or role):
            details |= calls.BUFFER
        if is_mutable or tensors.is_weight(tensor.type):
            self._root.weight(name, tensor.type, value=contents.data)
        else:
            self._root.constant(name, contents.data, tensor.type)
        self._root.describe_value(name, label=tensor.name, digest=contents.digest, details=details)
        return name

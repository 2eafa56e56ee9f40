"""A program's methods as plain records. All faults in their structure are found here."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

from opscope.ir import TensorType
from opscope.ir.dtypes import bits_of
from opscope.ir.literals import as_float
from opscope.readers.common.flatbuffer_schema import Record, fingerprint, item_of
from opscope.readers.formats.executorch import kernels, schema
from opscope.readers.formats.executorch.storage import Storage, Stored
from opscope.readers.formats.torch.programs import nesting_details
from opscope.support import limits
from opscope.support.words import quoted

AT_MOST = "sizes are upper bounds"
"""The details of a type whose sizes may be smaller when the program runs."""

_STATIC, _BOUNDED = 0, 1
_LISTS_OF_VALUES = ("IntList", "TensorList", "OptionalTensorList")
_LONGEST_SPEC = 80
_MOST_AXES = 256


class Tensor(NamedTuple):
    type: TensorType
    name: str
    address: tuple[int, int] | None
    """Its arena and its offset in the plan of memory. A constant has none."""
    stored: Stored | None
    dim_order: list[int]
    details: dict[str, Any]


class Items(NamedTuple):
    """A list of other values, by their numbers. None is an omitted one."""

    numbers: list[int | None]


class Delegate(NamedTuple):
    backend: str
    blob: Stored
    specs: dict[str, str]


class Call(NamedTuple):
    """A call of a kernel or a delegate, with values by their numbers."""

    callee: kernels.Kernel | Delegate
    arguments: list[int]
    """Those of a delegate end with its results."""
    results: list[int]
    source: str


class Move(NamedTuple):
    origin: int
    target: int


class Jump(NamedTuple):
    """Goes on at another instruction if a value is false."""

    condition: int
    target: int


Instruction = Call | Move | Jump | None
"""One that only frees memory is None."""


class Method(NamedTuple):
    name: str
    values: list[Any]
    """Each is a `Tensor`, `Items` or a literal."""
    inputs: list[int]
    outputs: list[int]
    instructions: list[Instruction]
    details: dict[str, str]


def members(values: Sequence[Any], number: int) -> list[int]:
    """Return the numbers of the values in a list, or else that of the value itself."""
    value = values[number]
    return [it for it in value.numbers if it is not None] if type(value) is Items else [number]


class Decoder:
    """Reads methods. A damaged one fails as `structure.expecting` expects."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._place = storage, ""
        self._value_tally, self._edge_tally = map(limits.Tally, (limits.VALUES, limits.EDGES))
        self.unread: dict[str, None] = {}
        """The fields and the kinds of table that are newer than the schema."""

    def methods(self) -> list[Method]:
        if not (plans := self._checked(self._storage.program)["execution_plan"]):
            raise ValueError("it has no method")
        try:
            return [self._method(self._checked(plan)) for plan in plans]
        except ValueError as error:
            raise ValueError(f"{self._place}: {error}") from None

    def _method(self, plan: Record) -> Method:
        name = self._place = quoted(plan["name"])
        self._value_tally.add(count := plan.count("values"))
        values = []
        for number, stored in enumerate(plan["values"]):
            self._place = f"{name}, value {number}"
            values.append(self._value(self._chosen(stored, "val", "KernelTypes"), count))
        self._place = name
        if any(
            type(values[it]) is Items for number in range(count) for it in members(values, number)
        ):
            raise ValueError("a list holds a list")
        callees = {
            "KernelCall": [kernels.named(it["name"], it["overload"]) for it in plan["operators"]],
            "DelegateCall": [self._delegate(self._checked(it)) for it in plan["delegates"]],
        }
        inputs, outputs = (self._numbers(plan[end], count) for end in ("inputs", "outputs"))
        instructions: list[Instruction] = []
        for chain in map(self._checked, plan["chains"]):
            self._edge_tally.add(chain.count("instructions"))
            first, listed, stacks = len(instructions), chain["instructions"], chain["stacktrace"]
            for index, stored in enumerate(listed):
                self._place = f"{name}, instruction {first + index}"
                frames = stacks[index]["items"][-1:] if len(stacks) == len(listed) else []
                source = "".join(f"{it['filename']}:{it['lineno']}" for it in frames)
                chosen = self._chosen(stored, "instr_args", "InstructionArguments")
                instructions.append(self._instruction(chosen, values, callees, first, source))
        return Method(plan["name"], values, inputs, outputs, instructions, _nesting(plan))

    def _instruction(
        self, stored: Record, values: list[Any], callees: dict[str, Any], first: int, source: str
    ) -> Instruction:
        match stored.name:
            case "FreeCall":
                return None
            case "MoveCall":
                return Move(*self._numbers([stored["move_from"], stored["move_to"]], len(values)))
            case "JumpFalseCall":
                (condition,) = self._numbers([stored["cond_value_index"]], len(values))
                return Jump(condition, first + stored["destination_instruction"])
            case "KernelCall":
                callee = item_of(callees[stored.name], stored["op_index"], "operator")
            case "DelegateCall":
                callee = item_of(callees[stored.name], stored["delegate_index"], "delegate")
            case unknown:
                return Call(kernels.Kernel(unknown, unknown), [], [], source)
        given = self._numbers(stored["args"], len(values))
        self._edge_tally.add(sum(len(members(values, it)) for it in given))
        if isinstance(callee, Delegate) or not given:
            return Call(callee, [it for one in given for it in members(values, one)], [], source)
        if callee.op == kernels.COPY_INDEX:  # the one kernel whose result is not listed
            return Call(callee, given, given[:1], source)
        *arguments, returned = given
        results = members(values, returned)
        # An out variant lists its results before that too, one by one or as a list.
        if callee.is_out and arguments and members(values, arguments[-1]) == results:
            arguments.pop()
        elif callee.is_out and results and arguments[-len(results) :] == results:
            del arguments[-len(results) :]
        return Call(callee, arguments, results, source)

    def _value(self, stored: Record, count: int) -> Any:
        if stored.name == "Tensor":
            return self._tensor(stored)
        if stored.name in _LISTS_OF_VALUES:
            listed = stored["items"].tolist()
            omitted = -1 if stored.name == "OptionalTensorList" else None
            self._numbers([it for it in listed if it != omitted], count)
            return Items([None if it == omitted else it for it in listed])
        if stored.name == "Null":
            return None
        literal = next(iter(stored.fields().values()), stored.name)  # an unknown kind has no fields
        if isinstance(literal, memoryview):
            self._edge_tally.add(len(literal))
            return literal.tolist()
        return as_float(literal) if isinstance(literal, float) else literal

    def _tensor(self, stored: Record) -> Tensor:
        sizes, order = tuple(stored["sizes"]), stored["dim_order"].tolist()
        if len(sizes) > _MOST_AXES or min(sizes, default=0) < 0:
            raise ValueError("its sizes are not those of a tensor")
        if order and sorted(order) != list(range(len(sizes))):
            raise ValueError("its dim order does not list its axes")
        dtype, dynamism = schema.dtype(stored["scalar_type"]), stored["shape_dynamism"]
        type = TensorType(
            dtype,
            sizes if dynamism in (_STATIC, _BOUNDED) else (None,) * len(sizes),
            layout=None if order == sorted(order) else f"dim order {order}",
            details=AT_MOST if dynamism == _BOUNDED else None,
        )
        extra = self._checked(info).fields() if (info := stored["extra_tensor_info"]) else {}
        address = None
        if planned := stored["allocation_info"]:
            offset = planned["memory_offset_high"] << 32 | planned["memory_offset_low"]
            address = planned["memory_id"], offset
        rare = {key: stored[key] for key in ("storage_offset", "layout")}
        rare |= {key: extra.get(key) for key in ("device_type", "device_index")}
        details = {key: value for key, value in rare.items() if value}
        data = self._data(stored, extra, dtype)
        return Tensor(type, extra.get("fully_qualified_name", ""), address, data, order, details)

    def _data(self, tensor: Record, extra: dict[str, Any], dtype: str) -> Stored | None:
        if not (number := tensor["data_buffer_idx"]) and not extra.get("location"):
            return None
        if not (bits := bits_of(dtype)):
            raise ValueError(f"it is a constant of {dtype}")
        size = prod(tensor["sizes"]) * max(bits // 8, 1)
        if extra.get("location"):
            return self._storage.named(extra["fully_qualified_name"], size)
        if tensor["allocation_info"]:
            group = extra.get("mutable_data_segments_idx", 0)
            return self._storage.initial_state(group, number, size)
        return self._storage.constant(number, size)

    def _delegate(self, stored: Record) -> Delegate:
        if (reference := stored["processed"]) is None:
            raise ValueError("a delegate has no blob")
        specs: dict[str, str] = {}
        for index, spec in enumerate(stored["compile_specs"]):
            key = spec["key"]
            specs[f"{key} {index}" if key in specs else key] = _readable(spec["value"])
        return Delegate(stored["id"], self._storage.blob(reference), specs)

    def _numbers(self, numbers: Sequence[int], count: int) -> list[int]:
        self._edge_tally.add(len(numbers))
        return [item_of(range(count), number, "value") for number in numbers]

    def _chosen(self, owner: Record, field: str, union: str) -> Record:
        chosen = self._checked(owner).chosen(field, union)
        if owner[f"{field}_type"] not in schema.PROGRAM.members(union):
            self.unread[chosen.name] = None
            return chosen
        return self._checked(chosen)

    def _checked(self, stored: Record) -> Record:
        self.unread |= dict.fromkeys(stored.unknown_fields())
        return stored


def _readable(value: memoryview) -> str:
    """Return a compile spec, which is any bytes, as text or as hex digits if it is short."""
    if len(value) > _LONGEST_SPEC:
        return fingerprint(value)
    text = str(value, "latin-1")
    return text if text.isascii() and text.isprintable() else f"0x{value.hex()}"


def _nesting(plan: Record) -> dict[str, str]:
    stored = plan["container_meta_type"]
    ends = {"input structure": "encoded_inp_str", "output structure": "encoded_out_str"}
    structures = {name: stored[field] for name, field in ends.items() if stored and stored[field]}
    with suppress(ValueError):  # early versions have a notation that is not JSON
        return nesting_details(structures)
    return structures

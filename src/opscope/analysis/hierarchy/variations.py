"""The numbers in which blocks of the same wiring differ, such as sizes and dilations."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.folding.quantization import uncalibrated
from opscope.analysis.idioms import Idiom
from opscope.analysis.signatures import agree, contents, exact
from opscope.ir import Attribute, Node, TensorType, Value

MOST_LISTED = 6
OPERANDS = "operands"
"""The setting that is the number of operands of an op that takes any number."""

Column = tuple[Any, ...]
"""What one thing is in each block."""


class OddBlockError(Exception):
    """Blocks differ in more than numbers, or one does not follow the others' pattern."""


@dataclass
class Variations:
    """Each is by the id of what it belongs to in the first block."""

    settings: dict[int, dict[str, Column]] = field(default_factory=dict)
    """The attributes of an op, and at its last op the parameters of an idiom."""
    shapes: dict[int, Column] = field(default_factory=dict)
    constants: dict[int, Column] = field(default_factory=dict)

    def update(self, other: "Variations") -> None:
        self.settings |= other.settings
        self.shapes |= other.shapes
        self.constants |= other.constants

    def __bool__(self) -> bool:
        return bool(self.settings or self.shapes or self.constants)


def variations_of(
    blocks: list[list[Node]], folding: Folding, idioms: dict[int, Idiom]
) -> Variations:
    """Return what varies. Each number must be the same in all blocks, or another in each."""
    found, model = Variations(), folding.model
    for ops in zip(*blocks, strict=True):
        settings = _varying([_spelled_out(folding, op) for op in ops])
        if ops[0].id in idioms:
            settings |= _varying([idioms[op.id].parameters for op in ops])
        if settings:
            found.settings[ops[0].id] = settings
        for ids in (
            *zip(*(op.operands for op in ops), strict=False),
            *zip(*(op.results for op in ops), strict=True),
        ):
            if None not in ids:
                _add_values(found, [model.values[id] for id in ids], folding)
    own = {id for op in blocks[0] for id in op.results}
    found.shapes = {
        id: it for id, it in found.shapes.items() if id in own or folding.is_inlined(id)
    }
    return found


def is_a_series(column: Sequence[object]) -> bool:
    """Return whether these are whole numbers with one step between them, or one factor."""
    numbers = [it for it in column if type(it) is int]
    if len(numbers) < len(column):
        return False
    steps = {b - a for a, b in pairwise(numbers)}
    return len(steps) == 1 or (all(numbers) and len({b / a for a, b in pairwise(numbers)}) == 1)


def _spelled_out(folding: Folding, op: Node) -> dict[str, Attribute]:
    return (
        folding.model.settings_of(op)
        | {OPERANDS: len(op.operands)}
        | {
            name: (default,)
            for name, default in folding.model.traits_of(op).element_defaults
            if name not in folding.model.settings_of(op)
        }
    )


def _varying(settings: list[dict[str, Attribute]]) -> dict[str, Column]:
    found = {}
    for name in dict.fromkeys(name for its in settings for name in its):
        column = tuple([_single(its.get(name)) for its in settings])
        if _varies([exact(it) for it in column]):
            found[name] = _checked(column)
    return found


def _add_values(found: Variations, values: list[Value], folding: Folding) -> None:
    first = values[0]
    types = [uncalibrated(value.type) for value in values]
    shapes = [it.shape for it in types if isinstance(it, TensorType) and it.shape is not None]
    if len(shapes) == len(values):
        if len({len(shape) for shape in shapes}) > 1:
            raise OddBlockError
        axes = [
            sizes for sizes in zip(*shapes, strict=True) if None not in sizes and _varies(sizes)
        ]
        if len(axes) > 1:  # the stages of a pyramid read better one by one
            raise OddBlockError
        if axes and _checked(axes[0]):
            found.shapes[first.id] = tuple(shapes)
    sizeless = [
        replace(it, shape=None, strides=None) if isinstance(it, TensorType) else it for it in types
    ]
    if not all(agree(sizeless[0], it) for it in sizeless):
        raise OddBlockError
    if is_a_setting(first, folding) and _varies([contents(it) for it in values]):
        found.constants[first.id] = _checked(tuple([_single(it.data) for it in values]))


def is_a_setting(value: Value, folding: Folding) -> bool:
    """Return whether an operand is a few known numbers that are not learned."""
    is_quantized = isinstance(value.type, TensorType) and value.type.quantization
    is_learned = is_quantized or folding.source(value.id).kind == "weight"
    return value.data is not None and folding.is_inlined(value.id) and not is_learned


def _single(value: Attribute) -> Attribute:
    """Return the one number of a list that has it for every axis."""
    is_uniform = isinstance(value, tuple) and len(set(map(exact, value))) == 1
    return value[0] if isinstance(value, tuple) and is_uniform else value


def _varies(column: Sequence[Hashable]) -> bool:
    if 1 < len(set(column)) < len(column):
        raise OddBlockError
    return len(set(column)) > 1


def _checked(column: Column) -> Column:
    """Return a column that a card can state whole."""
    numbers = (it for value in column for it in (value if isinstance(value, tuple) else [value]))
    if not all(type(it) in (int, float) for it in numbers):
        raise OddBlockError
    if len(column) > MOST_LISTED and not is_a_series(column):
        raise OddBlockError
    return column

"""Seeded random inputs that are valid, judged by their names and by the ops that take them."""

import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, TensorType, Value
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, Shape, if_known, shape_of
from opscope.running.tensors import Array
from opscope.support import limits

_POSITIVE_NAME = re.compile(r"scale|speed|temperature|sigma")
_NEEDS_POSITIVE = Kind.LOG, Kind.SQRT, Kind.RSQRT, Kind.RECIPROCAL
_ARITHMETIC = (
    *(Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV, Kind.FLOOR_DIV, Kind.MOD, Kind.NEG, Kind.ABS),
    *(Kind.CLAMP, Kind.MINIMUM, Kind.MAXIMUM, Kind.ELEMENTWISE, Kind.COMPARE, Kind.RELU),
)
_LARGEST_SIGNED = 9


class Style(NamedTuple):
    """What made-up numbers are like."""

    seed: int = 0
    spread: float = 1.0
    """The standard deviation of floats."""
    flags: tuple[bool, ...] = (False,)
    """The values that the flags get in turn."""
    pads: bool = True
    """Whether the last row of a mask ends in padding."""
    is_signed: bool = False
    """Whether integers that are no indices go negative."""


def made_up(
    flow: Flow, value: Value, shape: tuple[int, ...], dtype: np.dtype[Any], style: Style
) -> Array:
    limits.RUN_MEMORY.check(np.prod(shape, dtype=float) * 8 / 2**20)
    name, place = value.name.lower(), flow.model.main.inputs.index(value.id)
    random = np.random.default_rng([zlib.crc32(repr((place, shape)).encode()), style.seed])
    uses = list(_uses(flow, value))
    turn = flags.index(value.id) if value.id in (flags := flags_of(flow.model)) else place
    flag = np.full(shape, style.flags[turn % len(style.flags)]).astype(dtype)
    if is_a_mask(value) and shape:
        return _mask(shape, dtype, style)
    if dtype.kind == "b":
        return flag if flag.size == 1 else np.asarray(random.random(shape) < 0.5)
    if dtype.kind not in "iu":
        if _POSITIVE_NAME.search(name) or any(op.meaning.kind in _NEEDS_POSITIVE for op, _ in uses):
            return np.asarray(random.uniform(0.5, 1.5, shape)).astype(dtype)
        return np.asarray(random.normal(size=shape) * style.spread).astype(dtype)
    rows = min(_table_sizes(flow.model, uses), default=None)
    if is_a_position(value) and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (rows or shape[-1] or 1), shape).astype(dtype)
    if rows is None and "len" in name:
        return np.full(shape, _sequence_length(flow.model), dtype)
    if rows is None and flag.size == 1 and any(_tests_for_truth(*use) for use in uses):
        return flag
    if rows is None and style.is_signed and dtype.kind == "i" and _is_only_a_number(flow, value):
        sizes = random.integers(1, _LARGEST_SIGNED + 1, shape)  # a division by 0 ends the process
        return np.asarray(sizes * random.choice([-1, 1], shape), dtype)
    if rows is None and dtype.itemsize > 1:  # 0 and 1 suit most things, and a lone 1 is a count
        return np.asarray(random.integers(flag.size == 1 or _divides(uses), 2, shape, dtype))
    limit = np.iinfo(dtype).max + 1
    return np.asarray(random.integers(0, min(rows or limit, limit), shape, dtype))


def flags_of(model: Model) -> list[int]:
    """Return the inputs that are single truth values."""
    types = ((id, model.values[id].type) for id in model.main.inputs)
    return [
        id for id, it in types if isinstance(it, TensorType) and (it.dtype, it.size) == ("bool", 1)
    ]


def is_a_mask(value: Value) -> bool:
    return "mask" in value.name.lower()


def is_a_position(value: Value) -> bool:
    return "position" in value.name.lower()


def _mask(shape: tuple[int, ...], dtype: np.dtype[Any], style: Style) -> Array:
    mask = np.ones(shape, dtype)
    if mask.size and style.pads:
        padding = max(shape[-1] // 4, 1) if shape[-1] > 1 else 0
        mask.reshape(-1, shape[-1])[-1, shape[-1] - padding :] = 0
    return mask


def _uses(flow: Flow, value: Value) -> Iterator[tuple[Node, int]]:
    """Yield each op that takes the value's numbers, however they were moved, and at which place."""
    reached, seen = [value.id], {value.id}
    for id in reached:
        for node in flow.users.get(id, ()):
            kind, position = node.meaning.kind, node.operands.index(id)
            yield node, position
            onward: list[int | None] = []
            if kind is Kind.CALL:
                onward = [it for body in flow.bodies(node) for it in body.inputs[position:][:1]]
            elif kind is Kind.SELECT and position:
                onward = [*node.results]
            elif kind.category == "movement" and kind not in (Kind.SHAPE, Kind.FILL):
                onward = [*node.results] if position == 0 or kind is Kind.CONCAT else []
            fresh = [it for it in onward if it is not None and it not in seen]
            seen.update(fresh)
            reached += fresh


def _is_only_a_number(flow: Flow, value: Value) -> bool:
    """Return whether integers are only computed with, and never come to be indices or sizes."""
    values, reached, seen = flow.model.values, [value.id], {value.id}
    for id in reached:
        for node in flow.users.get(id, ()):
            kind, position = node.meaning.kind, node.operands.index(id)
            is_data = position in node.meaning.positions("data")
            is_moved = is_data and kind.category in ("movement", "reduction", "contraction")
            if not (kind in _ARITHMETIC or is_moved or (kind is Kind.SELECT and position)):
                return False
            made = (it for it in node.results if it is not None and kind is not Kind.SHAPE)
            fresh = [it for it in made if "int" in (getattr(values[it].type, "dtype", "") or "int")]
            reached += (it for it in fresh if it not in seen)
            seen.update(fresh)
    return True


def _tests_for_truth(op: Node, position: int) -> bool:
    return (
        position in op.meaning.positions("condition") or op.meaning.arguments.get("dtype") == "bool"
    )


def _divides(uses: list[tuple[Node, int]]) -> bool:
    return any(at == 1 and op.meaning.kind in (Kind.DIV, Kind.MOD) for op, at in uses)


def _table_sizes(model: Model, uses: list[tuple[Node, int]]) -> Iterator[int]:
    """Yield the number of rows of each table in which these uses look a value up."""
    for node, position in uses:
        if position in node.meaning.positions("indices"):
            sizes = if_known(partial(_sizes_looked_into, Op.of(model, node))) or ()
            yield from (size for size in sizes if isinstance(size, int) and size > 0)
        elif position == 0 and (tables := node.meaning.positions("tables")):
            yield from (Op.of(model, node).operands[tables[0]].shape or ())[:1]


def _sizes_looked_into(lookup: Op) -> Shape:
    shape = lookup.shape()
    if lookup.has("by_coordinates"):
        return shape
    return (shape[lookup.get("axes", 0)],)


def _sequence_length(model: Model) -> int:
    shapes = (shape_of(model, id) or () for id in model.main.inputs)
    lengths = (shape[1] for shape in shapes if len(shape) > 1)
    return next((length for length in lengths if isinstance(length, int)), 1)

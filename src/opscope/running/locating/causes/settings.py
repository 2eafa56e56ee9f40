"""Causes that are one attribute, one constant, or a size that is baked in."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.running.locating.causes.wording import Cause, Wording, spelled
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.tensors import Array

_MOST_TESTS = 48
_MOST_OPS = 32
_NOUNS = {"low": "lower bound", "high": "upper bound", "zero_point": "zero point"}


def attributes(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    ours = exhibit.ours
    guesses = (
        (op, name, own, other)
        for is_wild in (False, True)
        for op in ours.ops[-_MOST_OPS:]
        for name, own, other in _other_attributes(exhibit, op, is_wild)
    )
    for op, name, own, other in islice(guesses, _MOST_TESTS):
        settings = {
            key: it for key, it in (op.attributes | {name: other}).items() if it is not None
        }
        if exhibit.is_fixed_by(
            [replace(it, attributes=settings) if it is op else it for it in ours.ops]
        ):
            yield Cause(f"{name} {wording.change(other, own)}")


def constants(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    own, theirs = small_constants(exhibit.ours), small_constants(exhibit.theirs)
    numbers = [np.array(it) for it in _numbers(exhibit.theirs)]
    guesses = (
        (id, array, other.astype(array.dtype).reshape(array.shape))
        for id, array in own.items()
        for other in (*theirs.values(), *numbers)
        if other.size == array.size and (other.dtype.kind in "iub") >= (array.dtype.kind in "iub")
        if array.size == 1 or array.dtype.kind in "iub"
    )
    differing = (it for it in guesses if not np.array_equal(it[1], it[2]))
    for id, array, other in islice(differing, _MOST_TESTS):
        if exhibit.is_fixed_by(fed={id: other}):
            op = next(it for it in exhibit.ours.ops if id in it.operands)
            yield Cause(f"{_constant_of(op, id)} {wording.change(other, array)}")


def baked_sizes(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield a constant shape that gives other sizes than the reference's."""
    expected, own = exhibit.expected.shape, small_constants(exhibit.ours)
    for op in exhibit.ours.ops:
        for id in (op.operands[at] for at in op.meaning.positions("shape")):
            if id in own and own[id].size == len(expected) and op.meaning.kind is not Kind.FILL:
                pairs = zip(own[id].tolist(), expected, strict=True)
                baked = next((size for size, right in pairs if size > 0 and size != right), None)
                if baked and exhibit.is_fixed_by(fed={id: np.array(expected, own[id].dtype)}):
                    yield Cause(
                        f"the size {baked} is baked into the shape {spelled(own[id])} of {op.op}"
                    )


def small_constants(half: Half) -> dict[int, Array]:
    values = half.wiring.model.values

    def literal(id: int) -> Array | None:
        if (getattr(values[id].type, "size", None) or 0) > MAX_KEPT_ELEMENTS:
            return None
        stated = None if values[id].data is None else np.array(values[id].data)
        return half.program.literal(id) if half.program else stated

    return {id: it for id, it in half.stored(literal).items() if it.size <= MAX_KEPT_ELEMENTS}


def _constant_of(op: Node, id: int) -> str:
    position = op.operands.index(id)
    terms = (it for it in op.meaning.arguments if position in op.meaning.positions(it))
    term = next((it for it in terms if it not in ("data", "other")), "constant")
    return f"the {_NOUNS.get(term, term)} of {op.op}"


def _other_attributes(exhibit: Exhibit, op: Node, is_wild: bool) -> Iterator[tuple[str, Any, Any]]:
    """Yield attributes with their values and others: first the reference's of the same name."""
    theirs, model = exhibit.theirs, exhibit.ours.wiring.model
    own = dict(model.traits_of(op).defaults) | op.attributes
    if not is_wild:
        for other in theirs.ops[-_MOST_OPS:]:
            given = dict(theirs.wiring.model.traits_of(other).defaults) | other.attributes
            for name in own | given if other.op == op.op else [it for it in own if it in given]:
                if own.get(name) != given.get(name):
                    yield name, own.get(name), given.get(name)
        return
    for name, value in own.items() if all(it.op != op.op for it in theirs.ops) else ():
        others: list[Any] = []
        if type(value) is float:
            others = [float(it) for it in _numbers(theirs)] + [1.0]
        elif type(value) is int:
            others = [1 - value] if value in (0, 1) else []
        elif type(value) is str:
            others = [it.op for it in theirs.ops if it.meaning.kind.category == "activation"]
        yield from ((name, value, it) for it in dict.fromkeys(others) if it != value)


def _numbers(half: Half) -> list[int | float]:
    """Return the single numbers in some ops, and their reciprocals, as a fusion may take them."""
    found = [it.item() for it in small_constants(half).values() if it.size == 1]
    found += (it for op in half.ops for it in op.attributes.values() if type(it) in (int, float))
    return list(dict.fromkeys(found + [1 / it for it in found if type(it) is float and it]))

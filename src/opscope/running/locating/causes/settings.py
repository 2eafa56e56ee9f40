"""Causes that are one attribute, one constant, or a size that is baked in."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np
from msgspec.structs import replace

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.op import operand_of
from opscope.running.closeness import INT8
from opscope.running.locating.causes.numbers import factor_between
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
    guesses = _other_constants(exhibit)
    differing = (it for it in guesses if not np.array_equal(it[1], it[2]))
    for id, array, other in islice(differing, _MOST_TESTS):
        if exhibit.is_fixed_by(fed={id: other}):
            op = next(it for it in exhibit.ours.ops if id in it.operands)
            noun = _noun(exhibit, op, id, array)
            yield Cause(f"the {noun} of {op.op} {wording.change(other, array)}")


def lone_bounds(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield a bound of one side without which the two agree."""
    for half in exhibit.theirs, exhibit.ours:
        for op, (term, limit) in product(half.ops, {"low": -np.inf, "high": np.inf}.items()):
            id = operand_of(op, term)
            if (
                id is None
                or (bound := small_constants(half).get(id)) is None
                or bound.dtype.kind != "f"
            ):
                continue
            made = half.run(fed={id: np.full_like(bound, limit)})
            is_ours = half is exhibit.ours
            other = exhibit.expected if is_ours else exhibit.actual
            if made and exhibit.agree(
                other, exhibit.seen(made[half.value]) if is_ours else made[half.value]
            ):
                yield wording.lone(f"the {_NOUNS[term]} {spelled(bound)}", is_ours=is_ours)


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


def _other_constants(exhibit: Exhibit) -> Iterator[tuple[int, Array, Array]]:
    """Yield constants with their values and others: first the reference's in the same place."""
    own, theirs = small_constants(exhibit.ours), small_constants(exhibit.theirs)
    for op, other in product(exhibit.ours.ops[-_MOST_OPS:], exhibit.theirs.ops[-_MOST_OPS:]):
        for id, their_id in (
            zip(op.operands, other.operands, strict=False) if op.op == other.op else ()
        ):
            if (
                id in own
                and their_id in theirs
                and (own[id].size == 1 or own[id].dtype.kind != "f")
            ):
                yield id, own[id], theirs[their_id].astype(own[id].dtype)
    numbers = _numbers(exhibit.theirs)
    if exhibit.precision >= INT8:  # the two scales around a quantized value should be one
        numbers += (it.item() for it in own.values() if it.size == 1 and it.dtype.kind == "f")
    for id, array in own.items():
        if array.dtype.kind in "iub":
            others = [
                it for it in theirs.values() if it.dtype.kind in "iub" and it.size == array.size
            ]
            others += (np.array(it) for it in numbers if type(it) is int and array.size == 1)
        else:
            others = [np.array(it) for it in numbers if array.size == 1]
        yield from ((id, array, it.astype(array.dtype).reshape(array.shape)) for it in others)


def scales(exhibit: Exhibit, _: Wording) -> Iterator[Cause]:
    """Yield a scale of quantized values that is off by the factor by which the result is."""
    if exhibit.precision < INT8 or not (factor := factor_between(exhibit.expected, exhibit.actual)):
        return
    for id, array in small_constants(exhibit.ours).items():
        op = next(it for it in exhibit.ours.ops if id in it.operands)
        for by in (
            (factor, 1 / factor) if array.dtype.kind == "f" and abs(factor - 1) > 0.05 else ()
        ):
            if _noun(exhibit, op, id, array) == "scale" and exhibit.is_fixed_by(
                fed={id: np.asarray(array / by, array.dtype)}
            ):
                wrong = "too large" if by > 1 else "too small"
                yield Cause(f"the scale of {op.op} is {max(by, 1 / by):.2g} times {wrong}")


def _noun(exhibit: Exhibit, op: Node, id: int, constant: Array) -> str:
    position, values = op.operands.index(id), exhibit.ours.wiring.model.values
    terms = (it for it in op.meaning.arguments if position in op.meaning.positions(it))
    dtypes = {getattr(values[it].type, "dtype", None) for it in op.operands if it is not None}
    is_a_scale = constant.dtype.kind == "f" and not dtypes.isdisjoint(("int8", "uint8"))
    term = next(
        (it for it in terms if it not in ("data", "other")), "scale" if is_a_scale else "constant"
    )
    return _NOUNS.get(term, term)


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

"""Causes that are an op too many or too few, another op, or other wiring."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.running.closeness import INT8
from opscope.running.locating.causes.wording import Cause, Wording
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.program import Patch, Tensor, flattened
from opscope.running.wiring import results
from opscope.support.words import quoted

_MOST_OPS = 16


def swapped_operands(exhibit: Exhibit, _: Wording) -> Iterator[Cause]:
    ours = exhibit.ours
    for op in ours.ops[-_MOST_OPS:] if ours.program and exhibit.theirs.ops else ():
        if op.meaning.kind.category == "quantization":  # a range in the data's place crashes some
            continue
        given = [id for id in op.operands if id is not None]
        for a, b in islice(combinations(given, 2), _MOST_OPS):
            tensors = ours.values | {id: _tensor(ours, id) for id in (a, b)}
            if a == b or not _are_alike(tensors[a], tensors[b]):
                continue
            if any(_is_in_its_place(exhibit.theirs, op, id, tensors[id]) for id in (a, b)):
                continue
            made = ours.run([op], tensors | {a: tensors[b], b: tensors[a]})
            if made and exhibit.is_fixed_by(patch=_giving({id: made[id] for id in results(op)})):
                yield Cause(f"the operands of {op.op} are swapped")


def lone_ops(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield an op of one side without which the two agree."""
    ours, theirs = exhibit.ours, exhibit.theirs
    for op, bypass in _bypasses(ours, theirs):
        if exhibit.is_fixed_by(patch=bypass):
            yield wording.lone(_described(ours, op), is_ours=True)
    for op, bypass in _bypasses(theirs, ours):
        made = theirs.run(patch=bypass)
        if made and exhibit.agree(flattened(made[theirs.value]), exhibit.actual):
            yield wording.lone(_described(theirs, op), is_ours=False)


def other_ops(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield the one op that has another type, where all others are alike."""
    ours, theirs = (Counter(map(_type, _working(it))) for it in (exhibit.ours, exhibit.theirs))
    match [*(theirs - ours).elements()], [*(ours - theirs).elements()]:
        case [gone], [come] if exhibit.precision < INT8 or ours.total() == 1:
            names = (
                next(op.op for op in half.ops if _type(op) == type)
                for half, type in ((exhibit.theirs, gone), (exhibit.ours, come))
            )
            yield Cause("{} became {}".format(*wording.in_order(*names)))


def unused_inputs(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield an input that reaches only the reference's ops."""
    ours, theirs = (_inputs_behind(half) for half in (exhibit.ours, exhibit.theirs))
    if len(theirs) > len(ours) and set(ours) < set(theirs):
        yield wording.lone(
            f"the use of the input {quoted(min({*theirs} - {*ours}))}", is_ours=False
        )


def _is_in_its_place(theirs: Half, op: Node, id: int, tensor: Tensor) -> bool:
    """Return whether their only op of this type takes the tensor where ours does."""
    match [it.operands[op.operands.index(id) :][:1] for it in theirs.ops if it.op == op.op]:
        case [[int(other)]]:
            return np.array_equal(_tensor(theirs, other), tensor)
    return False


def _working(half: Half) -> list[Node]:
    """Return the ops that do more than pass on the elements of an operand."""

    def is_idle(op: Node) -> bool:
        made = half.values.get(results(op)[0]) if results(op) else None
        if made is None:
            return op.meaning.kind in (Kind.RESHAPE, Kind.IDENTITY, Kind.COPY)
        operands: Iterator[Tensor] = (half.values.get(id) for id in half.wiring.needs[op.id])
        return any(
            _are_alike(made, it) and np.array_equal(made.ravel(), np.ravel(it)) for it in operands
        )

    return [op for op in half.ops if not is_idle(op)]


def _type(op: Node) -> str:
    is_definite = op.meaning.is_plain and op.meaning.kind.category not in (None, op.meaning.kind)
    is_one_of_many = op.meaning.kind in (Kind.MOD, Kind.COMPARE, Kind.ROUND, Kind.LOGICAL)
    return op.meaning.kind if is_definite and not is_one_of_many else op.op


def _tensor(half: Half, id: int) -> Tensor:
    return half.values[id] if id in half.values else half.program and half.program.literal(id)


def _are_alike(a: Tensor, b: Tensor) -> bool:
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.dtype == b.dtype


def _giving(tensors: dict[int, Tensor]) -> Patch:
    return lambda id, tensor: tensors.get(id, tensor)


def _bypasses(half: Half, other: Half) -> Iterator[tuple[Node, Patch]]:
    """Yield each op of a type that the other side has fewer of, and a patch that skips it."""
    surplus = Counter(map(_type, half.ops)) - Counter(map(_type, other.ops))
    for op in (it for it in half.ops[-_MOST_OPS:] if _type(it) in surplus and it.results):
        result: Tensor = half.values.get(results(op)[0])
        for id in (it for it in half.wiring.needs[op.id] if it in half.wiring.varying):
            operand: Tensor = half.values.get(id)
            if _are_alike(result, operand) and np.shape(result) == np.shape(operand):
                yield op, _giving({results(op)[0]: operand})


def _described(half: Half, op: Node) -> str:
    fixed = [id for id in op.operands if id is not None and id not in half.wiring.varying]
    if op.meaning.kind is Kind.ADD and any(np.size(_tensor(half, id)) > 1 for id in fixed):
        return "the bias"
    return f"the activation {op.op}" if op.meaning.kind.category == "activation" else op.op


def _inputs_behind(half: Half) -> list[str]:
    wiring = half.wiring
    read = {id for op in wiring.upstream([half.value]) for id in wiring.needs[op.id]}
    return [wiring.name(id) for id in wiring.inputs if id in read]

"""Runs changed clamps and comparisons on operands that are scaled until they reach their bounds."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.running.closeness import is_real
from opscope.running.locating.bounds import bounds_of, has_bounds
from opscope.running.locating.exhibits import Half
from opscope.running.locating.forcing.sides import Forced, Side, Sides, Untested, has_run
from opscope.running.program import Tensor
from opscope.running.wiring import results

_NEVER_REACHED = "a changed bound that was never reached"
_AROUND_A_BOUND = 0.98, 1.02, 2
_FACTORS = 4, 16, 64, 512, 4096, -4, -64, -4096, 1e-3, 1e-7, 1e-14


def forced(
    sides: Sides, blamed: Collection[int], their_blamed: Collection[int]
) -> Iterator[Forced | Untested]:
    hints, tried = sides.run.hints, set(blamed)
    for side, doubtful, done in (
        (sides.theirs, hints.their_doubtful_bounds, their_blamed),
        (sides.ours, hints.doubtful_bounds, tried),
    ):
        for op in (side.wiring.model.nodes[id] for id in sorted(doubtful) if id not in done):
            if op.id not in side.wiring.position or op.meaning.kind is Kind.SLICE:
                if not (blamed and _is_inside(side, op, done)):
                    yield sides.untested(_NEVER_REACHED, side, op)
            elif results(op)[0] in side.wiring.varying and _unreached(side, op):
                halves = sides.around(side, op, has_bounds)
                tried.update(it.id for it in (halves[0].ops if halves else ()))
                is_tested, found = (
                    _scaled_until_reached(sides, *halves) if halves else (False, None)
                )
                if found or not is_tested:
                    yield found or sides.untested(_NEVER_REACHED, side, op)


def _is_inside(side: Side, op: Node, ops: Collection[int]) -> bool:
    outer = (side.wiring.model.nodes[id] for id in ops if id in side.wiring.position)
    return any(inner.id == op.id for it in outer for inner in side.wiring.within(it))


def _unreached(side: Side, op: Node, made: Tensor = None) -> set[float]:
    """Return the bounds that an op's result does not touch, in the trial or else as `made`."""
    own = side.tensor(results(op)[0])
    bounds = (
        {it for it in bounds_of(op, side.tensor) if np.isfinite(it)} if own is not None else set()
    )
    if op.meaning.kind is Kind.COMPARE:  # another threshold shows only between the two
        return bounds if made is None or np.array_equal(made, own) else set()
    result = own if made is None else made
    return {it for it in bounds if not (result == result.dtype.type(it)).any()}


def _scaled_until_reached(sides: Sides, ours: Half, theirs: Half) -> tuple[bool, Forced | None]:
    """Return whether every bound was reached, and what differed on the way."""
    pairs = (sides.ours, ours), (sides.theirs, theirs)
    shared = set.intersection(*({side.keys.get(id) for id in half.fed} for side, half in pairs))
    bounded = [(at, op) for at, (_, half) in enumerate(pairs) for op in half.ops if has_bounds(op)]
    lacking = {(at, op.id): _unreached(pairs[at][0], op) for at, op in bounded}
    aimed = [factor for at, op in bounded for factor in _aimed_factors(pairs[at][0], op)]
    for count, factor in enumerate([*aimed, *_FACTORS], 1):
        halves = [_times(side, half, factor, shared) for side, half in pairs]
        if all(map(has_run, halves)):
            if exhibit := sides.differing(*halves):
                return True, Forced(exhibit, f"it shows on {factor:.3g} times the trial's operands")
            for at, op in bounded:
                lacking[at, op.id] &= _unreached(
                    pairs[at][0], op, halves[at].values[results(op)[0]]
                )
        if count >= len(aimed) and not any(lacking.values()):
            return True, None
    return False, None


def _aimed_factors(side: Side, op: Node) -> Iterator[float]:
    """Yield the factors that take the largest element of an op's operand around its bounds."""
    operands = (side.tensor(id) for id in side.wiring.needs[op.id] if id in side.wiring.varying)
    operand = next(operands, None)
    if (
        isinstance(operand, np.ndarray)
        and operand.size
        and op.meaning.kind.category != "contraction"
    ):
        largest = float(operand.flat[np.abs(operand).argmax()])
        for bound in _unreached(side, op) if largest and np.isfinite(largest) else ():
            yield from (bound * it / largest for it in _AROUND_A_BOUND)


def _times(side: Side, half: Half, factor: float, shared: Collection[int | None]) -> Half:
    def scaled(id: int, tensor: Tensor) -> Tensor:
        is_free = id in side.wiring.varying and id in side.keys and side.keys[id] in shared
        if (
            is_free
            and isinstance(tensor, np.ndarray)
            and (is_real(tensor.dtype) or tensor.dtype.kind == "i")
        ):
            with np.errstate(all="ignore"):
                return np.asarray(tensor * factor).astype(tensor.dtype)
        return tensor

    return replace(half, fed={id: scaled(id, tensor) for id, tensor in half.fed.items()})

"""Runs changed ops on operands that reach the bounds and branches which no trial reached."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import operand_of
from opscope.running.closeness import FLOAT32, INT8, is_real, precision_of
from opscope.running.findings import Findings
from opscope.running.locating.bounds import bounds_of
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.locating.layouts import Layout
from opscope.running.locating.matching import MatchedRun
from opscope.running.locating.pieces import border_of
from opscope.running.program import Tensor, flattened
from opscope.running.wiring import Wiring, results

_FACTORS = 4, 16, 64, 512, 4096, -4, -64, -4096, 1e-3, 1e-7, 1e-14
_MOST_OPS = 64

_Key = Callable[[int], int | None]
"""Gives the reference's first value with the same numbers, if both models have those."""


class Forcing:
    """Yields the exhibits of what differs, and notes in the findings what it could not reach."""

    def __init__(self, run: MatchedRun, found: Findings) -> None:
        self._run, self._found, self._reference = run, found, run.reference
        self._ours, self._theirs = run.wiring, run.reference.wiring
        self._our_twins: dict[int, list[int]] = {}
        for id, match in run.matches.items():
            self._our_twins.setdefault(run.reference.first(match.theirs), []).append(id)

    def bounds(self, blamed: set[int], their_blamed: set[int]) -> Iterator[tuple[Exhibit, str]]:
        hints, nodes = self._run.hints, (self._ours.model.nodes, self._theirs.model.nodes)
        doubts = [
            (nodes[1][id], False) for id in sorted(hints.their_doubtful_bounds - their_blamed)
        ]
        doubts += [(nodes[0][id], True) for id in sorted(hints.doubtful_bounds - blamed)]
        tried: set[int] = set()
        for op, is_ours in doubts if self._found.precision < INT8 else ():  # a range is calibrated
            if (is_ours and op.id in tried) or not self._lacks_a_bound(op, is_ours):
                continue
            halves = self._around(op, is_ours)
            tried.update(it.id for it in halves[0].ops) if halves else None
            outcome = self._scaled(*halves) if halves else None
            if outcome is None:
                self._give_up("a changed bound that was never reached", op, is_ours)
            elif outcome[0]:
                yield outcome[0], f"it shows on {outcome[1]:g} times the operands of the trial"

    def branches(self, blamed: set[int]) -> Iterator[tuple[Exhibit, str]]:
        run, hints = self._run, self._run.hints
        counterparts = {hints.kept_ops.get(id): id for id in hints.unrun_branches}
        for id in sorted(hints.unrun_branches.keys() - blamed):
            op = self._ours.model.nodes[id]
            other = self._theirs.model.nodes.get(hints.kept_ops.get(id, -1))
            exhibits = self._flipped(op, other) if other and id in self._ours.position else None
            if exhibits is None and hints.unrun_branches[id]:
                self._give_up("a changed branch that never ran", op, is_ours=True)
            for exhibit in islice(exhibits or (), 1):
                yield exhibit, "it shows in the branch that no trial took"
        for id, is_changed in hints.their_unrun_branches.items():
            if is_changed and id not in counterparts and id not in hints.kept_ops.values():
                self._give_up(
                    "a changed branch that never ran", run.reference.wiring.model.nodes[id], False
                )

    def _give_up(self, what: str, op: Node, is_ours: bool) -> None:
        self._found.leave_unjudged(what, *(((), [op]) if is_ours else ([op], ())))
        self._found.is_undecided = True

    def _tensor(self, id: int, is_ours: bool) -> Tensor:
        run, reference = self._run, self._reference
        if is_ours:
            is_made = id in run.trails and id not in run.failed
            return (
                run.own(id)
                if is_made
                else None
                if id in self._ours.passed
                else run.program.literal(id)
            )
        if id in reference.records:
            return reference[id]
        stated = self._theirs.model.values[id].data
        return reference.program.literal(id) if reference.program else stated

    def _lacks_a_bound(self, op: Node, is_ours: bool) -> bool:
        wiring = self._ours if is_ours else self._theirs
        if op.id not in wiring.position or results(op)[0] not in wiring.varying:
            return False
        made = self._tensor(results(op)[0], is_ours)
        return made is not None and bool(_unreached(op, made, lambda id: self._tensor(id, is_ours)))

    def _our_key(self, id: int) -> int | None:
        match = self._run.matches.get(id)
        return self._reference.first(match.theirs) if match else None

    def _their_key(self, id: int) -> int | None:
        record = self._reference.records.get(id)
        return record.first if record and record.first in self._our_twins else None

    def _around(self, op: Node, is_ours: bool) -> tuple[Half, Half] | None:
        """Return the fewest ops of each model around this one, between values that both have."""
        sides = [(self._ours, self._our_key), (self._theirs, self._their_key)]
        (wiring, key), (other, other_key) = sides if is_ours else sides[::-1]
        if (end := _next_shared(wiring, key, op)) is None:
            return None
        own = _ops_before(wiring, end, lambda id: key(id) is not None and id not in op.results)
        border = {key(id) for id in border_of(wiring, own)}
        first = key(end) or 0
        twins = self._reference.twins[first] if is_ours else self._our_twins[first]
        if first in border:  # so far it changes nothing, and nor need its counterpart
            clamps = (id for id in twins if id in other.producer and _clamps(other.producer[id]))
            other_end = next(clamps, twins[0])
            is_idle = other_end not in other.producer or not _clamps(other.producer[other_end])
        else:
            other_end, is_idle = twins[0], False
        others = (
            []
            if is_idle
            else _ops_before(other, other_end, lambda id: other_key(id) in border - {None})
        )
        if len(own) + len(others) > _MOST_OPS:
            return None
        (ours, our_end), (theirs, their_end) = [(own, end), (others, other_end)][
            :: 1 if is_ours else -1
        ]
        return self._halves(ours, our_end, theirs, their_end)

    def _halves(
        self, ours: list[Node], our_end: int, theirs: list[Node], their_end: int
    ) -> tuple[Half, Half] | None:
        run, reference = self._run, self._reference
        our_border = border_of(self._ours, ours) if ours else [our_end]
        their_border = border_of(self._theirs, theirs) if theirs else [their_end]
        if not (reference.records.keys() >= {*their_border} and run.failed.isdisjoint(our_border)):
            return None
        return (
            Half(self._ours, run.program, ours, {id: run.fed(id) for id in our_border}, our_end),
            Half(
                self._theirs,
                reference.program,
                theirs,
                {id: reference[id] for id in their_border},
                their_end,
            ),
        )

    def _scaled(self, ours: Half, theirs: Half) -> tuple[Exhibit | None, float] | None:
        """Return an exhibit or none, once each bound is reached. None if some bound never is."""
        reached: set[tuple[bool, int, float]] = set()
        shared = {self._our_key(id) for id in ours.fed} & {self._their_key(id) for id in theirs.fed}
        for factor in _FACTORS:
            halves = (
                _times(ours, factor, lambda id: self._our_key(id) in shared),
                _times(theirs, factor, lambda id: self._their_key(id) in shared),
            )
            if not all(half.value in half.values for half in halves):
                continue
            if exhibit := self._differing(*halves):
                return exhibit, factor
            lacking = set()
            for is_ours, half in zip((True, False), halves, strict=True):
                for op in filter(_clamps, half.ops):
                    tensor = lambda id, it=is_ours: self._tensor(id, it)  # noqa: E731
                    left = _unreached(op, half.values[results(op)[0]], tensor)
                    before = _unreached(op, self._tensor(results(op)[0], is_ours), tensor)
                    reached |= {(is_ours, op.id, bound) for bound in before - left}
                    lacking |= {(is_ours, op.id, bound) for bound in before}
            if lacking <= reached:
                return None, factor
        return None

    def _flipped(self, op: Node, other: Node) -> list[Exhibit] | None:
        """Return how two conditionals differ under the other condition, if both run under it."""
        pairs, found = list(zip(results(op), results(other), strict=False)), list[Exhibit]()
        if not (pairs and (halves := self._halves([op], pairs[0][0], [other], pairs[0][1]))):
            return None
        for half, conditional in zip(halves, (op, other), strict=True):
            if (condition := operand_of(conditional, "condition")) is None:
                return None
            is_ours = conditional is op
            half.fed[condition] = np.asarray(~self._tensor(condition, is_ours))
        for ours, theirs in pairs:
            both = [
                Half(it.wiring, it.program, it.ops, it.fed, id)
                for it, id in zip(halves, (ours, theirs), strict=True)
            ]
            if not all(half.value in half.values for half in both):
                return None
            found += filter(None, [self._differing(*both)])
        return found

    def _differing(self, ours: Half, theirs: Half) -> Exhibit | None:
        expected, own = (flattened(half.values[half.value]) for half in (theirs, ours))
        match = self._run.matches.get(ours.value)
        layout = match.layout if match else Layout(own.shape, own.dtype, own.shape)
        if layout.shape != own.shape or layout.is_direct:
            layout = Layout(own.shape, own.dtype, own.shape)
        actual = layout.seen(own)
        actual = (
            actual.reshape(expected.shape)
            if match and ours.ops != theirs.ops and actual.size == expected.size
            else actual
        )
        precision = max(
            FLOAT32, precision_of(expected.dtype.name), self._run.trails[ours.value].precision
        )
        exhibit = Exhibit(ours, theirs, expected, actual, layout, self._run.tolerance, precision)
        return None if exhibit.agree(expected, actual) else exhibit


def _clamps(op: Node) -> bool:
    has_bounds = not op.meaning.arguments.keys().isdisjoint(("low", "high"))
    return has_bounds or op.meaning.kind in (Kind.MINIMUM, Kind.MAXIMUM)


def _unreached(op: Node, result: Tensor, contents: Callable[[int], Tensor]) -> set[float]:
    bounds = bounds_of(op, contents)
    return {it for it in bounds if np.isfinite(it) and not (result == result.dtype.type(it)).any()}


def _next_shared(wiring: Wiring, key: _Key, op: Node) -> int | None:
    ahead = results(op)[:1]
    for id in islice(ahead, _MOST_OPS):
        if key(id) is not None:
            return id
        ahead += (it for user in wiring.users.get(id, ()) for it in results(user))
    return None


def _ops_before(wiring: Wiring, end: int, is_border: Callable[[int], bool]) -> list[Node]:
    def stops_at(id: int) -> bool:
        return id != end and (is_border(id) or id not in wiring.varying)

    return wiring.in_order(islice(wiring.upstream([end], stops_at), _MOST_OPS + 1))


def _times(half: Half, factor: float, is_shared: Callable[[int], bool]) -> Half:
    def scaled(id: int, tensor: Tensor) -> Tensor:
        is_a_number = isinstance(tensor, np.ndarray) and (
            is_real(tensor.dtype) or tensor.dtype.kind == "i"
        )
        if not (is_a_number and id in half.wiring.varying and is_shared(id)):
            return tensor
        with np.errstate(all="ignore"):
            return np.asarray(tensor * factor).astype(tensor.dtype)

    fed = {id: scaled(id, tensor) for id, tensor in half.fed.items()}
    return Half(half.wiring, half.program, half.ops, fed, half.value)

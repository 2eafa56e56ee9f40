"""Each model's values after a matched run, and the ops of both around one op."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import NamedTuple

from opscope.ir import Node
from opscope.running.closeness import FLOAT32, precision_of
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.locating.layouts import Layout
from opscope.running.locating.matching import MatchedRun
from opscope.running.program import Program, Tensor, flattened
from opscope.running.wiring import Wiring, border_of, results

_MOST_OPS = 64


class Forced(NamedTuple):
    exhibit: Exhibit
    how: str


class Untested(NamedTuple):
    what: str
    theirs: list[Node]
    ours: list[Node]


class Side(NamedTuple):
    wiring: Wiring
    program: Program | None
    keys: Mapping[int, int]
    """For each value that both models have, a number that it shares with its counterparts."""
    fed: Callable[[int], Tensor]

    def tensor(self, id: int) -> Tensor:
        """Return the contents of a value or a literal, or None."""
        if id in self.wiring.passed:
            return self.fed(id)
        return self.program.literal(id) if self.program else self.wiring.model.values[id].data

    def half(self, ops: list[Node], end: int) -> Half:
        border = border_of(self.wiring, ops) if ops else [end]
        return Half(self.wiring, self.program, ops, {id: self.fed(id) for id in border}, end)

    def next_shared(self, op: Node) -> int | None:
        ahead = results(op)[:1]
        for id in islice(ahead, _MOST_OPS):
            if id in self.keys:
                return id
            ahead += (it for user in self.wiring.users.get(id, ()) for it in results(user))
        return None

    def ops_before(self, end: int, is_border: Callable[[int], bool]) -> list[Node]:
        def stops_at(id: int) -> bool:
            return id != end and (is_border(id) or id not in self.wiring.varying)

        return self.wiring.in_order(islice(self.wiring.upstream([end], stops_at), _MOST_OPS))


class Sides:
    def __init__(self, run: MatchedRun) -> None:
        self.run, reference = run, run.reference
        keys = {id: reference.first(match.theirs) for id, match in run.matches.items()}
        shared = set(keys.values())
        their_keys = {id: it.first for id, it in reference.records.items() if it.first in shared}

        def ours(id: int) -> Tensor:
            return run.fed(id) if id in run.trails and id not in run.failed else None

        def theirs(id: int) -> Tensor:
            return reference[id] if id in reference.records else None

        self.ours = Side(run.wiring, run.program, keys, ours)
        self.theirs = Side(reference.wiring, reference.program, their_keys, theirs)

    def untested(self, what: str, side: Side, op: Node) -> Untested:
        return Untested(what, [], [op]) if side is self.ours else Untested(what, [op], [])

    def around(
        self, side: Side, op: Node, is_alike: Callable[[Node], bool]
    ) -> tuple[Half, Half] | None:
        """Return our ops and theirs around one op, between values that both have.

        An op that has changed nothing so far has a counterpart only if that `is_alike`.
        """
        other = self.theirs if side is self.ours else self.ours
        if (end := side.next_shared(op)) is None:
            return None
        own = side.ops_before(end, lambda id: id in side.keys and id not in op.results)
        border = {side.keys[id] for id in border_of(side.wiring, own) if id in side.keys}
        twins = [id for id, key in other.keys.items() if key == side.keys[end]]
        made = [id for id in twins if id in other.wiring.producer]
        hinted = [
            id for id in made if self._are_hinted(*((end, id) if side is self.ours else (id, end)))
        ]
        alike = [id for id in made if is_alike(other.wiring.producer[id])]
        if side.keys[end] in border and not (hinted or alike):
            halves = side.half(own, end), other.half([], twins[0])
        else:
            other_end = (hinted or alike or twins)[0]
            others = other.ops_before(other_end, lambda id: other.keys.get(id) in border)
            halves = side.half(own, end), other.half(others, other_end)
        return halves if side is self.ours else (halves[1], halves[0])

    def differing(self, ours: Half, theirs: Half) -> Exhibit | None:
        """Return an exhibit if two halves that have run give other results."""
        expected, own = (flattened(half.values[half.value]) for half in (theirs, ours))
        layout = Layout(own.shape, own.dtype, own.shape)
        if (match := self.run.matches.get(ours.value)) and match.layout.shape == own.shape:
            layout = match.layout if expected.size == own.size or match.layout.block else layout
            layout = layout._replace(theirs=expected.shape) if expected.size == own.size else layout
        trail = self.run.trails[ours.value]
        precision = max(FLOAT32, precision_of(expected.dtype.name), trail.precision)
        actual = layout.seen(own)
        exhibit = Exhibit(ours, theirs, expected, actual, layout, self.run.tolerance, precision)
        return None if exhibit.agree(expected, actual) else exhibit

    def _are_hinted(self, ours: int, theirs: int) -> bool:
        return theirs in self.run.hints.likely.get(ours, ())


def has_run(half: Half) -> bool:
    return half.values.get(half.value) is not None

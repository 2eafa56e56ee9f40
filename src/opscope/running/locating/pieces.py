"""The ops of both models that lie between a matched value and the matches before it."""

from functools import cached_property
from typing import NamedTuple

from opscope.ir import Node
from opscope.ir.traits import category
from opscope.running.locating.matching import MatchedRun
from opscope.running.program import Slice
from opscope.running.wiring import border_of, results


class Piece(NamedTuple):
    value: int
    ours: list[Node]
    theirs: list[Node]
    inputs: list[int]
    """The subject's values that lead into it."""


class Pieces:
    """Cuts pieces out of a run that is over."""

    def __init__(self, run: MatchedRun, substituted: list[int]) -> None:
        self._run, self._wiring, self._reference = run, run.wiring, run.reference
        self._substituted = set(substituted)

    def of(self, value: int) -> Piece:
        wiring, last = self._wiring, self._wiring.producer[value]

        def is_border(id: int) -> bool:
            return id in self._run.matches and not self._is_unproven(id)

        ops = [last, *wiring.upstream(wiring.needs[last.id], is_border, {last.id})]
        inputs = border_of(wiring, ops)
        return Piece(value, wiring.in_order(ops), self._theirs(value, inputs), inputs)

    def our_slice(self, piece: Piece) -> Slice:
        """Return the subject's side, with the reshapes after it that restore the usual shape."""
        run, ops, last = self._run, list(piece.ours), piece.value
        while not run.matches[last].layout.is_direct:
            onward = [op for op in self._wiring.users.get(last, []) if self._only_moves(op, last)]
            if not onward:
                break
            ops.append(onward[0])
            last = results(onward[0])[0]
        border = {id: run.fed(id) for id in border_of(self._wiring, ops)}
        inputs = {id: it for id, it in border.items() if id in self._wiring.varying}
        fixed = {id: it for id, it in border.items() if id not in inputs}
        made = dict(run.program.values(border, ops))
        return Slice(ops, inputs, fixed, {last: made[last]})

    def their_slice(self, piece: Piece, ours: Slice) -> Slice:
        """Return the reference's side, with its inputs in the order of the subject's."""
        reference, wiring = self._reference, self._reference.wiring
        order = {first: at for at, first in enumerate(self._run.firsts([*ours.inputs]))}
        border = border_of(wiring, piece.theirs)
        fed = sorted(
            (id for id in border if id in wiring.varying),
            key=lambda id: order.get(reference.first(id), len(order)),
        )
        last = self._run.matches[piece.value].theirs
        return Slice(
            piece.theirs,
            {id: reference[id] for id in fed},
            {id: reference[id] for id in border if id not in fed},
            {last: reference[last]},
        )

    def _only_moves(self, op: Node, value: int) -> bool:
        made = results(op)
        is_same = (
            len(made) == 1 and self._run.firsts(made).keys() == self._run.firsts([value]).keys()
        )
        return is_same and category(self._wiring.model.traits_of(op)) == "movement"

    def _is_unproven(self, value: int) -> bool:
        """Return whether a value is matched only because its producer passed its operand on.

        That op may have been meant to do more, or to give another shape.
        """
        if value in self._substituted or value not in self._wiring.varying:
            return False
        run, producer = self._run, self._wiring.producer[value]
        moves = category(self._wiring.model.traits_of(producer)) == "movement"
        is_odd = producer.id in run.hints.edited_ops or not run.matches[value].layout.is_direct
        return (moves and is_odd) or run.only_passes_on(value)

    def _theirs(self, value: int, inputs: list[int]) -> list[Node]:
        reference, wiring = self._reference, self._reference.wiring
        last = self._run.matches[value].theirs
        own = reference.first(last)
        if own in self._run.firsts(inputs) or last not in wiring.producer:
            return self._idle_counterpart(value, own)

        def is_border(id: int) -> bool:
            if id == last or not (record := reference.records.get(id)):
                return False
            is_claimed = record.first != own and record.first in self._claimed
            return is_claimed or id not in wiring.varying

        return wiring.in_order(wiring.upstream([last], is_border))

    def _idle_counterpart(self, value: int, first: int) -> list[Node]:
        """Return the reference's op in the same place, if that has only passed its operand on."""
        kept = self._run.hints.kept_ops.get(self._wiring.producer[value].id, -1)
        op = self._reference.wiring.model.nodes.get(kept)
        twins = self._reference.twins[first]
        return [op] if op and any(id in twins for id in results(op)) else []

    @cached_property
    def _claimed(self) -> set[int]:
        return set(self._run.firsts([*self._run.matches]))

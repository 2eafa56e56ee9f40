"""Runs the reference with any set of its pieces replaced by the subject's, loading each once."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from opscope.running.locating.hybrids.partition import Partition, Piece
from opscope.running.program import Runner, Tensor
from opscope.running.wiring import border_of

Values = dict[int, Tensor]
"""By the reference's ids."""
Watch = Callable[[Piece, Values, Values], None]
"""Is shown a piece with the reference's results and the subject's."""


class _Step(NamedTuple):
    piece: Piece | None
    """None for a stretch in which nothing is changed."""
    border: list[int]
    theirs: Runner
    ours: Runner | None
    last_used: list[int]


class Hybrid:
    def __init__(self, partition: Partition, outputs: Collection[int]) -> None:
        self._partition, self._outputs = partition, outputs
        self._steps = [*self._steps_backwards()][::-1]

    def run(
        self, inputs: Mapping[int, Tensor], ours: Collection[Piece], watch: Watch | None = None
    ) -> Values:
        """Return the outputs when these pieces are the subject's."""
        live = dict(inputs)
        for step in self._steps:
            if step.piece in ours:
                made = self._our_results(step, live)
            else:
                made = step.theirs({id: live[id] for id in step.border})
            if watch and step.piece:
                watch(step.piece, made, self._our_results(step, live))
            for id in step.last_used:
                del live[id]
            live |= made
        return {id: live[id] for id in self._outputs if id in live}

    def _our_results(self, step: _Step, live: Values) -> Values:
        assert step.piece and step.ours
        forms = self._partition.forms
        made = step.ours(
            {id: forms[id].fed(live[forms[id].theirs]) for id in step.piece.our_border}
        )
        return {it.theirs: forms[it.exit].seen(made[it.exit]) for it in step.piece.links}

    def _steps_backwards(self) -> Iterator[_Step]:
        partition, needed = self._partition, set(self._outputs)
        wiring = partition.original.wiring
        for piece, group in groupby(
            reversed(partition.pieces), lambda it: it if it.is_changed else None
        ):
            pieces = [*group]
            ops = wiring.in_order(op for it in pieces for op in it.theirs)
            made = [
                link.theirs for it in pieces for link in it.links if piece or link.theirs in needed
            ]
            border = border_of(wiring, ops)
            read = {
                *border,
                *(partition.forms[id].theirs for id in (piece.our_border if piece else ())),
            }
            exits = [link.exit for it in pieces for link in it.links]
            ours = partition.subject.prepared(piece.ours, exits) if piece else None
            yield _Step(
                piece, border, partition.original.prepared(ops, made), ours, [*read - needed]
            )
            needed |= read

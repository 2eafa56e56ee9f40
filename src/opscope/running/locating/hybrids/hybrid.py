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
Checkpoints = dict[int, Values]
"""The reference's values that are live before some of the steps."""

_MOST_CHECKPOINTS, _LARGEST_CHECKPOINT = 16, 8 << 20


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
        self._stride = 1 + len(self._steps) // _MOST_CHECKPOINTS

    def run(
        self,
        inputs: Mapping[int, Tensor],
        ours: Collection[Piece],
        watch: Watch | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Values:
        """Return the outputs when these pieces are the subject's.

        Args:
            checkpoints: Those of other runs on these inputs, which spare this one most of what
                comes before the first of the pieces. It adds its own.
        """
        steps, known = self._steps, {} if checkpoints is None else checkpoints
        first = next((at for at, step in enumerate(steps) if step.piece in ours), len(steps))
        start = next((at for at in range(first, 0, -1) if at in known), 0)
        live = dict(known[start] if start else inputs)
        for at, step in enumerate(steps[start:], start):
            if (
                known is checkpoints
                and start < at <= first
                and at % self._stride == 0
                and _is_small(live)
            ):
                known[at] = dict(live)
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


def _is_small(values: Values) -> bool:
    return sum(getattr(it, "nbytes", 0) for it in values.values()) <= _LARGEST_CHECKPOINT

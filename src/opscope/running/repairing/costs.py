"""The bytes that putting pieces back adds to a model."""

from collections.abc import Collection

from opscope.running.locating.hybrids.partition import Partition, Piece
from opscope.running.wiring import Wiring


class Costs:
    def __init__(self, partition: Partition) -> None:
        self._pieces = partition.pieces
        self._old, self._new = partition.original.wiring, partition.subject.wiring
        self._theirs = {
            it: _stored(self._old, self._old.literals(it.theirs)) for it in self._pieces
        }
        self._ours = {it: _stored(self._new, self._new.literals(it.ours)) for it in self._pieces}

    def size(self, restored: Collection[Piece]) -> int:
        """Return the bytes of all weights and constants, when these pieces are OLD's."""
        held = {
            key: size
            for it in self._pieces
            for key, size in (self._theirs if it in restored else self._ours)[it].items()
        }
        return sum(held.values())

    def added_by(self, piece: Piece) -> int:
        return max(sum(self._theirs[piece].values()) - sum(self._ours[piece].values()), 0)


def _stored(wiring: Wiring, literals: set[int]) -> dict[tuple[str, int], int]:
    """Return the sizes of literals, under keys that are equal where both models have one."""
    return {(wiring.name(id), wiring.bytes_of(id)): wiring.bytes_of(id) for id in literals}

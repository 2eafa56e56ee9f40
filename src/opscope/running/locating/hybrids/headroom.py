"""The pieces that overflow float16, and those that would on slightly other samples."""

import numpy as np

from opscope.running.locating.hybrids.hybrid import Values
from opscope.running.locating.hybrids.partition import Partition, Piece
from opscope.running.program import flattened

_LARGEST = float(np.finfo(np.float16).max)
_NEAR = _LARGEST / 2
_NEAR_AFTER_AN_OVERFLOW = _LARGEST / 16  # such values are sums of squares, which vary widely


class Headroom:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._peaks: list[tuple[int, float]] = []
        self.overflown: set[Piece] = set()

    def note(self, piece: Piece, theirs: Values, ours: Values) -> None:
        for link in piece.links:
            form = self._partition.forms[link.entry]
            if form.dtype == np.float16 and not form.is_plain:
                sizes = np.abs(flattened(theirs[link.theirs]))
                self._peaks.append((link.theirs, sizes.max(initial=0, where=np.isfinite(sizes))))
                if np.isfinite(ours[link.theirs]).sum() < np.isfinite(sizes).sum():
                    self.overflown.add(piece)

    def at_risk(self) -> set[Piece]:
        """Return none unless one overflows."""
        piece_of = self._partition.piece_of
        found = {piece_of[id] for id, peak in self._peaks if self.overflown and peak > _NEAR}
        found |= self.overflown
        large = {id for id, peak in self._peaks if peak > _NEAR_AFTER_AN_OVERFLOW}
        for piece in self._partition.changed:
            if any(piece_of[id] in found for id in large.intersection(piece.their_border)):
                found.add(piece)
        return found

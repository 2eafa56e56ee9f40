"""Runs the subject on its own values, with or without one substitution, and compares outputs."""

import math
from collections.abc import Callable

import numpy as np

from opscope.ir import Node
from opscope.running.closeness import error_of, is_real
from opscope.running.locating.matching import MatchedRun
from opscope.running.locating.pieces import Piece
from opscope.running.program import Patch, Tensor, flattened
from opscope.running.tensors import Array
from opscope.running.wiring import border_of
from opscope.support.errors import OpscopeError


class FreeRuns:
    def __init__(self, run: MatchedRun, ops: list[Node], inputs: dict[int, Array]) -> None:
        self._run, self._ops, self._inputs = run, ops, inputs
        self.pinned: set[int] = set()
        """The values that are the reference's in every run, because they depend on chance."""

    def outputs(
        self, patch: Patch | None = None, watch: Callable[[int, Tensor], None] | None = None
    ) -> dict[int, Array]:
        run, found = self._run, {}

        def patched(id: int, tensor: Tensor) -> Tensor:
            tensor = run.fed(id) if id in self.pinned else tensor
            return patch(id, tensor) if patch else tensor

        for id, tensor in run.program.values(self._inputs, self._ops, patched):
            if watch:
                watch(id, tensor)
            if id in run.outputs:
                found[id] = flattened(tensor)
        return found

    def error(self, outputs: dict[int, Array]) -> float:
        pairs = self._run.hints.outputs
        return math.hypot(*(error_of(self._run.reference[b], outputs[a]) for a, b in pairs))

    def effect(self, piece: Piece, before: float) -> float | None:
        """Return the share of the outputs' error that goes when one piece is substituted."""
        reaching: dict[int, Tensor] = {}

        def substitute(id: int, tensor: Tensor) -> Tensor:
            if id in piece.inputs:
                reaching[id] = tensor
            return self._substitute(piece, reaching, tensor) if id == piece.value else tensor

        try:
            after = self.error(self.outputs(substitute))
        except OpscopeError:  # another fault leaves it operands that do not fit
            return None
        return 1 - after / before if math.isfinite(after) else None

    def _substitute(self, piece: Piece, reaching: dict[int, Tensor], tensor: Tensor) -> Tensor:
        """Return what the reference's ops make of the values that reach a piece in this run."""
        run, reference = self._run, self._run.reference
        match = run.matches[piece.value]
        border = border_of(reference.wiring, piece.theirs) if piece.theirs else [match.theirs]
        if reference.program is None or not all(id in reference.records for id in border):
            return _without_own_error(tensor, run.own(piece.value), run.fed(piece.value))
        ours, fed = run.firsts(piece.inputs), {id: reference[id] for id in border}
        for id, recorded in fed.items():
            if (counterpart := ours.get(reference.first(id))) is not None:
                seen = run.matches[counterpart].layout.seen(reaching[counterpart])
                if seen.size == recorded.size:
                    fed[id] = np.asarray(seen.reshape(recorded.shape), recorded.dtype, order="C")
        made = dict(reference.program.values(fed, piece.theirs))
        result, recorded = flattened(made[match.theirs]), reference[match.theirs]
        return match.layout.fed(result if result.shape == recorded.shape else recorded)


def _without_own_error(tensor: Array, own: Array, right: Array) -> Array:
    """Take a piece's own error off its result. That is exact if it inherits none, else close."""
    if not (is_real(right.dtype) and tensor.shape == own.shape == right.shape):
        return right
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(own), tensor - own + right, right).astype(right.dtype)

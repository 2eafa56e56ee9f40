"""The overlay of a verification: the ops to blame, or else those that are off the most."""

import math

from opscope.running.findings import Findings
from opscope.scene.overlays import Highlight, Overlay
from opscope.scene.theme import Tone


def errors(found: Findings, *, is_single: bool) -> Overlay:
    """Return the overlay for the new model. Badges give the numbers of the text report."""
    ops: dict[int, Highlight] = {}
    noun = "culprit" if found.culprits else "rank"
    for number, piece in enumerate(found.culprits or found.ranking, 1):
        label = f"{noun} {number}"
        error = "" if is_single or math.isinf(piece.error) else f" (own error {piece.error:.2g})"
        for op in piece.new:
            is_last = op is piece.new[-1]
            tone: Tone = "broken" if found.culprits else "changed"
            highlight = Highlight(
                tone, f"{label}{error * is_last} ·", bool(found.culprits), pieces=(number,)
            )
            ops.setdefault(op.id, highlight)
    return Overlay(ops, noun, rest="other" if ops else None)

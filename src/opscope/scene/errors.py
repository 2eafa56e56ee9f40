"""The overlay of a verification: the ops to blame, and each piece's effect as heat."""

import math

from opscope.ir import Model
from opscope.measure.units import share_text
from opscope.running.findings import Findings
from opscope.scene.cards.group_cards import main_op
from opscope.scene.heat.scale import Heat
from opscope.scene.overlays import Highlight, Overlay
from opscope.scene.theme import Tone


def errors(found: Findings, model: Model, *, is_single: bool) -> Overlay:
    """Return the overlay for the new model. Badges give the numbers of the text report."""
    ops: dict[int, Highlight] = {}
    noun = "culprit" if found.culprits else "rank"
    tone: Tone | None = None if found.method else "broken" if found.culprits else "changed"
    for number, piece in enumerate(found.blamed, 1):
        marked = [main_op(model, piece.new)] if found.method else piece.new
        error = "" if is_single or math.isinf(piece.error) else f" (own error {piece.error:.2g})"
        for op in marked:
            badge = f"{noun} {number}{error if op is marked[-1] else ''} ·"
            ops.setdefault(op.id, Highlight(tone, badge, bool(found.culprits), pieces=(number,)))
    if found.method:
        return Overlay(ops, noun, heat=_effects(found, model))
    return Overlay(ops, noun, rest="other" if ops else None)


def _effects(found: Findings, model: Model) -> Heat:
    numbers: dict[int, float] = {}
    for piece in found.ranking:
        id = main_op(model, piece.new).id
        numbers[id] = numbers.get(id, 0) + (piece.effect or 0)
    return Heat("effect", "Share of the outputs' error", numbers, 1, share_text)

"""What a comparison owns up to: what it was told to ignore, and what it could not judge."""

from opscope.analysis.signatures import contents, literals
from opscope.compare.result import Comparison, Uncompared
from opscope.ir import Model
from opscope.ir.model import UNREAD
from opscope.readers.input.live import is_one_run
from opscope.support.words import plural, quoted, some

_MOST_RENAMINGS = 4


def footnotes(comparison: Comparison) -> list[str]:
    notes = [f"{plural(comparison.ignored, 'difference')} ignored"] * bool(comparison.ignored)
    return [*notes, *_renamings(comparison), *_moved(comparison), *not_compared(comparison)]


def not_compared(comparison: Comparison) -> list[str]:
    """Return a line for each kind of thing in which the models may yet differ."""
    models = [comparison.old, comparison.new]
    return _gaps(comparison.uncompared, models, comparison.structure_only)


def not_compared_in_series(models: list[Model]) -> list[str]:
    """Return a line for each kind of thing that a pass may change in these models unnoticed."""
    last, uncompared = models[-1], Uncompared()
    for id in literals(last):
        if not contents(last.values[id]):
            uncompared.add_literal(last.values[id])
    return _gaps(uncompared, models, False)


def _gaps(uncompared: Uncompared, models: list[Model], structure_only: bool) -> list[str]:
    notes = []
    counts = {"large weight": len(uncompared.weights), "large constant": len(uncompared.constants)}
    what = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    cause = next((model.metadata[UNREAD] for model in models if UNREAD in model.metadata), "")
    if what or cause:
        why = "--no-weights is given" if structure_only else cause or "one side lacks them"
        notes.append(f"the contents of {what or 'weights'} are not compared: {why}")
    if uncompared.attributes:
        names = some(sorted(uncompared.attributes))
        notes.append(f"attributes that only one side keeps are not compared: {names}")
    if count := len(uncompared.types):
        notes.append(
            f"the types of {plural(count, 'value')} are not compared in full, as a file lacks them"
        )
    if not all(model.ordered_operands for model in models):
        notes.append("the order of operands is not compared, as a file lacks it")
    if any(map(is_one_run, models)):
        notes.append("branches that did not run on these inputs are not compared")
    if not all(model.has_details for model in models):
        notes.append("what version 1 of opscope's JSON did not keep is not compared; save it again")
    return notes


def _renamings(comparison: Comparison) -> list[str]:
    renamings = comparison.renamings
    listed = [f"{noun} {quoted(a)} → {quoted(b)}" for noun, a, b in renamings[:_MOST_RENAMINGS]]
    more = f" and {len(renamings) - len(listed):,} more" * (len(renamings) > len(listed))
    return [f"renamed, which callers may notice: {', '.join(listed)}{more}"] if listed else []


def _moved(comparison: Comparison) -> list[str]:
    moved = comparison.moved_constants
    if not (count := abs(len(moved.removed) - len(moved.added))):
        return []
    fewer = "fewer" if len(moved.removed) > len(moved.added) else "more"
    return [f"{plural(count, 'op')} {fewer}, only because constants are defined elsewhere"]

"""What a comparison owns up to: what it was told to ignore, and what it could not judge."""

from collections.abc import Iterator
from typing import NamedTuple

from opscope.compare.result import Comparison, Uncompared
from opscope.ir import Model
from opscope.ir.model import UNREAD, UNSEEN_CODE
from opscope.readers.input.live import is_one_run
from opscope.support.words import plural, quoted, some

_MOST_RENAMINGS = 4


class Gaps(NamedTuple):
    """All in which some models may differ though no difference was found."""

    uncompared: Uncompared
    models: list[Model]
    structure_only: bool

    @classmethod
    def of(cls, comparison: Comparison) -> "Gaps":
        models = [comparison.old, comparison.new]
        return cls(comparison.uncompared, models, comparison.structure_only)

    @property
    def lacks_contents(self) -> bool:
        unknown = self.uncompared.weights or self.uncompared.constants
        return bool(self.structure_only or unknown or self._why_unread or self._unseen_code)

    @property
    def condition(self) -> str:
        """The words that say how far a verdict holds, if other things than contents limit it."""
        if any(map(is_one_run, self.models)):
            return " on these inputs"
        are_whole = all(model.ordered_operands and model.has_details for model in self.models)
        return "" if are_whole and not self.uncompared.attributes else " as far as the files say"

    def lines(self) -> Iterator[str]:
        uncompared, models = self.uncompared, self.models
        counts = {"weight": len(uncompared.weights), "large constant": len(uncompared.constants)}
        what = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        if what or self._why_unread:
            why = "--no-weights is given" if self.structure_only else self._why_unread
            why = why or "one side lacks them"
            yield f"the contents of {what or 'weights'} are not compared: {why}"
        if code := self._unseen_code:
            yield f"the code of {quoted(code)} is not compared, as it is not in the model"
        if uncompared.attributes:
            names = some(sorted(uncompared.attributes))
            yield f"attributes that only one side keeps are not compared: {names}"
        if uncompared.types:
            values = plural(len(uncompared.types), "value")
            yield f"the types of {values} are not compared in full, as a file lacks them"
        if not all(model.ordered_operands for model in models):
            yield "the order of operands is not compared, as a file lacks it"
        if any(map(is_one_run, models)):
            yield "branches that did not run on these inputs are not compared"
        if not all(model.has_details for model in models):
            yield "what an older opscope did not save is not compared; save the JSON again"

    @property
    def _why_unread(self) -> str:
        return self._stated(UNREAD)

    @property
    def _unseen_code(self) -> str:
        return self._stated(UNSEEN_CODE)

    def _stated(self, key: str) -> str:
        return next((it.metadata[key] for it in self.models if key in it.metadata), "")


def verdict(comparison: Comparison) -> str:
    """Return how alike two models are, as far as that can be known."""
    if not comparison.same:
        return "different"
    gaps = Gaps.of(comparison)
    return f"{'the same structure' if gaps.lacks_contents else 'the same'}{gaps.condition}"


def footnotes(comparison: Comparison) -> list[str]:
    notes = [f"{plural(comparison.ignored, 'difference')} ignored"] if comparison.ignored else []
    return [*notes, *_renamings(comparison), *_moved(comparison), *Gaps.of(comparison).lines()]


def _renamings(comparison: Comparison) -> list[str]:
    renamings = comparison.renamings
    listed = [f"{noun} {quoted(a)} → {quoted(b)}" for noun, a, b in renamings[:_MOST_RENAMINGS]]
    more = f" and {len(renamings) - len(listed):,} more" if len(renamings) > len(listed) else ""
    return [f"renamed, which callers may notice: {', '.join(listed)}{more}"] if listed else []


def _moved(comparison: Comparison) -> list[str]:
    moved = comparison.moved_constants
    if not (count := abs(len(moved.removed) - len(moved.added))):
        return []
    fewer = "fewer" if len(moved.removed) > len(moved.added) else "more"
    return [f"{plural(count, 'op')} {fewer}, only because constants are defined elsewhere"]

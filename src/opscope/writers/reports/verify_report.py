"""A verification as a report and as JSON."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from opscope.compare.explaining.patterns import op_list
from opscope.ir import Model, Node
from opscope.running.closeness import Deviation
from opscope.running.findings import Culprit, Findings, OutputError, Unjudged
from opscope.running.trial import Trial
from opscope.support.words import plural, quoted, some, without_home
from opscope.writers.reports.diff_report import node_data
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    GREEN,
    PLAIN,
    RED,
    YELLOW,
    Line,
    Span,
    heading,
)

_MOST_CULPRITS = 20
_MOST_LINES = 5
_MOST_OPS_IN_ONE_PLACE = 10


def _line(words: str, style: str = PLAIN, depth: int = 0, aside: str = "") -> Line:
    return Line([Span(words, style), Span(aside and f"   {aside}", DIM)], 3 * depth)


class Report:
    def __init__(self, trial: Trial, found: Findings, *, no_source: bool = False) -> None:
        self._trial, self._found, self._no_source = trial, found, no_source
        self._old, self._new = trial.old.flow.model, trial.new.flow.model
        changes = trial.comparison.changes if trial.comparison else []
        self._changes = {change.new.id: change for change in changes}

    @property
    def headline(self) -> str:
        found, count = self._found, len(self._found.culprits)
        but = ", as far as it could be judged" if found.unjudged else ""
        if self._trial.is_single:
            if count:
                return f"{plural(count, 'op')} {'makes' if count == 1 else 'make'} NaN or infinity"
            return f"no op makes NaN or infinity{but}" if found.agree else "an output holds NaN"
        if found.agree:
            is_off = any(output.deviation.max_abs for output in found.outputs)
            is_rounded = is_off and found.precision.is_coarse and not self._trial.tolerance.is_given
            within = f" within {found.precision.name} rounding" if is_rounded else ""
            return f"the numbers agree{within}{but}"
        if count:
            return f"the numbers differ: {plural(count, 'culprit')}"
        if all(output.agrees for output in found.outputs):
            return "cannot tell whether the numbers agree"
        if found.is_undecided:
            return "the outputs differ, and no op that could be judged is to blame"
        return "the outputs differ, though no op is beyond its tolerance: small errors add up"

    def json(self) -> str:
        return json.dumps(self.data(), allow_nan=False) + "\n"

    def data(self) -> dict[str, Any]:
        found = self._found
        return {
            "agree": found.agree,
            "summary": self.headline,
            "inputs": self._trial.origin,
            "precision": None if self._trial.is_single else found.precision.name,
            "outputs": [
                {"name": it.name, "agrees": it.agrees, **_deviation_data(it.deviation)}
                for it in found.outputs
            ],
            "culprits": list(map(self._culprit_data, found.culprits)),
            "ranking": list(map(self._culprit_data, found.ranking)),
            "not_judged": [
                {"what": it.what, **self._sides_data(it.old, it.new)} for it in found.unjudged
            ],
            "float16_overflows": [
                {"op": node_data(self._new, it.op), "value": it.value, "largest": it.largest}
                for it in found.overflows
            ],
            "notes": found.notes,
        }

    def blocks(self) -> Iterator[Line]:
        found, is_single = self._found, self._trial.is_single
        yield heading(self.headline, GREEN if found.agree else RED)
        outputs = [it for it in found.outputs if not (is_single and it.agrees)]
        outputs.sort(key=lambda it: (it.agrees, -it.deviation.error))
        yield from map(self._output_line, outputs[:_MOST_LINES])
        yield from _more(outputs[_MOST_LINES:], "output", 0)
        for number, culprit in enumerate(found.culprits[:_MOST_CULPRITS], 1):
            yield _line("")
            yield _line(f"{number}. {self._title(culprit)}", BOLD, aside=self._module(culprit))
            yield from (_line(words, depth=1) for words in self._explanation(culprit))
        yield from _more(found.culprits[_MOST_CULPRITS:], "culprit", 0)
        yield from self._ranking_lines()
        yield from self._overflow_lines()
        if found.culprits or found.ranking or found.overflows:
            yield _line("")
        yield from (_line(f"not judged: {_unjudged(it)}", YELLOW) for it in found.unjudged)
        yield from (_line(note, DIM) for note in found.notes)
        verb = "looked at" if is_single else "compared"
        yield _line(f"{verb} {plural(found.pieces, 'value')}, on {self._trial.origin}", DIM)

    def _output_line(self, output: OutputError) -> Line:
        words = self._described(output.deviation)
        return _line(f"output {quoted(output.name)}: {words}", PLAIN if output.agrees else RED)

    def _explanation(self, culprit: Culprit) -> Iterator[str]:
        if source := self._source(culprit):
            yield f"from {source}"
        if names := [op.name for op in culprit.new if op.name]:
            yield f"{'op' if len(names) == 1 else 'ops'} {some(names, 4)}"
        yield from self._what_changed(culprit)
        yield f"result {quoted(culprit.value)}: {self._described(culprit.deviation)}"
        yield from culprit.facts
        if (effect := culprit.effect) is not None:
            share = f"{effect:.0%}" if effect >= 0.005 else "none"
            alone = " alone" if len(self._found.culprits) > 1 else ""
            yield f"fixing it{alone} removes {share} of the outputs' error"

    def _ranking_lines(self) -> Iterator[Line]:
        if not (ranking := self._found.ranking):
            return
        yield _line("")
        yield _line(
            "ranked by own error, with the share of the outputs' error that a fix removes",
            BOLD,
        )
        for piece in ranking:
            effect = "" if piece.effect is None else f"{max(piece.effect, 0):.0%}"
            where = self._module(piece) or piece.new[-1].name or piece.value
            yield _line(
                f"{piece.error:<8.2g}{effect:>4}  {self._title(piece)}", depth=1, aside=where
            )

    def _overflow_lines(self) -> Iterator[Line]:
        if not (overflows := self._found.overflows):
            return
        yield _line("")
        yield _line(f"{plural(len(overflows), 'value')} would overflow float16", BOLD)
        for op, value, largest in overflows[:_MOST_CULPRITS]:
            words = f"{op.op} makes {quoted(value)}, up to {largest:.3g} in size"
            yield _line(words, depth=1, aside=self._new.scope_path(op.scope))
        yield from _more(overflows[_MOST_CULPRITS:], "value", 1)

    def _described(self, deviation: Deviation) -> str:
        at = f" at {list(deviation.place)}" if deviation.place else ""
        if self._trial.is_single:
            places = plural(deviation.non_finite, "place")
            return f"not finite in {places}, first {deviation.actual}{at}"
        if deviation.shapes:
            return "shape " + " → ".join(
                "×".join(map(str, it)) or "scalar" for it in deviation.shapes
            )
        if not deviation.max_abs:
            return "identical"
        numbers = f"{deviation.expected:.7g} → {deviation.actual:.7g}"
        if deviation.non_finite:
            places = plural(deviation.non_finite, "place")
            return f"NaN or infinity on one side only in {places}, first{at}: {numbers}"
        if math.isinf(deviation.max_abs):
            return "other text"
        largest = f"largest {deviation.max_abs:.2g}{at} ({numbers})"
        return f"error {deviation.error:.2g}, cosine {deviation.cosine:.6g}, {largest}"

    def _title(self, culprit: Culprit) -> str:
        old, new = op_list(culprit.old), op_list(culprit.new)
        if self._trial.is_single or old == new:
            return new
        return f"{old} → {new}" if old and new else f"{new} inserted" if new else f"{old} removed"

    def _what_changed(self, culprit: Culprit) -> list[str]:
        before = {op.id for op in culprit.old}
        changes = (self._changes[op.id] for op in culprit.new if op.id in self._changes)
        return [what for it in changes if it.old.id in before for what in it.what]

    def _sides(self, culprit: Culprit) -> Iterator[tuple[Model, list[Node]]]:
        """Yield the sides, first the one that the user wrote."""
        sides = [(self._old, culprit.old), (self._new, culprit.new)]
        yield from sides[:: -1 if self._trial.new.live and not self._trial.old.live else 1]

    def _module(self, culprit: Culprit) -> str:
        """Return the module of the ops, or of the last of a few that share none."""
        for model, ops in self._sides(culprit):
            if scopes := [op.scope for op in ops if op.scope]:
                is_small = len(ops) <= _MOST_OPS_IN_ONE_PLACE
                return model.scope_path(model.common_scope(scopes) or scopes[-1] * is_small)
        return ""

    def _source(self, culprit: Culprit) -> str:
        sides = ([op.source for op in ops if op.source] for _, ops in self._sides(culprit))
        lines = list(dict.fromkeys(next(filter(None, sides), [])))
        return "" if self._no_source else without_home(", ".join(lines[-2:]))

    def _culprit_data(self, culprit: Culprit) -> dict[str, Any]:
        return self._sides_data(culprit.old, culprit.new) | {
            **_deviation_data(culprit.deviation),
            "value": culprit.value,
            "module": self._module(culprit),
            "source": self._source(culprit),
            "precision": culprit.precision or None,
            "effect": culprit.effect,
            "what": self._what_changed(culprit) + culprit.facts,
        }

    def _sides_data(self, old: Sequence[Node], new: Sequence[Node]) -> dict[str, Any]:
        return {
            "old": [node_data(self._old, op) for op in old],
            "new": [node_data(self._new, op) for op in new],
        }


def _deviation_data(deviation: Deviation) -> dict[str, Any]:
    """Return a deviation's fields. JSON has no infinity, so the largest float stands for it."""
    numbers = {
        name: getattr(deviation, name) for name in ("error", "max_abs", "relative", "cosine")
    }
    return {name: min(number, sys.float_info.max) for name, number in numbers.items()} | {
        "index": deviation.place,
        "non_finite": deviation.non_finite,
        "shapes": deviation.shapes or None,
    }


def _unjudged(one: Unjudged) -> str:
    ops = one.new or one.old
    names = some([op.name or op.op for op in ops])
    kinds = op_list(list({op.op: op for op in ops}.values())[:_MOST_LINES])
    return f"{one.what}: {names} ({kinds})" if ops else one.what


def _more(rest: Sequence[object], noun: str, depth: int) -> list[Line]:
    return (
        [_line(f"{plural(len(rest), f'more {noun}')}; --json has all", DIM, depth)] if rest else []
    )

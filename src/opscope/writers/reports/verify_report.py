"""A verification as a report and as JSON."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from opscope.compare.explaining.patterns import op_list
from opscope.ir import Node
from opscope.measure.units import share_text
from opscope.running.case import Case
from opscope.running.closeness import Deviation
from opscope.running.findings import ONLY_ROUNDING, Culprit, Findings, Method, OutputError, Unjudged
from opscope.running.inputs.feeds import sizes_text
from opscope.running.wiring import BACKWARD_OF
from opscope.support.words import plural, quoted, some, without_home
from opscope.writers.reports import piece_words
from opscope.writers.reports.diff_report import node_data
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    GREEN,
    PLAIN,
    RED,
    YELLOW,
    Block,
    Line,
    Span,
    heading,
)
from opscope.writers.reports.piece_words import Places, check_text, finite, metric_name, metric_text

_MOST_CULPRITS = 20
_MOST_LINES = 5
_MOST_RANKED = 10


def _line(words: str, style: str = PLAIN, depth: int = 0, aside: str = "") -> Line:
    return Line([Span(words, style), Span(aside and f"   {aside}", DIM)], 3 * depth)


class Entry(NamedTuple):
    """A culprit, or a piece that is ranked, in the words of the report."""

    culprit: Culprit
    title: str
    lines: list[str]


class Report:
    def __init__(self, case: Case, found: Findings, *, no_source: bool = False) -> None:
        self._case, self._found, self._no_source = case, found, no_source
        self._old, self._new = case.old.flow.model, case.new.flow.model
        self._places = Places(case.old, case.new)
        changes = case.comparison.changes if case.comparison else []
        self._changes = {change.new.id: change for change in changes}

    @property
    def headline(self) -> str:
        found, count = self._found, len(self._found.culprits)
        but = ", as far as it could be judged" if found.unjudged else ""
        failed = [it for it in found.trials if it.failure]
        if failed and (found.trials[found.shown].failure or not count):
            where = (
                f" at {sizes_text(failed[0].sizes)}"
                if failed[0].sizes and failed != found.trials
                else ""
            )
            return f"NEW does not run{where}, and OLD does"
        if self._case.is_single:
            if count:
                return f"{plural(count, 'op')} {'makes' if count == 1 else 'make'} NaN or infinity"
            return f"no op makes NaN or infinity{but}" if found.agree else "an output holds NaN"
        if found.measured and (checks := found.measured.checks) and not found.is_undecided:
            are = "requirement is" if len(checks) == 1 else "requirements are"
            if found.agree:
                return f"the {are} met{but}"
            return f"the {are} not met" + (f": {plural(count, 'culprit')}" if count else "")
        if found.agree:
            is_off = any(output.deviation.max_abs for output in found.outputs)
            is_rounded = (
                is_off and found.precision.is_coarse and not self._case.standard.tolerance.is_given
            )
            within = f" within {found.precision.name} rounding" if is_rounded else ""
            return f"the numbers agree{within}{but}"
        if count:
            causes = len(_by_cause(found.culprits))
            shared = f" with {plural(causes, 'cause')}" if causes < count else ""
            return f"the numbers differ: {plural(count, 'culprit')}{shared}"
        if all(output.agrees for output in found.outputs):
            return "cannot tell whether the numbers agree"
        if all(it.agrees or not it.deviation.error for it in found.outputs):
            return "the outputs differ in their types or their keys"
        if found.cause:
            return f"the outputs differ: {found.cause}"
        if found.is_undecided or not found.ranking:
            return "the outputs differ, and no op that could be judged is to blame"
        return "the outputs differ, though no one op is to blame: small errors add up"

    def entries(self) -> Iterator[Entry]:
        """Yield each culprit, or if there are none each piece of the ranking."""
        for number, it in enumerate(self._found.blamed, 1):
            lines = filter(None, (self._places.module(it), *self._explanation(it)))
            yield Entry(it, f"{number}. {self._title(it)}", list(lines))

    def json(self) -> str:
        return json.dumps(self.data(), allow_nan=False) + "\n"

    def data(self) -> dict[str, Any]:
        found = self._found
        return {
            "agree": found.agree,
            "summary": self.headline,
            "inputs": self._origin,
            **self._measured_data(),
            "precision": None if self._case.is_single else found.precision.name,
            "runtimes": list(dict.fromkeys(found.runtimes)),
            "trials": [
                {"sizes": it.sizes, "agree": it.agree, "failure": it.failure or None}
                for it in found.trials
            ],
            "outputs": list(map(_output_data, found.outputs)),
            "culprits": list(map(self._culprit_data, found.culprits)),
            "ranking": list(map(self._culprit_data, found.ranking)),
            "ranked_by": found.method and _method_data(found.method),
            "not_judged": [
                {"what": it.what, **self._sides_data(it.old, it.new)} for it in found.unjudged
            ],
            "float16_overflows": [
                {"op": node_data(self._new, it.op), "value": it.value, "largest": it.largest}
                for it in found.overflows
            ],
            "notes": found.notes,
        }

    @property
    def _origin(self) -> str:
        return self._found.measured.origin if self._found.measured else self._case.origin

    def _measured_data(self) -> dict[str, Any]:
        if not (measured := self._found.measured):
            return {}
        return {
            "samples": measured.samples,
            "metrics": finite(measured.metrics),
            "requirements": list(map(piece_words.check_data, measured.checks)),
            "worst_sample": {"name": measured.worst, "metrics": finite(measured.worst_metrics)},
        }

    def blocks(self) -> Iterator[Block]:
        found, is_single = self._found, self._case.is_single
        yield heading(self.headline, GREEN if found.agree else RED)
        outputs = [it for it in found.outputs if not (is_single and it.agrees)]
        outputs.sort(key=lambda it: (it.name != found.main, it.agrees, -it.deviation.error))
        failures = dict.fromkeys(it.failure for it in found.trials if it.failure)
        yield from (_line(failure, RED) for failure in list(failures)[:1])
        yield from self._check_lines()
        shown = 1 if found.measured and found.measured.checks and found.agree else _MOST_LINES
        shown = 2 if found.method and len(outputs) > _MOST_LINES else shown
        yield from map(self._output_line, outputs[:shown])
        yield from _more(outputs[shown:], "output", 0)
        yield from self._sample_lines()
        entries = list(_by_cause(found.culprits).values())
        numbers = {id(culprit): number for number, culprit in enumerate(found.culprits, 1)}
        for culprit, *alike in entries[:_MOST_CULPRITS]:
            yield _line("")
            title = f"{numbers[id(culprit)]}. {self._title(culprit)}"
            yield _line(title, BOLD, aside=self._places.module(culprit))
            yield from (_line(words, depth=1) for words in self._explanation(culprit))
            if alike:
                places = [self._places.module(it) or it.new[-1].name or it.value for it in alike]
                yield _line(f"and {len(alike):,} more with this cause: {some(places)}", depth=1)
        yield from _more([it for entry in entries[_MOST_CULPRITS:] for it in entry], "culprit", 0)
        yield from self._ranking_lines()
        yield from self._overflow_lines()
        if found.culprits or found.ranking or found.overflows:
            yield _line("")
        yield from (_line(f"not judged: {_unjudged(it)}", YELLOW) for it in found.unjudged)
        yield from (_line(note, DIM) for note in found.notes)
        if found.measured and found.measured.checks:
            yield from piece_words.doubt_lines(found.measured)
        yield from self._trial_lines()

    def _check_lines(self) -> Iterator[Line]:
        if not (measured := self._found.measured):
            return
        for it in measured.checks:
            verdict = "met" if it.is_met else "not met"
            yield _line(
                f"{it.requirement}: {verdict}, at {check_text(it)}", PLAIN if it.is_met else RED
            )
        if measured.checks and not measured.is_met and all(it.is_met for it in measured.checks):
            yield _line("but an output has another shape or type, or is not finite", RED)
        required = {it.metric for it in self._case.standard.requirements}
        for name in (it for it in self._case.standard.metrics if it not in required):
            yield _line(f"{name}: {measured.metrics[name]:.3g}")

    def _sample_lines(self) -> Iterator[Line]:
        if (measured := self._found.measured) and measured.samples > 1:
            numbers = measured.worst_metrics.items()
            listed = ", ".join(
                f"{metric_name(it)} {metric_text(it, number)}" for it, number in numbers
            )
            yield _line(f"worst sample: {without_home(measured.worst)}", aside=listed)

    def _trial_lines(self) -> Iterator[Line]:
        found = self._found
        verb = "looked at" if self._case.is_single else "compared"
        what = (
            plural(found.pieces, "value") if found.pieces else plural(len(found.outputs), "output")
        )
        sized = [it for it in found.trials if it.sizes and (found.trials[1:] or not found.measured)]
        count = f" in {len(found.trials)} trials" if found.trials[1:] else ""
        if count and found.measured and found.measured.samples > 1:
            count = f", the worst of them{count}"
        yield _line(f"{verb} {what}, on {self._origin}{count}", DIM)
        for trial in sized:
            result = "fails" if trial.failure else "agrees" if trial.agree else "differs"
            is_shown = trial is found.trials[found.shown] and not found.agree
            result = "" if found.agree else f": {result}{' (shown above)' if is_shown else ''}"
            yield _line(f"{sizes_text(trial.sizes)}{result}", DIM, depth=1)
        runtimes = [*dict.fromkeys(found.runtimes)]
        sides = ("OLD ran", "NEW ran") if runtimes[1:] else ("run",)
        yield from (
            _line(f"{side} in {it}", DIM) for side, it in zip(sides, runtimes, strict=False)
        )

    def _output_line(self, output: OutputError) -> Line:
        is_alike = output.remarks and not output.deviation.max_abs and not output.deviation.shapes
        words = [
            "equal numbers" if is_alike else self._described(output.deviation),
            *output.remarks,
        ][output.remarks == (ONLY_ROUNDING,) :]
        if output.is_random and output.agrees:
            words[0] += ", given the same random numbers"
        if (scores := output.classes) and scores.top1 < 1:
            words.append(f"top-1 agrees in {scores.top1:.0%} of rows, KL {scores.kl:.2g}")
        return _line(
            f"output {quoted(output.name)}: {'; '.join(words)}", PLAIN if output.agrees else RED
        )

    def _explanation(self, culprit: Culprit) -> Iterator[str]:
        if why := self._why(culprit):
            yield f"why: {why}"
        if forward := [it.removeprefix(BACKWARD_OF) for it in self._backwards(culprit)]:
            yield f"in {BACKWARD_OF}{some(forward)}"
        if source := self._source(culprit):
            yield f"from {source}"
        ops = culprit.old if self._found.method and culprit.old else culprit.new
        if names := [op.name for op in ops if op.name]:
            yield f"{'op' if len(names) == 1 else 'ops'} {some(names, 4)}"
        yield from (what for what in self._what_changed(culprit) if what != why)
        if culprit.value or culprit.deviation.shapes:
            name = f" {quoted(culprit.value)}" if culprit.value else ""
            yield f"result{name}: {self._described(culprit.deviation)}"
        yield from culprit.facts
        if (effect := culprit.effect) is not None and (method := self._found.method):
            yield f"it causes {share_text(effect)} of {piece_words.method_text(method)}"
        elif effect is not None:
            share = f"{effect:.0%}" if effect >= 0.005 else "none"
            alone = " alone" if len(self._found.culprits) > 1 else ""
            yield f"fixing it{alone} removes {share} of the outputs' error"

    def _ranking_lines(self) -> Iterator[Block]:
        if not (ranking := self._found.ranking):
            return
        yield _line("")
        if method := self._found.method:
            runs = f"{plural(len(ranking), 'piece')} in {plural(method.runs, 'run')}"
            aside = f"{runs} on {plural(method.samples, 'sample')}"
            yield _line(
                f"ranked by their effect on {piece_words.method_text(method)}", BOLD, aside=aside
            )
            yield piece_words.ranking_table(
                ranking[:_MOST_RANKED], method, self._places, self._found.culprits
            )
            yield from _more(ranking[_MOST_RANKED:], "piece", 1)
            yield from piece_words.advice_lines(method)
            return
        yield _line(
            "ranked by own error, with the share of the outputs' error that a fix removes",
            BOLD,
        )
        for piece in ranking:
            effect = "" if piece.effect is None else f"{max(piece.effect, 0):.0%}"
            where = self._places.module(piece) or piece.new[-1].name or piece.value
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
        if self._case.is_single:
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
        if self._case.is_single or old == new or culprit.is_the_runtimes:
            return new
        return f"{old} → {new}" if old and new else f"{new} inserted" if new else f"{old} removed"

    def _what_changed(self, culprit: Culprit) -> list[str]:
        before = {op.id for op in culprit.old}
        changes = (self._changes[op.id] for op in culprit.new if op.id in self._changes)
        return [what for it in changes if it.old.id in before for what in it.what]

    def _backwards(self, culprit: Culprit) -> list[str]:
        """Return those that a culprit is in, after any that feeds it and that OLD lacks."""
        if not any(op.instance.startswith(BACKWARD_OF) for op in culprit.new):
            return []
        wiring, olds = self._case.new.wiring, {op.instance for op in self._case.old.wiring.ops}
        makers = (wiring.producer.get(id) for op in culprit.new for id in wiring.needs[op.id])
        ops = *(op for op in makers if op and op.instance not in olds), *culprit.new
        return [*dict.fromkeys(op.instance for op in ops if op.instance.startswith(BACKWARD_OF))]

    def _why(self, culprit: Culprit) -> str:
        """Return the cause that was tested, or else the only thing that changed in a body."""
        inner = {
            it.id for op in culprit.new if op.bodies for it in self._case.new.wiring.within(op)
        }
        if culprit.why or not (inner and (comparison := self._case.comparison)):
            return culprit.why
        found = [what for it in comparison.changes if it.new.id in inner for what in it.what]
        for it in (it for it in comparison.rewrites if any(op.id in inner for op in it.added)):
            found.append(
                f"{op_list(it.removed)} became {op_list(it.added)}"
                if it.removed
                else f"{op_list(it.added)} is extra"
            )
        return f"in its body, {found[0]}" if len(found) == 1 else ""

    def _source(self, culprit: Culprit) -> str:
        sides = ([op.source for op in ops if op.source] for _, ops in self._places.sides(culprit))
        lines = list(dict.fromkeys(next(filter(None, sides), [])))
        return "" if self._no_source else without_home(", ".join(lines[-2:]))

    def _culprit_data(self, culprit: Culprit) -> dict[str, Any]:
        return self._sides_data(culprit.old, culprit.new) | {
            **_deviation_data(culprit.deviation),
            "value": culprit.value,
            "module": self._places.module(culprit),
            "source": self._source(culprit),
            "precision": culprit.precision or None,
            "effect": culprit.effect,
            "alone": None if culprit.alone is None else min(culprit.alone, sys.float_info.max),
            "why": self._why(culprit) or None,
            "what": self._what_changed(culprit) + culprit.facts,
        }

    def _sides_data(self, old: Sequence[Node], new: Sequence[Node]) -> dict[str, Any]:
        return {
            "old": [node_data(self._old, op) for op in old],
            "new": [node_data(self._new, op) for op in new],
        }


def _by_cause(culprits: list[Culprit]) -> dict[object, list[Culprit]]:
    entries: dict[object, list[Culprit]] = {}
    for culprit in culprits:
        entries.setdefault(culprit.why or culprit, []).append(culprit)
    return entries


def _method_data(method: Method) -> dict[str, Any]:
    return method._asdict() | {"advice": [words for words, _ in method.advice]}


def _output_data(output: OutputError) -> dict[str, Any]:
    scores = {"top1": it.top1, "kl": it.kl} if (it := output.classes) else {}
    found = {"name": output.name, "agrees": output.agrees, "remarks": output.remarks}
    return found | _deviation_data(output.deviation) | scores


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

"""A repair as a report, as JSON and as a plot."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from opscope.measure.units import bytes_text
from opscope.running.repairing.choosing import Point
from opscope.running.repairing.repair import Repaired, Repairer
from opscope.scene.picture import Picture
from opscope.scene.plot import Axis, Dot, plot
from opscope.scene.theme import Theme
from opscope.support.words import plural, without_home
from opscope.writers.reports import piece_words
from opscope.writers.reports.diff_report import node_data
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    GREEN,
    RED,
    YELLOW,
    Block,
    Column,
    Line,
    Span,
    Table,
    Words,
    heading,
)
from opscope.writers.reports.piece_words import Places, finite, metric_name, metric_text

_MOST_PIECES = 20
_BAR = 20
_CLEARLY_BETTER = 0.85
_SAME_SIZE = 1.002


class RepairReport:
    def __init__(self, repairer: Repairer, found: Repaired) -> None:
        self._found, self._standard = found, repairer.standard
        self._places, self._old = Places(repairer.old, repairer.new), repairer.old.flow.model
        first = next(iter(self._standard.requirements), None)
        self._metric = first.subject if first else "kl" if "kl" in found.before.metrics else "error"
        self._bound = (first.bound, f"required: {first}") if first else None

    @property
    def headline(self) -> str:
        found, count = self._found, len(self._found.restored)
        aim = ", ".join(map(str, self._standard.requirements)) or "the default tolerances"
        if not found.after.is_met:
            return f"cannot meet {aim}, even with all of OLD's ops; nothing was written"
        if not count:
            return f"NEW meets {aim} as it is"
        added = found.sizes[2] - found.sizes[1]
        cost = f", for {bytes_text(added)} more" if added > 0 else ""
        return f"repaired to {aim}: {count:,} of {plural(found.pieces, 'piece')} restored{cost}"

    @property
    def notes(self) -> list[str]:
        found = self._found
        is_all = found.after.is_met and len(found.restored) == found.pieces < len(
            found.restored_ops
        )
        notes = ["only all of OLD's ops meet this, so nothing is left of NEW"] if is_all else []
        if found.exclusions and not all(op.name for op in found.restored_ops):
            notes.append("ops without a name cannot be left out by a converter")
        return notes + piece_words.of_optimisations(found.before) + piece_words.doubts(found.after)

    def blocks(self) -> Iterator[Block]:
        found = self._found
        yield heading(self.headline, GREEN if found.after.is_met else RED)
        yield self._before_and_after()
        if found.method and found.after.is_met:
            yield from (Line(), Line(Span("restored, the worst first", BOLD)))
            yield piece_words.ranking_table(
                found.restored[:_MOST_PIECES], found.method, self._places
            )
            if more := len(found.restored[_MOST_PIECES:]):
                yield Line(Span(f"{plural(more, 'more piece')}; --json has all", DIM), 3)
            yield from piece_words.advice_lines(found.method)
        if len(self._front) > 2:
            yield from (Line(), Line(Span("quality against size", BOLD)), self._curve())
        for option, names in filter(all, found.exclusions.items()) if found.after.is_met else ():
            yield from (
                Line(),
                Line(Span("for the converter to leave out; verify what it then makes", BOLD)),
            )
            yield Line(f"{option}={json.dumps(names, ensure_ascii=False)}", 3)
        yield Line()
        yield from (Line(Span(it, YELLOW)) for it in self.notes)
        runs = f", after {plural(found.runs, 'run')} of the search" if found.runs else ""
        yield Line(Span(without_home(f"measured on {found.after.origin}{runs}"), DIM))

    def json(self) -> str:
        found = self._found
        data: dict[str, Any] = {
            "met": found.after.is_met,
            "summary": self.headline,
            "restored": [node_data(self._old, op) for op in found.restored_ops],
            "before": finite(found.before.metrics),
            "after": finite(found.after.metrics),
            "requirements": list(map(piece_words.check_data, found.after.checks)),
            "pieces": [
                {
                    "ops": [op.id for op in it.old],
                    "module": self._places.module(it),
                    "effect": it.effect,
                    "why": it.why or None,
                }
                for it in found.restored
            ],
            "exclusions": found.exclusions,
            "advice": [words for words, _ in found.method.advice] if found.method else [],
            "weight_bytes": dict(zip(("old", "new", "repaired"), found.sizes, strict=True)),
            "curve": [
                {
                    "pieces": it.pieces,
                    "weight_bytes": it.size,
                    "metrics": finite(it.metrics),
                    "met": it.is_met or it.is_narrow,
                    "too_close": it.is_narrow,
                }
                for it in found.curve
            ],
            "inputs": found.after.origin,
            "samples": found.after.samples,
            "runs": found.runs,
            "notes": self.notes,
        }
        return json.dumps(data, allow_nan=False) + "\n"

    def picture(self, theme: Theme) -> Picture:
        found, metric = self._found, self._metric
        by_size = found.sizes[2] > _SAME_SIZE * found.sizes[1]
        narrow = next((it for it in self._front if it.is_narrow), None)
        dots = [Dot(found.sizes[1] * by_size, found.before.metrics[metric], "NEW")]
        dots += (
            Dot(it.size if by_size else it.pieces, it.metrics[metric], "too close" * (it is narrow))
            for it in self._front
            if it.pieces and not self._is_chosen(it)
        )
        if count := len(found.restored):
            place = found.sizes[2] if by_size else count, found.after.metrics[metric]
            dots.append(Dot(*place, f"{plural(count, 'piece')} restored", is_chosen=True))
        size = f"size of the weights; OLD has {bytes_text(found.sizes[0])}"
        x = (
            Axis(size, lambda it: f"{it / 1e6:,.6g} MB")
            if by_size
            else Axis(f"pieces restored, all at {bytes_text(found.sizes[1])}", "{:,g}".format)
        )
        y = Axis(metric_name(metric), lambda it: metric_text(metric, it))
        return plot("Quality against size", dots, (x, y), self._bound, theme)

    @cached_property
    def _front(self) -> list[Point]:
        """The points that were tried, but for those that a smaller one beats or comes close to."""
        front: list[Point] = []
        for it in self._found.curve:
            if (
                not front
                or self._is_chosen(it)
                or self._loss(it) < _CLEARLY_BETTER * self._loss(front[-1])
            ):
                front.append(it)
        return front

    def _is_chosen(self, point: Point) -> bool:
        chosen = len(self._found.restored), self._found.sizes[2]
        return point.is_met and (point.pieces, point.size) == chosen

    def _loss(self, point: Point) -> float:
        """Return how far a point is from the best one, or from a perfect score."""
        first = next(iter(self._standard.requirements), None)
        if first is None or first.comparison.startswith("<"):
            return point.metrics[self._metric]
        best = max(1, *(it.metrics[self._metric] for it in self._found.curve))
        return best - point.metrics[self._metric]

    def _before_and_after(self) -> Table:
        found = self._found
        checks = {
            one.subject: it
            for one, it in zip(self._standard.requirements, found.after.checks, strict=True)
        }
        rows = [
            [
                metric_name(name),
                metric_text(name, found.before.metrics[name]),
                piece_words.check_text(checks[name])
                if name in checks
                else metric_text(name, number),
            ]
            for name, number in found.after.metrics.items()
        ]
        rows.append(["weights", *map(bytes_text, found.sizes[1:])])
        after = "repaired" if found.after.is_met else "at best"
        columns = [Column(), Column("NEW", is_numeric=True), Column(after, is_numeric=True)]
        return Table(columns, [*rows], 3, DIM)

    def _curve(self) -> Table:
        metric, front = self._metric, self._front
        numbers = [self._loss(it) for it in front]
        largest = max((abs(it) for it in numbers if abs(it) < float("inf")), default=0) or 1
        rows: list[list[Words]] = [
            [
                f"{it.pieces:,}",
                bytes_text(it.size),
                metric_text(metric, it.metrics[metric]),
                Span(
                    "█" * round(_BAR * min(1, abs(number) / largest)) or "▏",
                    GREEN if it.is_met else RED,
                ),
                "chosen" if self._is_chosen(it) else "too close to trust" * it.is_narrow,
            ]
            for it, number in zip(front, numbers, strict=True)
        ]
        headings = "pieces", "weights", metric_name(metric)
        return Table(
            [*(Column(it, is_numeric=True) for it in headings), Column(), Column()], [*rows], 3, DIM
        )

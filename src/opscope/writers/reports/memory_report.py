"""What is in memory at the peak, as a report and as JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import PureWindowsPath
from typing import Any

from opscope.analysis.training import PHASES
from opscope.measure.costs import NEVER, total
from opscope.measure.memory.categories import CATEGORIES, GRADIENTS, STATE, WEIGHTS
from opscope.measure.memory.checkpoints import Advice, Forecast, advice
from opscope.measure.memory.sizing import LARGEST
from opscope.measure.memory.usage import Block, Usage
from opscope.measure.units import bytes_text, flops_text, share_text
from opscope.scene.timeline import timeline
from opscope.support.words import any_layer, plural, shorten
from opscope.writers.reports import document
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    GREEN,
    RED,
    YELLOW,
    Column,
    Line,
    Span,
    Table,
    Words,
)

_BARS = " ▁▂▃▄▅▆▇█"
_STRIP, _MOST_ROWS, _MOST_ADVICE, _LEAST_SHARE = 56, 8, 5, 0.03
_LEFT_OUT = "left out: kernels' workspaces, the allocator's slack, and the runtime's own memory"

_Rows = list[Sequence[Words] | Line]


@dataclass
class MemoryReport:
    usage: Usage
    full: bool = False
    forecast: Forecast | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    """The numbers that the open sizes were given."""
    formula: str | None = None
    budget: int | None = None
    largest: Mapping[str, int] = field(default_factory=dict)
    """For each open size, the largest that fits the budget."""

    def __post_init__(self) -> None:
        self._model = self.usage.costs.flow.model
        self._path = cache(self._model.scope_path)

    @property
    def fits(self) -> bool:
        return self.budget is None or (self._may_fit and not self.usage.unsized)

    @property
    def _may_fit(self) -> bool:
        planned = self.forecast.usage if self.forecast else self.usage
        return self.budget is None or planned.later_peak_bytes <= self.budget

    @cached_property
    def headline(self) -> str:
        usage = self.usage
        bound = "at least " if self.usage.unsized else ""
        when = f", in the {usage.peak.phase} phase" if usage.trains else ""
        return f"the peak is {bound}{bytes_text(usage.peak_bytes)}{when}"

    def place(self, at: int) -> str:
        node, name = self.usage.ops[at].node, self._name(at)
        return f"%{node.id} {shorten(name, 40)} {shorten(self._path(node.scope), 70)}".rstrip()

    def blocks(self, *, has_strips: bool = True) -> Iterator[document.Block]:
        yield document.heading(self.headline)
        yield Line(f"at {self.place(self.usage.peak.at)}")
        if self.dims:
            given = ", ".join(f"{name}={size:,}" for name, size in self.dims.items())
            yield Line(f"with {given}; --dim gives other sizes")
        if self.formula:
            yield Line(f"at that op, the bytes are {self.formula}")
        yield from self._what_if()
        tables = self._categories(has_strips), self._modules(), self._tensors(), self._advice()
        yield from (it for table in tables if table.rows for it in (Line(), table))
        yield Line()
        yield from (Line(Span(it, YELLOW)) for it in self._notes)
        yield Line(Span(_LEFT_OUT, DIM))

    def by_category(self) -> dict[str, int]:
        return dict(zip(CATEGORIES, self.usage.peak.stack, strict=True))

    def live(self) -> list[dict[str, Any]]:
        return [
            {"name": it.value.name, "bytes": it.bytes, "category": it.category}
            | {"op": self._node(it.owner), "source": self.usage.ops[it.owner].node.source}
            | {"kept_for": self._node(it.last_read) if it.last_read >= self.usage.peak.at else None}
            for it in self.usage.at_peak
        ]

    def json(self) -> str:
        usage, forecast = self.usage, self.forecast
        data = {
            "peak_bytes": usage.peak_bytes,
            "later_peak_bytes": usage.later_peak_bytes,
            "peak_op": self._node(usage.peak.at),
            "peak_phase": usage.peak.phase,
            "saved_bytes": usage.saved_bytes,
            "at_peak": self.by_category(),
            "live": self.live(),
            "checkpoint": forecast
            and {"peak_bytes": forecast.usage.peak_bytes, "added_flops": forecast.added_flops},
            "advice": [it._asdict() for it in self._advised],
            "dims": self.dims,
            "formula": self.formula,
            "fits": self.fits,
            "largest": self.largest,
            "notes": self._notes,
        }
        return json.dumps(data) + "\n"

    def _node(self, at: int) -> dict[str, Any]:
        node = self.usage.ops[at].node
        return {"id": node.id, "op": node.op, "name": node.name, "scope": self._path(node.scope)}

    @property
    def _notes(self) -> list[str]:
        usage, notes = self.usage, []
        if usage.unsized:
            notes.append(f"not counted: {plural(usage.unsized, 'tensor')} of unknown size")
        if usage.later_peak_bytes > usage.peak_bytes:
            later = bytes_text(usage.later_peak_bytes)
            if self.forecast:
                later += f", or {bytes_text(self.forecast.usage.later_peak_bytes)} with checkpoints"
            notes.append(
                f"this step makes the optimizer's state; with it, the next peaks at {later}"
            )
        return notes

    @cached_property
    def _flops(self) -> float:
        return total(self.usage.ops, "flops") or 1

    def _what_if(self) -> Iterator[Line]:
        if forecast := self.forecast:
            after, added = forecast.usage.peak_bytes, forecast.added_flops
            change = share_text(after / (self.usage.peak_bytes or 1))
            words = f"with {plural(forecast.modules, 'checkpoint')}: {bytes_text(after)} ({change})"
            work = f", for {flops_text(added)} more ({share_text(added / self._flops)})"
            yield Line([Span(words, BOLD), Span(work)])
        if self.budget is not None:
            words = (
                "fits" if self.fits else "is not known to fit" if self._may_fit else "does not fit"
            )
            verdict = f"it {words} in {bytes_text(self.budget)}"
            yield Line(Span(verdict, GREEN if self.fits else RED))
        for name, size in self.largest.items():
            most = f"up to {size:,}{' and more' * (size == LARGEST)}" if size else "none"
            yield Line(f"{name}: {most} fits, with the other sizes as they are", 3)

    def _share(self, bytes: int) -> tuple[str, str]:
        return bytes_text(bytes), share_text(bytes / (self.usage.peak_bytes or 1))

    def _categories(self, has_strips: bool) -> Table:
        """Return the bytes at the peak, each beside a strip of the run that has its own scale."""
        found = timeline(self.usage, _STRIP)
        layers = [(it.category, it.heights) for it in reversed(found.layers)]
        rows: list[tuple[Words, ...]] = [
            (name, *self._share(heights[found.peak]), _strip(heights))
            for name, heights in (("all", [sum(it.stack) for it in found.moments]), *layers)
        ]
        ruler = "".join(
            f"|{it.phase}"[: it.end - it.start].ljust(it.end - it.start) for it in found.stretches
        )
        columns = [
            Column("at the peak"),
            Column("bytes", True),
            Column("share", True),
            Column(ruler or "over the run"),
        ]
        count = None if has_strips else -1
        return Table(columns[:count], [row[:count] for row in rows], 3, DIM)

    def _module_of(self, at: int) -> tuple[str, ...]:
        levels = self._path(self.usage.ops[at].node.scope).split("/")
        return tuple(filter(None, levels[levels[0] in PHASES :]))

    def _modules(self) -> Table:
        own: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for block in self.usage.at_peak:
            own[self._module_of(block.owner) or ("(no module)",)][block.category] += block.bytes
        sums: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        copies = defaultdict(set)
        for path, its in own.items():
            pattern = tuple(map(any_layer, path))
            for depth in range(1, len(path) + 1):
                sums[pattern[:depth]].update(its)
                copies[pattern[:depth]].add(path[:depth])
        least = 0 if self.full else _LEAST_SHARE * self.usage.peak_bytes
        shown = [it for it in sums if sums[it].total() > least]
        shown.sort(key=lambda it: [(-sums[it[:n]].total(), it[:n]) for n in range(1, len(it) + 1)])
        rows: _Rows = []
        for path in shown:
            times = f" ×{len(copies[path]):,}" if len(copies[path]) > 1 and "*" in path[-1] else ""
            parts = ", ".join(f"{bytes_text(n)} {it}" for it, n in sums[path].most_common(2))
            name = "  " * (len(path) - 1) + shorten(path[-1], 40) + times
            rows.append((name, *self._share(sums[path].total()), Span(parts, DIM)))
        columns = [
            Column("module"),
            Column("bytes", True),
            Column("share", True),
            Column("most of it"),
        ]
        return Table(columns, rows, 3, DIM)

    def _tensors(self) -> Table:
        alike: dict[Hashable, list[Block]] = defaultdict(list)
        for block in self.usage.at_peak:
            if self.full or block.category not in (WEIGHTS, STATE, GRADIENTS):
                node = self.usage.ops[block.owner].node
                place = any_layer(self._path(node.scope)), node.op, node.source
                alike[block.bytes, block.category, place].append(block)
        ranked = sorted(alike.values(), key=lambda its: -its[0].bytes * len(its))
        rows: _Rows = [self._tensor(its) for its in ranked[: None if self.full else _MOST_ROWS]]
        headings = "largest tensors", "made by", "line", "kept for"
        return Table([Column("bytes", True), *map(Column, headings)], rows, 3, DIM)

    def _tensor(self, alike: list[Block]) -> Sequence[Words]:
        block, times = alike[0], f" ×{len(alike):,}" if alike[1:] else ""
        node, is_made = self.usage.ops[block.owner].node, block.value.producer is not None
        maker = f"{self._name(block.owner)} {'/'.join(self._module_of(block.owner)[-2:])}"
        maker = maker if is_made else f"{block.value.kind} {block.value.name}"
        is_read = block.last_read != NEVER and block.last_read >= self.usage.peak.at
        reader = f"%{self.usage.ops[block.last_read].node.id} {self._name(block.last_read)}"
        return (
            bytes_text(block.bytes * len(alike)),
            shorten(str(block.value.type), 40) + times,
            shorten(any_layer(maker) if times else maker, 44),
            Span(PureWindowsPath(node.source).name * is_made, DIM),
            shorten(reader, 36)
            if is_read
            else "the caller" * (block.last == len(self.usage.ops) - 1),
        )

    def _name(self, at: int) -> str:
        node = self.usage.ops[at].node
        return self._model.traits_of(node).short_name or node.op

    @cached_property
    def _advised(self) -> list[Advice]:
        return advice(self.usage) if self.usage.trains and not self.forecast else []

    def _advice(self) -> Table:
        rows: _Rows = [
            (
                f"{shorten(it.module, 60)} ×{it.copies:,}",
                *self._share(it.bytes),
                share_text(it.flops / self._flops),
            )
            for it in self._advised[: None if self.full else _MOST_ADVICE]
        ]
        headings = (Column(it, True) for it in ("frees about", "share", "FLOPs, at most"))
        return Table([Column("try --checkpoint on"), *headings], rows, 3, DIM)


def _strip(heights: list[int]) -> str:
    most = max(heights) or 1
    return "".join(_BARS[-(-it * (len(_BARS) - 1) // most)] for it in heights)

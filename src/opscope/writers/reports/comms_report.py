"""The collectives of a program as a report, and as JSON."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from opscope.ir import TensorType
from opscope.ir.sharding import names_of
from opscope.measure.comms import ranks
from opscope.measure.comms.collectives import Collective
from opscope.measure.comms.growth import Growth, growth
from opscope.measure.comms.programs import Program
from opscope.measure.units import bytes_text, share_text
from opscope.support.words import any_layer, plural, shorten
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

_Key = TypeVar("_Key")
_MOST_ROWS, _MOST_TOTALS, _MOST_SETS = 40, 12, 8
_COLUMNS = [
    *(Column("kind"), Column("over"), Column("group", True)),
    *(Column("operands", True), Column("results", True), Column("runs", True)),
    *(Column("module"), Column("source")),
]
_TOTALS: dict[str, Callable[[Collective], str]] = {
    "kind": lambda it: it.kind,
    "axis": lambda it: _over(it),
    "module": lambda it: it.scope or "(none)",
}


class CommsReport:
    def __init__(
        self, programs: Mapping[int, Program], old: Mapping[int, Program] | None, full: bool
    ) -> None:
        self.programs, self._old, self._full = programs, old, full
        self._schedules = {rank: it.collectives for rank, it in programs.items()}
        for side in programs, old or {}:
            ranks.with_group_sizes({rank: it.collectives for rank, it in side.items()})
        self.first = next(iter(programs.values()))
        self.difference = ranks.first_difference(self._schedules) if len(programs) > 1 else None

    @cached_property
    def _sets(self) -> list[list[int]]:
        return ranks.alike(self._schedules)

    @cached_property
    def _growth(self) -> dict[int, list[Growth]]:
        """For the first of like ranks, what has grown since the same old rank, or the first."""
        if not self._old:
            return {}
        before = {rank: self._before(rank) for rank in self.programs}
        like = {rank: its[0] for its in ranks.alike(before) for rank in its}
        firsts = {(its[0], like[rank]): rank for its in self._sets for rank in reversed(its)}
        found = ((it, growth(before[it], self._schedules[it])) for it in sorted(firsts.values()))
        return {rank: grown for rank, grown in found if grown}

    def _before(self, rank: int) -> list[Collective]:
        old = self._old or {}
        return (old.get(rank) or next(iter(old.values()))).collectives

    @property
    def grown(self) -> list[Growth]:
        return [it for its in self._growth.values() for it in its]

    @cached_property
    def _absent(self) -> list[int]:
        return ranks.unchecked(self._schedules) if len(self.programs) > 1 else []

    @property
    def headline(self) -> str:
        if self.difference:
            return f"the ranks disagree: {self.difference.what}"
        if self._old:
            count = plural(len(self.grown), "collective")
            return f"{count} new or larger" if self.grown else "no collective is new or larger"
        agreement = f"{len(self.programs):,} ranks agree" if len(self.programs) > 1 else ""
        if self._absent:
            return f"{agreement}, but there is nothing of {ranks_text(self._absent)}"
        amount = "" if self._sets[1:] else _amount(self.first.collectives)
        return ": ".join(filter(None, (agreement, amount)))

    @property
    def notes(self) -> list[str]:
        found, issued = [], [it for its in self._sets for it in self._schedules[its[0]]]
        if not self.first.is_partitioned:
            found.append("it is not partitioned yet; give the compiled program too, for the rest")
        if any(None in (it.operand_bytes, it.result_bytes) for it in issued):
            found.append("some sizes are open or unknown; give --dim to count them")
        if any(it.runs is None for it in issued):
            found.append("a loop of unknown length counts once")
        if any(it.is_in_a_branch for it in issued):
            found.append("runs with ≤ are in a branch, and count as if it were taken")
        if len(self.programs) > 1 and any(it.kind == "batch_p2p" for it in issued):
            found.append("not checked: the sends and receives in a batch")
        partners = {
            rank: [(it.peer, it.exchange.group) for it in its]
            for rank, its in self._schedules.items()
        }
        if any(partners[rank] != partners[its[0]] for its in self._sets for rank in its):
            found.append("of ranks that show together, the peers and groups are those of the first")
        return found

    def blocks(self) -> Iterator[Block]:
        is_a_check = self._old or len(self.programs) > 1
        colour = RED if self.difference or self.grown else GREEN if is_a_check else ""
        yield heading(self.headline, colour)
        for its, it in self.difference.sides if self.difference else ():
            yield Line(f"{ranks_text(its)}: {_described(it) if it else 'no such call'}", 3)
        if self.first.mesh.axes:
            yield Line(Span(f"mesh {self.first.mesh}", DIM))
        for rank in (self._growth or [*self.programs][:1]) if self._old else ():
            yield from (Line(), heading(f"rank {rank}")) if len(self.programs) > 1 else ()
            before = dict(self._growth.get(rank, ()))
            yield from self._table([*before], before) if before else ()
            yield from (Line(), Line(f"before: {_amount(self._before(rank))}"))
            yield Line(f"now: {_amount(self._schedules[rank])}")
        for its in () if self._old else self._sets[: None if self._full else _MOST_SETS]:
            if self._sets[1:]:
                yield Line()
                yield heading(f"{ranks_text(its)}: {_amount(self._schedules[its[0]])}")
            yield from self._table(self._schedules[its[0]]) if self._schedules[its[0]] else ()
        if self._sets[_MOST_SETS:] and not (self._full or self._old):
            yield Line(
                Span(f"{len(self._sets) - _MOST_SETS:,} more sets of ranks; see --full", DIM)
            )
        if self.first.collectives[1:] and not (self._old or self._sets[1:]):
            yield from self._totals()
        yield from (Line(Span(it, YELLOW)) for it in self.notes)

    def json(self) -> str:
        first, found = self.first, self.difference
        data = {
            "summary": self.headline,
            "agree": found is None,
            "first_difference": found
            and {
                "what": found.what,
                "sides": [
                    {"ranks": its, "collective": it and _data(it)} for its, it in found.sides
                ],
            },
            "mesh": dict(first.mesh.axes),
            "collectives": [*map(_data, first.collectives)],
            "totals": {
                name: {
                    key: {"collectives": len(its), "bytes": _traffic(its)}
                    for key, its in _grouped(first.collectives, by)
                }
                for name, by in _TOTALS.items()
            },
            "ranks": [
                {"ranks": its, "collectives": [*map(_data, self._schedules[its[0]])]}
                for its in self._sets
            ],
            "notes": self.notes,
        }
        grown = [_data(it) | {"before": was and _data(was)} for it, was in self.grown]
        return json.dumps(data | ({"grown": grown} if self._old else {})) + "\n"

    def _table(
        self, issued: list[Collective], before: Mapping[Collective, Collective | None] = {}
    ) -> Iterator[Block]:
        """Yield the rows in order. Of many, it joins those of like layers and keeps the largest."""
        is_short = self._full or len(issued) <= _MOST_TOTALS
        sets = [its for _, its in _grouped(issued, id if is_short else _likeness)]
        ranked = sorted(sets, key=lambda its: not its[0].waste)[
            : None if self._full else _MOST_ROWS
        ]
        shown = {its[0]: its for its in ranked}
        rows: list[Sequence[Words] | Line] = []
        has_graphs = len({it.graph for it in issued}) > 1
        for graph, firsts in groupby((it for it in issued if it in shown), lambda it: it.graph):
            rows += [Line(Span(graph.rpartition("/")[2], BOLD))] if has_graphs else []
            for it in firsts:
                rows += _row(shown[it]), *_remarks(it, before)
        yield Line()
        yield Table(_COLUMNS, rows, 3, DIM)
        if more := len(issued) - sum(map(len, ranked)):
            yield Line(Span(f"and {more:,} more; see --full", DIM), 3)

    def _totals(self) -> Iterator[Block]:
        whole = _traffic(issued := self.first.collectives) or 1
        for name, by in _TOTALS.items():
            groups = _grouped(issued, by)
            if name == "module" and groups[_MOST_TOTALS:] and not self._full:
                groups = _grouped(issued, lambda it: any_layer(it.scope) or "(none)")
            rows: list[Sequence[Words] | Line] = [
                (key, f"{len(its):,}", bytes_text(_traffic(its)), share_text(_traffic(its) / whole))
                for key, its in groups[: None if self._full else _MOST_TOTALS]
            ]
            if more := len(groups) - len(rows):
                rows.append(Line(Span(f"and {more:,} more", DIM)))
            columns = (Column(it, True) for it in ("collectives", "bytes", "share"))
            yield from (Line(), Table([Column(name), *columns], rows, 3, DIM)) if groups[1:] else ()


def ranks_text(listed: Sequence[int]) -> str:
    """Return words such as `ranks 0–6, 9`."""  # noqa: RUF002
    runs = (
        [it for _, it in its] for _, its in groupby(enumerate(listed), lambda it: it[1] - it[0])
    )
    spans = ", ".join(f"{it[0]}\N{EN DASH}{it[-1]}" if it[1:] else str(it[0]) for it in runs)
    return f"rank{'s' if listed[1:] else ''} {shorten(spans, 80)}"


def _traffic(issued: Iterable[Collective]) -> int:
    return sum(it.traffic for it in issued)


def _amount(issued: list[Collective]) -> str:
    if not issued:
        return "no collectives"
    bound = "" if all(it.is_counted for it in issued) else "at least "
    wasted = sum(bool(it.waste) for it in issued)
    count, size = plural(len(issued), "collective"), bytes_text(_traffic(issued))
    words = f"{count} of {bound}{size} on each device"
    return words + (f", {wasted:,} of them wasteful" if wasted else "")


def _likeness(it: Collective) -> Hashable:
    sizes = it.operand_bytes, it.result_bytes, it.runs, it.is_in_a_branch
    place = it.graph, any_layer(it.scope), it.source
    return _kind(it), _over(it), sizes, place, it.cause and it.cause.shardings, bool(it.waste)


def _grouped(
    issued: list[Collective], by: Callable[[Collective], _Key]
) -> list[tuple[_Key, list[Collective]]]:
    found = defaultdict(list)
    for it in issued:
        found[by(it)].append(it)
    return sorted(found.items(), key=lambda it: -_traffic(it[1]))


def _over(it: Collective) -> str:
    exchange = it.exchange
    named = exchange.axes if all(axis.name for axis in exchange.axes) else ()
    return names_of(named) or (f"group {shorten(exchange.group, 20)}" if exchange.group else "?")


def _brief(source: str) -> str:
    return PureWindowsPath(source).name


def _row(alike: list[Collective]) -> Sequence[Words]:
    it, times = alike[0], f" ×{len(alike):,}" if alike[1:] else ""
    scope = it.scope if len({one.scope for one in alike}) == 1 else any_layer(it.scope)
    sizes = ("?" if n is None else bytes_text(n) for n in (it.operand_bytes, it.result_bytes))
    runs = "?" if it.runs is None else f"{'≤' if it.is_in_a_branch else ''}{it.runs:,}"
    size = str(it.exchange.group_size or "")
    place = shorten(scope, 60), Span(_brief(it.source), DIM)
    return _kind(it) + times, _over(it), size, *sizes, runs, *place


def _kind(it: Collective) -> str:
    exchange, peer = it.exchange, it.exchange.peer
    words = it.kind + ("" if exchange.reduction in ("", "sum") else f" ({exchange.reduction})")
    return words if peer is None else f"{words} {it.over}"


def _remarks(it: Collective, before: Mapping[Collective, Collective | None]) -> Iterator[Line]:
    if it in before:
        was = before[it]
        yield Line(
            Span(f"larger: it had {bytes_text(was.traffic)} in all" if was else "new", RED), 3
        )
    if cause := it.cause:
        words = cause.words.replace(cause.constraint, _brief(cause.constraint))
        yield Line(Span(f"why: {words}", "" if cause.constraint else DIM), 3)
    yield from (Line(Span(f"waste: {what}", YELLOW), 3) for what in it.waste)


def _types(types: Sequence[TensorType]) -> str:
    return shorten(", ".join(map(str, types)), 80)


def _described(it: Collective) -> str:
    types = it.exchange.sent or it.exchange.received
    words = f"{_kind(it)} of {_types(types)} ({it.bytes:,} bytes)" if types else it.kind
    runs = "" if it.runs == 1 else f", {it.runs or '?'} times"
    place = ", ".join(filter(None, (it.name or f"%{it.id}", it.scope, _brief(it.source))))
    tag = f", tag {it.exchange.tag}" if it.exchange.tag else ""
    devices = shorten(f", among {it.exchange.devices}", 80) if it.exchange.devices else ""
    return f"{words} over {_over(it)}{tag}{devices}{runs}   {place}"


def _data(it: Collective) -> dict[str, Any]:
    exchange, cause = it.exchange, it.cause
    return {key: getattr(it, key) for key in ("id", "op", "name", "scope", "source", "kind")} | {
        "group_size": exchange.group_size,
        "axes": [axis.name for axis in exchange.axes if axis.name],
        **{key: getattr(it, key) for key in ("operand_bytes", "result_bytes", "runs", "waste")},
        "graph": it.graph.rpartition("/")[2],
        "why": cause and cause.words,
        "shardings": cause.shardings if cause else [],
        "constraint": (cause and cause.constraint) or None,
    }

"""Costs as a table, with the largest rows first."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from opscope.measure.breakdown import Row, walk
from opscope.measure.comms.collectives import issued_in
from opscope.measure.costs import total
from opscope.measure.gaps import gap_notes
from opscope.measure.units import (
    MEASURES,
    bytes_text,
    flops_text,
    macs_text,
    share_text,
    time_text,
    with_prefix,
)
from opscope.support.words import ELLIPSIS, exact_and_rounded, plural, shorten, some
from opscope.writers.reports.cost.report import Report
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    PLAIN,
    YELLOW,
    Block,
    Column,
    Line,
    Span,
    Table,
    Words,
    heading,
)

_MOST_ROWS = 32
_SMALLEST_SHARE = 0.005
_LONGEST_NAME = 40
_LONGEST_TYPE = 28
_LONGEST_LABEL = 46
_SHORTEST_DETAIL = 16
_BAR_WIDTH = 10
_EIGHTHS = " ▏▎▍▌▋▊▉"
_HEADINGS = {"time": "time", "flops": "FLOPs", "memory": "traffic", "params": "params"}
_FIRST_HEADINGS = {"scope": "module", "type": "op type", "op": "op"}
_MUCH = 0.05


class _Line(NamedTuple):
    depth: int
    name: str
    detail: str
    share: float
    numbers: list[str]
    style: str = PLAIN
    remark: str = ""


def blocks(report: Report) -> Iterator[Block]:
    (title, headline), *facts = _summary(report)
    yield heading(f"{shorten(title, 60)}: {headline}")
    yield from (Line([Span(f"{noun:<11}  ", DIM), Span(fact)], 2) for noun, fact in facts)
    yield Line()
    ranked, *others = (Column(it, is_numeric=True) for it in _headings(report))
    share, bar = Column("share", is_numeric=True), Column(width=_BAR_WIDTH)
    rows = [row for line in _lines(report) for row in _rows(line)]
    yield Table([Column(_FIRST_HEADINGS[report.by]), ranked, share, bar, *others], rows, 0, DIM)
    if notes := _notes(report):
        yield Line()
        yield from (Line(Span(note, YELLOW)) for note in notes)


def _rows(line: _Line) -> Iterator[Sequence[Words] | Line]:
    label = (
        Span("  " * line.depth + line.name, line.style),
        Span(line.detail and f"  {line.detail}", DIM),
    )
    ranked, *others = line.numbers
    yield [
        label,
        *(Span(it, line.style) for it in (ranked, share_text(line.share))),
        Span(_bar(line.share), YELLOW),
        *(Span(it, DIM if line.style == DIM else PLAIN) for it in others),
    ]
    if line.remark:
        yield Line(Span(f"uneven: {line.remark}", YELLOW), 2 * line.depth + 2)


def _summary(report: Report) -> Iterator[tuple[str, str]]:
    """Yield the model's name with its arithmetic, and then each other total with its name."""
    costs, everything, stored = report.costs, report.all, report.costs.stored

    def amount(field: str, words: str) -> str:
        if not everything.lacks(field):
            return words
        return f"at least {words}" if everything[field] else f"? {words.split()[-1]}"

    macs, flops = macs_text(everything["macs"]), flops_text(everything["flops"])
    yield report.name, f"{amount('macs', macs)}, {amount('flops', flops)}"
    if whole := costs.whole:
        measure = MEASURES[report.sort]
        share = everything[measure.field] / (total(whole.ops, measure.field) or 1)
        ops = plural(len({op.node.id for op in costs.ops}), "op")
        yield "part", f"{ops}, with {share_text(share)} of the model's {measure.title}"
    held = [f"{exact_and_rounded(stored.parameters)} in {bytes_text(stored.weight_bytes)}"]
    held = held if stored.parameters else ["none"]
    held += [f"buffers {bytes_text(stored.buffer_bytes)}"] if stored.buffers else []
    if stored.constant_bytes > _MUCH * stored.weight_bytes:
        held.append(f"constants {bytes_text(stored.constant_bytes)}")
    yield "parameters", "; ".join(held)
    read, written = (amount(it, bytes_text(everything[it])) for it in ("read", "written"))
    yield "traffic", f"{read} read, {written} written"
    if (peak := costs.peak) and peak.live:
        place = costs.flow.model.scope_path(peak.node.scope) or peak.node.name
        at = f"%{peak.node.id} {shorten(peak.node.op, 40)} {shorten(place, 60)}".rstrip()
        least = "at least " if everything.lacks("written") else ""
        yield "activations", f"{least}{bytes_text(peak.live)} at their peak, at {at}"
    if costs.timed:
        yield "time", f"{time_text(report.time)}: {costs.timed.origin}"


def _measures(report: Report) -> list[str]:
    others = (name for name in _HEADINGS if name != report.sort)
    return [report.sort, *(name for name in others if name != "time" or report.costs.timed)]


def _headings(report: Report) -> list[str]:
    rates = ["GFLOP/s", "GB/s"] if report.costs.timed else ["MACs"]
    return [_HEADINGS[name] for name in _measures(report)] + rates


def _numbers(report: Report, row: Row) -> list[str]:
    def known(field: str, words: str) -> str:
        if row.lacks(field):
            return f"≥{words}" if row[field] else "?"
        return words if row[field] else ""

    # The share of a small op in a fused kernel's time is too rough to divide by.
    is_rough = not row["macs"] and any(op.is_fused for op in row.ops)

    def rate(field: str) -> str:
        if is_rough or not (row["time"] and row[field]) or row.lacks(field):
            return ""
        calls = report.costs.timed.calls if report.costs.timed else 1
        return _rate_text(calls * row[field] / row["time"] / 1000)

    def count(field: str) -> str:
        return known(field, with_prefix(row[field], "").strip())

    measures = (MEASURES[name] for name in _measures(report))
    cells = [
        count("flops") if it.field == "flops" else known(it.field, it.text(row[it.field]))
        for it in measures
    ]
    return cells + ([rate("flops"), rate("bytes")] if report.costs.timed else [count("macs")])


def _rate_text(billions: float) -> str:
    if billions >= 99.5:
        return f"{billions:,.0f}"
    return "<0.01" if billions < 0.01 else f"{billions:.{1 + (billions < 1)}f}"


def _lines(report: Report) -> Iterator[_Line]:
    shown = _chosen(report)
    pending = [(0, row) for row in reversed(_with_the_rest(report.rows, shown))]
    while pending:
        depth, row = pending.pop()
        if row.children and not shown.isdisjoint(row.children):
            pending += [(depth + 1, it) for it in reversed(_with_the_rest(row.children, shown))]
        name, detail = shorten(row.name, _LONGEST_NAME), row.detail
        detail = "" if detail == name else detail
        if row.kind != "scope" and len(row.name) > _LONGEST_TYPE:
            traits = report.costs.flow.model.traits_of(row.ops[0].node)
            name = shorten(traits.short_name or row.name, _LONGEST_NAME)
        if row.kind == "op":
            node = row.ops[0].node
            name = f"%{node.id} {name}"
            detail = report.costs.flow.model.scope_path(node.scope) or node.name
        name += f" ×{row.count:,}" if row.count > 1 else ""
        room = _LONGEST_LABEL - 2 * depth - len(name)
        detail = shorten(detail, room) if room >= min(len(detail), _SHORTEST_DETAIL) else ""
        style = DIM if row not in shown else BOLD if row.children else PLAIN
        yield _Line(
            depth, name, detail, report.share(row), _numbers(report, row), style, row.uneven
        )
    if time := report.unplaced_time:
        numbers = [time_text(time) if heading == "time" else "" for heading in _headings(report)]
        share = time / report.time if report.sort == "time" else 0
        yield _Line(0, "(on no op)", "", share, numbers, YELLOW)


def _chosen(report: Report) -> set[Row]:
    """Return the largest rows, which include all those above them."""
    if report.full:
        return {row for _, row in walk(report.rows)}
    level, found = report.rows, list[Row]()
    if report.by == "scope":  # an embedding has no FLOPs, but it has much of the memory
        level = [row for row in level if _is_large_in_some_way(report, row)] or level
    while level:
        found += level
        children = (child for row in level for child in row.children)
        level = [row for row in children if report.share(row) >= _SMALLEST_SHARE]
    found.sort(key=lambda row: -report.share(row))
    return set(islice(filter(_costs_anything, found), _MOST_ROWS))


def _is_large_in_some_way(report: Report, row: Row) -> bool:
    fields = (measure.field for measure in MEASURES.values())
    return any(row[field] > _SMALLEST_SHARE * report.all[field] for field in fields)


def _costs_anything(row: Row) -> bool:
    return any(row[it.field] or row.lacks(it.field) for it in MEASURES.values())


def _with_the_rest(rows: list[Row], shown: set[Row]) -> list[Row]:
    """Return the rows that show, and one that sums up the others."""
    rest = [row for row in rows if row not in shown]
    if len(rest) <= 1:
        return [row for row in rows if row in shown or _costs_anything(row)]
    others = Row("type", f"{ELLIPSIS} {len(rest):,} more", [op for row in rest for op in row.ops])
    return [*(row for row in rows if row in shown), *filter(_costs_anything, [others])]


def _bar(share: float) -> str:
    whole, eighths = divmod(round(min(share, 1) * _BAR_WIDTH * 8), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def _notes(report: Report) -> list[str]:
    costs = report.costs
    notes = gap_notes(costs)
    if issued := issued_in(costs):
        count, size = (
            plural(len(issued), "collective"),
            bytes_text(sum(it.traffic for it in issued)),
        )
        notes.append(f"{size} go between devices in {count}; see opscope comms")
    if costs.has_branches:
        notes.append("of each op with branches, the costliest branch is counted")
    if (timed := costs.timed) and timed.unplaced_time:
        names = some([name for name, _ in timed.unplaced])
        is_much = timed.unplaced_time > _MUCH * report.time
        notes.append(f"{time_text(timed.unplaced_time)} of the profile is on no op: {names}")
        notes += [timed.advice] if is_much and timed.advice else []
    if (
        timed
        and (untimed := total((op for op in costs.ops if not op.time), "macs"))
        > _MUCH * report.all["macs"]
    ):
        notes.append(
            f"no time is known for {share_text(untimed / report.all['macs'])} of the multiply-adds"
        )
    return notes

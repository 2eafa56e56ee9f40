"""Words for how costs change from one graph to the next."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from opscope.measure.costs import Costs
from opscope.measure.gaps import gap_notes
from opscope.measure.savings import Saving
from opscope.measure.units import bytes_text, flops_text, macs_text, share_text
from opscope.series.steps import Step
from opscope.support.words import shorten
from opscope.writers.reports.cost.data import totals
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    Block,
    Column,
    Line,
    Span,
    Table,
    Words,
)

_LONGEST_NAME = 40
_TOTALS: dict[str, tuple[str, Callable[[float], str]]] = {
    "macs": ("multiply-adds", macs_text),
    "flops": ("arithmetic", flops_text),
    "bytes": ("traffic", bytes_text),
    "weight_bytes": ("weights", bytes_text),
    "peak_activation_bytes": ("peak activations", bytes_text),
}


def total_lines(old: Costs, new: Costs) -> list[str]:
    """Return a line for each total, with its change."""
    before, after = totals(old), totals(new)
    lines = []
    for key, (noun, _) in _TOTALS.items():
        was, now = _amount(before, key), _amount(after, key)
        if "≥" in was + now or not before[key]:
            lines.append(f"{noun} {was} → {now}")
        elif before[key] == after[key]:
            lines.append(f"{noun} {now}, unchanged")
        else:
            lines.append(f"{noun} {was} → {now}, {_change_text(after[key] / before[key] - 1)}")
    return lines


def by_step(costs: Mapping[Step, Costs]) -> Iterator[Block]:
    """Yield a table of the totals at the first step, and at each step that changes one."""
    rows: list[Sequence[Words] | Line] = []
    before = None
    digits = len(str(max(step.number for step in costs)))
    for step, its_costs in costs.items():
        after = totals(its_costs)
        cells = [
            "" if before and _exact(before, key) == _exact(after, key) else _amount(after, key)
            for key in _TOTALS
        ]
        if any(cells):
            rows.append([f"{step.number:>{digits}}  {shorten(step.name, _LONGEST_NAME)}", *cells])
        before = after
    columns = [Column("cost by step"), *(Column(it, is_numeric=True) for it, _ in _TOTALS.values())]
    yield Table(columns, rows, heading_style=BOLD)
    worst = max(costs, key=lambda step: sum(costs[step].uncounted.values()))
    yield from (Line(Span(line, DIM)) for line in gap_lines({f"step {worst.number}": costs[worst]}))


def _exact(numbers: Mapping[str, Any], key: str) -> tuple[int, bool]:
    return numbers[key], bool(numbers["uncounted"]) and key != "weight_bytes"


def _amount(numbers: Mapping[str, Any], key: str) -> str:
    number, is_partial = _exact(numbers, key)
    return ("≥" if is_partial else "") + _TOTALS[key][1](number)


def saving_text(saving: Saving | None) -> str:
    if saving is None:
        return "not counted"
    amounts = (saving.flops, flops_text), (saving.bytes, lambda it: f"{bytes_text(it)} of traffic")
    saved = [text(number) for number, text in amounts if number > 0]
    added = [text(-number) for number, text in amounts if number < 0]
    return ", ".join(
        f"{verb} {' and '.join(words)}"
        for verb, words in (("saves", saved), ("adds", added))
        if words
    )


def gap_lines(named: dict[str, Costs]) -> list[str]:
    return [f"{name}: {note}" for name, costs in named.items() for note in gap_notes(costs)]


def _change_text(change: float) -> str:
    return f"{share_text(abs(change))} {'more' if change > 0 else 'less'}"

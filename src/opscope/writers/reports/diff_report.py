"""A comparison as a report and as JSON."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from opscope.compare.explaining import patterns
from opscope.compare.explaining.footnotes import Gaps, footnotes, verdict
from opscope.compare.result import Change, Comparison, Rewrite
from opscope.ir import Model, Node
from opscope.measure.savings import Savings
from opscope.support.words import plural
from opscope.writers.reports.cost import changes
from opscope.writers.reports.cost.data import totals
from opscope.writers.reports.document import (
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

_MOST_PATTERNS = 60
_PLACES_COLUMN = 45


def report(comparison: Comparison, savings: Savings | None = None) -> Iterator[Block]:
    yield heading(patterns.headline(comparison))
    yield from (Line(Span(it, YELLOW), 2) for it in patterns.interface_lines(comparison))
    shown, left_out = _patterns(comparison)
    yield pattern_table(shown, 2, savings)
    yield from cost_lines(savings)
    yield from (Line(Span(it, DIM)) for it in left_out + _gaps(savings) + footnotes(comparison))


def cost_lines(savings: Savings | None) -> Iterator[Line]:
    if savings:
        yield heading("cost")
        yield from (Line(it, 2) for it in changes.total_lines(savings.old, savings.new))


def pattern_table(
    shown: list[patterns.Pattern], indent: int, savings: Savings | None = None
) -> Table:
    columns = [
        Column("count", is_numeric=True),
        Column("what", width=_PLACES_COLUMN),
        Column("where", gap=3),
    ]
    rows: list[Sequence[Words] | Line] = []
    for pattern in shown:
        notes = (Span(f"; {it}", DIM) for it in (*pattern.notes, _saved(pattern, savings)) if it)
        count = f"{len(pattern.occurrences):,}×"
        rows.append([count, [*_coloured(pattern), *notes], Span(pattern.places, DIM)])
    return Table(columns, rows, indent)


def _coloured(pattern: patterns.Pattern) -> list[Span]:
    first = pattern.occurrences[0]
    if not isinstance(first, Rewrite):
        return [Span(pattern.text, YELLOW)]
    if first.removed and first.added:
        removed, arrow, added = pattern.text.partition(" → ")
        return [Span(removed, RED), Span(arrow), Span(added, GREEN)]
    return [Span(pattern.text, RED if first.removed else GREEN)]


def _saved(pattern: patterns.Pattern, savings: Savings | None) -> str:
    return changes.saving_text(savings.of(pattern.occurrences)) if savings else ""


def _gaps(savings: Savings | None) -> list[str]:
    return changes.gap_lines({"old": savings.old, "new": savings.new}) if savings else []


def _patterns(comparison: Comparison) -> tuple[list[patterns.Pattern], list[str]]:
    kinds = patterns.rewrite_patterns(comparison), patterns.change_patterns(comparison)
    left_out = sum(len(kind[_MOST_PATTERNS:]) for kind in kinds)
    notes = [f"{plural(left_out, 'rarer pattern')} not listed; --json has all"] if left_out else []
    return [pattern for kind in kinds for pattern in kind[:_MOST_PATTERNS]], notes


def as_json(comparison: Comparison, savings: Savings | None = None) -> str:
    pairs = [[pair.old.id, pair.new.id, pair.matcher] for pair in comparison.pairs]
    report = as_data(comparison, savings) | {"pairs": pairs}
    if savings:
        report["cost"] = {"old": totals(savings.old), "new": totals(savings.new)}
    return json.dumps(report) + "\n"


def as_data(comparison: Comparison, savings: Savings | None = None) -> dict[str, Any]:
    def saved(change: Rewrite | Change) -> dict[str, Any]:
        if savings is None:
            return {}
        saving = savings.of([change])
        return {"saved": saving and saving._asdict()}

    old, new = comparison.old, comparison.new
    return {
        "same": comparison.same,
        "verdict": verdict(comparison),
        "ops": {"old": len(old.nodes), "new": len(new.nodes)},
        "interface": [{"what": c.what, "ripple": c.ripple} for c in comparison.interface],
        "rewrites": [
            {
                "kind": rewrite.kind,
                "removed": [node_data(old, node) for node in rewrite.removed],
                "added": [node_data(new, node) for node in rewrite.added],
                "replaced": [
                    {"old": before.name, "new": after.name, "uses": uses}
                    for before, after, uses in rewrite.replaced
                ],
                "ripple": rewrite.ripple,
                **saved(rewrite),
            }
            for rewrite in comparison.rewrites
        ],
        "changed": [
            {
                "old": node_data(old, c.old),
                "new": node_data(new, c.new),
                "what": c.what,
                "ripple": c.ripple,
                **saved(c),
            }
            for c in comparison.changes
        ],
        "ignored": comparison.ignored,
        "uncompared_weights": len(comparison.uncompared.weights),
        "not_compared": list(Gaps.of(comparison).lines()),
        "renamed": [{"what": noun, "old": a, "new": b} for noun, a, b in comparison.renamings],
        "moved_constants": {
            "removed": [node_data(old, node) for node in comparison.moved_constants.removed],
            "added": [node_data(new, node) for node in comparison.moved_constants.added],
        },
    }


def node_data(model: Model, node: Node) -> dict[str, Any]:
    return {"id": node.id, "op": node.op, "name": node.name, "scope": model.scope_path(node.scope)}

"""A comparison as terminal text, as Markdown and as JSON."""

import json
from collections.abc import Iterator
from typing import Any

from opscope.compare.explaining import patterns
from opscope.compare.explaining.footnotes import Gaps, footnotes, verdict
from opscope.compare.result import Change, Comparison, Rewrite
from opscope.ir import Model, Node
from opscope.measure.savings import Savings
from opscope.support.words import plural
from opscope.writers.reports.ansi import BOLD, DIM, GREEN, RED, YELLOW, Brush
from opscope.writers.reports.cost import changes
from opscope.writers.reports.cost.data import totals
from opscope.writers.reports.markdown import cell, code

_MOST_PATTERNS = 60
_PLACES_COLUMN = 48


def text(comparison: Comparison, savings: Savings | None = None, *, colour: bool = False) -> str:
    paint = Brush(colour)
    lines = [paint(patterns.headline(comparison), BOLD)]
    lines += [f"  {paint(line, YELLOW)}" for line in patterns.interface_lines(comparison)]
    shown, left_out = _patterns(comparison)
    lines += [f"  {line}" for line in pattern_lines(shown, paint, savings)]
    if savings:
        lines.append(paint("cost", BOLD))
        lines += [f"  {line}" for line in changes.total_lines(savings.old, savings.new)]
    lines += [paint(note, DIM) for note in left_out + _gaps(savings) + footnotes(comparison)]
    return "".join(f"{line}\n" for line in lines)


def pattern_lines(
    shown: list[patterns.Pattern], paint: Brush, savings: Savings | None = None
) -> Iterator[str]:
    width = max((len(f"{len(pattern.occurrences):,}") for pattern in shown), default=0)
    for pattern in shown:
        first = pattern.occurrences[0]
        if not isinstance(first, Rewrite):
            words = paint(pattern.text, YELLOW)
        elif first.removed and first.added:
            removed, _, added = pattern.text.partition(" → ")
            words = f"{paint(removed, RED)} → {paint(added, GREEN)}"
        else:
            words = paint(pattern.text, RED if first.removed else GREEN)
        notes = "".join(
            f"; {note}" for note in filter(None, (*pattern.notes, _saved(pattern, savings)))
        )
        gap = " " * max(3, _PLACES_COLUMN - len(pattern.text + notes))
        count = f"{len(pattern.occurrences):>{width},}×"
        yield f"{count}  {words}{notes}{gap}{paint(pattern.places, DIM)}".rstrip()


def markdown(comparison: Comparison, savings: Savings | None = None) -> str:
    blocks = [f"**{patterns.headline(comparison)}**"]
    if interface := patterns.interface_lines(comparison):
        blocks.append("\n".join(f"- {code(line)}" for line in interface))
    shown, left_out = _patterns(comparison)
    if shown:
        rows = [
            f"| {len(p.occurrences):,}× | {' '.join([cell(p.text), *p.notes])} "
            f"| {p.places and cell(p.places)} |" + f" {_saved(p, savings)} |" * bool(savings)
            for p in shown
        ]
        header = "| count | what | where |" + " cost |" * bool(savings)
        blocks.append("\n".join([header, "|--:|---|---|" + "---|" * bool(savings), *rows]))
    if savings:
        blocks.append("\n".join(f"- {it}" for it in changes.total_lines(savings.old, savings.new)))
        blocks += map(code, _gaps(savings))
    blocks += [f"_{note}_" for note in left_out + footnotes(comparison)]
    return "\n\n".join(blocks) + "\n"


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

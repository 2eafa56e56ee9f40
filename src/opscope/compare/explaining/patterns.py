"""Groups rewrites and changes that are alike, and puts them into words."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from opscope.compare.explaining.footnotes import verdict
from opscope.compare.explaining.places import Places
from opscope.compare.explaining.scales import regrouping
from opscope.compare.result import Change, Comparison, InterfaceChange, Rewrite
from opscope.ir import Node
from opscope.support.words import ELLIPSIS, plural, quoted, some

_MOST_OPS_LISTED = 12
_FEWEST_IN_A_LINE = 5
_MOST_NAMED = 3
_NUMBERS = re.compile(r": (?=[^;]*\d)[^;]* → [^;]*")


@dataclass
class Pattern:
    occurrences: list[Rewrite] | list[Change]

    text: str
    """The pattern in words, such as `MatMul, Add → Gemm` or `Softmax  axis: 1 → -1`."""

    places: str
    notes: list[str]


def rewrite_patterns(comparison: Comparison) -> list[Pattern]:
    alike: dict[Hashable, list[Rewrite]] = {}
    for rewrite in comparison.rewrites:
        key = tuple(
            tuple(sorted(node.op for node in side)) for side in (rewrite.removed, rewrite.added)
        )
        alike.setdefault(key, []).append(rewrite)
    places = Places(comparison)
    patterns = []
    for rewrites in alike.values():
        removed, added = op_list(rewrites[0].removed), op_list(_news(comparison, rewrites[0]))
        text = f"{removed} → {added}"
        if not (removed and added):
            text = f"{removed} removed" if removed else f"{added} inserted"
        notes = _ripple(sum(rewrite.ripple for rewrite in rewrites))
        if replaced := [replacement for rewrite in rewrites for replacement in rewrite.replaced]:
            uses = plural(sum(replacement.uses for replacement in replaced), "use")
            notes.insert(0, f"{plural(len(replaced), 'value')} replaced ({uses})")
        where = places.of([(r.removed, False) if r.removed else (r.added, True) for r in rewrites])
        patterns.append(Pattern(rewrites, text, where, notes))
    return _commonest_first(patterns)


def _news(comparison: Comparison, rewrite: Rewrite) -> list[Node]:
    """Return the added ops, without the removed ones if those only moved into their bodies."""
    graphs = (comparison.new.graphs[id] for node in rewrite.added for id in node.bodies.values())
    inner = {id for graph in graphs for id in graph.nodes}
    moved = sorted(node.op for node in rewrite.added if node.id in inner)
    if moved != sorted(node.op for node in rewrite.removed):
        return rewrite.added
    return [node for node in rewrite.added if node.id not in inner]


def change_patterns(comparison: Comparison) -> list[Pattern]:
    weights = {it.id for change in comparison.changes for it in change.weights.values()}
    words = _without_weights if len(weights) > 1 else _in_full
    alike = _by_text(comparison.changes, lambda it: _regrouped(comparison, it) or words(it))
    if len(weights) > 1:
        alike = _with_scales_together(alike)
    places = Places(comparison)
    patterns = []
    for text, changes in alike.items():
        where = places.of([_side_with_a_scope(change) for change in changes])
        notes = _ripple(sum(change.ripple for change in changes))
        patterns.append(Pattern(changes, text or _retraining(changes), where, notes))
    return _commonest_first(patterns)


def _by_text(changes: Iterable[Change], words: Callable[[Change], str]) -> dict[str, list[Change]]:
    alike: dict[str, list[Change]] = {}
    for change in changes:
        alike.setdefault(words(change), []).append(change)
    return alike


def _regrouped(comparison: Comparison, change: Change) -> str:
    decision, others = regrouping(comparison, change) or ("", [])
    return f"{change.new.op}  {'; '.join([decision, *others])}" if others else decision


def _in_full(change: Change) -> str:
    return f"{change.new.op}  {'; '.join(change.what)}"


def _without_weights(change: Change) -> str:
    """Word what differs besides the contents of weights, which training changes all at once."""
    if not (what := [line for line in change.what if line not in change.weights]):
        return ""
    what += ["weights: the contents differ"] if change.weights else []
    return f"{change.new.op}  {'; '.join(what)}"


def _with_scales_together(alike: dict[str, list[Change]]) -> dict[str, list[Change]]:
    """Join the many rows that differ only in their numbers, as a retrained model's scales do."""
    rare = (text for text, changes in alike.items() if text and len(changes) < _FEWEST_IN_A_LINE)
    forms: dict[str, list[str]] = {}
    for text in rare:
        forms.setdefault(_NUMBERS.sub(": other values", text), []).append(text)
    for form, texts in forms.items():
        if len(texts) >= _FEWEST_IN_A_LINE:
            alike[form] = [change for text in texts for change in alike.pop(text)]
    return alike


def _retraining(changes: list[Change]) -> str:
    weights = {it.id: it.name for change in changes for it in change.weights.values()}
    names = f": {', '.join(map(quoted, weights.values()))}" if len(weights) <= _MOST_NAMED else ""
    return f"the contents of {plural(len(weights), 'weight')} differ{names}"


def headline(comparison: Comparison) -> str:
    old, new = len(comparison.old.nodes), len(comparison.new.nodes)
    if comparison.same:
        return f"{verdict(comparison)}: {plural(new, 'op')}"
    return f"{old:,} → {plural(new, 'op')}, {tally(comparison)}"


def tally(comparison: Comparison) -> str:
    counts = {
        "interface change": len(comparison.interface),
        "rewrite": len(comparison.rewrites),
        "changed op": len(comparison.changes),
    }
    return ", ".join(plural(count, noun) for noun, count in counts.items() if count)


def interface_lines(comparison: Comparison) -> list[str]:
    return [line for line, _ in interface_groups(comparison)]


def interface_groups(comparison: Comparison) -> list[tuple[str, list[InterfaceChange]]]:
    """Word the interface changes. Many inputs or outputs that came or went share a line."""
    groups: dict[Hashable, list[InterfaceChange]] = {}
    for change in comparison.interface:
        groups.setdefault(change.alike or change, []).append(change)
    lines = []
    for changes in groups.values():
        if len(changes) >= _FEWEST_IN_A_LINE and (alike := changes[0].alike):
            names = some([change.name for change in changes])
            lines.append((f"{plural(len(changes), alike[0])}{alike[1]}: {names}", changes))
        else:
            lines += [("; ".join([it.what, *_ripple(it.ripple)]), [it]) for it in changes]
    return lines


def _side_with_a_scope(change: Change) -> tuple[list[Node], bool]:
    lost = change.new.scope is None and change.old.scope is not None
    return ([change.old], False) if lost else ([change.new], True)


def _commonest_first(patterns: list[Pattern]) -> list[Pattern]:
    return sorted(patterns, key=lambda pattern: (-len(pattern.occurrences), -len(pattern.text)))


def _ripple(count: int) -> list[str]:
    return [f"ripples through {plural(count, 'op')}"] if count else []


def op_list(nodes: list[Node]) -> str:
    if len(nodes) <= _MOST_OPS_LISTED:
        return ", ".join(node.op for node in nodes)
    counts = Counter(node.op for node in nodes)
    listed = [op if count == 1 else f"{op} ×{count}" for op, count in counts.most_common(5)]
    return f"{len(nodes):,} ops ({', '.join(listed + ([ELLIPSIS] if len(counts) > 5 else []))})"

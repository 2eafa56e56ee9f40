"""A comparison, as the page lists it."""

from collections.abc import Mapping
from typing import NamedTuple

from opscope.compare.explaining import patterns
from opscope.compare.explaining.footnotes import footnotes
from opscope.compare.result import Change, Comparison, InterfaceChange, Rewrite
from opscope.writers.html.schema import NONE, ComparisonData, Occurrence, Pair, PatternData
from opscope.writers.html.tables import Columns, shown


class RowsById(NamedTuple):
    """The page's rows for the ops and values of one side of a comparison."""

    ops: Mapping[int, int]
    values: Mapping[int | None, int]


def comparison_data(
    comparison: Comparison, old: RowsById, new: RowsById, *, stands_alone: bool
) -> ComparisonData:
    """Return the comparison's rows. A step of a series needs neither pairs nor footnotes."""

    def occurrence(one: Rewrite | Change) -> Occurrence:
        sides = (one.removed, one.added) if isinstance(one, Rewrite) else ([one.old], [one.new])
        return Occurrence(
            old=[old.ops[node.id] for node in sides[0]],
            new=[new.ops[node.id] for node in sides[1]],
        )

    def of_interface(change: InterfaceChange) -> Occurrence:
        before = old.values[change.old.id] if change.old and stands_alone else NONE
        return Occurrence((), (), before, new.values[change.new.id] if change.new else NONE)

    found = [
        PatternData(
            text=shown(pattern.text),
            notes=[shown(note) for note in (pattern.places, *pattern.notes) if note],
            is_rewrite=isinstance(pattern.occurrences[0], Rewrite),
            occurrences=Columns(Occurrence, map(occurrence, pattern.occurrences)),
        )
        for pattern in patterns.rewrite_patterns(comparison) + patterns.change_patterns(comparison)
    ]
    notes = []
    for line, changes in patterns.interface_groups(comparison):
        if (places := list(map(of_interface, changes)))[0] == Occurrence():
            notes.append(line)
        else:
            came_or_went = changes[0].alike is not None
            found.append(PatternData(shown(line), [], came_or_went, Columns(Occurrence, places)))
    pairs = []
    if stands_alone:
        notes += footnotes(comparison)
        pairs = pairs_of(comparison, old, new)
    return ComparisonData(
        heading="Changes",
        headline=patterns.headline(comparison),
        notes=list(map(shown, notes)),
        patterns=found,
        pairs=Columns(Pair, pairs),
    )


def pairs_of(comparison: Comparison, old: RowsById, new: RowsById) -> list[Pair]:
    """Return the paired ops that do not share a row."""
    pairs = [Pair(old.ops[pair.old.id], new.ops[pair.new.id]) for pair in comparison.pairs]
    return [pair for pair in pairs if pair.old != pair.new]

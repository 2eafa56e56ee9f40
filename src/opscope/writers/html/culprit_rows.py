"""The culprits of a verification, as the page lists them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from opscope.writers.html.change_rows import RowsById
from opscope.writers.html.schema import Occurrence, PatternData
from opscope.writers.html.tables import Columns, shown

if TYPE_CHECKING:
    from opscope.writers.reports.verify_report import Entry


def culprit_patterns(
    entries: Iterable["Entry"], old: RowsById | None, new: RowsById
) -> list[PatternData]:
    """Return an entry for each that has ops in the graphs which the page shows."""
    found = []
    for culprit, title, lines in entries:
        olds = [old.ops[op.id] for op in culprit.old] if old else []
        if any(sides := (olds, [new.ops[op.id] for op in culprit.new])):
            place = Columns(Occurrence, [Occurrence(*sides)])
            found.append(PatternData(shown(title), list(map(shown, lines)), False, place, True))
    return found

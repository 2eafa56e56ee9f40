"""What a report of costs holds, in any format."""

from functools import cached_property

from opscope.measure.breakdown import Grouping, Row, break_down
from opscope.measure.costs import Costs
from opscope.measure.units import MEASURES


class Report:
    def __init__(
        self, name: str, costs: Costs, by: Grouping | None, sort: str | None, full: bool
    ) -> None:
        self.name, self.costs, self.full = name, costs, full
        self.all = Row("scope", name, costs.ops)
        self.by: Grouping = by or ("scope" if any(op.node.scope for op in costs.ops) else "type")
        self.is_grouped = by is not None
        """Whether the user asked for rows of some kind, which the JSON then has too."""
        self.sort = sort or self._first_known_measure()

    def _first_known_measure(self) -> str:
        if self.costs.timed:
            return "time"
        lacks_products = not self.all["macs"] and any(op.macs is None for op in self.costs.ops)
        names = ("params", "flops", "memory") if lacks_products else ("flops", "memory", "params")
        return next((name for name in names if self.all[MEASURES[name].field]), "flops")

    @cached_property
    def rows(self) -> list[Row]:
        return break_down(self.costs, self.by, MEASURES[self.sort].field)

    @property
    def unplaced_time(self) -> float:
        """The time on no op. A slice has none, since it is not known to lie inside."""
        timed = self.costs.timed
        return timed.unplaced_time if timed and not self.costs.whole else 0

    @property
    def time(self) -> float:
        timed = self.costs.timed
        return timed.total if timed and not self.costs.whole else self.all["time"]

    def share(self, row: Row) -> float:
        field = MEASURES[self.sort].field
        whole = self.time if field == "time" else self.all[field]
        return row[field] / whole if whole else 0

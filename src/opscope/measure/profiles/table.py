"""Any CSV of an op's name and its time."""

from collections import Counter

from opscope.measure import headings
from opscope.measure.profiles.timings import Profile, Row, tally
from opscope.measure.tables import Table, read_table
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_ADVICE = "name the ops as `opscope find` lists them"
_NAME_A_UNIT = "head the column with one of time_ns, time_us, time_ms and time_s"


def read(text: str) -> Profile:
    """Read the times. A name that comes again starts that op's next run."""
    table = read_table(text)
    default = _unit_of_the_column(table)
    times, numbers, counts = [], [], Counter[str]()
    for name, number, unit, line in table.entries:
        if unit == "%":
            raise OpscopeError(f"line {line}: a share is not a time; paint shares with --heat")
        if unit and unit.lower() not in headings.MICROSECONDS:
            raise OpscopeError(f"line {line}: {quoted(unit)} is not one of ns, us, ms and s")
        times.append(number * (headings.MICROSECONDS[unit.lower()] if unit else default or 1))
        numbers.append(counts[name])
        counts[name] += 1
    if len(set(counts.values())) > 1:
        (often, most), *_, (seldom, fewest) = counts.most_common()
        raise OpscopeError(
            f"{quoted(often)} has {most} rows and {quoted(seldom)} has {fewest}; "
            "give each op one row for each run"
        )
    runs = tally(times, (Row(entry.name) for entry in table.entries), numbers)
    is_assumed = default is None and not all(entry.unit for entry in table.entries)
    return Profile(
        runs,
        _ADVICE,
        "as listed" if len(runs) == 1 else "",
        "taken as microseconds" if is_assumed else "",
        finds_by="hand",
        names_modules=table.names_modules,
        has_self_times=headings.is_self_time(table.heading),
    )


def _unit_of_the_column(table: Table) -> float | None:
    """Return the microseconds in the unit that the heading names, or None if nothing names one."""
    heading = quoted(table.heading)
    if headings.is_no_duration(table.heading):
        raise OpscopeError(f"the column {heading} does not hold durations; {_NAME_A_UNIT}")
    if not (bare := [entry for entry in table.entries if not entry.unit]):
        return None
    units = headings.units_in(table.heading)
    if len(units) > 1 or (not units and headings.may_name_another_unit(table.heading)):
        raise OpscopeError(f"the unit of the column {heading} is unclear; {_NAME_A_UNIT}")
    if units:
        return units.pop()
    if len(bare) < len(table.entries):
        raise OpscopeError(f"line {bare[0].line} has no unit, as others do; {_NAME_A_UNIT}")
    if title := next((it for it in table.titles if headings.units_in(it) - {1}), None):
        raise OpscopeError(f"only the title {quoted(title)} names a unit; {_NAME_A_UNIT}")
    return None

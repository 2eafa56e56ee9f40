"""Takes the time of a module's listed parts out of its own, as forward hooks list both."""

from math import fsum

from opscope.measure.finding import Found
from opscope.measure.profiles.timings import Profile, Row, Run, one_run
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_ROUNDING = 1.05


def without_nesting(profile: Profile, found: Found, title: str) -> tuple[Profile, Found]:
    """Return rows that each have only the time and the ops of no other row."""
    parents, own = _parents(found, profile.runs[0])
    if not parents:
        return profile, found
    # What a module took beyond its parts is the cost of calling them, if it has no other ops.
    renamed = {
        row: Row(f"the rest of {row.name or 'the model'}", is_extra=True)
        for row in parents.values()
        if not own[row]
    }
    runs = []
    for run in profile.runs:
        times = run if profile.has_self_times else _self_times(run, parents, title)
        runs += one_run([(renamed.get(row, row), time) for row, time in times.items()])
    return profile._replace(runs=runs), own | {row: [] for row in renamed.values()}


def _parents(found: Found, times: Run) -> tuple[dict[Row, Row], Found]:
    """Return the smallest row around each that has one, outermost first, and each row's own ops."""
    owners: dict[int, Row] = {}
    parents = {}
    for row in sorted(found, key=lambda row: (-len(found[row]), -times[row])):
        around = {owners.get(id(op)) for op in found[row]}
        if len(around) == 1 and (parent := around.pop()):
            parents[row] = parent
        owners |= {id(op): row for op in found[row]}
    modules = {row.name: row for row in found if found[row]}
    for row in (row for row in found if not found[row]):  # such as an nn.Identity
        path = row.name
        while path and (path := path.rpartition(".")[0]) not in modules:
            pass
        if path in modules:
            parents[row] = modules[path]
    own = {row: [op for op in ops if owners[id(op)] is row] for row, ops in found.items()}
    return parents, own


def _self_times(run: Run, parents: dict[Row, Row], title: str) -> Run:
    parts: dict[Row, list[Row]] = {}
    for row, parent in parents.items():
        parts.setdefault(parent, []).append(row)
    times = dict(run)
    for parent, rows in parts.items():
        inner = fsum(run[row] for row in rows)
        if inner > _ROUNDING * run[parent]:
            raise OpscopeError(
                f"{title}: {quoted(parent.name)} has less time than the rows within it, such as "
                f"{quoted(rows[0].name)}; if rows leave out their parts, put `self` in the heading"
            )
        times[parent] = max(run[parent] - inner, 0)
    return times

"""What all profiles come down to: for each run, the time of each of its rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum
from statistics import median
from typing import Literal, NamedTuple

from opscope.ir import vocabulary
from opscope.ir.kinds import Category

Shape = tuple[int, ...]


class Row(NamedTuple):
    """Something that took time, with all that the profile says to find its ops by."""

    name: str
    op: str = ""
    """Its type, in the runtime's words."""
    shape: Shape | None = None
    """That of its first result."""
    operand_shapes: tuple[Shape, ...] = ()
    former_names: tuple[str, ...] = ()
    """The names of ops or values from which an optimiser may have made this name."""
    parts: tuple[str, ...] = ()
    """The names of the ops that a runtime fused into this one."""
    origin: str = ""
    node: int | None = None
    """The op's id, where the profile identifies ops by their places."""
    callers: tuple[int, ...] = ()
    """The ids of the calls that lead to that op, where the profile tells them apart."""
    turn: int = 0
    """Which call of the model it is part of, if its run has several."""
    is_extra: bool = False
    """Whether the right model too may lack an op for it, as for a copy to the device."""
    device: str = ""
    """The delegate or the provider that ran it."""
    is_a_partition: bool = False
    """Whether it is all the ops that a delegate took in one piece, which have no rows."""


Run = dict[Row, float]
"""The microseconds of each row."""


class Profile(NamedTuple):
    runs: list[Run]
    advice: str
    """What to try if the rows are not the model's ops."""
    average: str = ""
    """How the profiler made one run of many, if the file does not hold them apart."""
    extent: str = ""
    """Which of the file's times these are, if it has others."""
    finds_by: Literal["name", "order", "hand"] = "name"
    """How rows find their ops. Names that a person chose by hand may be ids or modules too."""
    names_modules: bool = False
    """Whether such a name is a module's, if an op has it too."""
    has_self_times: bool = False
    """Whether the row of a module is without the time of the rows within it."""
    flaw: str = ""
    """Why its times are of no use, though it says where ops ran."""


def tally(times: Iterable[float], rows: Iterable[Row], numbers: Iterable[int]) -> list[Run]:
    """Add up measured times by their rows and the numbers of their runs. Each must have both."""
    runs: dict[int, Run] = defaultdict(lambda: defaultdict(float))
    for time, row, number in zip(times, rows, numbers, strict=True):
        runs[number][row] += time
    return [dict(runs[number]) for number in sorted(runs)]


def one_run(timed_rows: Sequence[tuple[Row, float]]) -> list[Run]:
    """Return the runs of a file in which the profiler has already averaged them."""
    return tally((it[1] for it in timed_rows), (it[0] for it in timed_rows), [0] * len(timed_rows))


def median_run(runs: Sequence[Run]) -> Run:
    """Return times that add up to the median of the runs' totals.

    They are those of the middle run, or the mean of the middle two. One run may hold a stall on
    any op, so the rows that are in every run share their part by their own medians.
    """
    ranked = sorted(runs, key=lambda run: fsum(run.values()))
    middle = ranked[(len(runs) - 1) // 2 : len(runs) // 2 + 1]
    times: Run = defaultdict(float)
    for run in middle:
        for row, time in run.items():
            times[row] += time / len(middle)
    steady = (row for row in times if all(row in run for run in runs))
    medians = {row: median(run[row] for run in runs) for row in steady}
    if usual := fsum(medians.values()):
        scale = fsum(times[row] for row in medians) / usual
        times |= {row: scale * time for row, time in medians.items()}
    return dict(times)


def category_of(op: str) -> Category | None:
    """Return what the ops of a type do, to judge by its name."""
    return vocabulary.kind(op).category


def is_product(op: str) -> bool:
    return category_of(op) == "contraction"

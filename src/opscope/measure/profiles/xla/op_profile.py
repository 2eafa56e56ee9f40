"""XProf's op profile: a tree of programs, categories or names, with each op's sum over all runs."""

from collections import defaultdict

from msgspec import Struct, field

from opscope.ir import Model
from opscope.measure.profiles.timings import Profile, Row, one_run
from opscope.measure.profiles.xla.programs import (
    ADVICE,
    Program,
    chosen_program,
    number_of_runs,
    origin_in,
)
from opscope.support.words import plural

_PICOSECONDS = 1e6
_IDLE = "IDLE"
_DUPLICATES = " and its duplicate(s)"
_LEFT_OUT = Row("ops that the profile leaves out", is_extra=True)


class _Metrics(Struct, rename="camel"):
    raw_time: float = 0
    occurrences: int = 0


class _Instruction(Struct, rename="camel"):
    provenance: str = ""
    expression: str = ""
    program_id: int | str = ""


class ProfileNode(Struct):
    """A program, a group of ops, an op, or an op inside a fusion."""

    name: str = ""
    metrics: _Metrics = field(default_factory=_Metrics)
    children: "list[ProfileNode]" = []
    xla: _Instruction = field(default_factory=_Instruction)


def read(root: ProfileNode, model: Model, *, has_programs: bool) -> Profile | None:
    """Read a tree whose top level is the programs, or else one in which their ops are mixed."""
    busy = [child for child in root.children if child.name != _IDLE]
    programs: dict[str, list[ProfileNode]] = defaultdict(list)
    for child in busy:
        for op in _ops(child):
            programs[child.name if has_programs else str(op.xla.program_id)].append(op)
    if not programs:
        return None
    summaries = {title: Program(list(map(_row, ops)), _sum(ops)) for title, ops in programs.items()}
    title = chosen_program(summaries, model)
    ops = programs[title]
    # The tree lists only the slowest ops of a group, but the group's time is that of all.
    if has_programs:
        left_out = _sum([child for child in busy if child.name == title]) - _sum(ops)
    else:
        left_out = _sum(busy) - sum(program.time for program in summaries.values())
    sums = [(_row(op), op.metrics.raw_time) for op in ops]
    sums += [(_LEFT_OUT, left_out)] if left_out > 1 else []

    runs = number_of_runs(((_row(op), op.metrics.occurrences) for op in ops), model)
    is_counted = any(op.metrics.occurrences for op in ops)
    return Profile(
        one_run([(row, time / runs / _PICOSECONDS) for row, time in sums]),
        ADVICE,
        f"mean of {plural(runs, 'run')}" if is_counted else "sum of an unknown number of runs",
        f"of {'' if has_programs else 'program '}{title}" if len(programs) > 1 else "",
    )


def _ops(group: ProfileNode) -> list[ProfileNode]:
    ops, pending = [], [group]
    while pending:
        node = pending.pop()
        is_op = node.xla.expression and not node.name.endswith(_DUPLICATES)
        if not is_op and _sum(node.children):
            pending += reversed(node.children)
        elif node.metrics.raw_time:
            ops.append(node)
    return ops


def _sum(nodes: list[ProfileNode]) -> float:
    return sum(node.metrics.raw_time for node in nodes)


def _row(op: ProfileNode) -> Row:
    return Row(op.name.removeprefix("%"), origin=origin_in(op.xla.provenance))

"""Tells which of a profile's programs is the model, and how often it ran."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from statistics import mode
from typing import NamedTuple

from opscope.ir import Model
from opscope.measure.profiles.timings import Row
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted, some

ADVICE = "the names are those of the compiled HLO; give that file, or add it with --optimized"

_IN_A_BODY = re.compile(r"/(while|cond)(/|$)")
_MOST_CANDIDATES = 8


class Program(NamedTuple):
    rows: Collection[Row]
    time: float


def origin_in(tf_op: str) -> str:
    """Return the stack of names in `jit(f)/tanh:` or `dense/MatMul:MatMul`."""
    return tf_op.rpartition(":")[0] if ":" in tf_op else tf_op


def chosen_program(programs: Mapping[str, Program], model: Model) -> str:
    """Return the program, such as `jit_f(7)`, that has the model's name and most of its ops."""
    own = model.main.name
    namesakes = [title for title in programs if title.partition("(")[0] == own]
    # All programs have a `fusion.1`, so the names of ops would not show that it is another one.
    if not namesakes and all(name.startswith("jit_") for name in (own, *programs)):
        raise OpscopeError(
            f"a profile of another model: it has {some(list(programs))}, but not {quoted(own)}"
        )
    known = {it for node in model.nodes.values() for it in (node.name, node.origin) if it}

    def likeness(title: str) -> tuple[int, int]:
        rows = programs[title].rows
        found = sum((row.name in known) + (row.origin in known) for row in rows)
        return found, -len(rows)

    likenesses = {title: likeness(title) for title in namesakes or programs}
    best = max(likenesses.values())
    alike = [title for title, it in likenesses.items() if it == best]
    if namesakes and len(alike) > 1:
        raise OpscopeError(
            f"holds programs that have the same name and ops, {some(alike)}, as when a function "
            "is compiled for several sizes; profile only the model's"
        )
    return max(alike, key=lambda title: programs[title].time)


def check_fusions(ran: Collection[str], model: Model) -> None:
    """Raise an error unless a compiled program has the ops that ran. A CPU times every one."""
    if not any(node.meaning.is_fused for node in model.nodes.values()):
        return
    names = {node.name for node in model.nodes.values()}
    if foreign := sorted(name for name in ran if name not in names):
        raise OpscopeError(f"a profile of another program: the model lacks {some(foreign)}")
    fusions = (it for it in map(model.nodes.__getitem__, model.main.nodes) if it.meaning.is_fused)
    if absent := [node.name for node in fusions if node.name not in ran]:
        raise OpscopeError(f"a profile of another program: it lacks the model's {some(absent)}")


def number_of_runs(counts: Iterable[tuple[Row, int]], model: Model) -> int:
    """Return how often a program ran, given how often each of its ops or kernels did.

    Only the ops outside loops and branches tell. One may launch several kernels, and the profiler
    may miss one, so this is the count of which most others are multiples.
    """
    in_main = {model.nodes[id].name for id in model.main.nodes}
    in_bodies = {node.name for node in model.nodes.values()} - in_main

    def runs_once(row: Row) -> bool:
        is_top_level = bool(row.origin) and not _IN_A_BODY.search(row.origin)
        return row.name in in_main or (is_top_level and row.name not in in_bodies)

    counts = [(row, count) for row, count in counts if count > 0]
    votes = Counter(count for row, count in counts if runs_once(row))
    if not votes:
        return mode(count for _, count in counts) if counts else 1
    return max(
        (count for count, _ in votes.most_common(_MOST_CANDIDATES)),
        key=lambda it: (sum(n for count, n in votes.items() if count % it == 0), it),
    )

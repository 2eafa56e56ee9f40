"""The tables of TFLite's `benchmark_model --enable_op_profiling`, as CSV or as it prints them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from opscope.ir import Model, Node
from opscope.measure import tables
from opscope.measure.profiles.timings import Profile, Row, one_run

_HEADER = re.compile(r"(?im)^[ \t\"\[]*node type[\]\" ]*([,;\t]|  ).*times called.*name")
_NAME = re.compile(r"\[(?P<first>[^\t]*?)(?:(?:\t|, ).*)?\](?::(?P<index>\d{1,9}))?")
_WAITS_FOR_ITS_BODY = ("WHILE", "IF", "CALL_ONCE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE")
_ADVICE = "a delegate hides the ops that it runs, so profile with --use_xnnpack=false"

_Places = dict[tuple[str, str], list[tuple[int, Node]]]
"""For a type and a name, the ops that have them, each with its index in its graph."""


class _Record(NamedTuple):
    line: int
    cells: dict[str, str]
    is_in_a_subgraph: bool


def read(text: str, model: Model) -> Profile | None:
    if not (header := _HEADER.search(text)):
        return None
    delimiter = header[1]
    if delimiter == "  ":  # copied from a terminal, which turns tabs into spaces
        text, delimiter = re.sub(r"  +", "\t", text), "\t"
    listed = _in_run_order(tables.split(text, delimiter))
    # A delegate's own row holds the time of its ops.
    records = [it for it in listed if it.cells["node type"] != "DelegateOpInvoke"]
    means, calls = (
        tables.numbers_in([(it.line, it.cells[column]) for it in records])
        for column in ("avg ms", "times called")
    )
    places: _Places = defaultdict(list)
    for graph in model.graphs.values():
        for index, node in enumerate(map(model.nodes.__getitem__, graph.nodes)):
            places[node.op, node.name].append((index, node))
    main: list[tuple[Row, float]] = []
    inner: list[tuple[Row, float]] = []
    for record, (mean, _), (count, _) in zip(records, means, calls, strict=True):
        timed = _row(record.cells, places), 1000 * mean * max(count, 1)
        (inner if record.is_in_a_subgraph else main).append(timed)
    return Profile(one_run(_with_bodies(main, inner)), _ADVICE, "mean of the benchmark's runs")


def _in_run_order(lines: list[tables.Line]) -> Iterator[_Record]:
    columns: list[str] = []
    is_regular = is_run_order = True
    is_in_a_subgraph = False
    for number, cells in lines:
        cells = [cell for cell in cells if cell]
        first = cells[0].lower().strip("[]")
        if first == "node type":
            columns = [cell.lower().strip("[]").replace("_", " ") for cell in cells]
        elif first.startswith("====="):
            is_run_order, columns = "run order" in first, []
        elif "profiling info" in first or first.startswith("delegate internal"):
            is_regular, is_in_a_subgraph = "regular" in first, False
        elif first.startswith("subgraph"):
            is_in_a_subgraph = True
        elif is_regular and is_run_order and len(cells) >= len(columns) > 0:
            # The type may hold commas that are not quoted, so count from the right.
            row = dict(zip(reversed(columns), reversed(cells), strict=False))
            if row.keys() >= {"avg ms", "times called", "name"}:
                yield _Record(number, row | {"node type": cells[0]}, is_in_a_subgraph)


def _row(cells: dict[str, str], places: _Places) -> Row:
    """Find the op by the name of its first result, and among several by its index."""
    op, parts = cells["node type"].partition("/")[0], _NAME.fullmatch(cells["name"])
    if not parts:
        is_inside = cells["name"].startswith("Delegate/")
        return Row(cells["name"], op, is_extra=True, is_a_partition=is_inside)
    for index, node in places.get((op, parts["first"]), ()):
        if not parts["index"] or index == int(parts["index"]):
            return Row(node.name, op, node=node.id, device="CPU")
    name = f"{op} {parts['first']}"
    if "Delegate" in op:
        return Row(name, op, is_extra=True, device=op.removeprefix("TfLite"), is_a_partition=True)
    return Row(name, op)


def _with_bodies(
    main: list[tuple[Row, float]], inner: list[tuple[Row, float]]
) -> list[tuple[Row, float]]:
    """Move time from the main graph's loops and branches to the ops of their subgraphs.

    A subgraph's means are over only the runs that reached it, so they may exceed its caller's.
    """
    inner = [(row, time) for row, time in inner if row.op not in _WAITS_FOR_ITS_BODY]
    waited = sum(time for row, time in main if row.op in _WAITS_FOR_ITS_BODY)
    worked = sum(time for _, time in inner)
    if not (moved := min(waited, worked)):
        return main
    return [
        *((it, t - t * moved / waited if it.op in _WAITS_FOR_ITS_BODY else t) for it, t in main),
        *((row, time * moved / worked) for row, time in inner),
    ]

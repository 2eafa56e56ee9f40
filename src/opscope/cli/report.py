"""`opscope info` and `opscope find`."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import click

from opscope.cli import options, terminal
from opscope.support import collector
from opscope.support.words import exact_and_rounded, plural, shorten
from opscope.writers.reports.document import Column, Table, as_text

_LONGEST_CELL = 100


@click.command(short_help="Print inputs, outputs and op counts.")
@options.as_json
@options.source
@options.timing
def info(file: str, as_json: bool, **reading: Any) -> None:
    """Print the inputs, outputs, op counts and parameter count of the graph in FILE.

    If the file or a profile says where ops run, it also lists the partitions.

    \b
      opscope info model.onnx
      opscope info model.onnx --json
    """
    from opscope.analysis.summary import summarize
    from opscope.api.placement import placement

    with terminal.progress(f"Reading {file}"):
        collector.abandon(placed := placement(file, **reading))
        summary = summarize(placed.model)
    if as_json:
        _emit_json(summary | (placed._as_data() if placed.partitions else {}))
        return
    counts = ("bodies", "functions")
    facts = [
        ("format", summary["format"]),
        ("name", summary["name"]),
        *summary["metadata"].items(),
        ("parameters", exact_and_rounded(summary["parameters"])),
        *((key, f"{summary[key]:,}") for key in counts if summary[key]),
    ]
    sections = [_table(facts)]
    for side in ("input", "output"):
        rows = [("", value["name"], value["type"] or "") for value in summary[f"{side}s"]]
        sections.append(_heading(plural(len(rows), side)) + _table(rows))
    width = len(f"{summary['ops']:,}")
    rows = [("", f"{count:>{width},}", op) for op, count in summary["op_types"].items()]
    sections.append(_heading(plural(summary["ops"], "op")) + _table(rows))
    terminal.emit("\n".join([*sections, str(placed)] if placed.partitions else sections))


@click.command(short_help="List the ops that match a query.")
@options.as_json
@options.source
@click.argument("query", nargs=-1, required=True)
def find(file: str, query: tuple[str, ...], as_json: bool, **reading: Any) -> int:
    """List the ops in FILE that match QUERY. The exit status is 1 if there are none.

    Each term is a substring or a /regex/, and may name a field: op, name, scope, value, dtype,
    shape, attr, source, id or idiom. An op must match all terms; not: negates one, and or: makes
    one an alternative to the term before it. attr:axis:gt:0 compares numbers, as do :ge:, :lt:
    and :le:.

    \b
      opscope find model.onnx softmax
      opscope find model.onnx op:MatMul scope:layers.3
      opscope find model.onnx 'op:/^(Add|Sub)$/' dtype:int64 --json
      opscope find model.onnx op:Add or:op:Mul not:dtype:float32
    """
    from opscope.analysis import query as queries
    from opscope.analysis.summary import describe_node
    from opscope.readers import load

    with terminal.progress(f"Reading {file}"):
        collector.abandon(model := load(file, **reading))
        found = [describe_node(model, node) for node in queries.find(model, " ".join(query))]
    if as_json:
        _emit_json(found)
    else:
        terminal.emit(_table([_hit(op) for op in found]))
    if not found:
        terminal.say("warning", queries.why_nothing_matches(" ".join(query)))
    return 0 if found else terminal.NOT_FOUND


def _hit(op: dict[str, Any]) -> tuple[str, ...]:
    operands = ", ".join(map(_reference, op["operands"]))
    types = ", ".join(value["type"] or "?" for value in op["results"] if value)
    return f"%{op['id']}", f"{op['op']}({operands})", types, op["scope"], op["name"]


def _reference(value: dict[str, Any] | None) -> str:
    if value is None:
        return "_"
    return str(value["name"]) if value["producer"] is None else f"%{value['producer']}"


def _emit_json(data: object) -> None:
    terminal.emit(json.dumps(data, indent=2) + "\n")


def _heading(text: str) -> str:
    return (click.style(text, bold=True) if terminal.is_fancy(sys.stdout) else text) + "\n"


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = ([shorten(cell, _LONGEST_CELL) for cell in row] for row in rows)
    return as_text([Table([Column()] * len(rows[0]), [*cells])]) if rows else ""

"""Costs as JSON and as CSV, with every row and exact numbers."""

import csv
import io
from functools import cache
from typing import Any

from opscope.ir.storage import safe_json
from opscope.measure.breakdown import Row, walk
from opscope.measure.costs import Costs, total
from opscope.measure.gaps import needed_dims
from opscope.support.words import visible
from opscope.writers.reports.cost.report import Report

_FORMULA_STARTS = ("=", "+", "-", "@")
_NAME_COLUMNS = {"scope": "scope", "type": "op", "op": "op"}


def totals(costs: Costs) -> dict[str, Any]:
    peak = costs.peak
    read, written = total(costs.ops, "read"), total(costs.ops, "written")
    return {
        "macs": total(costs.ops, "macs"),
        "flops": total(costs.ops, "flops"),
        "bytes": read + written,
        "bytes_read": read,
        "bytes_written": written,
        "parameters": costs.stored.parameters,
        "weight_bytes": costs.stored.weight_bytes,
        "buffers": costs.stored.buffers,
        "buffer_bytes": costs.stored.buffer_bytes,
        "constant_bytes": costs.stored.constant_bytes,
        "peak_activation_bytes": peak.live if peak else 0,
        "uncounted": costs.uncounted,
    }


def ops(costs: Costs) -> list[dict[str, Any]]:
    """Return each op once, with the sums over its calls."""
    model = costs.flow.model
    path_of = cache(model.scope_path)
    found: dict[int, dict[str, Any]] = {}
    for op in costs.ops:
        node = op.node
        entry: dict[str, Any] = {
            "id": node.id,
            "op": node.op,
            "name": node.name,
            "scope": path_of(node.scope),
            "macs": op.macs,
            "flops": op.flops,
            "bytes": op.bytes,
            "parameters": op.parameters,
        }
        if costs.timed:
            entry["time_us"] = op.time
        if (first := found.setdefault(node.id, entry)) is not entry:
            for key in list(entry)[4:]:
                first[key] = None if None in (first[key], entry[key]) else first[key] + entry[key]
    if costs.whole is None and len(found) < len(model.nodes):  # inlined calls, unused functions
        zeros = dict.fromkeys(("macs", "flops", "bytes", "parameters"), 0)
        zeros |= {"time_us": 0} if costs.timed else {}
        for node in (node for node in model.nodes.values() if node.id not in found):
            named = {"id": node.id, "op": node.op, "name": node.name, "scope": path_of(node.scope)}
            found[node.id] = named | zeros
    return [found[id] for id in sorted(found)]


def as_json(report: Report) -> str:
    costs, listed = report.costs, ops(report.costs)
    peak = costs.peak
    at_peak = next((op for op in listed if peak and op["id"] == peak.node.id), None)
    document = totals(costs) | {
        "peak_op": at_peak and {key: at_peak[key] for key in ("id", "op", "name", "scope")},
        "needed_dims": needed_dims(costs),
    }
    if timed := costs.timed:
        document |= {
            "time_us": report.time,
            "unmatched_time_us": timed.unplaced_time,
            "unmatched": [{"name": name, "time_us": time} for name, time in timed.unplaced],
            "calls": timed.calls,
            "timed_by": timed.origin,
        }
    if report.is_grouped:
        document["rows"] = _records(report)
    return safe_json(document | {"ops": listed}).decode()


def as_csv(report: Report) -> str:
    records = _records(report)
    if report.unplaced_time:
        time = report.unplaced_time
        share = {"share": round(time / report.time, 6)} if report.sort == "time" else {}
        records.append({_NAME_COLUMNS[report.by]: "(on no op)", "time_us": time} | share)
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]) if records else [], lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _as_cell(value) for key, value in it.items()} for it in records)
    return file.getvalue()


def _records(report: Report) -> list[dict[str, Any]]:
    path_of = cache(report.costs.flow.model.scope_path)
    records = []
    for above, row in walk(report.rows):
        record: dict[str, Any] = {"op": row.name}
        if report.by == "op":
            node = row.ops[0].node
            record = {"id": node.id, "op": node.op, "name": node.name, "scope": path_of(node.scope)}
        elif report.by == "scope":
            modules = [it.name for it in (*above, row) if it.kind == "scope"]
            op = row.name if row.kind == "type" else ""
            record = {"scope": "/".join(modules), "op": op, "level": len(above)}
        records.append(record | _numbers(report, row))
    return records


def _numbers(report: Report, row: Row) -> dict[str, Any]:
    numbers: dict[str, Any] = {"count": row.count, "share": round(report.share(row), 6)}
    if report.costs.timed:
        numbers["time_us"] = row["time"]
    for field in ("macs", "flops", "bytes", "parameters", "weight_bytes"):
        numbers[field] = None if not row[field] and row.lacks(field) else row[field]
    return numbers | {"uncounted": sum(bool(op.gap) for op in row.ops)}


def _as_cell(value: object) -> object:
    """Return a value that a spreadsheet shows, and does not take for a formula."""
    if isinstance(value, float):
        return round(value, 6)
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(_FORMULA_STARTS) else "") + visible(value)

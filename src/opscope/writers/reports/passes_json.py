"""A graph's passes, and the histories of its blamed ops, as JSON."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from opscope.measure.costs import Costs
from opscope.series.blame import History
from opscope.series.lineage import Event
from opscope.series.result import Series
from opscope.series.steps import Step
from opscope.writers.reports import diff_report
from opscope.writers.reports.cost.data import totals


def write(series: Series, costs: Mapping[Step, Costs] = {}, more: Mapping[str, Any] = {}) -> str:
    steps, cost = [], dict[str, Any]()
    for step in series.steps:
        cost = {"cost": totals(costs[step])} if step in costs else cost
        steps.append(_step(step) | cost)
    report = {
        "graph": series.graph.name,
        "steps": steps,
        "other_graphs": [{"name": t.name, "dumps": len(t.dumps)} for t in series.other_graphs],
        "not_compared": list(series.gaps.lines()),
        "skipped_files": series.found.skipped,
    }
    if series.graph.compiles:
        report["compiles"] = msgspec.to_builtins(series.graph.compiles)
    if series.query is not None:
        report["blame"] = list(map(_history, series.histories))
    return json.dumps({**report, **more}) + "\n"


def _step(step: Step) -> dict[str, Any]:
    facts = {
        "number": step.number,
        "name": step.name,
        "ops": step.ops,
        "changed": step.changed,
        "file": step.file,
        "unread_before": step.unread,
    }
    return facts | ({"diff": diff_report.as_data(step.comparison)} if step.comparison else {})


def _history(history: History) -> dict[str, Any]:
    return {
        "op": _op(history.life.latest),
        "events": [
            {
                "step": event.step.number,
                "pass": event.step.name,
                "kind": event.kind,
                "op": _op(event),
                "ancestor": not history.is_own(event),
                "what": list(event.what),
            }
            for event in history.events
        ],
        "source_lines": history.source_lines,
        "complete": history.complete,
    }


def _op(event: Event) -> dict[str, Any]:
    return diff_report.node_data(event.model, event.node) | {"source": event.node.source}

"""The verdict on a series of passes, as a report and as data."""

from collections.abc import Iterator
from typing import Any

from opscope.running.bisection import Verdict
from opscope.series.steps import Step
from opscope.writers.reports.document import (
    GREEN,
    RED,
    YELLOW,
    Block,
    Line,
    Span,
    heading,
)
from opscope.writers.reports.verify_report import Report


def report(verdict: Verdict, *, no_source: bool) -> Iterator[Block]:
    before, after = _named(verdict.before), _named(verdict.after)
    if verdict.found.agree:
        but = (
            ", as far as they could be judged" if verdict.unjudged or verdict.found.unjudged else ""
        )
        yield heading(f"the numbers are kept from {before} to {after}{but}", GREEN)
    else:
        is_sure = verdict.found.culprits or not verdict.found.is_undecided
        does = "changes the numbers" if is_sure else "may change the numbers"
        yield heading(f"{after} is the first that {does}, against {before}", RED)
    yield from Report(verdict.case, verdict.found, no_source=no_source).blocks()
    yield from (Line(Span(f"not judged: {what}", YELLOW)) for what in verdict.unjudged)


def data(verdict: Verdict, *, no_source: bool) -> dict[str, Any]:
    found = Report(verdict.case, verdict.found, no_source=no_source).data()
    found["not_judged"] += ({"what": it, "old": [], "new": []} for it in verdict.unjudged)
    blamed = None if verdict.found.agree else verdict.after
    return found | {
        "step": blamed and blamed.number,
        "pass": blamed and blamed.name,
        "against": verdict.before.number,
    }


def _named(step: Step) -> str:
    return f"step {step.number} ({step.name})"

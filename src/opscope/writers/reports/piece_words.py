"""What the reports of `verify` and `repair` call a piece, and how they list pieces and measures."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence

from opscope.compare.explaining.patterns import op_list
from opscope.ir import Model, Node
from opscope.measure.units import share_text
from opscope.running.findings import Check, Culprit, Measured, Method
from opscope.running.runnable import Runnable
from opscope.running.scoring import FEWEST_SAMPLES
from opscope.support.words import plural, quoted
from opscope.writers.reports.document import DIM, YELLOW, Block, Column, Line, Span, Table, Words

_MOST_OPS_IN_ONE_PLACE = 10
_WORTH_A_REASON = 0.01
_METRICS = {"kl": "KL", "top1": "top-1"}


class Places:
    """Finds where in its author's program a piece is."""

    def __init__(self, old: Runnable, new: Runnable) -> None:
        self._old, self._new = old.flow.model, new.flow.model
        self._order = -1 if new.is_live and not old.is_live else 1

    def sides(self, piece: Culprit) -> list[tuple[Model, list[Node]]]:
        """Return the sides, first the one that the user wrote."""
        return [(self._old, piece.old), (self._new, piece.new)][:: self._order]

    def module(self, piece: Culprit) -> str:
        """Return the module of the ops, or of the last of a few that share none."""
        for model, ops in self.sides(piece):
            if scopes := [op.scope for op in ops if op.scope]:
                is_small = len(ops) <= _MOST_OPS_IN_ONE_PLACE
                return model.scope_path(model.common_scope(scopes) or scopes[-1] * is_small)
        return ""

    def label(self, piece: Culprit) -> str:
        names = (op.name for op in (*piece.old[:1], *piece.new[-1:]) if op.name)
        return self.module(piece) or next(names, piece.value)


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric)


def metric_text(metric: str, number: float) -> str:
    """Return a measure with enough digits to tell it from a perfect one."""
    metric = metric.rpartition(":")[2]
    if metric == "top1":
        return share_text(number) if number < 0.1 or number >= 0.995 else f"{number:.1%}"
    return f"{number:.6g}" if metric == "cosine" else f"{number:.3g}"


def check_text(check: Check) -> str:
    subject = check.requirement.partition("<")[0].partition(">")[0]
    spread = f" ± {check.standard_error:.2g}" if check.standard_error else ""
    spread = f" ± {check.standard_error:.1%}" if spread and subject.endswith("top1") else spread
    return f"{metric_text(subject, check.number)}{spread}"


def check_data(check: Check) -> dict[str, object]:
    numbers = finite({"value": check.number, "standard_error": check.standard_error})
    return {"requirement": check.requirement, "met": check.is_met, **numbers}


def finite(metrics: Mapping[str, float]) -> dict[str, float | None]:
    """Return measures for JSON, in which the largest float stands for infinity and null for NaN."""
    largest = sys.float_info.max
    return {
        name: None if math.isnan(it) else max(-largest, min(it, largest))
        for name, it in metrics.items()
    }


def ranking_table(
    pieces: Sequence[Culprit], method: Method, places: Places, told: Sequence[Culprit] = ()
) -> Table:
    """Return pieces with their effects, and the reasons of those that are not `told` elsewhere."""
    rows: list[Sequence[Words] | Line] = []
    for it in pieces:
        is_estimated = it.alone is None
        share = f"{'~' if is_estimated else ''}{share_text(it.effect or 0)}"
        alone = "" if it.alone is None else metric_text(method.metric, it.alone)
        rows.append(
            [share, alone, f"{it.error:.2g}", op_list(it.old or it.new), Span(places.label(it))]
        )
        if (
            it.why
            and (it.effect or 0) >= _WORTH_A_REASON
            and not any(it.why == other.why for other in told)
        ):
            rows.append(Line(Span(it.why, DIM), 3))
    headings = "share", f"{metric_name(method.metric)} alone", "own error"
    columns = [*(Column(it, is_numeric=True) for it in headings), Column("ops"), Column("module")]
    return Table(columns, rows, 3, DIM)


def advice_lines(method: Method) -> Iterator[Block]:
    for advice, share in method.advice:
        yield Line(
            [
                Span(f"advice: {advice}"),
                Span(f"; that bears on at least {share:.0%} of the error", DIM),
            ]
        )


def method_text(method: Method) -> str:
    of = f" of {quoted(method.output)}" if method.output else ""
    return f"the {metric_name(method.metric)}{of}"


def doubts(measured: Measured) -> list[str]:
    """Return why the samples may say little of how the model does in use."""
    if measured.is_random:
        return ["this rests on random inputs, which are unlike real ones; give --inputs"]
    if measured.samples < FEWEST_SAMPLES:
        count = plural(measured.samples, "sample")
        return [f"this rests on only {count}; give {FEWEST_SAMPLES} or more"]
    if any(it.is_met and it.is_blurred for it in measured.checks):
        return ["the samples vary so much that others may miss the requirement; give more"]
    return []


def of_optimisations(measured: Measured) -> list[str]:
    if measured.unoptimised is None:
        return []
    plain = (f"{metric_name(k)} {metric_text(k, v)}" for k, v in measured.unoptimised.items())
    return [
        "NEW is measured with onnxruntime's optimisations on, whose integer kernels make it worse "
        f"here; without them it has {', '.join(plain)}. On x86 without VNNI, try reduce_range"
    ]


def doubt_lines(measured: Measured) -> list[Line]:
    return [Line(Span(it, YELLOW)) for it in (*of_optimisations(measured), *doubts(measured))]

"""Heat: a number for each op, with its colour scale and its words."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from opscope.analysis.flow import Flow
from opscope.measure.comms.collectives import Collective, traffic_by_op
from opscope.measure.costs import Costs, shared_callers, total
from opscope.measure.units import MEASURES, bytes_text, share_text
from opscope.scene.cards.card import LABEL_SIZE, Card, Span, fit
from opscope.scene.theme import HEAT_TONES, Tone

if TYPE_CHECKING:
    from opscope.measure.memory.usage import Usage
    from opscope.measure.own_numbers import OwnNumbers

STEPS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
"""The shares of the total at which each of `HEAT_TONES` after the first begins."""


class Legend(NamedTuple):
    title: str
    swatches: list[Card]


class Heat(Struct, frozen=True):
    """One measure of a model's ops. The number of a box is the sum over the ops that it holds."""

    name: str
    """The measure, as `--heat` takes it."""
    title: str
    numbers: Mapping[int, float]
    """By op id. A call of a function that is drawn apart has what that call costs."""
    total: float
    text: Callable[[float], str]
    unknown: Collection[int] = ()
    """The ops that could not be counted in full."""

    def share(self, number: float) -> float:
        return abs(number) / self.total if self.total else 0

    def tone(self, number: float) -> Tone:
        return HEAT_TONES[bisect_right(STEPS, self.share(number))]

    def legend(self) -> Legend:
        labels = [f"under {STEPS[0]:.1%}", *(f"{100 * step:g}%+" for step in STEPS)]
        swatches = [
            Card("tag", tone, (Span(label, size=LABEL_SIZE),))
            for tone, label in zip(HEAT_TONES, labels, strict=True)
        ]
        return Legend(self.title, swatches)


def heat_of(costs: Costs, name: str) -> Heat:
    """Return the heat of one of `MEASURES`."""
    measure, shared = MEASURES[name], shared_callers(costs.flow)
    numbers: dict[int, float] = defaultdict(float)
    unknown = set()
    is_counted = name in ("flops", "memory")
    for op in costs.ops:
        number = getattr(op, measure.field)
        ids = [op.node.id, *(node.id for node in op.callers if node.id in shared)]
        if is_counted and (number is None or op.gap == "trips"):
            unknown.update(ids)
        for id in ids if number else ():
            numbers[id] += number
    whole = total(costs.ops, measure.field)
    unplaced = (
        costs.timed.unplaced_time if name == "time" and costs.timed and not costs.whole else 0
    )
    facts = [
        f"Share of {measure.title}: {'at least ' if unknown else ''}"
        f"{measure.text(whole + unplaced)}",
        " in this slice" if costs.whole else " in all",
        f", of which {share_text(unplaced / (whole + unplaced))} is on no op" if unplaced else "",
    ]
    return Heat(name, "".join(facts), dict(numbers), whole + unplaced, measure.text, unknown)


def traffic_heat(flow: Flow, issued: list[Collective]) -> Heat:
    by_op = traffic_by_op(flow, issued)
    numbers = {id: sum(it.traffic for it in its) for id, its in by_op.items()}
    unknown = {id for id, its in by_op.items() if not all(it.is_counted for it in its)}
    whole = sum(it.traffic for it in issued)
    title = f"Share of bytes in collectives: {'at least ' if unknown else ''}{bytes_text(whole)}"
    return Heat("comms", f"{title} on each device", numbers, whole, bytes_text, unknown)


def held_heat(usage: "Usage") -> Heat:
    """Return the bytes that exist at the peak, on the ops that make them or first read them."""
    numbers: dict[int, float] = defaultdict(float)
    shared = shared_callers(usage.costs.flow)
    for block in usage.at_peak:
        op = usage.ops[block.owner]
        for id in (op.node.id, *(node.id for node in op.callers if node.id in shared)):
            numbers[id] += block.bytes
    title = f"Share of the memory that is held at the peak: {bytes_text(usage.peak_bytes)}"
    return Heat("held", title, dict(numbers), usage.peak_bytes, bytes_text)


def own_heat(costs: Costs, given: "OwnNumbers") -> Heat:
    """Return the heat of the user's own numbers."""
    kept = {op.node.id for op in costs.ops}
    numbers = {id: number for id, number in given.by_id.items() if id in kept}
    whole = sum(map(abs, numbers.values()))
    by_size = " by magnitude" if any(number < 0 for number in numbers.values()) else ""
    title = f"Share of {fit(given.title, 60)}{by_size}: {_plain_text(whole)} in all"
    title += "; inside a listed module, estimated" if given.is_shared else ""
    return Heat("own", title, numbers, whole, _plain_text)


def _plain_text(number: float) -> str:
    return f"{number:,.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:,.6g}"

"""What cards say about devices: how values are split, and what ops send."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from opscope.analysis.flow import Flow
from opscope.analysis.sharding import shardings_of
from opscope.ir import Node
from opscope.ir.op import shape_of
from opscope.ir.sharding import Sharding
from opscope.measure.comms.collectives import Collective, collectives_of, traffic_by_op
from opscope.measure.units import bytes_text
from opscope.readers.distribution import distribution_of
from opscope.scene.cards.card import Line, Span, fit
from opscope.support.words import plural

SAID_BY_ROWS = (
    *("replica_groups", "use_global_device_ids", "channel_handle", "channel_id"),
    *("group_name", "group_size", "process_group"),
)
"""The attributes of a collective that its axes stand for."""


class DistributionLabels:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._distribution = flow, distribution_of(flow.model)
        self.shardings = shardings_of(flow, self._distribution)
        self.issued = traffic_by_op(flow, collectives_of(flow, self._distribution))

    @property
    def key(self) -> str:
        """The caption's words for the mesh."""
        mesh = (self.shardings or self.issued) and self._distribution.mesh
        split = any(any(it.splits) for it in self.shardings.values())
        example = ", where n/axis is n split over that axis" if split else ""
        example += " and other shapes are one device's" * (split and self._distribution.is_local)
        return f"mesh {fit(str(mesh), 60)}{example}" if mesh and mesh.axes else ""

    def own(self, node: Node) -> Collective | None:
        """Return the collective that an op is."""
        return next((it for it in self.issued.get(node.id, ()) if it.id == node.id), None)

    def op_rows(self, node: Node) -> Iterator[Line]:
        """Yield what a collective sends, or the sharding that a constraint does away with."""
        if own := self.issued and self.own(node):
            size = f" · {bytes_text(own.bytes)}" if own.bytes else ""
            yield Span(fit(own.over), "accent", bold=True), Span(size)
        elif self.shardings and self._distribution.is_a_constraint(node):
            ids = node.operands[0], node.results[0]
            before, after = (self._predicted.get(id or 0) for id in ids)
            if (
                before
                and after
                and (before.splits, before.partial) != (after.splits, after.partial)
            ):
                was = before.text(shape_of(self._flow.model, ids[0]) or ())
                yield Span("reshards ", "accent", bold=True), Span(fit(was, 60))

    def result_rows(self, node: Node) -> Iterator[Line]:
        """Yield the shape of the first result on a device, and which shard each device has."""
        id = next(iter(node.results), None)
        if (sharding := self.shardings.get(id or 0)) and id is not None:
            shape = shape_of(self._flow.model, id) or ()
            if not any(sharding.splits):
                yield (Span("partial sums" if sharding.partial else "replicated", "muted"),)
                return
            yield Span("shard = ", "muted"), Span(fit(sharding.on_a_device(shape)))
            yield from ((Span(row, "muted"),) for row in sharding.picture()[:4])

    def group_rows(self, contents: Iterable[tuple[list[Node], int]]) -> Iterator[Line]:
        """Yield how much these ops communicate. Each list counts so many times."""
        counts: dict[Collective, int] = {}
        for ops, times in contents if self.issued else ():
            for it in dict.fromkeys(it for op in ops for it in self.issued.get(op.id, ())):
                counts[it] = counts.get(it, 0) + times
        for kind in sorted({it.kind for it in counts}):
            own = {it: times for it, times in counts.items() if it.kind == kind}
            bound = "" if all(it.is_counted for it in own) else "≥ "
            traffic = sum(it.traffic * times for it, times in own.items())
            amount = f" · {bound}{bytes_text(traffic)}" if traffic else ""
            words = plural(sum(own.values()), kind.replace("_", "-"))
            yield Span(words, "accent", bold=True), Span(amount)

    @cached_property
    def _predicted(self) -> dict[int, Sharding]:
        return shardings_of(self._flow, self._distribution, predicts=True)

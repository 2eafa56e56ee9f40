"""What each op of a model costs."""

from collections import Counter
from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.query import in_scope
from opscope.ir import Model, Node

_ROUNDING = 1e-9

Gap = Literal["", "shape", "formula", "opaque", "trips"]
"""What is unknown about an op: a shape, its formula, a setting, or how often its body runs."""


class OpCost(Struct, gc=False):
    """What one op costs in one run of the model, over all trips of the loops around it.

    An op in a function has one of these for each call. None stands for what cannot be counted.
    """

    node: Node
    macs: int | None = 0
    flops: int | None = 0
    read: int | None = 0
    written: int | None = 0
    gap: Gap = ""

    live: int = 0
    """The bytes of all activations that exist while the op runs."""

    callers: tuple[Node, ...] = ()
    """The calls, loops and branches that lead to the op, outermost first."""

    parameters: int = 0
    """The elements of the parameters that no earlier op uses."""

    weight_bytes: int = 0
    time: float = 0
    """The microseconds that a profile places on the op."""

    is_fused: bool = False
    """Whether its time is an estimated part of what several ops took together."""

    device: str = ""
    """Where a profile says that it ran."""

    @property
    def bytes(self) -> int | None:
        return None if self.read is None or self.written is None else self.read + self.written


class Stored(Struct):
    """What a model holds, apart from activations. A tied weight is in it once."""

    parameters: int = 0
    weight_bytes: int = 0
    buffers: int = 0
    buffer_bytes: int = 0
    constant_bytes: int = 0


NEVER = -1
Life = tuple[int, int, int, int, int]
"""A value and its bytes; then its first op, its last op and its last reader, by their places."""


class Liveness(Struct):
    """When the values of a model exist. With calls inlined, it is of that copy of the model."""

    flow: Flow
    ops: list[OpCost]
    lives: dict[int, list[Life]]
    """For each graph that is no fused kernel."""
    stored: dict[int, int]
    """The bytes of each weight and constant."""
    unsized: int
    """How many values of unknown size are left out."""


class Timed(Struct):
    """What a profile says beyond the times of ops."""

    origin: str
    """Where the times are from, in words."""

    total: float
    """The microseconds of one run, as the profile has them."""

    unplaced: list[tuple[str, float]]
    """The rows that belong to no op, with their microseconds, slowest first."""

    advice: str = ""
    """How more of them might be placed."""

    calls: float = 1
    """How often one run calls the model. An op's time is that of all these calls."""

    partitions: tuple[str, ...] = ()
    """The delegate of each row that stands for all the ops which it took."""

    @property
    def unplaced_time(self) -> float:
        return sum(time for _, time in self.unplaced)


class Costs(Struct):
    """The costs of a model's ops, or of some of them."""

    flow: Flow
    ops: list[OpCost]
    stored: Stored
    has_branches: bool = False
    timed: Timed | None = None
    whole: "Costs | None" = None
    """The costs of all ops, if these are only some."""
    liveness: Liveness | None = None

    @property
    def peak(self) -> OpCost | None:
        """The first op at which the most activations are live."""
        return max(self.ops, key=attrgetter("live"), default=None)

    @property
    def uncounted(self) -> dict[str, int]:
        """How many ops of each type could not be counted in full, commonest first."""
        return count_types(op for op in self.ops if op.gap)

    def settled(self) -> "Costs":
        """Return the costs with all of a profile's total that no op has in the rows on no op."""
        if not (timed := self.timed):
            return self
        rest = timed.total - total(self.ops, "time") - timed.unplaced_time
        rows = [("other ops", rest)] if rest > _ROUNDING * timed.total else []
        return replace(self, timed=replace(timed, unplaced=timed.unplaced + rows))

    def of_slice(self, kept: Container[int]) -> "Costs":
        """Return the costs of a slice. A function counts for the calls in that, if it has any."""
        if not any(op.callers and op.callers[0].id in kept for op in self.ops):
            return self._only(lambda op: op.node.id in kept)
        return self._only(lambda op: all(node.id in kept for node in (op.node, *op.callers[:1])))

    def of_ops(self, found: Container[int]) -> "Costs":
        """Return the costs of these ops, and of all that they call."""
        return self._only(lambda op: any(node.id in found for node in (op.node, *op.callers)))

    def of_part(self, shown: Model, scope: str | None, *, is_cut_further: bool) -> "Costs":
        """Return the costs of a slice. With a `scope`, they are those of that module's own ops."""
        sliced = self.of_slice(shown.nodes) if is_cut_further or not scope else self
        return (
            sliced.of_ops({op.id for op in in_scope(self.flow.model, scope)}) if scope else sliced
        )

    def _only(self, keeps: Callable[[OpCost], bool]) -> "Costs":
        ops = list(filter(keeps, self.ops))
        stored = Stored(int(total(ops, "parameters")), int(total(ops, "weight_bytes")))
        return Costs(self.flow, ops, stored, self.has_branches, self.timed, self.whole or self)


def total(ops: Iterable[OpCost], field: str) -> float:
    """Return the sum of what is known of one field."""
    if field == "bytes":
        ops = list(ops)
        return total(ops, "read") + total(ops, "written")
    known: Iterable[float] = filter(None, map(attrgetter(field), ops))
    return sum(known)


def count_types(ops: Iterable[OpCost]) -> dict[str, int]:
    return dict(Counter({op.node.id: op.node.op for op in ops}.values()).most_common())


def shared_callers(flow: Flow) -> set[int]:
    """Return the ops that call a function which other ops call too."""
    return {node.id for callers in flow.callers.values() if len(callers) > 1 for node in callers}

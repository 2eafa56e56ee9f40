"""Why a compiler has inserted each collective: the shardings that met, and who asked for them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import starmap

from opscope.analysis.flow import Flow
from opscope.analysis.sharding import shardings_of
from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.ir.sharding import Exchange, Sharding
from opscope.measure.comms.collectives import Cause, Collective
from opscope.readers.distribution import Distribution

_MOST_STEPS = 60


class Source:
    """The program before it was partitioned, with the shardings that flow forward through it."""

    def __init__(self, flow: Flow, distribution: Distribution) -> None:
        self._flow, self._model, self._distribution = flow, flow.model, distribution
        self._shardings = shardings_of(flow, distribution, predicts=True)

    def cause_of(self, node: Node, it: Collective) -> Cause | None:
        axes = {axis.name for axis in it.exchange.axes}
        origins = self._made_from(node, it.scope)
        reshards = "reduce" not in it.kind
        # PyTorch derives the backward pass after this form, and turns each constraint around.
        is_turned = it.scope.startswith("backward/") and not self._distribution.is_one_program
        for op in self._near(origins) if reshards and node.origin else origins:
            is_a_constraint = self._distribution.is_a_constraint(op)
            if is_a_constraint and (met := self._changed_by(op, axes, reshards, is_turned)):
                where = f" at {op.source}" if op.source else ""
                words = f"{met[0]}{self._maker(op)} meets the constraint {met[1]}{where}"
                turned = f"a gradient goes back from {met[0]} to {met[1]} in the constraint{where}"
                return Cause(turned if is_turned else words, met, op.source)
        for op in origins if node.origin else ():
            given = [(id, own) for id in op.operands if (own := self._shardings.get(id or 0))]
            is_concerned = any(not axes or axes.intersection(own.words()) for _, own in given)
            if is_concerned and self._fits(op, it, given, is_alone=not origins[1:]):
                both = tuple(starmap(self._text, given[:2]))
                name = self._model.traits_of(op).short_name or op.op
                words = f"{' meets '.join(both)} in {name}" if both[1:] else f"{name} of {both[0]}"
                noun = "sums" if it.exchange.reduction in ("", "sum") else "results"
                return Cause(words + ("" if reshards else f", which leaves partial {noun}"), both)
        return None

    def _fits(
        self, op: Node, it: Collective, given: list[tuple[int | None, Sharding]], *, is_alone: bool
    ) -> bool:
        """Return whether an op can be a collective's reason. A line may have several of a type."""
        if "reduce" not in it.kind:
            shards = (own.on_a_device(shape_of(self._model, id) or ()) for id, own in given)
            return len(given) > 1 and (
                is_alone or not {t.dims for t in it.exchange.sent}.isdisjoint(shards)
            )
        result = self._shardings.get(op.results[0] or 0) if op.results else None
        summed = {word for _, own in given for word in own.words()} - {
            *(result.words() if result else ())
        }
        return summed.issuperset(axis.name for axis in it.exchange.axes)

    def _maker(self, constraint: Node) -> str:
        """Name the op before a constraint, if that is in another file, as PyTorch's styles are."""
        id = self._model.values[constraint.operands[0] or 0].producer
        maker = constraint if id is None else self._model.nodes[id]
        is_elsewhere = maker.source.rpartition(":")[0] != constraint.source.rpartition(":")[0]
        is_named = maker.name and not self._distribution.is_one_program
        return f" from {maker.name}" if is_elsewhere and is_named else ""

    def wrote(self, node: Node, scope: str) -> bool:
        """Return whether the user has asked for this very collective."""
        return any(map(self._distribution.exchange, self._made_from(node, scope)))

    @cached_property
    def _by_origin(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for op in self._model.nodes.values():
            found[(op.origin or op.name).rpartition("/")[2]].append(op)
        return found

    @cached_property
    def _by_place(self) -> dict[tuple[str, str], list[Node]]:
        found = defaultdict(list)
        for op in self._model.nodes.values():
            found[self._model.scope_path(op.scope), op.source].append(op)
        return found

    def _made_from(self, node: Node, scope: str) -> list[Node]:
        """Return the ops with a node's line and origin. One inside a call has only its end."""
        if not node.origin:
            return (
                self._by_place.get((scope.removeprefix("backward/"), node.source), [])
                if scope
                else []
            )
        alike = self._by_origin.get(node.origin.rpartition("/")[2], [])
        named = [op for op in alike if node.origin.endswith(op.origin or op.name)]
        on_its_line = [op for op in named if op.source == node.source]
        return on_its_line or [op for op in named if not (op.source and self._is_of_one_line)]

    @property
    def _is_of_one_line(self) -> bool:
        """Whether an op keeps its line through the compiler, as in XLA, where names repeat."""
        return self._distribution.is_one_program

    def _near(self, origins: list[Node]) -> Iterator[Node]:
        """Yield these ops and those after them, to which a constraint's sharding spreads back."""
        reached = [*origins]
        for op in reached:
            yield op
            is_a_border = op not in origins and (
                op.meaning.kind.category == "contraction" or self._distribution.is_a_constraint(op)
            )
            if not is_a_border and len(reached) < len(origins) + _MOST_STEPS:
                reached += (it for it in self._users(op) if it not in reached)

    def _users(self, op: Node) -> Iterable[Node]:
        flow = self._flow
        is_returned = not flow.outputs.isdisjoint(op.results)
        calls = flow.callers[flow.graph_of[op.id].id] if is_returned else ()
        makers = op, *(it for it in calls if it.meaning.kind is Kind.CALL)
        return (user for it in makers for user in flow.whole.users_of(it))

    def _changed_by(
        self, op: Node, axes: set[str], reshards: bool, is_turned: bool
    ) -> tuple[str, str] | None:
        """Return what flows into a constraint and what it asks for, if it gives up these axes."""
        ids = (op.operands[0], op.results[0])[:: -1 if is_turned else 1]
        before, after = (self._shardings.get(id or 0) for id in ids)
        if not (before and after):
            return None
        pairs = (
            zip(before.splits, after.splits, strict=False)
            if reshards
            else [(before.partial, after.partial)]
        )
        lost = {it.name for had, has in pairs for it in had if it not in has}
        is_behind_it = lost and (not axes or lost & axes)
        return (self._text(ids[0], before), self._text(ids[1], after)) if is_behind_it else None

    def _text(self, id: int | None, sharding: Sharding) -> str:
        return sharding.text(shape_of(self._model, id) or ())


def note_causes(
    flow: Flow, distribution: Distribution, collectives: list[Collective], source: Source | None
) -> None:
    if not (collectives and distribution.is_local):  # before partitioning, the user wrote them all
        return
    stated = shardings_of(flow, distribution)
    for it in collectives:
        node = flow.model.nodes[it.id]
        if not (source and source.wrote(node, it.scope)) and "shard_map" not in node.origin:
            it.cause = source.cause_of(node, it) if source else None
            it.cause = it.cause or _by_itself(it.exchange, stated, distribution)


def _by_itself(
    exchange: Exchange, known: dict[int, Sharding], distribution: Distribution
) -> Cause | None:
    """Return the two shardings that a collective leads from and to, as far as it shows them."""
    if not (exchange.axes and exchange.axis is not None and exchange.sent and exchange.received):
        return None
    shapes = exchange.sent[0].shape or (), exchange.received[0].shape or ()
    own = known.get(exchange.operands[0] or 0)
    kept = own.splits if own else ((),) * len(shapes[0])
    whole = tuple(tuple(it for it in axes if it not in exchange.axes) for axes in kept)
    split = tuple(
        (*it, *exchange.axes) if at == exchange.axis else it for at, it in enumerate(whole)
    )
    plain = Sharding(distribution.mesh, whole, is_local=True)
    if len({len(whole), *map(len, shapes)}) > 1:
        return None
    if exchange.kind == "all_gather":
        ends = plain._replace(splits=split), plain
    elif exchange.kind == "reduce_scatter":
        ends = plain._replace(partial=exchange.axes), plain._replace(splits=split)
    else:
        return None
    met = tuple(it.text(shape) for it, shape in zip(ends, shapes, strict=True))
    return Cause(f"{met[0]} is needed as {met[1]}", met)

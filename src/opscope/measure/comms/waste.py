"""Gathers that the program could do without."""

from collections.abc import Hashable, Iterator

from opscope.analysis.flow import Flow
from opscope.ir import Node, TensorType
from opscope.ir.kinds import Kind
from opscope.measure.comms.collectives import Collective
from opscope.readers.distribution import Distribution

SLICED_AGAIN = "it is sliced again at once, and each device keeps only one shard"

_KEEP_ELEMENTS = (
    *(Kind.RESHAPE, Kind.TRANSPOSE, Kind.COPY, Kind.IDENTITY, Kind.CAST, Kind.BITCAST),
    *(Kind.CONCAT, Kind.TUPLE_ITEM),
)
_MIX_ELEMENTS = Kind.SOFTMAX, Kind.LOG_SOFTMAX, Kind.ROTARY_EMBEDDING
_MOST_STEPS = 200


def note_waste(
    flow: Flow, distribution: Distribution, collectives: list[Collective], *, saves: bool
) -> None:
    """Flag the gathers. If a program `saves` values for a later one, its outputs are no use."""
    earlier: dict[Hashable, Collective] = {}
    for it in (it for it in collectives if it.kind == "all_gather"):
        if _is_sliced_again(flow, distribution, it, saves):
            it.waste.append(SLICED_AGAIN)
        # To gather a weight again for the backward pass is the very idea of FSDP.
        is_backward = it.scope.partition("/")[0] == "backward"
        values = tuple(_unviewed(flow, id) for id in it.exchange.operands)
        group = it.exchange.devices, it.exchange.group, it.exchange.axis
        if (first := earlier.setdefault((values, group, it.callers, is_backward), it)) is not it:
            it.waste.append(
                f"the same value was gathered before, by {first.name or f'%{first.id}'}"
            )


def _unviewed(flow: Flow, id: int | None) -> Hashable:
    model = flow.model
    while id is not None and (maker := model.values[id].producer) is not None:
        node = model.nodes[maker]
        is_alike = (
            node.operands and model.values[node.operands[0] or 0].type == model.values[id].type
        )
        if not (is_alike and node.meaning.kind in (Kind.RESHAPE, Kind.IDENTITY, Kind.COPY)):
            break
        id = node.operands[0]
    is_written = any(model.traits_of(it).writes for it in flow.users.get(id or 0, ()))
    return object() if is_written else id


def _is_sliced_again(
    flow: Flow, distribution: Distribution, gather: Collective, saves: bool
) -> bool:
    """Return whether all uses of a gathered value, through elementwise ops, keep one same shard."""
    model, shard = flow.model, sum(it.size or 0 for it in gather.exchange.sent)
    reached, cuts = [id for id in model.nodes[gather.id].results if id is not None], set[Hashable]()
    for value in reached:
        if len(reached) > _MOST_STEPS:
            return False
        for user in flow.users.get(value, ()):
            kept = _used_results(flow, user)
            if user.meaning.kind in (Kind.SLICE, Kind.SPLIT) and _size(flow, kept) == shard:
                # Where all devices run one program, a shard's offset must be computed.
                if distribution.is_one_program and len(user.operands) < 2:
                    return False
                cuts.add(_place_of(flow, user, kept))
            elif (onward := _onward(flow, distribution, user, value, kept)) is None:
                return False
            else:
                reached += (id for id in onward if id not in reached)
        if value in flow.outputs:
            graph = next(it for it in model.graphs.values() if value in it.outputs)
            calls = [it for it in flow.callers[graph.id] if it.meaning.kind is Kind.CALL]
            if not (calls or (saves and graph is model.main)):
                return False
            reached += (
                id for it in calls for id in it.results if id is not None and id not in reached
            )
    return len(cuts) == 1 and shard > 0


def _onward(
    flow: Flow, distribution: Distribution, user: Node, value: int, kept: list[int]
) -> list[int] | None:
    """Return the values in which each element stays apart from the others, if an op keeps it so."""
    kind = user.meaning.kind
    if kind is Kind.CALL and len(bodies := flow.bodies(user)) == 1 and bodies[0].inputs:
        pairs = zip(user.operands, bodies[0].inputs, strict=False)
        return [inner for outer, inner in pairs if outer == value]
    is_a_wait = kind.category == "communication" and not distribution.exchange(user)
    is_pointwise = kind.category in ("elementwise", "activation") and kind not in _MIX_ELEMENTS
    return kept if is_a_wait or is_pointwise or kind in (*_KEEP_ELEMENTS, Kind.SPLIT) else None


def _used_results(flow: Flow, node: Node) -> list[int]:
    """Return those that anything reads. Of a list, they are the items that are picked from it."""
    made = [id for id in node.results if id is not None]
    picks = [it for id in made for it in flow.users.get(id, ())]
    if node.meaning.kind is Kind.SPLIT and all(it.meaning.kind is Kind.TUPLE_ITEM for it in picks):
        made = [id for it in picks for id in it.results if id is not None]
    return [id for id in made if id in flow.users or id in flow.outputs]


def _size(flow: Flow, values: list[int]) -> int:
    types = (flow.model.values[id].type for id in values)
    return sum(it.size or 0 for it in types if isinstance(it, TensorType))


def _place_of(flow: Flow, cut: Node, kept: list[int]) -> Hashable:
    """Return what tells the two halves of a value apart. A computed offset is a device's own."""
    if cut.meaning.kind is Kind.SPLIT:
        return tuple(_picked(flow, cut, kept))
    return None if cut.operands[1:] else repr(cut.meaning.arguments.get("starts"))


def _picked(flow: Flow, split: Node, kept: list[int]) -> Iterator[object]:
    for id in kept:
        maker = flow.model.nodes[flow.model.values[id].producer or 0]
        yield split.results.index(id) if maker is split else maker.meaning.arguments.get("index")

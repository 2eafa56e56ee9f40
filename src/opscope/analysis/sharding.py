"""The sharding of each value: as the file states it, and as it follows from those before it."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, zip_longest
from math import prod
from typing import Any

from opscope.analysis.flow import Flow
from opscope.ir import Graph, Node
from opscope.ir.kinds import Kind
from opscope.ir.nesting import Walk, run_nested
from opscope.ir.op import Op, Shape, if_known, shape_of
from opscope.ir.sharding import Axes, Exchange, Sharding
from opscope.readers.distribution import Distribution, distribution_of

_Splits = Sequence[Axes]
_State = Any
"""A value's sharding, None if nothing splits it, `_LOST`, or a list of those for a tuple."""

_LOST = "lost"
"""A value on one device that may be a shard, though it is unknown of what."""

_LINEAR = Kind.RESHAPE, Kind.TRANSPOSE, Kind.COPY, Kind.IDENTITY, Kind.BITCAST, Kind.REDUCE_SUM
_KEEP_THEIR_AXES = Kind.SLICE, Kind.SCATTER, Kind.PAD, Kind.COPY, Kind.CAST, Kind.IDENTITY


def shardings_of(
    flow: Flow, distribution: Distribution | None = None, *, predicts: bool = False
) -> dict[int, Sharding]:
    """Return the shardings that are known, by the ids of their values.

    In a partitioned program they follow from the operands'. In any other the compiler may yet
    choose otherwise, so they are followed only if a prediction is asked for.
    """
    distribution, model = distribution or distribution_of(flow.model), flow.model
    stated = {
        id: it
        for id, it in distribution.shardings().items()
        if (shape := shape_of(model, id)) is not None and len(shape) == len(it.splits)
    }
    if not (stated and (predicts or distribution.is_local)):
        return stated
    return _Propagation(flow, distribution, stated).run()


class _Propagation:
    def __init__(self, flow: Flow, distribution: Distribution, stated: dict[int, Sharding]) -> None:
        self._flow, self._model, self._distribution = flow, flow.model, distribution
        self._stated, self._is_local = stated, distribution.is_local
        cut = (id for id, it in self._model.values.items() if it.cut and it.producer is None)
        lost = dict.fromkeys(cut if self._is_local else (), _LOST)
        self._states: dict[int | None, _State] = dict([*lost.items(), *stated.items()])
        self._returned: dict[Hashable, list[_State]] = {}

    def run(self) -> dict[int, Sharding]:
        run_nested(self._walk(self._model.main))
        shared = (self._model.graphs[id] for id, its in self._flow.callers.items() if its[1:])
        for graph in shared:  # each call has its own
            made = (id for node in graph.nodes for id in self._model.nodes[node].results)
            self._states |= {id: self._stated.get(id or 0) for id in (*graph.inputs, *made)}
        return {id or 0: it for id, it in self._states.items() if type(it) is Sharding}

    def _walk(self, graph: Graph) -> Walk:
        for node in map(self._model.nodes.__getitem__, graph.nodes):
            given, kind = [*map(self._states.get, node.operands)], node.meaning.kind
            if node.bodies and kind in (Kind.CALL, Kind.LOOP):
                body = self._model.graphs[node.bodies.get("body", [*node.bodies.values()][-1])]
                while True:
                    if (key := (body.id, repr(given))) not in self._returned:
                        self._returned[key] = []
                        self._set(body.inputs, given)
                        yield self._walk(body)
                        self._returned[key] = [*map(self._states.get, body.outputs)]
                    made = self._returned[key]
                    is_carried = kind is Kind.LOOP and self._is_local
                    if not is_carried or given == (given := _settled(given, made)):
                        break
            elif any(given):
                found = if_known(partial(self._results, node, given))
                made = found or [_LOST] * len(node.results)
            else:  # an op that tells a device its own number makes what differs between them
                made = [_LOST] if kind is Kind.SHAPE and not node.operands else []
            self._set(node.results, made)

    @cached_property
    def _reduced(self) -> set[int | None]:
        """The values that reach a reduction over devices, with no product or collective between."""
        flow, model = self._flow, self._model
        talkers = flow.ops_where(lambda it: it.family == "communication")
        exchanges = filter(None, (self._distribution.exchange(model.nodes[id]) for id in talkers))
        pending = [id for it in exchanges if "reduce" in it.kind for id in it.operands]
        found: set[int | None] = {None}
        for id in (it for it in pending if it not in found):  # which grows as it is walked
            found.add(id)
            if (maker := model.values[id or 0].producer) is None:
                graph = flow.graph_of_input.get(id or 0)
                pending += (it for op in flow.callers.get(graph or -1, ()) for it in op.operands)
            elif (node := model.nodes[maker]).meaning.kind.category == "control":
                pending += (it for body in flow.bodies(node) for it in body.outputs)
            elif maker not in talkers and node.meaning.kind.category != "contraction":
                pending += node.operands
        return found

    def _set(self, values: Sequence[int | None], states: Sequence[_State]) -> None:
        for id, state in zip_longest(values, states[: len(values)]):
            if id is not None and id not in self._stated:
                shape = shape_of(self._model, id)
                misfits = type(state) is Sharding and (
                    shape is None or len(shape) != len(state.splits)
                )
                state = _LOST if misfits else state
                self._states[id] = None if state is _LOST and not self._is_local else state

    def _results(self, node: Node, given: list[_State]) -> list[_State] | None:
        kind, op = node.meaning.kind, Op.of(self._model, node)
        if kind is Kind.TUPLE:
            return [given]
        if kind is Kind.TUPLE_ITEM:
            return [given[0][op.get("index")]] if type(given[0]) is list else None
        if exchange := self._distribution.exchange(node):
            each = [_exchanged(exchange, it) for it in given]
            return [each] if each[len(node.results) :] else each
        if any(type(it) is Sharding and it.whole and it.is_local for it in given):
            return None
        known = [it for it in given if type(it) is Sharding and not it.is_replicated]
        is_pointwise = kind.category in ("elementwise", "activation")
        shape, first = op.results[0].shape, given[0] if given[0] in known else None
        is_a_product = kind in (Kind.MATMUL, Kind.LINEAR)
        used = {axis for it in known for axis in chain(*it.splits)}
        fills_the_mesh = known and known[0].mesh.axes and used.issuperset(known[0].mesh.axes)
        if _LOST in given and not (known if is_pointwise else is_a_product and fills_the_mesh):
            return None
        if not known or shape is None:
            return None if known else [None]
        summed: Axes = ()
        if is_a_product:
            splits, summed = self._of_a_product(node, op, len(shape))
            # A compiler drops a split axis of size 1, such as the heads, which a product keeps.
            if summed and self._is_local and node.results[0] not in self._reduced:
                return None
        elif is_pointwise:
            splits = _merged([it.splits for it in known], len(shape))
        elif first:
            splits = self._moved(node, op, first.splits, shape)
            gone = tuple(it for it in chain(*first.splits) if it not in chain(*splits))
            if self._is_local and gone and kind is not Kind.REDUCE_SUM:
                return None
            summed = first.partial + gone if kind in _LINEAR else ()
        else:
            return None
        summed = summed if self._is_local else ()
        found = known[0]._replace(splits=tuple(_each_axis_once(splits)), partial=summed, whole=())
        return [None if found.is_replicated and self._is_local else found]

    def _moved(self, node: Node, op: Op, splits: _Splits, shape: Shape) -> _Splits:
        kind, before = op.kind, op.operands[0].shape or ()
        if kind is Kind.TRANSPOSE:
            return [splits[axis] for axis in op.order()]
        if kind is Kind.RESHAPE:
            return _reshaped(splits, before, shape, self._is_local)
        if kind is Kind.BITCAST:  # it reshapes the axes in the order in which they lie in memory
            old, new = map(self._in_memory, (node.operands[0], node.results[0]))
            sizes = tuple(before[it] for it in old), tuple(shape[it] for it in new)
            found = _reshaped([splits[it] for it in old], *sizes, self._is_local)
            return [found[new.index(axis)] for axis in range(len(shape))]
        if kind is Kind.BROADCAST:
            last = tuple(range(len(shape) - len(before), len(shape)))
            placed = dict(zip(op.integers("axes", last), splits, strict=True))
            return [placed.get(axis, ()) for axis in range(len(shape))]
        if kind.category == "reduction" and len(shape) < len(before):
            gone = op.axes_from_end()
            return [it for axis, it in enumerate(splits, -len(splits)) if axis not in gone]
        keeps = kind in _KEEP_THEIR_AXES or kind.category in ("normalization", "communication")
        if keeps and len(before) == len(shape):
            return [it if a == b else () for it, a, b in zip(splits, before, shape, strict=True)]
        return [()] * len(shape)

    def _in_memory(self, id: int | None) -> list[int]:
        """Return a value's axes from the slowest, which a layout such as `{0,1}` lists last."""
        axes = [*range(len(shape_of(self._model, id) or ()))]
        layout = getattr(self._model.values[id or 0].type, "layout", None) or ""
        listed = [*map(int, re.findall(r"\d+", layout.partition(":")[0]))]
        return listed[::-1] if sorted(listed) == axes else axes

    def _of_a_product(self, node: Node, op: Op, rank: int) -> tuple[_Splits, Axes]:
        """Return the splits of the result, and those of the axes that it sums over."""
        free, batches, summed = list[Axes](), list[_Splits](), list[Axes]()
        sides = zip(("data", "weight"), ("", "weight_"), op.summed_axes(), strict=True)
        for term, prefix, gone in sides:
            count = len(op.shape(term))
            state = self._states.get(node.operands[node.meaning.positions(term)[0]])
            splits = state.splits if type(state) is Sharding else ((),) * count
            batch = (
                range(count - 2) if not op.has("axes") else op.integers(f"{prefix}batch_axes", ())
            )
            batches.append([splits[axis] for axis in batch])
            free += (
                it for at, it in enumerate(splits) if at not in batch and at - count not in gone
            )
            summed += (splits[axis] for axis in gone)
        return [*_merged(batches, rank - len(free)), *free], tuple(dict.fromkeys(chain(*summed)))


def _merged(operands: Sequence[_Splits], rank: int) -> _Splits:
    """Return the first split that any operand has on each axis, counted from the end."""
    ends = range(-rank, 0)
    return [next((it[at] for it in operands if -at <= len(it) and it[at]), ()) for at in ends]


def _each_axis_once(splits: _Splits) -> Iterator[Axes]:
    seen: set[str] = set()
    for axes in splits:
        yield tuple(it for it in axes if not (it.name and it.name in seen))
        seen.update(it.name for it in axes)


def _settled(before: _State, after: _State) -> _State:
    """Return what is known of a loop's state in all its runs, from that before and after one."""
    if type(before) is type(after) is list and len(before) == len(after):
        return [*map(_settled, before, after)]
    return before if before == after else _LOST


def _exchanged(exchange: Exchange, state: _State) -> _State:
    if type(state) is not Sharding or state.whole:
        return state if exchange.kind == "all_reduce" else _LOST
    splits, names = state.splits, {it.name for it in exchange.axes}
    if exchange.kind == "all_gather" and exchange.axis is not None and names:
        splits = tuple(tuple(it for it in axes if it.name not in names) for axes in splits)
    elif exchange.kind == "reduce_scatter" and exchange.axis is not None and names:
        splits = tuple(
            (*it, *exchange.axes) if at == exchange.axis else it for at, it in enumerate(splits)
        )
    elif exchange.kind != "all_reduce":
        return _LOST
    left = tuple(it for it in state.partial if names and it.name not in names)
    found = state._replace(splits=splits, partial=left)
    return None if found.is_replicated else found


def _reshaped(splits: _Splits, before: Shape, after: Shape, is_local: bool) -> _Splits:
    """Keep the split of each axis before which both shapes have equally many elements."""
    if before == after:
        return splits
    found: list[Axes] = [()] * len(after)
    for axis, axes in enumerate(splits) if all(type(it) is int for it in (*before, *after)) else ():
        starts = [at for at in range(len(after)) if prod(after[:at]) == prod(before[:axis])]
        if starts[1:] and not is_local:  # on one device, an axis of size 1 may be the split one
            starts = [at for at in starts if after[at] == before[axis]] or starts[-1:]
        if axes and len(starts) == 1:
            found[starts[0]] = axes
    return found

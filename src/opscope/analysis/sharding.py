"""The sharding of each value: as the file states it, and as it follows from those before it."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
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
"""A value's sharding, None, or a list of those for a tuple."""

_KEEP_PARTIAL_SUMS = Kind.RESHAPE, Kind.TRANSPOSE, Kind.COPY, Kind.IDENTITY, Kind.BITCAST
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
        self._states: dict[int | None, _State] = dict(stated.items())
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
            given = [*map(self._states.get, node.operands)]
            if not any(given):
                made = []
            elif node.bodies and node.meaning.kind in (Kind.CALL, Kind.LOOP):
                body = self._model.graphs[node.bodies.get("body", [*node.bodies.values()][-1])]
                if (key := (body.id, repr(given))) not in self._returned:
                    self._returned[key] = []
                    self._set(body.inputs, given)
                    yield self._walk(body)
                    self._returned[key] = [*map(self._states.get, body.outputs)]
                made = self._returned[key]
            else:
                made = [if_known(lambda node=node, given=given: self._result(node, given))]  # type: ignore[misc]
            self._set(node.results, made)

    def _set(self, values: Sequence[int | None], states: Sequence[_State]) -> None:
        for id, state in zip_longest(values, states[: len(values)]):
            if id is not None and id not in self._stated:
                shape = shape_of(self._model, id)
                misfits = type(state) is Sharding and (
                    shape is None or len(shape) != len(state.splits)
                )
                self._states[id] = None if misfits else state

    def _result(self, node: Node, given: list[_State]) -> _State:
        kind, op = node.meaning.kind, Op.of(self._model, node)
        if kind is Kind.TUPLE:
            return given
        if kind is Kind.TUPLE_ITEM:
            return given[0][op.get("index")] if type(given[0]) is list else None
        known = [it for it in given if type(it) is Sharding]
        shape, first = op.results[0].shape, given[0] if type(given[0]) is Sharding else None
        if not known or shape is None:
            return None
        partial: Axes = ()
        if exchange := self._distribution.exchange(node):
            splits = _exchanged(exchange, known[0].splits)
        elif kind in (Kind.MATMUL, Kind.LINEAR):
            splits, summed = self._of_a_product(node, op, len(shape))
            partial = summed if self._is_local else ()
        elif kind.category in ("elementwise", "activation"):
            splits = _merged([it.splits for it in known], len(shape))
        elif first:
            splits = self._moved(node, op, first.splits, shape)
            partial = first.partial if kind in _KEEP_PARTIAL_SUMS else ()
        else:
            return None
        found = known[0]._replace(splits=tuple(_each_axis_once(splits)), partial=partial)
        return None if found.is_replicated and self._is_local else found

    def _moved(self, node: Node, op: Op, splits: _Splits, shape: Shape) -> _Splits:
        kind, before = op.kind, op.operands[0].shape or ()
        if kind is Kind.TRANSPOSE:
            return [splits[axis] for axis in op.order()]
        if kind is Kind.RESHAPE or (kind is Kind.BITCAST and not self._has_a_layout(node)):
            return _reshaped(splits, before, shape, self._is_local)
        if kind is Kind.BROADCAST:
            last = tuple(range(len(shape) - len(before), len(shape)))
            placed = dict(zip(op.integers("axes", last), splits, strict=True))
            return [placed.get(axis, ()) for axis in range(len(shape))]
        if kind.category == "reduction" and len(shape) < len(before):
            gone = op.axes_from_end()
            return [it for axis, it in enumerate(splits, -len(splits)) if axis not in gone]
        if kind in _KEEP_THEIR_AXES or kind.category in ("normalization", "communication"):
            return [it if a == b else () for it, a, b in zip(splits, before, shape, strict=True)]
        return [()] * len(shape)

    def _has_a_layout(self, node: Node) -> bool:
        values = (self._model.values[id or 0] for id in (*node.operands, *node.results))
        return any(getattr(it.type, "layout", None) for it in values)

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
        partial = tuple(dict.fromkeys(it for axes in summed for it in axes))
        return [*_merged(batches, rank - len(free)), *free], partial


def _merged(operands: Sequence[_Splits], rank: int) -> _Splits:
    """Return the first split that any operand has on each axis, counted from the end."""
    ends = range(-rank, 0)
    return [next((it[at] for it in operands if -at <= len(it) and it[at]), ()) for at in ends]


def _each_axis_once(splits: _Splits) -> Iterator[Axes]:
    seen: set[str] = set()
    for axes in splits:
        yield tuple(it for it in axes if not (it.name and it.name in seen))
        seen.update(it.name for it in axes)


def _exchanged(exchange: Exchange, splits: _Splits) -> _Splits:
    if exchange.kind == "all_reduce":
        return splits
    if exchange.kind == "all_gather" and exchange.axis is not None:
        gone = {it.name for it in exchange.axes}
        return [tuple(it for it in axes if it.name not in gone) for axes in splits]
    if exchange.kind == "reduce_scatter" and exchange.axis is not None:
        return [
            (*it, *exchange.axes) if at == exchange.axis else it for at, it in enumerate(splits)
        ]
    return [()] * len(splits)


def _reshaped(splits: _Splits, before: Shape, after: Shape, is_local: bool) -> _Splits:
    """Keep the split of each axis before which both shapes have equally many elements."""
    found: list[Axes] = [()] * len(after)
    for axis, axes in enumerate(splits) if all(type(it) is int for it in (*before, *after)) else ():
        starts = [at for at in range(len(after)) if prod(after[:at]) == prod(before[:axis])]
        if starts[1:]:  # on one device, an axis of size 1 may be the one that is split
            same = [at for at in starts if after[at] == before[axis]]
            starts = same if is_local or same else starts[-1:]
        if axes and len(starts) == 1:
            found[starts[0]] = axes
    return found

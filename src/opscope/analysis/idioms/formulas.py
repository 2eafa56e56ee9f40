"""GELU, SiLU, softmax, LayerNorm and RMSNorm, known by what they compute and not by their spelling.

Around each telling op, such as an `erf`, the regions with one way in and one way out are run on a
row of numbers and held to the formulas.
"""

import heapq
import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from opscope.analysis.idioms.alignment import is_aligned
from opscope.analysis.idioms.evaluation import REDUCTIONS, Spelled, Step
from opscope.analysis.idioms.probing import ENTRY, formula_of
from opscope.analysis.idioms.search import Search
from opscope.ir import Node
from opscope.ir.kinds import Kind

_MOST_OPS = 32
_FURTHEST_EXIT = 8
_UNKNOWN_SIZE = 37
_COARSEST_FIRST = "bfloat16", "float16"
_TELLING = (Kind.RSQRT, Kind.SQRT, Kind.ERF, Kind.ERFC, Kind.TANH, Kind.SIGMOID, Kind.EXP)
"""No formula has two of these."""
_JOINING, _AFFINE = (Kind.MUL, Kind.DIV), (Kind.MUL, Kind.ADD)
_SHAPING = Kind.RESHAPE, Kind.BROADCAST
_MOST_ENTERING = 4


class _Region(NamedTuple):
    ops: list[Node]
    entry: int
    steps: tuple[Step, ...]
    """Its entry is input -1, and its parameters are the inputs from -2 down."""
    parameters: list[int]


def find(search: Search) -> None:
    finder = _Finder(search)
    for anchor in search.of_kind(*_TELLING, Kind.POW):
        is_a_power = search.kinds[anchor.id] == Kind.POW and not finder.is_a_root(anchor)
        if not is_a_power:
            finder.fold_around(anchor)


class _Finder:
    def __init__(self, search: Search) -> None:
        self._search, self._model = search, search.model
        self._steps: dict[int, Spelled | None] = {}

    @cached_property
    def _order(self) -> dict[int, int]:
        return {node.id: index for index, node in enumerate(self._search.flow.order)}

    def is_a_root(self, power: Node) -> bool:
        step = self._step(power)
        return step is not None and step[1][-1] in (0.5, -0.5)

    def fold_around(self, anchor: Node) -> None:
        """Fold the largest region around this op that computes a formula."""
        for exit in reversed(list(self._exits(anchor))):
            for ops, entry, parameters in reversed(list(self._regions(exit, anchor))):
                if self._fold(self._region(ops, entry, parameters)):
                    return

    def _step(self, node: Node) -> Spelled | None:
        if node.id not in self._steps:
            step = self._steps[node.id] = self._search.step(node)
            for at, operand in enumerate(step[1] if step else ()):
                if step and type(operand) is int and self._model.values[operand].data:
                    number = self._search.number(operand)
                    step[1][at] = operand if number is None else float(number)
        return self._steps[node.id]

    def _exits(self, anchor: Node) -> Iterator[Node]:
        """Yield the ops after the anchor, from the product or quotient that every formula has."""
        node, has_joined = anchor, False
        for _ in range(_FURTHEST_EXIT):
            users = self._search.users(node)
            if not 0 < len(users) <= 2 or (node := users[-1]).id in self._search.idiom_of:
                return
            if self._search.kinds[node.id] in _TELLING or not (step := self._step(node)):
                return
            has_joined = has_joined or (step[0] in _JOINING and float not in map(type, step[1]))
            if has_joined and step[0] not in _SHAPING:
                yield node

    def _regions(self, exit: Node, anchor: Node) -> Iterator[tuple[list[Node], int, list[int]]]:
        """Grow a region back from its exit, and yield it whenever one value alone enters it."""
        search, values, users = self._search, self._model.values, self._search.users
        ops: list[Node] = []
        ids: set[int] = set()
        parameters: list[int] = []
        entering: list[tuple[int, int]] = []  # the value that is made last comes first
        node: Node | None = exit
        while node and len(ops) < _MOST_OPS and (step := self._step(node)):
            if node.id in search.idiom_of or (step[0] in _TELLING and node is not anchor):
                return
            if ops and node.id in search.kinds and any(it.id not in ids for it in users(node)):
                return  # an idiom's inner values serve nothing else
            if not self._keeps_floats(node):
                return
            ops.append(node)
            ids.add(node.id)
            for operand in step[1]:
                if type(operand) is not int:
                    continue
                producer = values[operand].producer
                place = -self._order[producer] if producer is not None else 1
                if (
                    step[0] in _AFFINE
                    and search.is_parameter(operand)
                    and self._is_beside_more(node, operand)
                ):
                    parameters.append(operand)
                elif (place, operand) not in entering:
                    heapq.heappush(entering, (place, operand))
            taken = parameters and [*parameters, *(value for _, value in entering)]
            if len(parameters) > 2 or len(set(taken)) < len(taken):
                return
            if not 0 < len(entering) <= _MOST_ENTERING:
                return
            if (
                len(entering) == 1
                and self._order[node.id] <= self._order[anchor.id]
                and anchor.id in ids
            ):
                yield ops[::-1], entering[0][1], parameters[::-1]
            producer = values[heapq.heappop(entering)[1]].producer
            node = None if producer is None else self._model.nodes[producer]

    def _is_beside_more(self, node: Node, operand: int) -> bool:
        """Return whether the op's other operand is what is computed on, and no parameter."""
        others = (id for id in node.operands if id is not None and id != operand)
        return any(
            not self._search.is_parameter(id) and self._search.number(id) is None for id in others
        )

    def _keeps_floats(self, node: Node) -> bool:
        dtype = self._search.dtype(node.results[0])
        return not dtype or ("float" in dtype and "float8" not in dtype)

    def _region(self, ops: list[Node], entry: int, parameters: list[int]) -> _Region:
        indices = {value: ENTRY - number for number, value in enumerate([entry, *parameters])}
        steps = []
        for index, node in enumerate(ops):
            kind, operands = self._step(node) or (Kind.UNKNOWN, [])
            steps.append(Step(kind, tuple([indices[o] if type(o) is int else o for o in operands])))
            indices[node.results[0] or 0] = index
        return _Region(ops, entry, tuple(steps), parameters)

    def _fold(self, region: _Region) -> bool:
        search, shape = self._search, self._search.shape(region.entry)
        reduced = [
            op for op, step in zip(region.ops, region.steps, strict=True) if step.kind in REDUCTIONS
        ]
        axes = set(map(search.axes, reduced))
        if len(axes) > 1 or None in axes:
            return False
        along = next(iter(axes), None) or ()
        sizes = [shape[axis] if shape and -len(shape) <= axis < 0 else None for axis in along]
        known = [size for size in sizes if isinstance(size, int)]
        size = math.prod(known) if len(known) == len(sizes) and all(known) else _UNKNOWN_SIZE
        dtypes = [search.dtype(op.results[0]) for op in region.ops]
        coarsest = next((dtype for dtype in _COARSEST_FIRST if dtype in dtypes), "")
        if coarsest and coarsest not in (search.dtype(region.entry), dtypes[-1]):
            return False  # it would hide a loss of range or of digits
        match = formula_of(region.steps, len(region.parameters), size, coarsest)
        if (
            not match
            or bool(along) == (match.kind in (Kind.GELU, Kind.SILU))
            or not is_aligned(search, region.entry, region.ops, region.steps)
        ):
            return False
        parameters = dict(match.parameters)
        if along and (along != (-1,) or match.kind == Kind.SOFTMAX):
            parameters["axis"] = along[0] if len(along) == 1 else along
        operands = dict(zip(match.roles, region.parameters, strict=True))
        return search.add(match.name, match.kind, region.ops, parameters, operands)

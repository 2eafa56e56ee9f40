"""GELU, SiLU, softmax, LayerNorm and RMSNorm, known by what they compute and not by their spelling.

Around each telling op, such as an `erf`, the regions with one way in and one way out are run on a
row of numbers and held to the formulas.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from opscope.analysis.idioms.evaluation import REDUCTIONS, Row, Step, run, step_of
from opscope.analysis.idioms.search import Search
from opscope.ir import Attribute, Node
from opscope.readers.common import arguments

_MOST_OPS = 32
_FURTHEST_EXIT = 8
_ROW = [-2.9, -1.7, -0.6, 0.3, 0.9, 1.5, 2.2, 3.4]
_SCALE, _BIAS = 1.7, 0.3
_UNKNOWN_SIZE = 37
_TOLERANCES = {"float16": 2e-3, "bfloat16": 1.5e-2}
_TOLERANCE = 1e-6
_ENTRY = -1
_TELLING = ("rsqrt", "sqrt", "erf", "erfc", "tanh", "sigmoid", "exp")
"""No formula has two of these."""
_MOST_ENTERING = 4


class _Region(NamedTuple):
    ops: list[Node]
    entry: int
    steps: tuple[Step, ...]
    """Its entry is input -1, and its parameters are the inputs from -2 down."""
    parameters: list[int]


class _Match(NamedTuple):
    name: str
    kind: str
    parameters: tuple[tuple[str, Attribute], ...] = ()
    roles: tuple[str, ...] = ()


def find(search: Search) -> None:
    finder = _Finder(search)
    for anchor in search.of_kind(*_TELLING, "pow"):
        is_a_power = search.kinds[anchor.id] == "pow" and not finder.is_a_root(anchor)
        if not is_a_power:
            finder.fold_around(anchor)


class _Finder:
    def __init__(self, search: Search) -> None:
        self._search, self._model = search, search.model
        self._steps: dict[int, tuple[str, list[int | float]] | None] = {}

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

    def _step(self, node: Node) -> tuple[str, list[int | float]] | None:
        if node.id not in self._steps:
            step = step_of(self._model, node)
            self._steps[node.id] = step and (step[0], list(map(self._constant, step[1])))
        return self._steps[node.id]

    def _constant(self, operand: int | float) -> int | float:
        is_known = type(operand) is int and self._model.values[operand].data
        number = self._search.number(int(operand)) if is_known else None
        return operand if number is None else float(number)

    def _exits(self, anchor: Node) -> Iterator[Node]:
        """Yield the ops after the anchor, from the product or quotient that every formula has."""
        node, has_joined = anchor, False
        for _ in range(_FURTHEST_EXIT):
            users = self._search.users(node)
            if not 0 < len(users) <= 2 or (node := users[-1]).id in self._search.idiom_of:
                return
            if self._search.kinds[node.id] in _TELLING or not (step := self._step(node)):
                return
            has_joined = has_joined or (
                step[0] in ("mul", "div") and float not in map(type, step[1])
            )
            if has_joined and step[0] not in ("reshape", "broadcast"):
                yield node

    def _regions(self, exit: Node, anchor: Node) -> Iterator[tuple[list[Node], int, list[int]]]:
        """Grow a region back from its exit, and yield it whenever one value alone enters it."""
        search, values = self._search, self._model.values
        ops: list[Node] = []
        parameters: list[int] = []
        entering: list[tuple[int, int]] = []  # the value that is made last comes first
        node: Node | None = exit
        while node and len(ops) < _MOST_OPS and (step := self._step(node)):
            if node.id in search.idiom_of or not self._keeps_floats(node):
                return
            if step[0] in _TELLING and node is not anchor:
                return
            ops.append(node)
            for operand in step[1]:
                if type(operand) is not int:
                    continue
                producer = values[operand].producer
                place = -self._order[producer] if producer is not None else 1
                if (
                    step[0] in ("mul", "add")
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
                and anchor in ops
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
        result = node.results[0]
        dtype = None if result is None else getattr(self._model.values[result].type, "dtype", None)
        return dtype is None or ("float" in dtype and "float8" not in dtype)

    def _region(self, ops: list[Node], entry: int, parameters: list[int]) -> _Region:
        indices = {value: _ENTRY - number for number, value in enumerate([entry, *parameters])}
        steps = []
        for index, node in enumerate(ops):
            kind, operands = self._step(node) or ("", [])
            steps.append(Step(kind, tuple([indices[o] if type(o) is int else o for o in operands])))
            indices[node.results[0] or 0] = index
        return _Region(ops, entry, tuple(steps), parameters)

    def _fold(self, region: _Region) -> bool:
        search, shape = self._search, self._search.shape(region.entry)
        reduced = [
            op for op, step in zip(region.ops, region.steps, strict=True) if step.kind in REDUCTIONS
        ]
        axes = {arguments.axes(self._model, op) for op in reduced}
        if len(axes) > 1 or None in axes:
            return False
        along = next(iter(axes), None) or ()
        sizes = [shape[axis] if shape and -len(shape) <= axis < 0 else None for axis in along]
        known = [size for size in sizes if isinstance(size, int)]
        size = math.prod(known) if len(known) == len(sizes) else _UNKNOWN_SIZE
        values = self._model.values
        dtypes = {getattr(values[op.results[0] or 0].type, "dtype", "") for op in region.ops}
        tolerance = max([_TOLERANCES.get(dtype or "", _TOLERANCE) for dtype in dtypes])
        match = _formula(region.steps, len(region.parameters), size, tolerance)
        if (
            not match
            or bool(along) == (match.kind in ("gelu", "silu"))
            or not self._is_aligned(region, along)
        ):
            return False
        parameters = dict(match.parameters)
        if along and (along != (-1,) or match.kind == "softmax"):
            parameters["axis"] = along[0] if len(along) == 1 else along
        operands = dict(zip(match.roles, region.parameters, strict=True))
        return search.add(match.name, match.kind, region.ops, parameters, operands)

    def _is_aligned(self, region: _Region, along: tuple[int, ...]) -> bool:
        """Return whether each value in the region lines up with the entry, axis for axis."""
        shape_of, whole = self._search.shape, self._search.shape(region.entry)
        if not whole:
            return not any(step.kind in ("reshape", "broadcast") for step in region.steps)
        rank = len(whole)
        kept = tuple(axis for axis in range(rank) if axis - rank not in along)
        for op, step in zip(region.ops, region.steps, strict=True):
            if len(step.operands) != 2 and step.kind not in ("reshape", "broadcast"):
                continue
            shapes = [
                shape_of(id) for id in op.operands if id is not None and id not in region.parameters
            ]
            computed = [
                s
                for s, o in zip(shapes, step.operands, strict=False)
                if s is not None and type(o) is int
            ]
            result = shape_of(op.results[0])
            if len(step.operands) == 2 and len({len(s) for s in computed if s}) > 1:
                return False  # a reduction dropped its axis, so the rest have shifted
            if step.kind in ("reshape", "broadcast") and result is not None:
                if arguments.placement(self._model, op) not in (None, kept, tuple(range(rank))):
                    return False
                fits = (
                    size in (1, None, own) or own is None
                    for size, own in zip(result, whole, strict=False)
                )
                if len(result) == rank and not all(fits):
                    return False
        return True


@lru_cache(maxsize=1024)  # each layer has the same ones
def _formula(
    steps: tuple[Step, ...], parameters: int, size: int, tolerance: float
) -> _Match | None:
    users = [next(s for s in steps if _ENTRY - n in _indices(s)) for n in range(1, parameters + 1)]
    roles = tuple("scale" if user.kind == "mul" else "bias" for user in users)
    if len(set(roles)) < len(roles):
        return None
    given = {"scale": _SCALE, "bias": _BIAS}

    def computes(formula: Callable[[Row], Row], row: Row) -> bool:
        inputs = {_ENTRY: row} | {
            _ENTRY - n: [given[role]] * len(row) for n, role in enumerate(roles, 1)
        }
        scale, bias = _SCALE if "scale" in roles else 1, _BIAS if "bias" in roles else 0
        found = run(steps, inputs, size)
        return found is not None and all(
            abs(a - (b * scale + bias)) <= tolerance
            for a, b in zip(found, formula(row), strict=True)
        )

    if not roles:
        for match, function in _ACTIVATIONS:
            if computes(lambda row, function=function: list(map(function, row)), _ROW):  # type: ignore[misc]
                return match
        if computes(lambda row: _softmax(row, size), _ROW):
            return _Match("Softmax", "softmax")
    # The row is tried at the scale of epsilon too, where it matters where that is added.
    added = [
        o
        for step in steps
        if step.kind in ("add", "affine")
        for o in step.operands[-1:] + step.operands[:1]
    ]
    for epsilon in [o for o in added if type(o) is float and 0 < o < 1] or [0.0]:
        rows = _ROW, [x * math.sqrt(epsilon or 1) for x in _ROW]
        for name, kind, centred in (
            ("LayerNorm", "layer_norm", True),
            ("RMSNorm", "rms_norm", False),
        ):
            if all(
                computes(partial(_normalized, epsilon=epsilon, centred=centred), row)
                for row in rows
            ):
                return _Match(name, kind, (("epsilon", epsilon),), roles)
    return None


def _indices(step: Step) -> list[int]:
    return [operand for operand in step.operands if type(operand) is int]


def _softmax(row: Row, size: int) -> Row:
    total = math.fsum(map(math.exp, row)) / len(row) * size
    return [math.exp(x) / total for x in row]


def _normalized(row: Row, epsilon: float, centred: bool) -> Row:
    mean = math.fsum(row) / len(row) if centred else 0
    spread = math.sqrt(math.fsum((x - mean) ** 2 for x in row) / len(row) + epsilon)
    return [(x - mean) / spread for x in row]


_ACTIVATIONS: list[tuple[_Match, Callable[[float], float]]] = [
    (_Match("SiLU", "silu"), lambda x: x / (1 + math.exp(-x))),
    (_Match("GELU", "gelu"), lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2)))),
    (
        _Match("GELU", "gelu", (("approximate", "tanh"),)),
        lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    ),
]

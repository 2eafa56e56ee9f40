"""Runs a few elementwise ops and reductions on one short row of numbers, in float64.

This is how one formula is known in all its spellings. Only opscope's own arithmetic runs here.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Meaning, Operand
from opscope.ir.op import Op, if_known

Row = list[float]
Spelled = tuple[Kind, list[int | float]]
"""An op's kind, and its operands as value ids or numbers."""


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x)) if x > 0 else math.exp(x) / (1 + math.exp(x))


_FUNCTIONS: dict[Kind, tuple[int, Callable[..., float]]] = {
    **dict.fromkeys(
        (Kind.IDENTITY, Kind.CAST, Kind.COPY, Kind.RESHAPE, Kind.BROADCAST), (1, float)
    ),
    Kind.NEG: (1, operator.neg),
    Kind.SQUARE: (1, lambda x: x * x),
    Kind.SQRT: (1, math.sqrt),
    Kind.RSQRT: (1, lambda x, offset=0.0: 1 / math.sqrt(x + offset)),
    Kind.RECIPROCAL: (1, lambda x: 1 / x),
    Kind.EXP: (1, math.exp),
    Kind.ERF: (1, math.erf),
    Kind.ERFC: (1, math.erfc),
    Kind.TANH: (1, math.tanh),
    Kind.SIGMOID: (1, sigmoid),
    Kind.AFFINE: (1, lambda x, scale, bias: x * scale + bias),
    Kind.ADD: (2, operator.add),
    Kind.SUB: (2, operator.sub),
    Kind.MUL: (2, operator.mul),
    Kind.DIV: (2, operator.truediv),
    Kind.POW: (2, math.pow),
    Kind.MAXIMUM: (2, max),
    Kind.SQUARED_DIFFERENCE: (2, lambda a, b: (a - b) ** 2),
}
"""How many tensors each kind takes, and what it makes of their elements and its settings."""

REDUCTIONS = Kind.REDUCE_MEAN, Kind.REDUCE_SUM, Kind.REDUCE_MAX


class Step(NamedTuple):
    """One op. An operand is a constant, or the index of an earlier step or of an input."""

    kind: Kind
    operands: tuple[int | float, ...]


class Recipe(NamedTuple):
    """How to run any op of one meaning."""

    kind: Kind
    operands: list[int | float]
    """Positions among the op's operands, and numbers."""
    has_settings: bool


def recipe_of(meaning: Meaning) -> Recipe | None:
    kind, arguments = meaning.kind, meaning.arguments
    if not (meaning.is_plain and (kind in _FUNCTIONS or kind in REDUCTIONS)):
        return None
    operands: list[int | float] = []
    for argument in (arguments[term] for term in ("data", "other", "initial") if term in arguments):
        for item in argument if type(argument) is tuple else [argument]:
            if type(item) not in (Operand, int, float):
                return None
            operands.append(item.position if type(item) is Operand else float(item))
    if kind in REDUCTIONS:
        return Recipe(kind, operands, False) if operands else None
    if len(operands) != _FUNCTIONS[kind][0] or int not in map(type, operands):
        return None
    has_settings = kind is Kind.AFFINE or not arguments.keys().isdisjoint(
        ("scale", "axes", "offset")
    )
    return Recipe(kind, operands, has_settings)


def step_of(model: Model, node: Node, recipe: Recipe | None) -> Spelled | None:
    """Return an op as something that can be run, if it is."""
    if recipe is None or len(node.results) != 1:
        return None
    operands = [node.operands[it] or 0 if type(it) is int else it for it in recipe.operands]
    settings = if_known(lambda: _settings(Op.of(model, node))) if recipe.has_settings else []
    return None if settings is None else (recipe.kind, operands + settings)


def _settings(op: Op) -> list[float] | None:
    """Return the numbers that an op takes besides its tensors, or None if it does more."""
    scale, bias = float(op.get("scale", 1)), float(op.get("bias", 0))
    if op.kind is Kind.AFFINE:
        return [scale, scale * bias if op.get("adds_first") else bias]
    if op.has("offset"):
        return [float(op.get("offset"))]
    return [] if scale == 1 and (op.kind is Kind.BROADCAST or op.lines_up_at_the_end()) else None


def run(steps: Sequence[Step], inputs: Mapping[int, Row], size: int) -> Row | None:
    """Return the last step's result, or None if the arithmetic fails.

    The row stands for one of `size` elements, so a sum over it is its mean times that.
    """
    rows = dict(inputs)
    length = len(next(iter(inputs.values())))
    try:
        for index, (kind, operands) in enumerate(steps):
            a, *rest = ([o] * length if isinstance(o, float) else rows[o] for o in operands)
            if kind not in REDUCTIONS:
                rows[index] = list(map(_FUNCTIONS[kind][1], a, *rest))
                continue
            initial = [row[0] for row in rest]
            mean = math.fsum(a) / length
            totals = {Kind.REDUCE_MEAN: mean, Kind.REDUCE_SUM: mean * size + sum(initial)}
            rows[index] = [totals.get(kind, max(a + initial))] * length
    except (ArithmeticError, ValueError):
        return None
    return rows[len(steps) - 1]

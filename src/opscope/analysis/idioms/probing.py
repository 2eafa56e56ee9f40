"""Tells which formula some steps compute, by trying them on rows that are chosen to catch them out.

A constant that is the nearest number of its dtype to one of a formula's counts as that one. After
that the results must agree to nine digits, so no dtype needs a tolerance that could hide a fault.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from opscope.analysis.idioms.evaluation import Row, Step, run, sigmoid
from opscope.analysis.idioms.search import Name
from opscope.ir import Attribute
from opscope.ir.kinds import Kind
from opscope.ir.numbers import float32

ENTRY = -1
"""The index of the steps' input. Those of a scale and a bias go down from there."""

_ROW = [-2.9, -1.7, -0.6, 0.3, 0.9, 1.5, 2.2, 3.4]
_SCALES = [10.0**power for power in (-12, -6, -3, -1, 0.5, 1, 2, 4, 8, 12)]
_CENTRES = [-600.0, -60.0, -8.0, 8.0, 60.0, 600.0]
_PARAMETERS = {"scale": 1.7, "bias": 0.3}
_TOLERANCE = 1e-9
_CANCELLATION = 1e-13
_UNDERFLOW = 1e-290
_LARGEST_EXPONENT = 650
_MASKED = -1e9
_NORMS: dict[Name, Kind] = {"LayerNorm": Kind.LAYER_NORM, "RMSNorm": Kind.RMS_NORM}

_STORED_BITS = {"float16": 11, "bfloat16": 8}
_WRITTEN_DIGITS = 1e-6
"""How far off a constant may be that its author wrote with six or seven digits."""
_CUBIC, _SLOPE = 0.044715, math.sqrt(2 / math.pi)
_IRRATIONALS = (
    math.sqrt(2),
    math.sqrt(0.5),
    _CUBIC,
    *(n * it for n in (1, 2) for it in (_SLOPE, _SLOPE * _CUBIC)),
)


class Match(NamedTuple):
    name: Name
    kind: Kind
    parameters: tuple[tuple[str, Attribute], ...] = ()
    roles: tuple[str, ...] = ()


_Formula = Callable[[Row], Row]


@lru_cache(maxsize=1024)  # each layer has the same ones
def formula_of(steps: tuple[Step, ...], parameters: int, size: int, dtype: str) -> Match | None:
    """Return the formula that steps compute on rows of this size, given their coarsest dtype."""
    inputs = range(ENTRY - 1, ENTRY - 1 - parameters, -1)
    users = [next(step for step in steps if index in _indices(step)) for index in inputs]
    roles = tuple("scale" if user.kind is Kind.MUL else "bias" for user in users)
    if len(set(roles)) < len(roles):
        return None
    exact = [
        Step(kind, tuple(_ideal(it, size, dtype) for it in operands)) for kind, operands in steps
    ]
    candidates = _candidates(steps, size, roles)
    return next((match for match, it in candidates if _computes(exact, match, it, size)), None)


def _candidates(
    steps: tuple[Step, ...], size: int, roles: tuple[str, ...]
) -> Iterator[tuple[Match, _Formula]]:
    if not roles:
        yield from ((match, partial(_each, function)) for match, function in _ACTIVATIONS)
        yield Match("Softmax", Kind.SOFTMAX), partial(_softmax, size=size)
    adding = (step.operands for step in steps if step.kind in (Kind.ADD, Kind.AFFINE, Kind.RSQRT))
    added = [
        it
        for operands in adding
        for it in (operands[-1], operands[0])
        if type(it) is float and 0 < it < math.inf
    ]
    for epsilon in dict.fromkeys([*added, math.fsum(added)]):
        shown = (("epsilon", epsilon if epsilon in added else float32(epsilon)),)
        for name, kind in _NORMS.items():
            formula = partial(_normalized, epsilon=epsilon, is_centred=kind is Kind.LAYER_NORM)
            yield Match(name, kind, shown, roles), formula


def _computes(steps: list[Step], match: Match, formula: _Formula, size: int) -> bool:
    given = {ENTRY - n: [_PARAMETERS[role]] * len(_ROW) for n, role in enumerate(match.roles, 1)}
    scale = _PARAMETERS["scale"] if "scale" in match.roles else 1
    bias = _PARAMETERS["bias"] if "bias" in match.roles else 0
    for row in _rows(steps):
        found = run(steps, {ENTRY: row} | given, size)
        if found is None or not all(map(math.isfinite, found)):
            if row is _ROW or (match.kind is Kind.SOFTMAX and abs(max(row)) < _LARGEST_EXPONENT):
                return False
            continue  # a plain spelling overflows where a careful one does not
        wanted = [x * scale + bias for x in formula(row)]
        for x, a, b in zip(row, found, wanted, strict=True):
            if match.kind in (Kind.LAYER_NORM, Kind.RMS_NORM):
                floor = (
                    _TOLERANCE
                    * max(map(abs, wanted))
                    * max(1, abs(row[0] / (row[-1] - row[0])) ** 2 / 1e4)
                )
            else:
                floor = _UNDERFLOW if match.kind is Kind.SOFTMAX else _CANCELLATION * abs(x)
            if not abs(a - b) <= _TOLERANCE * abs(b) + floor:
                return False
    return True


def _rows(steps: list[Step]) -> Iterator[Row]:
    """Yield rows of all magnitudes, and rows around each constant, its root and its log."""
    yield _ROW
    yield [_MASKED, *_ROW[1:]]
    constants = {abs(it) for step in steps for it in step.operands if type(it) is float}
    marks = [
        mark for it in constants if 0 < it < 1e100 for mark in (it, math.sqrt(it), math.log(it))
    ]
    for scale in (*_SCALES, *filter(None, marks)):
        yield [x * scale for x in _ROW]
    for centre in _CENTRES:
        yield [x + centre for x in _ROW]
    for centre in (sign * mark for mark in marks if mark for sign in (-2, -1, 1, 2)):
        yield [centre * (1 + x / 10) for x in _ROW]
        if 1 < abs(centre) < 1e6:
            yield [centre + x for x in _ROW]


def _ideal(operand: int | float, size: int, dtype: str) -> int | float:
    """Return the number of which a constant is the rounded form, or the constant itself."""
    if type(operand) is int:
        return operand
    for ideal in (
        (*_IRRATIONALS, float(size), 1 / size, math.sqrt(size), 1 / math.sqrt(size))
        if size
        else _IRRATIONALS
    ):
        is_near = abs(abs(operand) - ideal) <= ideal * _WRITTEN_DIGITS
        if bits := _STORED_BITS.get(dtype):
            is_near = _rounded(abs(operand), bits) == _rounded(ideal, bits)
        if is_near and operand not in (0.5, 1, 2, 3):
            return math.copysign(ideal, operand)
    return operand


def _rounded(number: float, bits: int) -> float:
    fraction, exponent = math.frexp(number)
    return math.ldexp(round(math.ldexp(fraction, bits), 0), exponent - bits)


def _indices(step: Step) -> list[int]:
    return [operand for operand in step.operands if type(operand) is int]


def _each(function: Callable[[float], float], row: Row) -> Row:
    return list(map(function, row))


def _softmax(row: Row, size: int) -> Row:
    powers = [math.exp(x - max(row)) for x in row]
    return [power / (math.fsum(powers) / len(row) * size) for power in powers]


def _normalized(row: Row, epsilon: float, is_centred: bool) -> Row:
    mean = math.fsum(row) / len(row) if is_centred else 0
    spread = math.sqrt(math.fsum((x - mean) ** 2 for x in row) / len(row) + epsilon)
    return [(x - mean) / spread for x in row]


_ACTIVATIONS: list[tuple[Match, Callable[[float], float]]] = [
    (Match("SiLU", Kind.SILU), lambda x: x * sigmoid(x)),
    (Match("GELU", Kind.GELU), lambda x: x / 2 * math.erfc(-x / math.sqrt(2))),
    (
        Match("GELU", Kind.GELU, (("approximate", "tanh"),)),
        lambda x: x * sigmoid(2 * _SLOPE * (x + _CUBIC * x**3)),
    ),
]

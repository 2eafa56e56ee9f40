"""How coarsely each op of a model computes."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from opscope.ir import Node, Quantization, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.ir.traits import category
from opscope.running.closeness import FLOAT64, INT4, INT8, Precision, precision_of
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring, results

_MOST_BITS_OF_INT4 = 4


class Scaling(NamedTuple):
    """How a quantized tensor's integers stand for real numbers."""

    scale: float
    zero_point: int

    def real(self, array: Array) -> Array:
        steps = np.asarray(np.subtract(array, self.zero_point, dtype=np.float32))
        steps *= np.float32(self.scale)
        return steps

    def stored(self, array: Array, dtype: np.dtype[Any]) -> Array:
        limits = np.iinfo(dtype)
        steps = np.rint(array.astype(np.float32) / self.scale) + self.zero_point
        return np.asarray(np.clip(steps, limits.min, limits.max))


def scaling_of(type: TensorType) -> Scaling | None:
    """Return what the integers of a type mean, if it has one scale for all."""
    match type.quantization:
        case Quantization(scale=(scale,), zero_point=zeros) if scale and "int" in (
            type.dtype or ""
        ):
            return Scaling(scale, zeros[0] if zeros else 0)
    return None


def precision_of_op(
    wiring: Wiring, op: Node, dtypes: Mapping[int, str], *, with_quantizing: bool = True
) -> Precision:
    """Return the coarsest format that an op reads or makes. `dtypes` has those seen in a run."""
    model = wiring.model
    is_quantized = with_quantizing and quantizes(wiring, op)
    found = [FLOAT64]
    for id in (*wiring.taken(op), *results(op)):
        declared = model.values[id].type
        dtype = dtypes.get(id) or (isinstance(declared, TensorType) and declared.dtype) or ""
        found.append(
            precision_of(dtype.removeprefix("q"), quantized=is_quantized or dtype[:1] == "q")
        )
        if isinstance(declared, TensorType) and declared.quantization and with_quantizing:
            found.append(precision_of(declared.dtype or "", quantized=True))
    bits, levels = op.meaning.arguments.get("bits"), op.attributes.get("levels")
    bits = (levels - 1).bit_length() if isinstance(levels, int) else bits
    if is_quantized and isinstance(bits, int):  # of packed weights, or of a fake quantization
        found.append(INT4 if bits <= _MOST_BITS_OF_INT4 else INT8)
    return max(found)


def coarsest(wiring: Wiring, ops: Iterable[Node], dtypes: Mapping[int, str]) -> Precision:
    return max((precision_of_op(wiring, op, dtypes) for op in ops), default=FLOAT64)


def precisions_of_outputs(
    old: Wiring, new: Wiring, outputs: Iterable[tuple[str, int, int]]
) -> list[Precision]:
    """Return for each pair of outputs the coarsest format among the ops that feed either."""
    olds, news = _precisions_behind(old), _precisions_behind(new)
    floor = max(old.computes_in, new.computes_in)
    return [max(olds.get(a, floor), news.get(b, floor), floor) for _, a, b in outputs]


def _precisions_behind(wiring: Wiring) -> dict[int, Precision]:
    """Return for each value the coarsest format among the ops that feed it."""
    found: dict[int, Precision] = {}
    for op in wiring.ops:
        fed = (found.get(id, FLOAT64) for id in wiring.needs[op.id])
        inner = (precision_of_op(wiring, it, {}) for it in wiring.within(op))
        is_exact = wiring.kind(op) is Kind.SHAPE
        found |= dict.fromkeys(results(op), FLOAT64 if is_exact else max(*inner, *fed, FLOAT64))
    return found


def quantizes(wiring: Wiring, op: Node) -> bool:
    """Return whether the narrow integers that an op reads or makes stand for real numbers."""
    takes_a_scale = any(role.endswith("_scale") for role in op.roles)
    is_of_the_kind = category(wiring.model.traits_of(op)) in ("quantization", "contraction")
    return takes_a_scale or is_of_the_kind or _decompresses(wiring, op)


def _decompresses(wiring: Wiring, op: Node) -> bool:
    """Return whether an op widens a weight that then gets a scale for each channel."""
    if wiring.kind(op) is not Kind.CAST or not wiring.from_literals >= {*results(op)}:
        return False
    users = wiring.users_of(op)
    users = wiring.users_of(users[0]) if users and wiring.kind(users[0]) is Kind.SUB else users
    factors = (id for it in users if wiring.kind(it) is Kind.MUL for id in it.operands[1:])
    return any(
        id not in wiring.varying and math.prod(shape_of(wiring.model, id) or ()) > 1
        for id in factors
    )


def scalings(wiring: Wiring) -> dict[int, Scaling]:
    """Return what quantized values' integers mean, where most ops that touch them say the same.

    A value that is only quantized to be dequantized has none, so that the pair is judged as one.
    """
    origins: dict[int, int] = {}  # through the ops that only move integers
    said: dict[int, Counter[Scaling | None]] = {}
    computed_with: set[int] = set()
    for op in wiring.ops:
        needs, made = wiring.needs[op.id], results(op)
        if not quantizes(wiring, op):
            is_moved = (
                category(wiring.model.traits_of(op)) == "movement"
                or wiring.kind(op) == Kind.MAX_POOL
            )
            if (
                is_moved
                and wiring.kind(op) not in (Kind.CAST, Kind.SHAPE)
                and needs
                and needs[0] in origins
            ):
                origins |= dict.fromkeys(made, origins[needs[0]])
            continue
        touched = [
            (origins.setdefault(id, id), op.role(op.operands.index(id)).lower())
            for id in needs
            if id in op.operands
        ]
        touched += [(origins.setdefault(id, id), "y") for id in made[:1]]
        for origin, role in touched:
            said.setdefault(origin, Counter()).update(_scalings(wiring, op, role))
            if wiring.kind(op) not in (Kind.QUANTIZE, Kind.DEQUANTIZE):
                computed_with.add(origin)
    agreed = {id: _majority(votes) for id, votes in said.items() if id in computed_with}
    return {id: scaling for id, origin in origins.items() if (scaling := agreed.get(origin))}


def _majority(votes: Counter[Scaling | None]) -> Scaling | None:
    return next((it for it, count in votes.items() if 2 * count > votes.total()), None)


def _scalings(wiring: Wiring, op: Node, role: str) -> Iterator[Scaling | None]:
    """Yield the scaling that an op takes for one of its tensors; None if it is not one number."""
    given = {op.role(at).lower(): id for at, id in enumerate(op.operands) if id is not None}
    if f"{role}_scale" in given:
        values, zero = wiring.model.values, given.get(f"{role}_zero_point")
        match values[given[f"{role}_scale"]].data, (0,) if zero is None else values[zero].data:
            case (float(scale),), (int(zero_point),) if scale:
                yield Scaling(scale, zero_point)
            case _:
                yield None

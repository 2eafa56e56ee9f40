"""Gradients that are zero but for rounding, which no two runs agree on."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from opscope.running.closeness import FLOAT32, numbers, precision_of
from opscope.running.program import Program, Tensor, flattened
from opscope.running.tensors import Array
from opscope.running.wiring import BACKWARD_OF, Wiring


def noise_levels(wiring: Wiring, values: Iterable[tuple[int, Tensor]]) -> dict[int, float]:
    """Return the gradients whose terms cancel, as a bias's do before a softmax or a norm.

    Each comes with the size below which a sum of such terms is only rounding.
    """
    terms = {id: it for id in wiring.outputs if (it := _terms_of(wiring, id)) is not None}
    wanted, sizes = {*terms, *terms.values()}, dict[int, tuple[float, float, int, str]]()
    for id, tensor in values if terms else ():
        if id in wanted:
            array = flattened(tensor)
            norm = float(np.linalg.norm(numbers(array).astype(np.float64)))
            sizes[id] = largest(array), norm, array.size, array.dtype.name
    found: dict[int, float] = {}
    for id, summed in (it for it in terms.items() if sizes.keys() >= {*it}):
        (peak, _, count, _), (_, norm, _, dtype) = sizes[id], sizes[summed]
        level = max(precision_of(dtype), FLOAT32).piece * norm / math.sqrt(count or 1)
        found |= {id: level} if peak < level < math.inf else {}
    return found


def noise_levels_of(program: Program, inputs: Mapping[int, Array]) -> dict[int, float]:
    return noise_levels(program.wiring, program.values(inputs))


def largest(tensor: Tensor) -> float:
    return float(np.abs(numbers(flattened(tensor))).max(initial=0))


def _terms_of(wiring: Wiring, gradient: int) -> int | None:
    """Return the value that an op of the backward pass sums to a vector, if this is that vector."""
    if len(getattr(wiring.model.values[gradient].type, "shape", None) or ()) != 1:
        return None
    while (op := wiring.producer.get(gradient)) and (needs := wiring.needs[op.id]):
        if (category := wiring.kind(op).category) != "movement":
            is_a_sum = category in ("reduction", "contraction", "normalization")
            return needs[0] if is_a_sum and op.instance.startswith(BACKWARD_OF) else None
        gradient = needs[0]
    return None

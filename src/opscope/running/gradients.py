"""Gradients that are zero but for rounding, which no two runs agree on."""

from collections.abc import Mapping

import numpy as np

from opscope.running.closeness import FLOAT32, Precision, numbers
from opscope.running.program import Tensor, flattened


def noise_among(outputs: Mapping[str, Tensor], precision: Precision) -> set[str]:
    """Return the gradients of biases that a softmax or a norm cancels, as beside their weights'."""
    found, share = set(), max(precision, FLOAT32).piece / 2
    for name in (it for it in outputs if it.endswith("bias.grad")):
        weight = outputs.get(name.removesuffix("bias.grad") + "weight.grad")
        if weight is not None and _largest(outputs[name]) < share * _largest(weight) < np.inf:
            found.add(name)
    return found


def _largest(tensor: Tensor) -> float:
    return float(np.abs(numbers(flattened(tensor))).max(initial=0))

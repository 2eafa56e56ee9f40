"""How the peak depends on a model's open sizes."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

from opscope.ir import Model, TensorType
from opscope.ir.dtypes import bits_of
from opscope.measure.memory.usage import Block, Usage
from opscope.shapes.formulas import Formula, substituted, symbol
from opscope.shapes.parsing import parse

LARGEST = 1 << 24


def formula(usage: Usage, unpinned: Model, dims: Mapping[str, int]) -> str | None:
    """Return the bytes at the op of the peak, if the shapes of all that is alive are formulas."""
    found: Any = sum(_bytes(it, unpinned, dims) for it in usage.at_peak)
    return str(found) if isinstance(found, Formula) else None


def _bytes(block: Block, unpinned: Model, dims: Mapping[str, int]) -> Any:
    type = getattr(unpinned.values.get(block.value.id), "type", None)
    if type == block.value.type:
        return block.bytes
    if not isinstance(type, TensorType) or type.shape is None or None in type.shape:
        return float("nan")
    sizes: list[Any] = [parse(it, symbol) if isinstance(it, str) else it for it in type.shape]
    if None in sizes:
        return float("nan")
    found = prod(sizes) * (bits_of(type.dtype or "") // 8)
    return found if substituted(found, dims.get) == block.bytes else float("nan")


def largest(fits: Callable[[int], bool], start: int) -> int:
    """Return the largest size up to `LARGEST` that fits, or 0 if none does."""
    low, high = 0, max(start, 1)
    while high <= LARGEST and fits(high):
        low, high = high, high * 8
    high = min(high, LARGEST + 1)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low

"""How the peak depends on a model's open sizes."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import mul

from msgspec.structs import replace

from opscope.ir import Model, TensorType, Type
from opscope.ir.dtypes import bits_of
from opscope.ir.model import SIZE_OF
from opscope.ir.op import UNKNOWN
from opscope.measure.memory.usage import Usage
from opscope.readers.completion import completed
from opscope.shapes.formulas import Size, substituted, symbol
from opscope.shapes.parsing import parse, symbols_in
from opscope.shapes.pinning import open_sizes
from opscope.support.errors import collecting_warnings

LARGEST = 1 << 24


def formula(usage: Usage, unpinned: Model, dims: Mapping[str, int]) -> str | None:
    """Return the bytes at the op of the peak, if the shapes of all that is alive are formulas."""

    def meaning(name: str) -> Size:
        stated = unpinned.metadata.get(f"{SIZE_OF} {name}")
        return parse(stated, symbol) if stated and name not in dims else symbol(name)

    unpinned = _in_the_inputs_sizes(unpinned)
    found: Size = 0
    alike = Counter(
        (getattr(unpinned.values.get(it.value.id), "type", None), it.value.type, it.bytes)
        for it in usage.at_peak
    )
    for (type, pinned, bytes), count in alike.items():
        own = bytes if type == pinned else _bytes(type, meaning)
        if substituted(own, lambda name: dims.get(name, UNKNOWN)) != bytes:
            return None
        found += count * own
    return None if isinstance(found, int) else str(found)


def _in_the_inputs_sizes(model: Model) -> Model:
    """Return the model with formulas for the sizes to which its file gives names of their own."""
    known = {*open_sizes(model)}

    @cache
    def has_its_own(type: Type | None) -> bool:
        named = (it for it in getattr(type, "shape", None) or () if isinstance(it, str))
        return not all(known.issuperset(symbols_in(it)) for it in named)

    own = {id: replace(it, type=None) for id, it in model.values.items() if has_its_own(it.type)}
    with collecting_warnings([]):  # reading the model gave them
        return completed(replace(model, values=model.values | own)) if own else model


def _bytes(type: Type | None, meaning: Callable[[str], Size]) -> Size:
    if not isinstance(type, TensorType) or type.shape is None:
        return UNKNOWN
    sizes = (UNKNOWN if it is None else parse(str(it), meaning) for it in type.shape)
    return reduce(mul, sizes, bits_of(type.dtype or "") // 8)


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

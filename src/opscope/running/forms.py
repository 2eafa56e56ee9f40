"""Tensors that a file holds in another layout than its counterpart, or as quantized integers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from opscope.ir import Dim, TensorType, Value
from opscope.ir.op import shape_of
from opscope.running.locating.hints import paired
from opscope.running.precisions import scaling_of
from opscope.running.tensors import Array, dtype_named
from opscope.running.wiring import Wiring

Order = tuple[int, ...]


class Form(NamedTuple):
    """Leads from a tensor as the file has it to real numbers in the usual order, and back."""

    type: TensorType
    order: Order = ()

    def seen(self, array: Array) -> Array:
        array = scaling.real(array) if (scaling := scaling_of(self.type)) else array
        return np.asarray(array.transpose(self.order), order="C") if self.order else array

    def stored(self, array: Array) -> Array:
        array = array.transpose(np.argsort(self.order)) if self.order else array
        if (scaling := scaling_of(self.type)) and self.type.dtype and array.dtype.kind == "f":
            dtype = dtype_named(self.type.dtype)
            array = scaling.stored(array, dtype).astype(dtype)
        return np.asarray(array, order="C")

    def declared(self, value: Value) -> Value:
        shape = self.type.shape
        shape = tuple(shape[it] for it in self.order) if shape and self.order else shape
        dtype = "float32" if scaling_of(self.type) else self.type.dtype
        return replace(value, type=replace(self.type, dtype=dtype, shape=shape))


def quantized_values(wiring: Wiring) -> dict[int, Form]:
    types = ((id, wiring.model.values[id].type) for id in wiring.passed)
    return {
        id: Form(it)
        for id, it in types
        if isinstance(it, TensorType) and scaling_of(it) and "int" in (it.dtype or "")
    }


def transposed_ends(ours: Wiring, theirs: Wiring) -> tuple[dict[int, Form], dict[int, Form]]:
    """Return the ends that fit their counterparts better with the channels moved.

    If there are any, also return the outputs that fit as well when they are moved likewise.
    """
    ends, cubes = {}, dict[int, Form]()
    inputs = paired(theirs, theirs.inputs, ours, ours.inputs)
    for id, other in (*inputs, *paired(theirs, theirs.outputs, ours, ours.outputs)):
        type, wanted = ours.model.values[id].type, shape_of(theirs.model, other)
        if not (isinstance(type, TensorType) and (shape := type.shape) and wanted):
            continue
        if (rank := len(wanted)) == len(shape) > 2:
            orders = (), (0, rank - 1, *range(1, rank - 1)), (0, *range(2, rank), 1)
            fits = {it: _fit([shape[at] for at in it or range(rank)], wanted) for it in orders}
            if order := max(orders, key=fits.__getitem__):
                ends[id] = Form(type, order)
            elif id in ours.outputs:
                alike = (it.order for it in ends.values() if fits.get(it.order) == fits[()])
                cubes.update((id, Form(type, it)) for it in alike)
    return ends, cubes


def _fit(shape: Sequence[Dim], other: Sequence[Dim]) -> int:
    """Return how many sizes are fixed on both sides, or -1 if one of those differs."""
    fixed = [a == b for a, b in zip(shape, other, strict=True) if type(a) is type(b) is int]
    return len(fixed) if all(fixed) else -1

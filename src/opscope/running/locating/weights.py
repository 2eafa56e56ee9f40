"""Finds the weights in which two pieces differ, where a diff would not have read them."""

from collections.abc import Iterator

import numpy as np

from opscope.ir import Node
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.running.closeness import error_of, is_real, precision_of
from opscope.running.locating.layouts import layouts
from opscope.running.program import Program
from opscope.running.tensors import Array
from opscope.support.words import quoted


def differing_weights(
    ours: Program, our_ops: list[Node], theirs: dict[int, Array], are_paired: bool
) -> Iterator[str]:
    """Say which of a piece's weights equal none of the other's, unless those were merged."""
    own = weights_of(ours, our_ops)
    if len(own) != len(theirs):
        return
    for id, array in own.items():
        errors = [
            error_of(other, layout.seen(array))
            for other in theirs.values()
            for layout in layouts(array, other.shape, other.dtype, None)
        ]
        is_in_the_diff = are_paired and array.size <= MAX_KEPT_ELEMENTS
        if errors and min(errors) > precision_of(array.dtype.name).piece and not is_in_the_diff:
            name = quoted(ours.wiring.name(id))
            yield f"the weight {name} differs from its counterpart by {min(errors):.2g}"


def weights_of(program: Program, ops: list[Node]) -> dict[int, Array]:
    """Return the stored tensors of real numbers that these ops take."""
    wiring = program.wiring
    stored = (id for op in ops for id in op.operands if id is not None and id not in wiring.passed)
    return only_weights({id: program.literal(id) for id in stored})


def only_weights(tensors: dict[int, object]) -> dict[int, Array]:
    arrays = {id: it for id, it in tensors.items() if isinstance(it, np.ndarray)}
    return {id: it for id, it in arrays.items() if is_real(it.dtype) and it.size > 1}

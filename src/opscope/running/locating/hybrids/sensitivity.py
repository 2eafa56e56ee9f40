"""Says why rounding hurts a piece, by rounding one tensor at a time in the reference's ops."""

import math
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import operand_of
from opscope.running.closeness import FLOAT32, INT4, INT8, error_of, is_real, row_error
from opscope.running.locating.exhibits import Exhibit
from opscope.running.locating.hybrids import grids
from opscope.running.locating.hybrids.grids import Grid
from opscope.running.locating.hybrids.links import Form
from opscope.running.precisions import Scaling, coarsest
from opscope.running.program import Tensor, flattened
from opscope.running.tensors import Array
from opscope.running.wiring import results

PER_CHANNEL = "give the weights per-channel scales, and on x86 without VNNI also reduce_range"
STATIC = "quantize convolutions statically, since only then can each channel have its own scale"
PER_TOKEN = "give each token its own scale, or keep these ops in float"
SMOOTHING = "move the large channels into the weights, as SmoothQuant does"
CALIBRATION = "calibrate on samples like these"
MORE_BITS = "give these weights 8 bits"
NO_SATURATION = "quantize with reduce_range or uint8 weights, if the model is to run on such CPUs"

_STANDS_OUT = 4
_WORTH_IT = 0.6  # of an error, that is left after a remedy
_MISCALIBRATED = 0.3  # a range is meant for many samples, so it is wider than one needs
_SLACK = 1.5
_LEVELS_OF_UINT8 = 256


class Reason(NamedTuple):
    error: float
    """That of the piece's result, if nothing else is rounded."""
    words: str
    advice: str = ""
    misfit: int | None = None
    """The reference's value, if its calibrated range does not fit."""


class Sensitivity(NamedTuple):
    why: str = ""
    advice: str = ""
    is_rounding: bool = False
    """Whether rounding as the model prescribes it accounts for the piece's error."""
    misfit: int | None = None


def sensitivity(exhibit: Exhibit, forms: Mapping[int, Form]) -> Sensitivity:
    """Return what the integers in a piece do to it."""
    if exhibit.precision < INT8 or not is_real(exhibit.expected.dtype):
        return Sensitivity()
    theirs = exhibit.theirs
    dtypes = {id: flattened(it).dtype.name for id, it in theirs.values.items()}
    if coarsest(theirs.wiring, theirs.ops, dtypes) >= INT8:
        return Sensitivity()
    study = _Study(exhibit, forms)
    reasons, exact = [*study.reasons()], _without_saturation(exhibit)
    error, left = (error_of(exhibit.expected, it) for it in (exhibit.actual, exact))
    if not (reasons and left <= _SLACK * study.error_of_all() + FLOAT32.piece):
        return Sensitivity()
    if left < _WORTH_IT * error:
        words = "this CPU saturates sums of uint8 × int8 products"
        return Sensitivity(f"{words}: uint8 weights {_cuts(error, left)}", NO_SATURATION, True)
    reasons.sort(reverse=True)
    helped = [it for it in reasons if it.advice and it.error >= reasons[0].error / 2]
    of_weights = [it for it in helped if it.advice in (PER_CHANNEL, STATIC, MORE_BITS)]
    main = [*dict.fromkeys((helped or reasons)[:1] + of_weights[:1])]
    return Sensitivity("; ".join(it.words for it in main), main[0].advice, True, main[0].misfit)


def _without_saturation(exhibit: Exhibit) -> Array:
    """Return our result with the same weights as uint8. AVX2 adds int8's products in 16 bits."""
    ours, shifted = exhibit.ours, dict[int, Tensor]()
    assert ours.program
    for op in (it for it in ours.ops if ours.wiring.kind(it).category == "contraction"):
        data, weight = operand_of(op, "data"), operand_of(op, "weight")
        if weight is None or getattr(ours.values.get(data or 0), "dtype", None) != np.uint8:
            continue
        role = f"{op.role(op.operands.index(weight))}_zero_point".lower()
        zeros = [id for at, id in enumerate(op.operands) if op.role(at).lower() == role]
        arrays = {id: ours.program.literal(id) for id in (weight, *zeros) if id is not None}
        if len(arrays) == 2 and all(getattr(it, "dtype", 0) == np.int8 for it in arrays.values()):
            shifted |= {id: np.asarray(it.view(np.uint8) ^ 0x80) for id, it in arrays.items()}
    made = ours.run(fed=shifted) if shifted else None
    return exhibit.seen(made[ours.value]) if made else exhibit.actual


class _Study:
    def __init__(self, exhibit: Exhibit, forms: Mapping[int, Form]) -> None:
        self._exhibit, self._forms, self._theirs = exhibit, forms, exhibit.theirs
        self._rounded: dict[int, Array] = {}

    def reasons(self) -> Iterator[Reason]:
        for id, grid in self._grids().items():
            if isinstance(array := self._theirs.values.get(id), np.ndarray) and array.size:
                self._rounded[id] = grid.rounded(array)
                yield self._of_a_value(id, array, grid)
        for op in self._theirs.ops:
            if found := self._weight_of(op):
                yield self._of_a_weight(*found)

    def error_of_all(self) -> float:
        return error_of(self._exhibit.expected, self._result(self._rounded))

    def _grids(self) -> dict[int, Grid]:
        """Return the integers to which each of the reference's values is rounded here."""
        ours, found = self._exhibit.ours, {}
        for id in ours.values.keys() & self._forms.keys():
            if (form := self._forms[id]).scaling:
                found[form.theirs] = Grid(form.scaling, form.dtype, is_calibrated=True)
        for op in ours.ops:
            grid_of = self._grid_of if ours.wiring.kind(op) is Kind.QUANTIZE else self._faked_grid
            operand = op.operands[0] if op.operands else None
            if operand in self._forms and (grid := grid_of(op)):
                found[self._forms[operand or 0].theirs] = grid
        return found

    def _grid_of(self, quantize: Node) -> Grid | None:
        ours, (made, *computed) = self._exhibit.ours, results(quantize)
        assert ours.program
        given = [id for id in computed or quantize.operands[1:] if id is not None]
        numbers = [
            ours.values[id] if id in ours.values else ours.program.literal(id) for id in given
        ]
        stored = ours.values.get(made)
        if (
            stored is None
            or stored.dtype.kind not in "iu"
            or any(np.size(it) != 1 for it in numbers)
        ):
            return None
        scale, zero_point, *_ = *(it.item() for it in numbers), 0
        return Grid(Scaling(scale, zero_point), stored.dtype, not computed) if scale else None

    def _faked_grid(self, op: Node) -> Grid | None:
        """Return that of an op which rounds floats to 256 levels between two bounds."""
        program = self._exhibit.ours.program
        if not (program and op.attributes.get("levels") == _LEVELS_OF_UINT8):
            return None
        bounds = [program.literal(id or 0) for id in op.operands[1:3]]
        if any(it is None or it.size != 1 for it in bounds):
            return None
        low, high = (it.item() for it in bounds)
        scale = (high - low) / (_LEVELS_OF_UINT8 - 1)
        return Grid(Scaling(scale, round(-low / scale)), np.dtype("uint8"), True) if scale else None

    def _of_a_value(self, id: int, array: Array, grid: Grid) -> Reason:
        error = self._error({id: self._rounded[id]})
        noun = "its result" if id == self._theirs.value else "its input"
        if grid.is_calibrated:
            left = self._error({id: grids.over_its_range(array, grid)})
            if left < _MISCALIBRATED * error:
                words = f"the calibrated range of {noun}, {_misfit(array, grid)}"
                return Reason(
                    error, f"{words}: a range that fits {_cuts(error, left)}", CALIBRATION, id
                )
        remedies = []
        for name, axes in grids.groups_of(array).items():
            place, largest, usual = grids.peak(array, axes)
            if largest > _STANDS_OUT * usual:
                left = self._error({id: grids.over_its_range(array, grid, axes)})
                words = f"{name} {place} sets the scale of {noun}, {_against(largest, usual)}"
                remedies.append((left, f"{words}: a scale for each {name}", name))
        left, words, name = min(remedies, default=(error, "", ""))
        if left < _WORTH_IT * error:
            advice = SMOOTHING if name == "channel" else PER_TOKEN
            return Reason(error, f"{words} {_cuts(error, left)}", advice)
        return Reason(error, f"rounding {noun} to {grid.dtype} gives an error of {error:.2g}")

    def _weight_of(self, op: Node) -> tuple[int, Array, int] | None:
        """Return an op's weight, if we hold it in integers, and the axis of its channels."""
        theirs, kind = self._theirs, self._theirs.wiring.kind(op)
        is_a_lookup = kind in (Kind.GATHER, Kind.EMBEDDING)
        id = operand_of(op, "data" if is_a_lookup else "weight")
        if (
            id is None
            or id in theirs.wiring.varying
            or not (is_a_lookup or kind.category == "contraction")
        ):
            return None
        assert theirs.program
        weight: Tensor = theirs.values[id] if id in theirs.values else theirs.program.literal(id)
        if (
            weight is None
            or weight.ndim < 2
            or not is_real(weight.dtype)
            or not self._integers(weight)
        ):
            return None
        is_first = is_a_lookup or kind is Kind.CONV or op.meaning.arguments.get("transposes_weight")
        return id, weight, 1 if kind is Kind.CONV_TRANSPOSE else 0 if is_first else weight.ndim - 1

    def _integers(self, weight: Array) -> list[Array]:
        ours = self._exhibit.ours
        assert ours.program
        stored = ours.stored(ours.program.literal).values()
        return [
            it
            for it in stored
            if not is_real(it.dtype) and it.dtype.itemsize == 1 and 4 * it.size >= weight.size
        ]

    def _of_a_weight(self, id: int, weight: Array, axis: int) -> Reason:
        others = tuple(it for it in range(weight.ndim) if it != axis)
        by_channel = grids.symmetric(weight, 8, others)
        better = self._error({id: by_channel})
        if self._exhibit.precision >= INT4:
            self._rounded[id] = grids.in_blocks(weight, 4, axis)
            error = row_error(self._exhibit.expected, self._exhibit.actual)
            return Reason(
                error,
                f"its weight has 4 bits: 8 {_cuts(error, better)}",
                MORE_BITS,
            )
        fits = (grids.with_one_scale(weight, it) for it in self._integers(weight))
        rounded = self._rounded[id] = next((it for it in fits if it is not None), by_channel)
        error = better if rounded is by_channel else self._error({id: rounded})
        if better >= _WORTH_IT * error:
            return Reason(error, f"rounding its weight to 8 bits gives an error of {error:.2g}")
        _, largest, usual = grids.peak(weight, others)
        is_dynamic = not all(it.is_calibrated for it in self._grids().values())
        return Reason(
            error,
            f"its weight has one scale, which one channel sets {_against(largest, usual)}: "
            f"per-channel scales {_cuts(error, better)}",
            STATIC if weight.ndim > 2 and is_dynamic else PER_CHANNEL,
        )

    def _error(self, replaced: dict[int, Array]) -> float:
        error = row_error(self._exhibit.expected, self._result(replaced))
        return error if error < sys.float_info.max else math.inf

    def _result(self, replaced: dict[int, Array]) -> Array:
        """Return the reference's result with other operands. Its own result is rounded anew."""
        theirs = self._theirs
        own = replaced.get(theirs.value)
        operands: dict[int, Any] = {id: it for id, it in replaced.items() if id != theirs.value}
        if not operands:
            return self._exhibit.expected if own is None else own
        literals = {id: it for id, it in operands.items() if id not in theirs.wiring.passed}
        made = theirs.run(fed=literals, patch=lambda id, it: operands.get(id, it)) or {}
        result = flattened(made.get(theirs.value))
        return result if own is None else self._grids()[theirs.value].rounded(result)


def _misfit(array: Array, grid: Grid) -> str:
    span = "{:.3g} to {:.3g}".format(*grid.range)
    if clipped := np.count_nonzero(grid.clips(array)):
        largest = np.abs(array).max()
        return f"{span}, clips {clipped:,} of {array.size:,} values, of up to {largest:.3g}"
    return f"{span}, is too wide for values from {array.min():.3g} to {array.max():.3g}"


def _cuts(error: float, left: float) -> str:
    return f"would cut the error from {error:.2g} to {left:.2g}"


def _against(largest: float, usual: float) -> str:
    own = f"{largest:,.0f}" if 1e3 <= largest < 1e6 else f"{largest:.3g}"
    return f"with {own} where most reach {usual:.3g}"

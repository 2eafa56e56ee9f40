"""The shapes that convolutions, pools and other ops on images give."""

from fractions import Fraction
from math import prod

from opscope.ir.kinds import Kind
from opscope.ir.op import UNKNOWN, Op, Shape, Tensor, if_known
from opscope.shapes.elements import converted
from opscope.shapes.formulas import Size, ceiling, minimum

_FINEST_SCALE = 64


def for_each_axis(op: Op, term: str, count: int, default: int) -> tuple[int, ...]:
    """Return a setting of a window for each axis in space. One number may stand for all."""
    given = op.integers(term, ()) or (default,)
    if len(given) not in (1, count):
        raise ValueError
    return given * (count // len(given))


def pads(op: Op, count: int) -> list[tuple[int, int]]:
    """Return the padding before and after each axis in space."""
    if len(given := op.integers("pads", ())) != 2 * count:
        given = 2 * for_each_axis(op, "pads", count, 0)
    return list(zip(given[:count], given[count:], strict=True))


def kernel(op: Op, count: int) -> Shape:
    if op.has("kernel"):
        return for_each_axis(op, "kernel", count, 1)
    weight = op.shape("weight")
    return tuple([weight[axis] for axis in op.layout(len(weight), "weight_layout", "OI*").space])


def channels(op: Op) -> Size:
    """Return the number of channels that a convolution makes."""
    if op.has("channels"):
        return op.sizes("channels")[0]
    if op.has("multiplier"):
        data = op.shape()
        return data[op.layout(len(data)).letters["C"]] * op.sizes("multiplier")[0]
    weight = op.shape("weight")
    axes = op.layout(len(weight), "weight_layout", "OI*").letters
    if "G" in axes:
        return weight[axes["G"]] * weight[axes["O"]]
    return weight[axes["O"]] * (
        op.sizes("groups", (1,))[0] if op.kind is Kind.CONV_TRANSPOSE else 1
    )


def places(op: Op) -> list[Size]:
    """Return how many places a window takes along each axis in space."""
    data = op.shape()
    sizes = [data[axis] for axis in op.layout(len(data)).space]
    count = len(sizes)
    if op.has("sizes"):
        given = op.sizes("sizes")
        return list(given * count if len(given) == 1 else _in_space(op, given, count))
    slide = _spread if op.kind is Kind.CONV_TRANSPOSE else _slid
    return [
        slide(op, (size - 1) * holes + 1, (taps - 1) * dilation + 1, stride, *padding) + more
        for size, taps, stride, dilation, holes, more, padding in zip(
            sizes,
            kernel(op, count),
            for_each_axis(op, "strides", count, 1),
            for_each_axis(op, "dilations", count, 1),
            for_each_axis(op, "data_dilations", count, 1),
            for_each_axis(op, "output_pads", count, 0),
            pads(op, count),
            strict=True,
        )
    ]


def conv(op: Op) -> list[Tensor]:
    data = op.shape()
    given = op.layout(len(data))
    made = op.layout(len(data), "result_layout") if op.has("result_layout") else given
    sizes = dict(zip(made.space, places(op), strict=True)) | {made.letters["C"]: channels(op)}
    if "N" in made.letters:
        sizes[made.letters["N"]] = data[given.letters["N"]]
    return [Tensor(None, with_sizes(data, sizes))]


def conv_lstm(op: Op) -> list[Tensor]:
    batch, steps, *frame = op.shape()
    (state,) = conv(op.with_data((batch, *frame)))
    sequence = Tensor(None, state.shape and (batch, steps, *state.shape[1:]))
    return [sequence if op.get("keeps_steps") else state, state, state]


def spectrogram(op: Op) -> list[Tensor]:
    batch, samples = op.shape()[:2]
    (length,) = op.sizes("length") if op.has("length") else op.shape("window")
    bins = length // 2 + 1 if op.get("onesided") else length
    return [Tensor(None, (batch, (samples - length) // op.sizes("strides")[0] + 1, bins, 2))]


def pool(op: Op) -> list[Tensor]:
    data = op.shape()
    space = op.layout(len(data)).space
    sizes = dict(zip(space, if_known(lambda: places(op)) or [UNKNOWN] * len(space), strict=True))
    if not op.get("keepdims", True):
        return [Tensor(None, tuple([it for axis, it in enumerate(data) if axis not in sizes]))]
    return [Tensor(None, with_sizes(data, sizes)), Tensor("int64", with_sizes(data, sizes))]


def resize(op: Op) -> list[Tensor]:
    data = op.shape()
    axes = op.axes(len(data)) if op.has("axes") else op.layout(len(data), default="*").space
    if not (sizes := op.sizes("sizes", ())):
        scales = op.elements("scales")
        scales *= len(axes) if len(scales) == 1 else 1
        sizes = tuple(_scaled(data[axis], by) for axis, by in zip(axes, scales, strict=True))
    return [Tensor(None, with_sizes(data, dict(zip(axes, sizes, strict=True))))]


def between_depth_and_space(op: Op) -> list[Tensor]:
    data, (block,) = op.shape(), op.integers("block")
    letters, space = op.layout(len(data))
    depth, volume = data[letters["C"]], block ** len(space)
    if op.kind is Kind.DEPTH_TO_SPACE:
        sizes = {axis: data[axis] * block for axis in space} | {letters["C"]: depth // volume}
    else:
        sizes = {axis: data[axis] // block for axis in space} | {letters["C"]: depth * volume}
    return [Tensor(None, with_sizes(data, sizes))]


def between_batch_and_space(op: Op) -> list[Tensor]:
    data, blocks, padding = op.shape(), op.integers("block"), op.sizes("pads")
    count = len(padding) // 2
    blocks *= count if len(blocks) == 1 else 1
    if op.get("pad_order") == "all":  # the batch is listed too, and all starts come first
        axes = enumerate(zip(blocks[1:], padding[1:count], padding[count + 1 :], strict=True), 1)
    else:
        axes = enumerate(zip(blocks, padding[::2], padding[1::2], strict=True), 1)
    if op.kind is Kind.BATCH_TO_SPACE:
        sizes = {axis: data[axis] * block - a - b for axis, (block, a, b) in axes}
        return [Tensor(None, with_sizes(data, sizes | {0: data[0] // prod(blocks)}))]
    sizes = {axis: (data[axis] + a + b) // block for axis, (block, a, b) in axes}
    return [Tensor(None, with_sizes(data, sizes | {0: data[0] * prod(blocks)}))]


def with_sizes(shape: Shape, sizes: dict[int, Size]) -> Shape:
    """Return a shape with other sizes along some axes."""
    return tuple([sizes.get(axis, size) for axis, size in enumerate(shape)])


def _in_space(op: Op, sizes: Shape, count: int) -> Shape:
    return sizes if len(sizes) == count else tuple(sizes[it] for it in op.layout(len(sizes)).space)


def _slid(op: Op, size: Size, span: Size, stride: int, before: int, after: int) -> Size:
    if op.get("padding") == "same":
        return ceiling(size, stride)
    room, rounding = size + before + after - span, op.get("rounding")
    found = (ceiling(room, stride) if rounding else room // stride) + 1
    return minimum(found, ceiling(size + before, stride)) if rounding == "up, inside" else found


def _spread(op: Op, size: Size, span: Size, stride: int, before: int, after: int) -> Size:
    if op.get("padding") == "same":
        return size * stride
    if op.get("padding") == "whole strides" and type(span) is int:
        span = max(span, stride)
    return (size - 1) * stride + span - before - after


def _scaled(size: Size, scale: object) -> Size:
    """Return a size times a scale, rounded down. Runtimes multiply the two in float32."""
    if not isinstance(scale, int | float) or (factor := converted(scale, "float32")) is UNKNOWN:
        return UNKNOWN
    if type(size) is int:
        return converted(converted(size * factor, "float32"), "int64")
    ratio = Fraction(factor)
    is_plain = ratio.denominator <= _FINEST_SCALE
    return size * ratio.numerator // ratio.denominator if is_plain else UNKNOWN

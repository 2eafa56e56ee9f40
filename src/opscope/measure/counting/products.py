"""The multiply-adds of matmuls, convolutions, attention and recurrences."""

from collections.abc import Callable
from math import gcd, prod
from typing import NamedTuple

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import MISFITS, Op, Tensor, UnknownError
from opscope.shapes import windows
from opscope.shapes.products import einsum_terms

_LONGEST_KERNEL = 1 << 20
_Shape = tuple[int, ...]


class Arithmetic(NamedTuple):
    macs: int
    other_flops: int = 0


class _SizedOp(Op):
    """An op of which only shapes that are all numbers count as known."""

    def shape(self, term: str = "data") -> _Shape:
        return self.whole(self.tensor(term), is_stepped=term == "data")

    @property
    def result(self) -> _Shape:
        return self.whole(self.results[0], is_stepped=True)

    @property
    def cached_keys(self) -> int:
        return self.shape("past_key")[-2] if self.has("past_key") else 0

    def number(self, term: str, default: int | None = None) -> int:
        (found,) = self.integers(term, None if default is None else (default,))
        return found

    def whole(self, tensor: Tensor, is_stepped: bool = False) -> _Shape:
        shape = tensor.shape
        if shape is None or not all(type(size) is int for size in shape):
            raise UnknownError
        return (prod(shape[:2]), *shape[2:]) if is_stepped and self.has("over_time") else shape


def arithmetic(model: Model, node: Node) -> Arithmetic | None:
    """Return what a product computes, or None if its shapes are unknown or do not fit its kind."""
    formula = _FORMULAS.get(node.meaning.kind)
    try:
        found = formula(_SizedOp.of(model, node)) if formula and node.meaning.is_exact else None
    except MISFITS:
        return None
    return Arithmetic(found) if isinstance(found, int) else found


def _matmul(op: _SizedOp) -> int:
    result = op.result
    if op.has("depth"):
        return prod(result) * op.number("depth")
    own, other = op.summed_axes()
    if op.get("flattens") == "images":
        return prod(result) * prod(op.shape()[-3:])
    if op.get("flattens"):
        return prod(result) * op.shape("weight")[other[0]]
    data = op.shape()
    has_rows = not op.has("axes") and len(data) == len(result) > 1
    if has_rows and data[-3 - own[0]] != result[-2]:
        raise ValueError
    return prod(result) * prod(data[axis] for axis in own)


def _grouped_matmul(op: _SizedOp) -> int:
    """Between two matrices, the groups share out the axis that is summed over."""
    data, weight = op.shape(), op.shape("weight")
    return prod(data) * weight[-1] if len(data) == len(weight) == 2 else prod(op.result) * data[-1]


def _einsum(op: _SizedOp) -> Arithmetic:
    """Multiply the operands two at a time: along the op's own path, or else from the left."""
    terms, result = einsum_terms(op)
    if not all(type(size) is int for term in terms for size in term.values()):
        raise UnknownError
    kept, path = set(result), list(op.integers("path", ()))
    macs, flops = 0, prod(terms[0].values()) if len(terms) == 1 and terms[0].keys() - kept else 0
    while len(terms) > 1:
        first, second = sorted((path.pop(0), path.pop(0))) if path else (0, 1)
        b, a = terms.pop(second), terms.pop(first)
        needed = kept.union(*terms)
        sizes = {label: max(a.get(label, 0), b.get(label, 0)) for label in a | b}
        product = {label: size for label, size in sizes.items() if label in needed}
        if summed := (a.keys() & b.keys()) - needed:
            macs += prod(product.values()) * prod(sizes[label] for label in summed)
        else:
            flops += prod(product.values())
        terms.insert(len(terms) if op.has("path") else 0, product)
    return Arithmetic(macs, flops)


def _conv(op: _SizedOp) -> int:
    """Each place of the result meets each element of the weight once."""
    if op.get("skips_padding"):
        return _conv_without_padding(op)
    if op.get("pooled"):
        return op.shape()[0] * prod(windows.places(op)) * _weight_size(op)
    if op.has("layout"):
        return _places(op, op.result) * _weight_size(op)
    weight, result = op.shape("weight"), op.result
    if len(weight) < len(result):
        raise ValueError
    return prod(result) * prod(weight[1:])


def _conv_transpose(op: _SizedOp) -> int:
    return _places(op, op.shape()) * _weight_size(op)


def _separable_conv(op: _SizedOp) -> int:
    between = _channels(op, op.shape()) * op.number("multiplier")
    return _places(op, op.result) * between * (_taps(op) + op.number("channels"))


def _conv_lstm(op: _SizedOp) -> int:
    """Each of four gates convolves the input and the state at each step."""
    batch, steps, *frame = op.shape()
    one_step = op.with_data((batch, *frame))
    made, given = op.number("channels"), _channels(op, one_step.shape())
    places = batch * steps * prod(windows.places(one_step)) * op.number("directions", 1)
    return places * 4 * made * (given + made) * _taps(one_step)


def _conv_gradient(op: _SizedOp) -> int:
    weight = op.shape("weight") if op.has("weight") else op.result
    tensor = op.shape() if op.get("transposed") else op.shape("gradient")
    return op.number("wanted") * _places(op, tensor) * prod(weight)


def _channels(op: Op, shape: _Shape) -> int:
    return shape[op.layout(len(shape)).letters["C"]]


def _places(op: Op, shape: _Shape) -> int:
    channels = op.layout(len(shape)).letters["C"]
    return prod(shape[:channels] + shape[channels + 1 :])


def _taps(op: _SizedOp) -> int:
    return int(prod(windows.kernel(op, len(op.layout(len(op.shape())).space))))


def _weight_size(op: _SizedOp) -> int:
    if op.has("weight"):
        return prod(op.shape("weight"))
    given = _channels(op, op.shape())
    if op.has("multiplier"):
        return given * op.number("multiplier") * _taps(op)
    return given // op.number("groups", 1) * op.number("channels") * _taps(op)


def _conv_without_padding(op: _SizedOp) -> int:
    data, weight, result = op.shape(), op.shape("weight"), op.result
    given, made = op.layout(len(data)), op.layout(len(result), "result_layout")
    count = len(given.space)
    meetings = map(
        _meetings,
        [data[axis] for axis in given.space],
        [result[axis] for axis in made.space],
        windows.kernel(op, count),
        *(
            windows.for_each_axis(op, it, count, 1)
            for it in ("strides", "dilations", "data_dilations")
        ),
        [before for before, _ in windows.pads(op, count)],
    )
    depth = weight[op.layout(len(weight), "weight_layout").letters["I"]]
    return result[made.letters["N"]] * result[made.letters["C"]] * depth * prod(meetings)


def _meetings(
    inputs: int, outputs: int, taps: int, stride: int, dilation: int, holes: int, padding: int
) -> int:
    """Count the pairs of an output and a tap that meet an input, and not padding or a hole."""
    if taps > _LONGEST_KERNEL:
        raise ValueError
    common = gcd(stride, holes)
    period = holes // common
    inverse = pow(stride // common, -1, period)
    total = 0
    for tap in range(taps):
        offset = tap * dilation - padding
        if offset % common == 0:
            first = max(0, -(offset // stride))
            last = min(outputs - 1, ((inputs - 1) * holes - offset) // stride)
            first += (-offset // common * inverse - first) % period
            total += max(0, (last - first) // period + 1)
    return total


def _attention(op: _SizedOp) -> int:
    """Each element of the query meets each key, and each of the result takes from each value."""
    query = op.shape()
    if not op.has("key"):  # the three are packed into one
        return 2 * prod(op.result) * (query[1] + op.cached_keys)
    key = op.shape("key")
    keys = key[1 if len(key) == 5 and len(query) == 3 else op.number("key_axis", -2)]
    made = prod(op.result) if op.has("heads") else prod(query[:-1]) * op.shape("value")[-1]
    return (prod(query) + made) * (keys + op.cached_keys)


def _attention_gradient(op: _SizedOp) -> int:
    """The scores are computed again, and then the gradients of both products."""
    return (3 * prod(op.shape()) + 2 * prod(op.shape("gradient"))) * op.shape("key")[-2]


def _self_attention(op: _SizedOp) -> int:
    """Count an attention that makes its query, key and value from one input and one weight."""
    (batch, length, width), (_, projected), result = op.shape(), op.shape("weight"), op.result
    query_width = (projected - result[-1]) // 2
    keys = length + op.cached_keys
    return batch * length * (width * projected + (query_width + result[-1]) * keys)


def _attention_layer(op: _SizedOp) -> int:
    """Count an attention with its four projections, on sequences that have the batch first."""
    query, key, value = op.shape(), op.shape("key"), op.shape("value")
    heads, depth, units = op.number("heads"), op.number("depth"), op.number("units")
    key_heads, rows = op.number("key_heads", heads), prod(query[:-1])
    keys = prod(key[axis] for axis in op.axes(len(key))) if op.has("axes") else prod(key[1:-1])
    gate = units if op.get("gates") else 0
    projections = prod(query) * heads * (depth + gate) + key_heads * (
        prod(key) * depth + prod(value) * units
    )
    made = prod(op.integers("sizes", query[-1:]))
    return projections + rows * heads * ((depth + units) * keys + units * made)


def _recurrence(op: _SizedOp) -> int:
    """Each step of each sequence meets every element of the weight matrices once."""
    data = op.shape()
    if op.has("weights"):
        shapes = [op.whole(tensor) for tensor in op.tensors("weights")]
        return prod(data[:-1]) * sum(prod(shape) for shape in shapes if len(shape) > 1)
    depth, units, directions = (
        op.number("depth", data[-1]),
        op.number("units"),
        op.number("directions", 1),
    )
    widths = depth + units + (op.number("layers", 1) - 1) * (directions + 1) * units
    return prod(data) // depth * directions * op.number("gates") * units * widths


_FORMULAS: dict[Kind, Callable[[_SizedOp], int | Arithmetic]] = {
    **dict.fromkeys((Kind.MATMUL, Kind.LINEAR), _matmul),
    **dict.fromkeys((Kind.LSTM, Kind.GRU, Kind.RNN), _recurrence),
    Kind.RNN_GRADIENT: lambda op: 2 * _recurrence(op),  # for the data, and for the weights
    Kind.GROUPED_MATMUL: _grouped_matmul,
    Kind.EINSUM: _einsum,
    Kind.CONV: _conv,
    Kind.CONV_TRANSPOSE: _conv_transpose,
    Kind.SEPARABLE_CONV: _separable_conv,
    Kind.CONV_LSTM: _conv_lstm,
    Kind.CONV_GRADIENT: _conv_gradient,
    Kind.ATTENTION: _attention,
    Kind.ATTENTION_GRADIENT: _attention_gradient,
    Kind.SELF_ATTENTION: _self_attention,
    Kind.ATTENTION_LAYER: _attention_layer,
}

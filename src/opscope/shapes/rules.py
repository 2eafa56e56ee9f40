"""The results that each kind of op gives for its operands."""

import re
from collections.abc import Callable, Iterator, Sequence
from math import prod

from msgspec.structs import replace

from opscope.ir.kinds import Category, Kind
from opscope.ir.meaning import NO_SHAPES, Meaning
from opscope.ir.op import MISFITS, UNKNOWN, Op, Shape, Tensor
from opscope.shapes import elements, movements, products, windows
from opscope.shapes.broadcasting import broadcast
from opscope.shapes.formulas import Size

Rule = Callable[[Op], list[Tensor]]
"""Returns the first results. A dtype of None is that of `data`, and an empty one is unknown."""


_ITEM = re.compile(r"(\w+)\[(-?\d*)(:)?(-?\d*)\]|rank\((\w+)\)")


def results(meaning: Meaning, operands: Sequence[Tensor], stated: Sequence[Tensor]) -> list[Tensor]:
    """Return what follows for an op's first results. None do if its operands do not fit it."""
    if meaning.unknown or meaning.gives == NO_SHAPES or (meaning.is_broad and not meaning.gives):
        return []
    op = Op(meaning, operands, stated)
    try:
        if op.has("lifted"):
            op.operands = [_lifted(tensor, op.get("lifted")) for tensor in operands]
        found = _over_time(op, meaning) if op.has("over_time") else _applied(op, meaning)
        if op.has("fewest_axes"):
            found = [_with_rank(tensor, op.get("fewest_axes")) for tensor in found]
        usual = op.result_dtype(default=op.tensor().dtype if op.has("data") else None)
    except MISFITS:
        return []
    found = [
        Tensor((usual if it.dtype is None else it.dtype) or None, it.shape, it.data, it.items)
        for it in found
    ]
    return [Tensor(items=tuple(found))] if op.has("tupled") and len(stated) == 1 else found


def joined(a: Tensor, b: Tensor) -> Tensor:
    """Return what holds for a value that may be either of two."""
    if a is b:
        return a
    shape = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple([x if x == y else UNKNOWN for x, y in zip(a.shape, b.shape, strict=True)])
    data = a.data if a.data == b.data and a.shape == b.shape else None
    return Tensor(a.dtype if a.dtype == b.dtype else None, shape, data)


def _applied(op: Op, meaning: Meaning) -> list[Tensor]:
    if meaning.gives.endswith("..."):
        start = _spelled(op, meaning.gives.removesuffix("...")).shape or ()
        return [_continued(start, stated) for stated in op.results]
    if meaning.gives:
        return [_spelled(op, template) for template in meaning.gives.split(",")]
    rule = _RULES.get(op.kind) or _BY_CATEGORY.get(op.kind.category)
    return rule(op) if rule else []


def _spelled(op: Op, template: str) -> Tensor:
    """Return the tensor that a part of `Meaning.gives` spells, such as `int64: data[:-1] 2 ?`.

    Its words are numbers, `?`, sizes of an operand, `rank(data)`, the `places` of its window,
    a term for its elements, and products of those. With a last `...`, every result starts so,
    and the rest is left to the file.
    """
    dtype, _, words = template.rpartition(": ")
    try:
        shape = tuple([it for word in words.split() for it in _sizes(op, word)])
    except MISFITS:
        return Tensor(dtype.strip() or None)
    return Tensor(dtype.strip() or None, shape)


def _continued(start: Shape, stated: Tensor) -> Tensor:
    rank = len(stated.shape or ())
    return Tensor("", (*start, *[UNKNOWN] * rank)[:rank] if rank else None)


def _sizes(op: Op, word: str) -> Shape:
    if word == "?" or word.isdecimal():
        return (UNKNOWN if word == "?" else int(word),)
    if word == "places":
        return tuple(windows.places(op))
    if "*" in word:
        return (prod(size for factor in word.split("*") for size in _sizes(op, factor)),)
    if not (item := _ITEM.fullmatch(word)):
        return op.sizes(word)
    term, start, colon, end, ranked = item.groups()
    if ranked:
        return (len(op.shape(ranked)),)
    bounds = (int(bound) if bound else None for bound in (start, end))
    return op.shape(term)[slice(*bounds)] if colon else (op.shape(term)[int(start)],)


def _lifted(tensor: Tensor, rank: int) -> Tensor:
    """Return a vector as an image of one pixel, and a matrix as a sequence of those."""
    match tensor.shape:
        case (size,):
            shape: Shape = size, 1, 1
        case (steps, size):
            shape = steps, 1, size, 1, 1
        case tuple(shape) if shape:
            pass
        case _:
            return tensor
    return Tensor(tensor.dtype, (1,) * (rank - len(shape)) + shape)


def _with_rank(tensor: Tensor, rank: int) -> Tensor:
    shape = tensor.shape
    return tensor if shape is None else replace(tensor, shape=shape + (1,) * (rank - len(shape)))


def _over_time(op: Op, meaning: Meaning) -> list[Tensor]:
    batch, steps, *rest = op.shape()
    shape = _applied(op.with_data((batch, *rest)), meaning)[0].shape
    return [Tensor(None, shape and (batch, steps, *shape[1:]))]


def _unchanged(op: Op) -> list[Tensor]:
    return [Tensor(None, op.tensor().shape)]


def _elementwise(op: Op) -> list[Tensor]:
    if op.get("axes", -1) != -1 and not op.lines_up_at_the_end():
        return _unchanged(op)
    operands = [*op.tensors("condition"), *op.tensors(), *op.tensors("other")]
    dtypes = {it.dtype for it in operands[op.has("condition") :] if it.dtype or not it.data}
    dtype = op.results[0].dtype or op.get("dtype") or (dtypes.pop() if len(dtypes) == 1 else "")
    if any(tensor.shape is None for tensor in operands):
        return [Tensor(dtype)]
    shape = broadcast(tensor.shape for tensor in operands)
    is_followed = any(tensor.data for tensor in operands) and not op.has("scale")
    return [
        Tensor(dtype, shape, elements.computed(op, operands, shape, dtype) if is_followed else None)
    ]


def _reduced(op: Op) -> list[Tensor]:
    sizes = op.shape()
    axes = [axis + len(sizes) for axis in op.axes_from_end()]

    def kept() -> Iterator[Size]:
        for axis, size in enumerate(sizes):
            if axis not in axes:
                yield size
            elif op.get("keepdims"):
                yield 1

    shape = tuple(kept())
    return [Tensor(None, shape, elements.reduced(op) if len(axes) == len(sizes) else None)]


def _top_k(op: Op) -> list[Tensor]:
    sizes = op.shape()
    shape = windows.with_sizes(sizes, {op.axes(len(sizes))[0]: op.sizes("sizes")[0]})
    return [Tensor(None, shape), Tensor("int64", shape)]


def _merged(op: Op) -> list[Tensor]:
    first, *others = op.tensors()
    for other in others:
        first = joined(first, other)
    return [first, Tensor("int32", ())]


def _item(op: Op) -> list[Tensor]:
    (index,) = op.integers("index")
    found = (op.tensor().items or ())[index]
    return [Tensor(found.dtype or "", found.shape, found.data)]


_BY_CATEGORY: dict[Category | None, Rule] = {
    "activation": _unchanged,
    "normalization": _unchanged,
    "quantization": _unchanged,
    "elementwise": _elementwise,
    "reduction": _reduced,
}
_RULES: dict[Kind, Rule] = {
    **dict.fromkeys((Kind.MATMUL, Kind.LINEAR), products.matmul),
    Kind.EINSUM: products.einsum,
    Kind.ATTENTION: products.attention,
    **dict.fromkeys((Kind.CONV, Kind.CONV_TRANSPOSE, Kind.SEPARABLE_CONV), windows.conv),
    Kind.CONV_LSTM: windows.conv_lstm,
    Kind.STFT: windows.spectrogram,
    Kind.SELF_ATTENTION: products.self_attention,
    Kind.ATTENTION_LAYER: products.attention_layer,
    **dict.fromkeys((Kind.POOL, Kind.AVERAGE_POOL, Kind.MAX_POOL), windows.pool),
    Kind.REDUCE_WINDOW: windows.pool,
    Kind.RESIZE: windows.resize,
    **dict.fromkeys((Kind.DEPTH_TO_SPACE, Kind.SPACE_TO_DEPTH), windows.between_depth_and_space),
    **dict.fromkeys((Kind.BATCH_TO_SPACE, Kind.SPACE_TO_BATCH), windows.between_batch_and_space),
    **dict.fromkeys((Kind.CUMSUM, Kind.SORT, Kind.SCATTER, Kind.TRIANGLE), _unchanged),
    **dict.fromkeys((Kind.DROPOUT, Kind.TRANSFER), _unchanged),
    **dict.fromkeys((Kind.IDENTITY, Kind.COPY, Kind.CONSTANT), movements.identity),
    **dict.fromkeys((Kind.GATHER, Kind.EMBEDDING), movements.gather),
    Kind.TOP_K: _top_k,
    Kind.CAST: movements.cast,
    Kind.SHAPE: movements.shape,
    Kind.FILL: movements.fill,
    Kind.RANGE: movements.arange,
    Kind.RESHAPE: movements.reshape,
    Kind.TRANSPOSE: movements.transpose,
    Kind.BROADCAST: movements.stretch,
    Kind.TILE: movements.tile,
    Kind.CONCAT: movements.concat,
    Kind.STACK: movements.stack,
    Kind.SPLIT: movements.split,
    Kind.SLICE: movements.cut,
    Kind.ONE_HOT: movements.one_hot,
    Kind.PAD: movements.pad,
    Kind.TUPLE: lambda op: [Tensor("", items=tuple(op.tensors()))],
    Kind.TUPLE_ITEM: _item,
    Kind.SWITCH: lambda op: [op.tensor()] * 2,
    Kind.MERGE: _merged,
}

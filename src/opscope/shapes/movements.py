"""The shapes, and the elements of small tensors, that ops give which only move elements."""

from math import prod

from opscope.ir.op import UNKNOWN, Op, Range, Shape, Tensor, UnknownError, contents, if_known
from opscope.shapes import elements
from opscope.shapes.broadcasting import agreed, broadcast
from opscope.shapes.elements import is_small
from opscope.shapes.formulas import Size, ceiling, is_at_least, maximum, minimum
from opscope.shapes.windows import with_sizes


def identity(op: Op) -> list[Tensor]:
    argument = op.arguments["data"]
    return op.tensors() if type(argument) is tuple else [op.tensor()]


def cast(op: Op) -> list[Tensor]:
    tensor = op.tensor()
    dtype = op.results[0].dtype or op.result_dtype(default=None)
    data = tensor.data and tuple([elements.converted(it, dtype) for it in tensor.data])
    return [Tensor(dtype or "", tensor.shape, data)]


def shape(op: Op) -> list[Tensor]:
    sizes, dtype = op.tensor().shape, op.results[0].dtype or op.get("dtype", "int64")
    if op.has("of") or op.has("index"):
        if sizes is None:
            return [Tensor(dtype, ())]
        (index,) = op.integers("index", (0,))
        whole = {"rank": len(sizes), "all": prod(sizes)}
        return [Tensor(dtype, (), (whole[op.get("of")] if op.has("of") else sizes[index],))]
    if sizes is None:
        return [Tensor(dtype, (UNKNOWN,))]
    (start,), (end,) = op.integers("start", (0,)), op.integers("end", (len(sizes),))
    return [Tensor(dtype, (len(sizes[start:end]),), sizes[start:end])]


def fill(op: Op) -> list[Tensor]:
    sizes = op.sizes("shape") if op.has("shape") else op.shape()
    value = op.tensor("value") if op.has("value") else Tensor()
    data = value.data and value.data[:1] * prod(sizes) if is_small(sizes) else None
    return [Tensor(value.dtype, sizes, data)]


def arange(op: Op) -> list[Tensor]:
    dtype = op.tensor("end").dtype
    bounds = [op.elements(*it)[0] for it in (("start", (0,)), ("end", None), ("step", (1,)))]
    if float in map(type, bounds) and all(isinstance(it, int | float) for it in bounds):
        return [Tensor(dtype, (max(0, -int((bounds[0] - bounds[1]) // bounds[2])),))]
    (start,), (end,), (step,) = op.sizes("start", (0,)), op.sizes("end"), op.sizes("step", (1,))
    if type(step) is not int:
        return [Tensor(dtype, (UNKNOWN,))]
    length = maximum(0, ceiling(end - start if step > 0 else start - end, abs(step)))
    data = tuple([start + at * step for at in range(length)]) if is_small((length,)) else None
    return [Tensor(dtype, (length,), data)]


def reshape(op: Op) -> list[Tensor]:
    tensor = op.tensor()
    sizes = if_known(lambda: _target(op, op.sizes("shape")) if op.has("shape") else _regrouped(op))
    if (stated := op.results[0].shape) is not None and (sizes is None or UNKNOWN in sizes):
        known = sizes if sizes is not None and len(sizes) == len(stated) else stated
        sizes = _target(
            op, tuple([b if a is UNKNOWN else a for a, b in zip(known, stated, strict=True)])
        )
    return [Tensor(None, sizes, tensor.data)]


def _target(op: Op, wanted: Shape) -> Shape:
    given, sizes = op.tensor().shape, list(wanted)
    for axis, size in enumerate(sizes):
        if size == 0 and op.get("copies_zero"):
            sizes[axis] = UNKNOWN if given is None else given[axis]
    open_axes = [axis for axis, size in enumerate(sizes) if size == -1 or size is UNKNOWN]
    others = prod(size for axis, size in enumerate(sizes) if axis not in open_axes)
    is_settled = given is not None and len(open_axes) == 1 and others != 0
    for axis in open_axes:
        sizes[axis] = prod(given or ()) // others if is_settled else UNKNOWN
    return tuple(sizes)


def _regrouped(op: Op) -> Shape:
    if op.has("shape_of"):
        return op.shape("shape_of")
    sizes = op.shape()
    rank = len(sizes)
    if op.has("adds"):
        return _with_axes(sizes, op.integers("adds"))
    if op.has("folds_at"):
        (axis,) = op.integers("folds_at")
        return prod(sizes[:axis]), prod(sizes[axis:])
    if op.has("merges"):
        first, last = op.axes(rank, "merges")
        return *sizes[:first], prod(sizes[first : last + 1]), *sizes[last + 1 :]
    dropped = op.axes(rank, "drops") if op.has("drops") else ()
    if op.get("squeezes") == "where single" or (op.has("squeezes") and not dropped):
        if any(type(sizes[axis]) is not int for axis in dropped or range(rank)):
            raise UnknownError
        dropped = tuple([axis for axis in dropped or range(rank) if sizes[axis] == 1])
    elif not dropped:
        raise UnknownError
    return _without_axes(sizes, dropped)


def transpose(op: Op) -> list[Tensor]:
    tensor, order = op.tensor(), op.order()
    sizes = (UNKNOWN,) * len(order) if tensor.shape is None else tensor.shape
    if sorted(order) != list(range(len(sizes))):
        raise ValueError
    data = elements.picked(tensor, list(map(range, sizes)), order) if _is_followed(tensor) else None
    return [Tensor(None, tuple([sizes[axis] for axis in order]), data)]


def stretch(op: Op) -> list[Tensor]:
    tensor, target = op.tensor(), op.sizes("shape")
    if op.has("axes"):
        return [Tensor(None, target)]
    sizes = broadcast([tensor.shape, tuple([1 if size == -1 else size for size in target])])
    is_followed = tensor.data and is_small(sizes)
    return [Tensor(None, sizes, elements.stretched(tensor, sizes) if is_followed else None)]


def tile(op: Op) -> list[Tensor]:
    tensor, sizes, repeats = op.tensor(), op.shape(), op.sizes("repeats")
    rank = max(len(sizes), len(repeats))
    own, repeats = ((1,) * (rank - len(it)) + it for it in (sizes, repeats))
    made = tuple([size * times for size, times in zip(own, repeats, strict=True)])
    is_followed = rank == 1 and _is_followed(tensor) and is_small(made)
    return [Tensor(None, made, contents(tensor) * repeats[0] if is_followed else None)]


def concat(op: Op) -> list[Tensor]:
    tensors = op.tensors()
    return [_joined(op, [it for it in tensors if it.shape != (0,)] or tensors)]


def stack(op: Op) -> list[Tensor]:
    axes = op.integers("axes")
    tensors = [
        it if it.shape is None else Tensor(it.dtype, _with_axes(it.shape, axes), it.data)
        for it in op.tensors()
    ]
    return [_joined(op, tensors)]


def _joined(op: Op, tensors: list[Tensor]) -> Tensor:
    shapes = [tensor.shape for tensor in tensors if tensor.shape is not None]
    (axis,) = op.axes(len(shapes[0]))
    sizes = list(shapes[0])
    for shape in shapes[1:]:
        pairs = enumerate(zip(sizes, shape, strict=True))
        sizes = [a + b if at == axis else agreed(a, b) for at, (a, b) in pairs]
    if len(shapes) < len(tensors):
        sizes[axis] = UNKNOWN
    is_followed = is_small(tuple(sizes)) and any(tensor.data for tensor in tensors)
    data = elements.joined(tensors, prod(sizes[:axis])) if is_followed else None
    return Tensor(tensors[0].dtype, tuple(sizes), data)


def split(op: Op) -> list[Tensor]:
    if (items := (tensor := op.tensor()).items) is not None:
        return list(items)
    sizes, count = op.shape(), op.get("count", len(op.results))
    (axis,) = op.axes(len(sizes))
    whole, drops = sizes[axis], bool(op.get("drops"))
    lengths = list(op.sizes("sizes", ()))
    if op.has("length") or drops:
        (length,) = op.sizes("length", (1,))
        count = ceiling(whole, length) if op.get("tupled") else count
        if not is_small((count,)) and op.get("tupled"):
            raise UnknownError
        lengths = [length] * (count - 1) + [1 if drops else whole - length * (count - 1)]
    elif not lengths:
        if not is_small((count,)) if op.has("count") else op.get("tupled"):
            raise UnknownError
        length = ceiling(whole, count)
        lengths = [length] * (count - 1) + [whole - length * (count - 1)]
    lengths = [whole - sum(lengths) - 1 if length == -1 else length for length in lengths]
    found, start = [], 0
    for length in lengths:
        part = _taken(tensor, {axis: (start, length, 1)})
        found.append(
            Tensor(None, _without_axes(part.shape or (), [axis] if drops else []), part.data)
        )
        start += length
    return found


def cut(op: Op) -> list[Tensor]:
    tensor, sizes, (ranges, dropped, added) = op.tensor(), op.shape(), op.cut()
    axes = range(len(sizes))
    taken = {axes[axis]: _span(sizes[axis], part) for axis, part in ranges.items()}
    if op.has("sizes"):  # such a slice never reaches past the end
        for axis, size in zip(list(taken), op.sizes("sizes"), strict=True):
            taken[axis] = taken[axis] if size == -1 else (taken[axis][0], size, 1)
    part = _taken(tensor, taken)
    kept = _without_axes(part.shape or (), [axes[axis] for axis in dropped])
    return [Tensor(None, _with_axes(kept, added), part.data)]


def _span(size: Size, part: Range) -> tuple[Size, Size, int]:
    """Return the first index that a range takes, how many it takes, and its step."""
    step = part.step
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: Size, default: Size) -> Size:
        if given is None:
            return default
        if type(given) is int and abs(given) >= 2**31 - 1:
            return high if given > 0 else low
        if is_at_least(given, 0):
            return minimum(given, high)
        return maximum(size + given, low) if is_at_least(-1, given) else UNKNOWN

    start, end = (
        (bound(part.start, low), bound(part.end, high))
        if step > 0
        else (bound(part.start, high), bound(part.end, low))
    )
    return start, maximum(0, ceiling(end - start if step > 0 else start - end, abs(step))), step


def _taken(tensor: Tensor, spans: dict[int, tuple[Size, Size, int]]) -> Tensor:
    given = tensor.shape or ()
    sizes = with_sizes(given, {axis: length for axis, (_, length, _) in spans.items()})
    starts = [start for start, _, _ in spans.values()]
    if not (_is_followed(tensor) and is_small(sizes) and all(type(it) is int for it in starts)):
        return Tensor(None, sizes)
    indices = list(map(range, given))
    for axis, (start, length, step) in spans.items():
        indices[axis] = range(start, start + length * step, step)
    return Tensor(None, sizes, elements.picked(tensor, indices))


def gather(op: Op) -> list[Tensor]:
    tensor, table, indices = op.tensor(), op.shape(), op.shape("indices")
    (batch,) = op.integers("batch_rank", (0,))
    if op.get("by_coordinates"):
        if type(indices[-1]) is not int:
            raise UnknownError
        return [Tensor(None, (*indices[:-1], *table[batch + indices[-1] :]))]
    (axis,) = op.axes(len(table)) if op.has("axes") else (batch,)
    sizes, data = (*table[:axis], *indices[batch:], *table[axis + 1 :]), None
    chosen = op.tensor("indices").data
    if (
        _is_followed(tensor)
        and is_small(sizes)
        and not batch
        and {*map(type, chosen or "?")} == {int}
    ):
        ranges = [range(size) for size in table]
        data = elements.picked(
            tensor, [*ranges[:axis], op.integers("indices"), *ranges[axis + 1 :]]
        )
    return [Tensor(None, sizes, data)]


def one_hot(op: Op) -> list[Tensor]:
    sizes = list(op.shape())
    (axis,) = op.axes(len(sizes) + 1)
    sizes.insert(axis, op.sizes("depth")[0])
    return [Tensor("", tuple(sizes))]


def pad(op: Op) -> list[Tensor]:
    sizes, pads, order = op.shape(), op.sizes("pads"), op.get("pad_order")
    count = len(pads) // 2
    pairs = (pads[::2], pads[1::2]) if order else (pads[:count], pads[count:])
    axes = op.axes(len(sizes)) if op.has("axes") else range(len(sizes))
    if order == "pairs from the last axis":
        axes = axes[::-1][:count]
    grown = {axis: sizes[axis] + a + b for axis, a, b in zip(axes, *pairs, strict=True)}
    return [Tensor(None, with_sizes(sizes, grown))]


def _is_followed(tensor: Tensor) -> bool:
    return bool(tensor.data) and is_small(tensor.shape)


def _with_axes(shape: Shape, axes: tuple[int, ...]) -> Shape:
    """Return a shape with sizes of 1 at these axes of the result."""
    sizes, places = list(shape), range(len(shape) + len(axes))
    for axis in sorted(places[axis] for axis in axes):
        sizes.insert(axis, 1)
    return tuple(sizes)


def _without_axes(shape: Shape, axes: tuple[int, ...] | list[int]) -> Shape:
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])

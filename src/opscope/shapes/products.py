"""The shapes that matmuls, einsums and attention give."""

import re
from math import prod

from opscope.ir.op import UNKNOWN, Op, Shape, Tensor
from opscope.shapes.broadcasting import broadcast
from opscope.shapes.formulas import Size


def matmul(op: Op) -> list[Tensor]:
    data = op.shape()
    if op.has("batch_axes"):
        return [Tensor(None, _general(op))]
    (own,), (other,) = op.summed_axes()
    if op.has("batch_inside"):
        factors = zip(
            (data, op.shape("weight")), op.elements("batch_inside"), (own, other), strict=True
        )
        (batch, rows), (other_batch, columns) = (_batch_and_free_size(*it) for it in factors)
        return [Tensor(None, (*broadcast([batch, other_batch]), rows, columns))]
    if op.get("flattens") == "images" and (len(data) > 3 or op.has("lifted")):
        return [Tensor(None, (*data[:-3], *op.sizes("channels"), 1, 1))]
    if op.has("channels"):
        return [Tensor(None, (*data[:-1], *op.sizes("channels")))]
    weight = op.shape("weight")
    rows = (data[-3 - own],) if len(data) > 1 else ()
    columns = (weight[-3 - other],) if len(weight) > 1 else ()
    if op.get("flattens"):
        return [Tensor(None, (prod(data) // weight[other], *columns))]
    return [Tensor(None, (*broadcast([data[:-2], weight[:-2]]), *rows, *columns))]


def _batch_and_free_size(shape: Shape, is_inside: bool, summed: int) -> tuple[Shape, Size]:
    batch, first = (shape[1:-1], shape[0]) if is_inside else (shape[:-2], shape[-2])
    return batch, first if summed == -1 else shape[-1]


def _general(op: Op) -> Shape:
    """Return the axes of the batch, and then those of each factor that are not summed over."""
    data, weight = op.shape(), op.shape("weight")
    batch = op.axes(len(data), "batch_axes")
    shape = [data[axis] for axis in batch]
    batches = batch, op.axes(len(weight), "weight_batch_axes")
    for factor, summed, shared in zip((data, weight), op.summed_axes(), batches, strict=True):
        rank = len(factor)
        shape += [factor[at] for at in range(rank) if at not in shared and at - rank not in summed]
    return tuple(shape)


def einsum_terms(op: Op) -> tuple[list[dict[str, Size]], list[str]]:
    """Return the sizes of each operand of an einsum by their labels, and the result's labels.

    The axes of `...` are labelled `.1`, `.0`. A weight that is not given has the sizes that fit.
    """
    given, arrow, output = str(op.get("equation")).replace(" ", "").partition("->")
    tensors, spelled = op.tensors(), given.split(",")
    terms = []
    for term, tensor in zip(spelled, tensors, strict=not op.has("sizes")):
        if tensor.shape is None:
            raise LookupError
        terms.append(dict(zip(_labels(term, len(tensor.shape)), tensor.shape, strict=True)))
    spread = max(sum(label.startswith(".") for label in term) for term in terms)
    if not arrow:
        output = "..." + "".join(
            sorted(it for it in given if it.isalpha() and given.count(it) == 1)
        )
    result = _labels(output, len(output.replace("...", "")) + spread)
    if len(terms) < len(spelled):
        stated = op.sizes("sizes")
        sizes = dict(zip(result[::-1], stated[::-1], strict=False)) | terms[0]
        terms.append({label: sizes.get(label, UNKNOWN) for label in spelled[1]})
    return terms, result


def einsum(op: Op) -> list[Tensor]:
    terms, result = einsum_terms(op)
    sizes = (broadcast([(term[label],) for term in terms if label in term]) for label in result)
    return [Tensor(None, tuple([size for (size,) in sizes]))]


def _labels(term: str, rank: int) -> list[str]:
    before, dots, after = re.split(r"(\.\.\.|$)", term, maxsplit=1)
    spread = rank - len(before) - len(after) if dots else 0
    return [*before, *(f".{axis}" for axis in reversed(range(spread))), *after]


def attention(op: Op) -> list[Tensor]:
    """Return the result, and then the cached keys and values with the new ones after them."""
    query = op.shape()
    heads = op.sizes("heads", (1,))[0]
    key_heads = op.sizes("key_heads", (heads,))[0]
    if not op.has("key"):  # the three are packed into one
        (heads,) = op.sizes("heads")
        width = query[-1] // (heads + 2 * key_heads) if len(query) == 3 else query[-1]
        return [Tensor(None, (*query[:2], heads * width))]
    key, value = op.shape("key"), op.shape("value")
    if len(query) != 3 or not op.has("heads"):
        result = (*query[:-1], value[-1])
        return [Tensor(None, result), *_caches(op, key, value)]
    if len(value) == 3:
        key, value = ((it[0], key_heads, it[1], it[2] // key_heads) for it in (key, value))
    return [Tensor(None, (*query[:2], heads * value[-1])), *_caches(op, key, value)]


def self_attention(op: Op) -> list[Tensor]:
    width = op.sizes("widths")[-1] if op.has("widths") else op.shape("weight")[-1] // 3
    return [Tensor(None, (*op.shape()[:-1], width))]


def attention_layer(op: Op) -> list[Tensor]:
    query, key = op.shape(), op.shape("key")
    result = Tensor(None, (*query[:-1], *op.sizes("sizes", query[-1:])))
    scores = Tensor(None, (query[0], *op.sizes("heads"), query[1], key[1]))
    return [result, scores] if len(query) == 3 else [result]


def _caches(op: Op, key: Shape, value: Shape) -> list[Tensor]:
    if not op.has("past_key") or op.tensor("past_key").shape is None:
        return []
    length = op.shape("past_key")[-2] + key[-2]
    return [Tensor(None, (*new[:-2], length, new[-1])) for new in (key, value)]

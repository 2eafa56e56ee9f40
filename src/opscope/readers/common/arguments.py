"""An op's arguments by what they mean, under any of the names that frameworks give them."""

import re
from typing import NamedTuple

from opscope.ir import Model, Node, TensorType

_AXES = ("axes", "axis", "dim", "dims", "dimensions", "dimension", "split_dim", "reduction_indices")
_PERMUTATION = ("perm", "permutation", "dims", "dimensions", "axis", "input_perm")
_PLACEMENT = ("broadcast_dimensions", "dimensions")
_SCALAR = ("other", "exponent", "factor", "y", "b", "#1")
_TRANSPOSES_RHS = ("transB", "trans_y", "transpose_Y", "transpose_y", "transpose_b", "adj_y")
_TRANSPOSES_LHS = ("transA", "trans_x", "transpose_X", "transpose_x", "transpose_a", "adj_x")
_PLAIN = {"alpha": 1, "beta": 1, "rounding_mode": None, "fused_activation_function": "NONE"}
_PLAIN |= {"noop_with_empty_axes": 0, "reduce_all": False}
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_RANGE = re.compile(r"(\d+):(\d+)(?::(\d+))?")
_NO_END = 2**31 - 1
_INTEGERS = frozenset({int})


class Range(NamedTuple):
    """The elements that a slice takes along one axis. An end of None is the axis's own."""

    start: int
    end: int | None
    step: int


def shape_of(model: Model, value: int | None) -> tuple[int | str | None, ...] | None:
    type = None if value is None else model.values[value].type
    return type.shape if isinstance(type, TensorType) else None


def integers(
    model: Model, node: Node, names: tuple[str, ...], position: int | None = None
) -> tuple[int, ...] | None:
    """Return the integers in a setting or constant operand of these names, or at this position."""
    settings, roles = model.settings_of(node), node.roles
    stated = next(filter(settings.__contains__, names), None)
    found = None if stated is None else settings[stated]
    for at, id in enumerate(node.operands):
        is_named = at < len(roles) and roles[at] in names
        if id is not None and (is_named or (at == position and found is None)):
            found = model.values[id].data
    items = found if isinstance(found, tuple) else (found,)
    return items if _INTEGERS.issuperset(map(type, items)) else None


def axes(model: Model, node: Node) -> tuple[int, ...] | None:
    """Return the axes along which the op works, counted from the end where the rank is known."""
    kind = model.traits_of(node).kind
    tensors = joined(model, node) if kind == "concat" else node.operands
    is_second = kind.startswith("reduce_") or kind == "softmax" or tensors != node.operands
    found = integers(model, node, _AXES, position=1 if is_second else None)
    if kind == "softmax" and len(node.operands) < 2 and node.attributes.keys().isdisjoint(_AXES):
        return (-1,)
    if found and max(found) >= 0:
        rank = len(next(filter(None, (shape_of(model, id) for id in tensors)), ()))
        found = tuple([axis - rank if axis >= 0 else axis for axis in found])
    return tuple(sorted(found)) if found else None


def joined(model: Model, node: Node) -> tuple[int | None, ...]:
    """Return the tensors that a concat joins, also where they come to it as one tuple."""
    first = node.operands[0] if node.operands else None
    producer = None if first is None else model.values[first].producer
    if producer is not None and model.traits_of(model.nodes[producer]).kind == "tuple":
        return model.nodes[producer].operands
    return node.operands


def factors(model: Model, node: Node) -> tuple[int | None, ...]:
    """Return a matmul's operands, without the flags that say which of them to transpose."""
    return node.operands[:2] if _transpose_flags(model, node) else node.operands


def _transpose_flags(model: Model, node: Node) -> tuple[bool, bool] | None:
    if len(node.operands) != 4:
        return None
    match [id is not None and model.values[id].data for id in node.operands[2:]]:
        case [(bool(lhs),), (bool(rhs),)]:
            return lhs, rhs
    return None


def permutation(model: Model, node: Node) -> tuple[int, ...] | None:
    if found := integers(model, node, _PERMUTATION, position=1):
        return tuple([axis % len(found) for axis in found])
    rank = len(shape_of(model, node.operands[0]) or ())
    swapped = [integers(model, node, (name,)) for name in ("dim0", "dim1")]
    if not (rank and swapped[0] and swapped[1]):
        return None
    a, b = swapped[0][0] % rank, swapped[1][0] % rank
    return tuple({a: b, b: a}.get(axis, axis) for axis in range(rank))


def placement(model: Model, node: Node) -> tuple[int, ...] | None:
    """Return the axes of a broadcast's result on which those of its operand land, if it says."""
    return integers(model, node, _PLACEMENT)


def scalar_operand(model: Model, node: Node) -> float | None:
    """Return the second operand of a binary op, if a number is given as an attribute for it."""
    found = next((node.attributes[name] for name in _SCALAR if name in node.attributes), None)
    return found if type(found) in (int, float) else None


def scale_and_bias(model: Model, node: Node) -> tuple[float, float] | None:
    """Return `a` and `b` for an op that computes `a * x + b` from settings of its own."""
    settings = model.settings_of(node)
    given = (model.values[id].data for id in node.operands[1:] if id is not None)
    scale = next((data and data[0] for data in given), settings.get("scale"))
    if "bias_after_scale" not in settings or not isinstance(scale, int | float):
        return None
    bias = settings.get("bias", 0)
    return scale, bias if settings["bias_after_scale"] else scale * bias


def is_plain(model: Model, node: Node) -> bool:
    """Return whether no setting makes the op do more than its kind says, as a fused ReLU does."""
    stated = node.attributes
    return not stated or all(value == _PLAIN.get(name, value) for name, value in stated.items())


def reduction(model: Model, node: Node) -> str:
    """Return the kind of a reduction, also where its body says that."""
    traits = model.traits_of(node)
    if not traits.body_summary:
        return traits.kind
    applied = str(node.attributes.get(traits.body_summary))
    return {"add": "reduce_sum", "maximum": "reduce_max"}.get(applied, traits.kind)


def contracted_axes(model: Model, node: Node) -> tuple[int, int] | None:
    """Return the one axis of each factor that a matmul sums over, counted from the end."""
    settings = model.settings_of(node)
    if not settings and len(node.operands) <= 2:
        return -1, -2
    stated = [settings.get(f"{side}_contracting_dims") for side in ("lhs", "rhs")]
    if text := settings.get("contracting_dims"):
        stated = [tuple(map(int, re.findall(r"\d+", part))) for part in str(text).split("x")]
    if stated == [None, None]:
        named = (any(map(settings.get, names)) for names in (_TRANSPOSES_LHS, _TRANSPOSES_RHS))
        turns_lhs, turns_rhs = _transpose_flags(model, node) or named
        return -2 if turns_lhs else -1, -1 if turns_rhs else -2
    match stated, [shape_of(model, id) for id in node.operands]:
        case [(int(a),), (int(b),)], [tuple(lhs), tuple(rhs)]:
            return a - len(lhs), b - len(rhs)
    return None


def ranges(model: Model, node: Node) -> dict[int, Range] | None:
    """Return what a slice with constant bounds takes, by axis as the file gives that."""
    settings = model.settings_of(node)
    if "slice" in settings:
        found = _RANGE.findall(str(settings["slice"]))
        listed = [Range(int(start), int(end), int(step or 1)) for start, end, step in found]
        return _without_whole_axes(model, node, dict(enumerate(listed))) if listed else None
    begin_mask, end_mask, *other_masks = [
        (integers(model, node, (name,)) or (0,))[0] if name in settings or name in node.roles else 0
        for name in _MASKS
    ]
    if any(other_masks) or settings.get("decrease_axis") or settings.get("offset"):
        return None
    if any(id is not None and model.values[id].data is None for id in node.operands[1:]):
        return None
    starts = integers(model, node, ("starts", "start", "begin"))
    ends = integers(model, node, ("ends", "end"))
    roles = {node.role(at) for at, id in enumerate(node.operands) if id is not None}
    if "step" in settings:  # a bound that is not given is the axis's own
        starts = starts or (None if "start" in roles else (0,))
        ends = ends or (None if "end" in roles else (_NO_END,))
    if not starts or not ends:
        return None
    steps = integers(model, node, ("steps", "step", "strides"))
    along = integers(model, node, ("axes", "dim"))
    if steps and min(steps) < 0 and begin_mask:
        return None  # backwards, a start that is left out is not 0
    taken = {
        axis: Range(
            0 if begin_mask >> axis % 32 & 1 else start,
            None if end >= _NO_END or end_mask >> axis % 32 & 1 else end,
            step,
        )
        for axis, start, end, step in zip(
            along or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=False
        )
    }
    return _without_whole_axes(model, node, taken)


def _without_whole_axes(model: Model, node: Node, taken: dict[int, Range]) -> dict[int, Range]:
    shape = shape_of(model, node.operands[0]) or ()

    def is_whole(axis: int, part: Range) -> bool:
        size = shape[axis] if -len(shape) <= axis < len(shape) else None
        return part.start == 0 and part.step == 1 and part.end in (None, size)

    return {axis: part for axis, part in taken.items() if not is_whole(axis, part)}


def picked_item(model: Model, node: Node) -> int | None:
    """Return the index of the item that an op takes from a tuple or a list."""
    found = integers(model, node, ("index", "position", "b", "#1"), position=1)
    return found[0] if found else None

"""Numbers for the open sizes of a model's inputs, by the part that each size plays."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from opscope.ir import Model, TensorType, Value
from opscope.shapes.parsing import parse, symbols_in
from opscope.shapes.pinning import needed_sizes, unnamed_sizes

Role = Literal["batch", "length", "cache", "side", "channels"]
Choice = Mapping[Role, tuple[int, ...]]
"""For each role, the numbers that the sizes with that role get in turn."""

USUAL: Choice = {"batch": (1,), "length": (16,), "cache": (16,), "side": (64,), "channels": (3,)}

_CACHE = re.compile("past|cache")
_COMPANION = re.compile("mask|position|type_ids|segment")
_NO_IMAGE = re.compile("past|key|value|mask|cache")


def roles(model: Model) -> dict[str, Role]:
    """Return the role of each open size that does not follow from others."""
    found: dict[str, Role] = {}
    needed, inputs = set(needed_sizes(model)), map(model.values.__getitem__, model.main.inputs)
    for value in sorted(inputs, key=lambda it: bool(_CACHE.search(it.name))):
        for axis, text in open_axes(value).items():
            for name in [text] if text in needed else filter(needed.__contains__, symbols_in(text)):
                found.setdefault(name, _role(value, axis, name))
    return found


def chosen(model: Model, choice: Choice, fixed: Mapping[str, int]) -> dict[str, int]:
    """Return a number for each open size that is not `fixed`, and those too."""
    its_roles, turns, sizes = roles(model), Counter[Role](), dict[str, int]()
    sums = followers(model)
    for name, role in its_roles.items():
        if name not in sums:
            sizes[name] = fixed.get(name, choice[role][turns[role] % len(choice[role])])
            turns[role] += 1
    following = {name: sum(map(sizes.__getitem__, terms)) for name, terms in sums.items()}
    return sizes | following | {**fixed}


def followers(model: Model) -> dict[str, list[str]]:
    """Return the sizes that only a mask, positions or the like have, each as a sum of others."""
    its_roles = roles(model)
    inputs = [model.values[id] for id in model.main.inputs]
    leaders = [value for value in inputs if not _COMPANION.search(value.name)]
    own = {text for value in leaders for text in open_axes(value).values()}
    caches = [name for name, role in its_roles.items() if role == "cache"][:1]
    found = {}
    for value in (it for it in inputs if _COMPANION.search(it.name)):
        is_alike = (it for it in leaders if ("decoder" in it.name) == ("decoder" in value.name))
        leader = next((it for it in is_alike if not _CACHE.search(it.name)), None)
        for axis, name in open_axes(value).items():
            followed = open_axes(leader).get(axis) if leader and _rank(value) == 2 else None
            if (
                followed in its_roles
                and name in its_roles
                and name not in own
                and "encoder" not in value.name
            ):
                found[name] = [followed, *(caches if axis and "mask" in value.name else ())]
    return found


def sizes_in(value: Value, shape: tuple[int, ...]) -> Iterator[tuple[str, int]]:
    """Yield the open sizes of an input, each with its number in a tensor of this shape."""
    for axis, text in open_axes(value).items():
        yield text, shape[axis]
        if len(names := symbols_in(text)) == 1 and names != [text]:  # as in `past + 1`
            at_0, at_1 = (parse(text, {names[0]: size}.__getitem__) for size in (0, 1))
            if type(at_0) is int and at_1 - at_0 == 1 and shape[axis] >= at_0:
                yield names[0], shape[axis] - at_0


def open_axes(value: Value) -> dict[int, str]:
    shape = (value.type.shape or ()) if isinstance(value.type, TensorType) else ()
    named = {axis: dim for axis, dim in enumerate(shape) if isinstance(dim, str)}
    return dict(sorted((unnamed_sizes(value) | named).items()))


def _rank(value: Value) -> int:
    return len(getattr(value.type, "shape", None) or ())


def _role(value: Value, axis: int, name: str) -> Role:
    rank, name = _rank(value), name.lower()
    if ("batch" in name and rank > 1) or (
        axis == 0 and rank > 1 and not re.search("seq|len", name)
    ):
        return "batch"
    if "past" in name or (_CACHE.search(value.name) and "encoder" not in name):
        return "cache"
    if rank >= 4 and not _NO_IMAGE.search(value.name):
        return "channels" if "channel" in name else "side"
    return "length"

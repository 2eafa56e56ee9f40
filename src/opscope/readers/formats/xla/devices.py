"""The ways in which XLA spells groups of devices, meshes and shardings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, product
from math import prod
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.literals import attribute_text
from opscope.ir.sharding import UNNAMED_AXES, Axes, Axis, Mesh, Sharding

Groups = tuple[tuple[int, ...], ...]

_MOST_DEVICES = 1 << 18
_NUMBER = re.compile(r"\d{1,9}")
_IOTA = r"\[[\d, ]*\](?:T\([\d, ]*\))?"
_ASSIGNMENT = re.compile(rf"\[([\d, ]*)\](<={_IOTA}|[\d,]+)")
_MESH_GROUPS = re.compile(r"mesh\[(.*?)\](?:, device_ids=\((.*)\))? \{(.*)\}")
_AXIS = re.compile(r"""(["'])(.*?)\1(?:=(\d{1,9})|:\((\d{1,9})\)(\d{1,9}))?""")
_SHARDY = re.compile(r"(?:@([\w$.\-]+)|mesh<(.*?)>), \[((?:\{.*?\}(?:p\d+)?(?:, )?)*)\](.*)")
_BRACES = re.compile(r"\{(.*?)\}")


def _numbers(text: str) -> list[int]:
    return [*map(int, _NUMBER.findall(text))]


def _transposed(sizes: Sequence[int], order: Sequence[int]) -> list[int]:
    """Return the numbers from 0 in an array of these sizes, read with its axes in this order."""
    if prod(sizes) > _MOST_DEVICES or sorted(order) != [*range(len(sizes))]:
        return []
    steps = [range(0, prod(sizes[at:]), prod(sizes[at + 1 :]) or 1) for at in order]
    return [*map(sum, product(*steps))]


def _devices(text: str) -> list[int]:
    """Return the devices in `0,2,1,3`, or in `[2,2]T(1,0)`."""
    if "[" not in text:
        return _numbers(text)
    sizes, order = map(_numbers, text.partition("T")[::2])
    return _transposed(sizes, order or range(len(sizes)))


@lru_cache(maxsize=256)
def groups_in(spelled: Any) -> Groups | None:
    """Return replica groups in one order, from a list, from `[2,4]<=[8]`, or from a mesh's axes."""
    devices, size = list[int](), 0
    if isinstance(spelled, tuple) and all(type(it) is tuple for it in spelled):
        are_ids = all(type(id) is int for it in spelled for id in it)
        return tuple(sorted(filter(None, spelled))) if are_ids else None
    if found := _ASSIGNMENT.fullmatch(attribute_text(spelled)):
        devices, size = _devices(found[2]), [0, *_numbers(found[1])][-1]
    elif found := _MESH_GROUPS.fullmatch(str(spelled)):
        devices, size = _along_axes(*found.groups(""))
    groups = (tuple(devices[at : at + size]) for at in range(0, len(devices), size or 1))
    return tuple(sorted(groups)) if devices and size else None


def with_listed_groups(model: Model) -> Iterator[Node]:
    for node in (it for it in model.nodes.values() if it.attributes.get("replica_groups")):
        settings = dict(node.attributes)
        spelled = settings["replica_groups"]
        if ids := settings.pop("device_ids", None):  # the comma before them ends no attribute
            spelled = f"{spelled}, device_ids={attribute_text(ids)}"
        if groups := groups_in(spelled):
            yield replace(node, attributes=settings | {"replica_groups": groups})


def _along_axes(mesh: str, ids: str, used: str) -> tuple[list[int], int]:
    """Return a mesh's devices with the used axes last, and how many those span."""
    sizes = {name: int(size or 1) for _, name, size, *_ in _AXIS.findall(mesh)}
    parts = [
        (name, int(before or 1), int(size or sizes.get(name, 0)))
        for _, name, _, before, size in _AXIS.findall(used)
    ]
    pieces: dict[tuple[str, int], int] = {}  # by the axis and the size of what is before them
    for axis, whole in sizes.items():
        cuts = {1, whole, *(it for name, a, n in parts if name == axis for it in (a, a * n))}
        pieces |= {(axis, a): b // (a or 1) for a, b in pairwise(sorted(cuts))}
    last = [
        at
        for name, before, size in parts
        for at, (axis, start) in enumerate(pieces)
        if axis == name and before <= start < before * size
    ]
    order = [at for at in range(len(pieces)) if at not in last] + last
    places, listed = _transposed([*pieces.values()], order), _devices(ids)
    devices = [listed[it] for it in places] if len(listed) == len(places) else places
    return devices, prod(size for *_, size in parts)


def mesh_in(text: str) -> Mesh:
    """Return the mesh in `["data"=2, "model"=4], device_ids=[…]`."""
    axes, _, ids = text.partition("device_ids")
    found = tuple(Axis(name, int(size)) for _, name, size, *_ in _AXIS.findall(axes) if size)
    is_sane = prod(it.size or 0 for it in found) <= _MOST_DEVICES
    return Mesh(found, tuple(_numbers(ids))) if is_sane else Mesh()


def mesh_that_fits(groups: Iterable[Sequence[int]], count: int) -> Mesh:
    """Return the mesh with the fewest axes along which all these groups of devices lie."""
    strides = {1, count}
    for group in groups:
        offsets = sorted(it - min(group) for it in group)
        while offsets[1:] and (step := offsets[1]):
            size = next((n for n, it in enumerate(offsets) if it != n * step), len(offsets))
            strides |= {step, step * size}
            offsets = offsets[::size]
    steps = [*pairwise(sorted(strides, reverse=True))]
    if count > _MOST_DEVICES or max(strides) > count or any(not b or a % b for a, b in steps):
        return Mesh()
    axes = (Axis(name, a // b) for name, (a, b) in zip(UNNAMED_AXES, steps, strict=False))
    return Mesh(tuple(axes)) if len(steps) <= len(UNNAMED_AXES) else Mesh()


def of_shardy(text: str, meshes: Mapping[str, Mesh]) -> Sharding | None:
    """Return the sharding in `@mesh, [{"data"}, {}]`."""
    if not (found := _SHARDY.search(text)):
        return None
    mesh = mesh_in(found[2]) if found[2] else meshes.get(found[1], Mesh())
    sizes = dict(mesh.axes)

    def axes(listed: str) -> Axes:
        named = _AXIS.findall(listed)
        return tuple(Axis(name, int(n) if n else sizes.get(name)) for _, name, _, _, n in named)

    unreduced = _BRACES.search(found[4].partition("unreduced")[2])
    splits = tuple(map(axes, _BRACES.findall(found[3])))
    return Sharding(mesh, splits, axes(unreduced[1]) if unreduced else ())


class Tiling(NamedTuple):
    """HLO's own sharding, as the devices along each axis from the first device."""

    lines: list[list[int]]
    unreduced: list[int]

    def on(self, mesh: Mesh, rank: int, is_local: bool) -> Sharding:
        splits = tuple(map(mesh.spanned_by, self.lines)) or ((),) * rank
        return Sharding(mesh, splits, mesh.spanned_by(self.unreduced or [0]), is_local)


@lru_cache(maxsize=1024)
def tiling_in(text: str) -> Tiling | None:
    """Return None for a sharding that is manual, on one device, or left to the compiler."""
    if not (found := _ASSIGNMENT.search(text)):
        return Tiling([], []) if text.startswith("{replicated") else None
    sizes, devices = _numbers(found[1]), _devices(found[2])
    if not devices or len(devices) != prod(sizes):
        return None
    lines = [devices[: prod(sizes[at:]) : prod(sizes[at + 1 :])] for at in range(len(sizes))]
    last = ["replicated"] if "last_tile_dim_replicate" in text else []
    if named := _BRACES.search(text.partition("last_tile_dims=")[2]):
        last = named[1].split(", ")
    rank = len(sizes) - len(last)
    return Tiling(lines[:rank], dict(zip(last, lines[rank:], strict=False)).get("unreduced", []))

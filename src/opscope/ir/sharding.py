"""Meshes, shardings and collectives in opscope's own terms, whichever framework they are from."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from opscope.ir.types import Dim, TensorType

UNNAMED_AXES = "xyzwvu"
_MOST_DRAWN = 16


class Axis(NamedTuple):
    """An axis of a mesh, or a part of one. One without a name is only a number of shards."""

    name: str
    size: int | None

    def __str__(self) -> str:
        return self.name or str(self.size)


Axes = tuple[Axis, ...]


class Mesh(NamedTuple):
    axes: Axes = ()
    devices: tuple[int, ...] = ()
    """In row-major order. Without them, they count up from 0."""

    def __str__(self) -> str:
        return ", ".join(f"{it.name}={it.size or '?'}" for it in self.axes)

    def spanned_by(self, group: Sequence[int]) -> Axes:
        """Return the axes that these devices fill, the slowest first."""
        places = _places(self)
        if not all(map(places.__contains__, group)):
            return (Axis("", len(group)),) if group[1:] else ()
        lines = zip(self.axes, zip(*map(places.__getitem__, group), strict=True), strict=True)
        found = [
            (next(at for at, it in enumerate(line) if it != line[0]), Axis(axis.name, count))
            for axis, line in lines
            if (count := len({*line})) > 1
        ]
        axes = tuple(axis for _, axis in sorted(found, reverse=True))
        return axes if count_of(axes) == len(group) else (Axis("", len(group)),)

    def crossed_by(self, pairs: Iterable[Sequence[int]]) -> Axes:
        """Return the axes along which a source and its target differ."""
        places = _places(self)
        ends = [(places[a], places[b]) for a, b in pairs if a in places and b in places]
        return tuple(it for at, it in enumerate(self.axes) if any(a[at] != b[at] for a, b in ends))


@lru_cache(maxsize=8)
def _places(mesh: Mesh) -> dict[int, tuple[int, ...]]:
    places = product(*(range(it.size or 0) for it in mesh.axes))
    return dict(zip(mesh.devices, places, strict=False) if mesh.devices else enumerate(places))


def count_of(axes: Iterable[Axis]) -> int:
    """Return how many shards these axes make, and 0 if that is unknown."""
    return prod(it.size or 0 for it in axes)


def names_of(axes: Iterable[Axis]) -> str:
    return "·".join(map(str, axes))


class Sharding(NamedTuple):
    """How one tensor lies on a mesh."""

    mesh: Mesh
    splits: tuple[Axes, ...]
    """For each axis of the tensor, the axes of the mesh that split it."""
    partial: Axes = ()
    """The axes over which each device holds only a term of a sum."""
    is_local: bool = False
    """Whether the tensor's type has the shape on one device, and not the whole."""
    whole: tuple[int, ...] = ()
    """The whole shape, if the shards are uneven, so that it does not follow from one of them."""

    @property
    def is_replicated(self) -> bool:
        return not (self.partial or any(self.splits))

    def dims(self, shape: Sequence[Dim]) -> str:
        """Return a shape such as `8/data × 32 × 256/model`, in which each quotient is a shard."""
        if not any(self.splits):
            return TensorType(None, tuple(shape)).dims
        if len(self.whole) == len(shape):
            return self._replace(is_local=False, whole=()).dims(self.whole)
        return " × ".join(self._dim(*it) for it in zip(shape, self.splits, strict=True))

    def text(self, shape: Sequence[Dim]) -> str:
        partial = f", partial sum over {names_of(self.partial)}" if self.partial else ""
        return self.dims(shape) + partial

    def on_a_device(self, shape: Sequence[Dim]) -> str:
        """Return the shape of the largest shard."""
        counts = (1 if self.is_local else count_of(it) for it in self.splits)
        sizes = (
            size if n == 1 else -(-size // n) if n and isinstance(size, int) else None
            for size, n in zip(shape, counts, strict=True)
        )
        return TensorType(None, tuple(sizes)).dims

    def picture(self) -> list[str]:
        """Return a small mesh as rows, with the number of the shard that each device holds."""
        mesh, used = self.mesh.axes, [it for axes in self.splits for it in axes]
        if not (mesh and 0 < count_of(mesh) <= 4 * _MOST_DRAWN and {*used} <= {*mesh}):
            return []
        shards = [*product(*(range(it.size or 0) for it in used))]
        held = (tuple(at[mesh.index(it)] for it in used) for at in _places(self.mesh).values())
        cells = [str(shards.index(it)).zfill(len(str(len(shards) - 1))) for it in held]
        width = min(mesh[-1].size or 1, _MOST_DRAWN)
        return [" ".join(cells[at : at + width]) for at in range(0, len(cells), width)]

    def words(self) -> Iterator[str]:
        """Yield what a query finds it by."""
        yield from (str(it) for axes in self.splits for it in axes)
        yield "partial" if self.partial else "replicated" if self.is_replicated else "split"

    def _dim(self, size: Dim, axes: Axes) -> str:
        text, count = TensorType(None, (size,)).dims, count_of(axes)
        if not axes:
            return text
        if self.is_local:
            text = (
                str(size * count) if count and isinstance(size, int) else f"{count or '?'}·{text}"
            )
        return f"{text}/({names_of(axes)})" if axes[1:] else f"{text}/{axes[0]}"


class Exchange(NamedTuple):
    """What one op sends to other devices, and gets from them."""

    kind: str
    sent: tuple[TensorType, ...]
    received: tuple[TensorType, ...]
    group_size: int | None = None
    axes: Axes = ()
    reduction: str = ""
    axis: int | None = None
    """The tensor's axis that is gathered or scattered, if the op itself puts it there."""
    operands: tuple[int | None, ...] = ()
    """The values that it sends."""
    devices: tuple[tuple[int, ...], ...] = ()
    """In a program that all devices run: each group, or each source with its target."""
    group: str = ""
    """In a program of one rank: the name that all members have for their group."""
    ranks: tuple[int, ...] = ()
    """Those members, if they are known."""
    peer: int | None = None
    """The root or the other end, by its place among the members."""
    tag: int = 0
    blocks: bool = False
    """Whether the rank surely does nothing else until the others have come."""
    rows: tuple[tuple[int, ...], ...] = ()
    """For an uneven all-to-all, how many go to each member, and how many come from each."""

"""The placements of DTensors, and the collectives of `torch.distributed`."""

import re
from collections.abc import Iterator
from functools import cached_property

from opscope.ir import Node, TensorType, Value
from opscope.ir.sharding import UNNAMED_AXES, Axes, Axis, Exchange, Mesh, Sharding, count_of
from opscope.readers.distribution import Distribution
from opscope.readers.formats.torch import ops
from opscope.readers.formats.torch.ops.meanings import split
from opscope.readers.input.live import is_one_run

_KINDS = {
    "all_reduce": r".*all_?reduce",
    "all_gather": r".*all_?gather",
    "reduce_scatter": r".*reduce_scatter",
    "all_to_all": r".*all_?to_?all",
    "send": r"i?send",
    "recv": r"i?recv",
    "barrier": r"(monitored_)?barrier",
    "batch_p2p": r"batch_p2p",
    **{it: it for it in ("broadcast", "reduce", "gather", "scatter")},
}
_LIBRARIES = *ops.COLLECTIVES, "_dtensor", "symm_mem"
_PLACEMENT = re.compile(
    r"(?:_?(?:Strided)?S(?:hard)?\((?:dim=)?(?P<axis>-?\d{1,3})[^)]*\)(?:\[\d+\])?"
    r"|(?P<partial>\w*?P(?:artial)?\((?:[^()]|\([^()]*\))*\))|R(?:eplicate\(\))?)"
    r"(?: over (?:(?P<name>[^=,]*)=)?(?P<size>\d{1,9}))?"
)
_MESH_AXIS = re.compile(r"(?:([^\s,=()]+)=)?(\d{1,9})")
_PEERS = "dst", "src", "root_rank"


class TorchDistribution(Distribution):
    @cached_property
    def is_local(self) -> bool:
        """A run sees the shards of DTensors, and Dynamo the whole."""
        return is_one_run(self.model) or next(self._placed(), None) is None

    @cached_property
    def mesh(self) -> Mesh:
        meshes = [self._traced_mesh, *(it.mesh for it in self.shardings().values())]
        return max((self._known or Mesh(), *meshes), key=lambda it: len(it.axes))

    def shardings(self) -> dict[int, Sharding]:
        return {value.id: self._sharding(text, rank) for value, text, rank in self._placed()}

    def is_a_constraint(self, node: Node) -> bool:
        return node.op == "redistribute"

    def exchange(self, node: Node) -> Exchange | None:
        library, name = split(node.op)
        kinds = (kind for kind, names in _KINDS.items() if re.match(names, name.lstrip("_")))
        if library not in _LIBRARIES or not (kind := next(kinds, "")):
            return None
        settings, details = node.attributes, dict(node.details)
        roles = [(node.role(at), id) for at, id in enumerate(node.operands)]
        filled = [id for role, id in roles if role.startswith("out")]
        given = [id for role, id in roles if not role.startswith(("out", "sparse"))]
        sent = () if kind in ("recv", "barrier") else self.tensors(given)
        received = self.tensors(filled or (given if library == "c10d" else node.results))
        group, ranks = _group_of(node), details.get("ranks", ())
        size = len(ranks) or self._sizes.get(group)
        rows = [settings.get(f"{it}_split_sizes") for it in ("input", "output")]
        peers = (settings[it] for it in _PEERS if type(settings.get(it)) is int)
        return Exchange(
            kind,
            sent,
            () if kind in ("send", "barrier") else received,
            size,
            self._axes_of(details.get(ops.MESH_AXIS, ""), size),
            reduction=str(settings.get("reduce_op", "")),
            operands=tuple(given),
            group=group,
            ranks=ranks,
            peer=next(peers, None),
            tag=settings.get("tag", 0),
            blocks=ops.BLOCKS in details or settings.get("async_op") is False or kind == "barrier",
            rows=tuple(rows) if all(rows) else (),  # type: ignore[arg-type]
        )

    @cached_property
    def _traced_mesh(self) -> Mesh:
        listed = _MESH_AXIS.findall(self.model.metadata.get(ops.MESH, ""))
        names = zip(listed, UNNAMED_AXES, strict=False)
        return Mesh(tuple(Axis(name or other, int(size)) for (name, size), other in names))

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """The size of each group that any op states. A sole group is that of a sole axis."""
        ops_in_groups = [it for it in self.model.nodes.values() if _group_of(it)]
        stated = ((_group_of(it), it.attributes.get("group_size")) for it in ops_in_groups)
        found = {group: size for group, size in stated if type(size) is int}
        groups = {*map(_group_of, ops_in_groups)}
        if len(groups) == len(self.mesh.axes) == 1 and (size := count_of(self.mesh.axes)):
            found.setdefault(groups.pop(), size)
        return found

    def _axes_of(self, name: str, size: int | None) -> Axes:
        fitting = tuple(it for it in self.mesh.axes if it.size == size)
        return (Axis(name, size),) if name else fitting if len(fitting) == 1 and size else ()

    def _placed(self) -> Iterator[tuple[Value, str, int]]:
        for value in self.model.values.values():
            if type(value.type) is TensorType and (value.type.sharding or value.details):
                subclass, _, rest = str(dict(value.details).get("subclass", "")).partition(", ")
                if text := value.type.sharding or (rest if subclass.startswith("DTensor") else ""):
                    yield value, text, len(value.type.shape or ())

    def _sharding(self, text: str, rank: int) -> Sharding:
        text, _, whole = text.partition(", unevenly of")
        found, traced = [*_PLACEMENT.finditer(text)], self._traced_mesh.axes
        axes = tuple(
            Axis(it["name"] or other, int(it["size"]) if it["size"] else None)
            for it, other in zip(found, UNNAMED_AXES, strict=False)
        )
        axes = traced if len(traced) == len(axes) and not count_of(axes) else axes
        pairs = sorted(zip(axes, found, strict=False), key=lambda it: _is_strided(it[1][0]))
        splits = (
            tuple(axis for axis, it in pairs if it["axis"] and int(it["axis"]) % rank == at)
            for at in range(rank)
        )
        partial = tuple(axis for axis, it in pairs if it["partial"])
        sizes = tuple(map(int, re.findall(r"\d{1,18}", whole)))
        return Sharding(Mesh(axes), tuple(splits), partial, self.is_local, sizes)


def _is_strided(placement: str) -> bool:
    """Return whether it splits what later axes have split, as FSDP does with tensor parallelism."""
    return placement.startswith("_")


def _group_of(node: Node) -> str:
    return str(node.attributes.get("process_group", node.attributes.get("group_name", "")))

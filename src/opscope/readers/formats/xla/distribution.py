"""The shardings and collectives of HLO and StableHLO, with Shardy's meshes."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from msgspec.structs import replace

from opscope.ir import Model, Node, TensorType
from opscope.ir.sharding import Exchange, Mesh, Sharding
from opscope.readers.distribution import Distribution
from opscope.readers.formats.xla import devices, ops
from opscope.readers.formats.xla.devices import Groups

_KINDS = {it: it for it in ("all_gather", "all_reduce", "all_to_all", "reduce_scatter")}
_KINDS |= {"ragged_all_to_all": "all_to_all", "collective_broadcast": "broadcast"}
_KINDS |= {it: it for it in ("collective_permute", "send", "recv")}
_OF_REPLICAS = "all_gather", "all_reduce", "reduce_scatter"
"""With a channel and no global ids, the groups of these are of replicas, with all their devices."""
_REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min", "multiply": "product"}
_AXIS = "dimensions", "all_gather_dim", "scatter_dimension"
_MESHES = re.compile(r"([\w$.\-]+) = #sdy\.mesh<(.*?)>")


class XlaDistribution(Distribution):
    is_one_program = True

    @property
    def is_local(self) -> bool:
        return "is_scheduled" in self.model.metadata or ops.PARTITIONED in self.model.metadata

    @cached_property
    def mesh(self) -> Mesh:
        named = max((self._known or Mesh(), *self._meshes.values()), key=lambda it: len(it.axes))
        if named.axes:
            return named
        tilings = filter(None, map(devices.tiling_in, {text for _, text in self._stated()}))
        lines = [line for it in tilings for line in it.lines]
        lines += ([*it[0]] for it in map(self._groups, self._collectives()) if it)
        count = max(self._count("partitions") * self._count("replicas"), *map(len, [[], *lines]))
        return devices.mesh_that_fits(lines, count)

    def shardings(self) -> dict[int, Sharding]:
        @cache
        def parsed(text: str, rank: int) -> Sharding | None:
            if tiling := devices.tiling_in(text):
                return tiling.on(self.mesh, rank, self.is_local)
            return devices.of_shardy(text, self._meshes)

        values = self.model.values
        ranks = ((id, text, getattr(values[id].type, "shape", None)) for id, text in self._stated())
        return {id: it for id, text, shape in ranks if (it := parsed(text, len(shape or ())))}

    def with_its_mesh(self) -> Model:
        if self._meshes or not self._known:
            return self.model
        axes = ", ".join(f'"{it.name}"={it.size}' for it in self._known.axes)
        said = {"mesh mesh": f"[{axes}], device_ids={list(self._known.devices)}"}
        return replace(self.model, metadata=self.model.metadata | said)

    def is_a_constraint(self, node: Node) -> bool:
        target = node.attributes.get("custom_call_target") or node.attributes.get(
            "call_target_name"
        )
        is_lowered = node.op == "copy" and node.origin.endswith(ops.CONSTRAINT)
        return (
            node.op in ("sdy.sharding_constraint", "sdy.reshard")
            or target == "Sharding"
            or is_lowered
        )

    def exchange(self, node: Node) -> Exchange | None:
        kind = _KINDS.get(ops.base_name(node.op))
        if not kind or node.op.endswith(("done", "update")):
            return None
        if node.attributes.get("is_host_transfer") or node.op.startswith("sdy."):
            return None
        operands = node.operands[:1] if node.op.startswith(("ragged", "send")) else node.operands
        sent, received = self.tensors(operands), self.tensors(node.results)
        if node.op.endswith("start") and kind != "all_reduce":  # its operands come first
            received = received[len(sent) : 2 * len(sent)]
        received = () if kind == "send" else received[:1] if node.op == "recv" else received
        found = Exchange(kind, sent, received, operands=operands)
        if kind in ("collective_permute", "send", "recv"):
            pairs = devices.groups_in(node.attributes.get("source_target_pairs", ())) or ()
            pairs = tuple(it for it in pairs if len(it) == 2)
            return found._replace(axes=self.mesh.crossed_by(pairs), devices=pairs)
        groups, applies = self._groups(node), str(node.attributes.get(ops.APPLIES, ""))
        axis = next((node.attributes[it] for it in _AXIS if it in node.attributes), None)
        return found._replace(
            group_size=len(groups[0]) if groups else None,
            axes=self.mesh.spanned_by(groups[0]) if groups else (),
            devices=groups,
            reduction=_REDUCTIONS.get(applies, applies),
            axis=next(iter(axis), None) if isinstance(axis, tuple) else axis,
        )

    @cached_property
    def _meshes(self) -> dict[str, Mesh]:
        said = self.model.metadata.items()
        texts = {key.removeprefix("mesh "): it for key, it in said if key.startswith("mesh ")}
        texts |= _MESHES.findall(str(dict(self.model.main.details).get("frontend_attributes", "")))
        return {name: devices.mesh_in(text) for name, text in texts.items()}

    def _count(self, noun: str) -> int:
        said = self.model.metadata
        keys = f"num_{noun}", f"mhlo.num_{noun}", f"{noun.removesuffix('s')}_count"
        return next((int(said[it][:7]) for it in keys if said.get(it, "").isdecimal()), 1)

    def _collectives(self) -> Iterator[Node]:
        return (it for it in self.model.nodes.values() if "replica_groups" in it.attributes)

    def _groups(self, node: Node) -> Groups:
        groups = devices.groups_in(node.attributes.get("replica_groups", ()))
        partitions, has_a_channel = self._count("partitions"), "channel" in dict(node.details)
        is_global = node.attributes.get("use_global_device_ids")
        of_replicas = not has_a_channel or (
            ops.base_name(node.op) in _OF_REPLICAS and not is_global
        )
        if groups == ():
            count = self._count("replicas") if of_replicas or is_global else 1
            count *= 1 if of_replicas else partitions
            groups = (tuple(range(count)),) if count * partitions > 1 else ()
        if not (groups and of_replicas):
            return groups or ()
        each = range(partitions if has_a_channel else 1)
        return tuple(tuple(id * partitions + it for id in group for it in each) for group in groups)

    def _stated(self) -> Iterator[tuple[int, str]]:
        for id, value in self.model.values.items():
            if type(value.type) is TensorType and value.type.sharding:
                yield id, value.type.sharding
        for node in self.model.nodes.values() if self._meshes else ():
            said = node.attributes.get("out_shardings") or [node.attributes.get("sharding")]
            pairs = zip(node.results, said, strict=False) if node.op.startswith("sdy.") else ()
            yield from ((id, it) for id, it in pairs if id is not None and isinstance(it, str))

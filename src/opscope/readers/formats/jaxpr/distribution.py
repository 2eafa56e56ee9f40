"""The shardings and collectives of a jaxpr, which names the axes of its mesh."""

import re
from collections.abc import Iterator
from functools import cached_property

from opscope.ir import Node, TensorType
from opscope.ir.sharding import Axis, Exchange, Mesh, Sharding, count_of
from opscope.readers.distribution import Distribution
from opscope.support.scanner import split_list

_MESH_AXIS = re.compile(r"'([^']*)': (\d{1,9})")
_SPEC = re.compile(r"\bP(?:artitionSpec)?\(((?:[^()]|\([^()]*\))*)\)")
_NAME = re.compile(r"[^\s'\",()]+")
_NO_AXES = "None", "UNCONSTRAINED"


class JaxprDistribution(Distribution):
    is_one_program = True
    is_local = False

    @cached_property
    def mesh(self) -> Mesh:
        said = (it.attributes.get("mesh") or it.attributes.get("sharding") for it in self._ops)
        listed = max((_MESH_AXIS.findall(str(it)) for it in said), key=len, default=[])
        return Mesh(tuple(Axis(name, int(size)) for name, size in dict(listed).items()))

    def shardings(self) -> dict[int, Sharding]:
        found = {}
        for id, text in self._stated():
            shape = getattr(self.model.values[id].type, "shape", None) or ()
            if spec := _SPEC.search(text):
                parts = [it for it in split_list(spec[1]) if it and "=" not in it]
                splits = [self._axes(_NAME.findall(it)) for it in parts]
                found[id] = Sharding(self.mesh, (*splits, *[()] * (len(shape) - len(splits))))
        return found

    def is_a_constraint(self, node: Node) -> bool:
        return node.op in ("sharding_constraint", "reshard")

    def exchange(self, node: Node) -> Exchange | None:
        sent, settings = self.tensors(node.operands), node.attributes
        names = settings.get("axis_name", settings.get("axes", ()))
        axes = self._axes([*names] if isinstance(names, tuple) else [names])
        if node.op == "ppermute":
            return Exchange("collective_permute", sent, sent, axes=axes, operands=node.operands)
        groups = settings.get("axis_index_groups")
        size = len(groups[0]) if groups and type(groups[0]) is tuple else count_of(axes)
        reduction = "max" if node.op == "pmax" else "min" if node.op == "pmin" else "sum"
        if found := super().exchange(node):
            reduction = reduction if "reduce" in found.kind else ""
            return found._replace(group_size=size or None, axes=axes, reduction=reduction)
        return None

    @cached_property
    def _ops(self) -> list[Node]:
        return [it for it in self.model.nodes.values() if it.meaning.kind == "communication"]

    def _axes(self, names: list[str]) -> tuple[Axis, ...]:
        sizes = dict(self.mesh.axes)
        return tuple(Axis(str(it), sizes.get(it)) for it in names if it not in _NO_AXES)

    def _stated(self) -> Iterator[tuple[int, str]]:
        for id, value in self.model.values.items():
            if type(value.type) is TensorType and value.type.sharding:
                yield id, value.type.sharding
        for node in self._ops:
            said = node.attributes.get("out_specs") or [node.attributes.get("sharding")]
            pairs = zip(node.results, said, strict=False)
            yield from ((id, it) for id, it in pairs if id is not None and isinstance(it, str))

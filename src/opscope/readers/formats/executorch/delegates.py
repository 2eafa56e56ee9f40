"""Each call of a delegate as a group: of its ops for XNNPACK, and else of one opaque op."""

import struct
from collections import Counter
from collections.abc import Hashable
from typing import Any

from msgspec.structs import astuple, replace

from opscope.ir import Importer, TensorType
from opscope.ir.model import positional
from opscope.readers.common import tensors
from opscope.readers.formats.executorch import xnnpack
from opscope.readers.formats.executorch.operands import Operands
from opscope.readers.formats.executorch.records import Call, Delegate, Tensor
from opscope.readers.formats.executorch.storage import Storage
from opscope.readers.input.streams import digest_of
from opscope.support import limits
from opscope.support.errors import warn

DELEGATE = "delegate"
"""The domain of an op that stands for a whole blob."""


class Delegates:
    """The delegates of one program."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.counts: Counter[str] = Counter()
        """The number of calls to each backend."""
        self._value_tally = limits.Tally(limits.VALUES)
        self._decoded: dict[Hashable, xnnpack.Graph | None] = {}
        self.opaque: dict[str, None] = {}
        """The backends with a blob that was not taken apart."""

    def add(
        self, graph: Importer, call: Call, index: int, values: list[Any], operands: Operands
    ) -> None:
        delegate, serial = call.callee, self.counts.total()
        assert isinstance(delegate, Delegate)
        self.counts[delegate.backend] += 1
        name = f"{delegate.backend.removesuffix('Backend').lower()}_{serial}"
        group = _Group(graph, delegate, name, self._storage, operands)
        inner = self._graph_in(delegate)
        given = [values[number] for number in call.arguments]
        if inner and all(
            at < len(given) and isinstance(given[at], Tensor)
            for at in (*inner.inputs.values(), *inner.outputs.values())
        ):
            self._value_tally.add(len(inner.values))
            group.add_ops(inner, call.arguments, given)
        else:
            self.opaque[delegate.backend] = None
            group.add_blob(call.arguments, operands.first_result(call.arguments, index))

    def _graph_in(self, delegate: Delegate) -> xnnpack.Graph | None:
        if delegate.backend != xnnpack.BACKEND:
            return None
        if (place := delegate.blob.place) not in self._decoded:
            self._decoded[place] = None
            try:
                self._decoded[place] = xnnpack.decode(delegate.blob, self._storage)
            except (ValueError, struct.error) as error:
                cause = error if isinstance(error, ValueError) else "it refers to data past its end"
                warn(f"an XNNPACK delegate is shown as one op, as it cannot be read: {cause}")
        return self._decoded[place]


class _Group:
    def __init__(
        self, graph: Importer, delegate: Delegate, name: str, storage: Storage, operands: Operands
    ) -> None:
        self._graph, self._delegate, self._name = graph, delegate, name
        self._storage, self._operands = storage, operands
        self._placed: dict[str, Any] = {
            "scope": ((name, delegate.backend),),
            "device": delegate.backend,
        }

    def add_blob(self, arguments: list[int], first_result: int) -> None:
        graph, delegate, operands = self._graph, self._delegate, self._operands
        type = TensorType("uint8", (len(delegate.blob.content or b""),))
        contents = self._storage.contents(delegate.blob, type, is_code=True)
        blob = tensors.add(graph, f"{self._name}.blob", type, contents, learned=lambda _: False)
        given, made = arguments[:first_result], arguments[first_result:]
        graph.op(
            delegate.backend,
            [*(operands.read(graph, number) for number in given), blob],
            [operands.write(graph, number, self._name) for number in made],
            type=list(map(operands.type, made)),
            domain=DELEGATE,
            roles=[*map(positional, range(len(given))), "blob"],
            attributes=delegate.specs,
            **self._placed,
        )

    def add_ops(self, inner: xnnpack.Graph, arguments: list[int], given: list[Tensor]) -> None:
        graph, operands = self._graph, self._operands
        names = {id: f"{self._name}.{id}" for id in inner.values}
        for id, at in inner.inputs.items():
            name, type = operands.read(graph, arguments[at]), inner.values[id].type
            if _is_permuted(given[at], type):
                self._add_transpose(name, names[id], given[at].dim_order, type)
            else:
                names[id] = name
        for id, value in inner.values.items():
            if value.stored:
                self._add_stored(names[id], value)
        for node in inner.nodes:
            taken = [names[id] for id in node.operands.values()]
            types = [inner.values[id].type for id in node.results]
            transposes = []
            for index, id in enumerate(node.results):
                if id not in inner.outputs:
                    continue
                at = inner.outputs[id]
                name = operands.write(graph, arguments[at], node.op)
                if _is_permuted(outer := given[at], types[index]):
                    back = sorted(range(len(outer.dim_order)), key=outer.dim_order.__getitem__)
                    transposes.append((names[id], name, back, outer.type))
                else:
                    names[id] = name
                    types[index] = replace(outer.type, quantization=types[index].quantization)
            graph.op(
                node.op,
                taken,
                [names[id] for id in node.results],
                type=types,
                domain=xnnpack.DOMAIN,
                roles=list(node.operands),
                attributes=node.attributes,
                **self._placed,
            )
            # The type of a value from outside does not say how the delegate takes it.
            grids = {
                f"quantization of {role}": astuple(grid)
                for role, id in node.operands.items()
                if id in inner.inputs and (grid := inner.values[id].type.quantization)
            }
            graph.describe_op(details=self._delegate.specs | grids)
            for transpose in transposes:
                self._add_transpose(*transpose)

    def _add_transpose(self, operand: str, result: str, order: list[int], type: TensorType) -> None:
        """Add the change of view between a tensor's own axes and their order in memory."""
        settings = {"roles": ["self"], "attributes": {"dims": order}, **self._placed}
        self._graph.op("aten.permute.default", [operand], result, type=type, **settings)

    def _add_stored(self, name: str, value: xnnpack.Value) -> None:
        assert value.stored
        type, is_quantized = value.type, value.type.quantization is not None
        contents = self._storage.contents(value.stored, type)
        if value.scales:  # they are not in its type
            parts = (value.stored, value.scales)
            digests = [self._storage.digest(it) if any(contents) else "" for it in parts]
            joined = digest_of("".join(digests).encode()) if all(digests) else ""
            contents = tensors.Contents(digest=joined)
        tensors.add(
            self._graph,
            name,
            type,
            contents,
            learned=lambda it: is_quantized or tensors.is_weight(it),
        )


def _is_permuted(outer: Tensor, inner: TensorType) -> bool:
    """Return whether a delegate has a tensor's axes in the order in which they lie in memory."""
    return bool(outer.type.layout) and outer.type.shape != inner.shape

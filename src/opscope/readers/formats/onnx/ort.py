"""ONNX Runtime's `.ort`, a flatbuffer of the same model, which becomes ONNX's binary form."""

from collections.abc import Sized
from typing import Any, TypeVar

from opscope.readers.common.flatbuffer import Table, root
from opscope.readers.common.protobuf import SMALL
from opscope.readers.common.structure import expecting
from opscope.readers.descriptor import Unshaped
from opscope.readers.formats.onnx.convert import convert
from opscope.readers.formats.onnx.core import messages
from opscope.readers.input.source import OWN_FILE, Source
from opscope.support import limits
from opscope.support.errors import OpscopeError

_Attribute = messages.AttributeProto
_Sized = TypeVar("_Sized", bound=Sized)
_TENSOR, _SEQUENCE, _MAP = 1, 2, 3
_FIXED_SIZE = 1
_DEEPEST = 30  # protobuf allows 100 levels of messages, and a body takes three


def read(source: Source) -> Unshaped:
    with expecting("an ORT model"):
        model = _Copier(source).model(root(source.mapped()))
    return convert(source.holding(model.SerializeToString()))


class _Copier:
    """The numbers here are the slots of the fields in onnxruntime's `ort.fbs`."""

    def __init__(self, source: Source) -> None:
        self._pending: list[tuple[Table, messages.GraphProto, int]] = []
        # A flatbuffer may name one table many times, so a small file could unfold without bound.
        self._left = 20 * source.size + SMALL
        self._ops = limits.Tally(limits.OPS)

    def model(self, session: Table) -> messages.ModelProto:
        stored = session.table(1)
        model = messages.ModelProto(
            ir_version=stored.number(0, "q"),
            producer_name=self._text(stored, 2),
            producer_version=self._text(stored, 3),
            doc_string=self._text(stored, 6),
        )
        for opset in self._tables(stored, 1):
            model.opset_import.add(domain=self._text(opset, 0), version=opset.number(1, "q"))
        for entry in self._tables(stored, 9):
            model.metadata_props.add(key=self._text(entry, 0), value=self._text(entry, 1))
        self._pending.append((stored.table(7), model.graph, 0))
        while self._pending:
            self._graph(*self._pending.pop())
        return model

    def _graph(self, stored: Table, graph: messages.GraphProto, depth: int) -> None:
        if depth > _DEEPEST:
            raise OpscopeError("nested deeper than protobuf allows")
        graph.name = "main" if not depth else "body"
        for tensor in self._tables(stored, 0):
            self._tensor(tensor, graph.initializer.add())
        for sparse in self._tables(stored, 7):
            own = graph.sparse_initializer.add(dims=self._numbers(sparse, 2, "q"))
            self._tensor(sparse.table(0), own.values)
            self._tensor(sparse.table(1), own.indices)
        types = {}
        for value in self._tables(stored, 1):
            info = types[self._text(value, 0)] = messages.ValueInfoProto(name=self._text(value, 0))
            if 2 in value.offsets:
                self._type(value.table(2), info.type)
        for ends, slot in ((graph.input, 5), (graph.output, 6)):
            names = self._texts(stored, slot)
            ends.extend(types.get(name) or messages.ValueInfoProto(name=name) for name in names)
        nodes = [self._node(node, graph, depth) for node in self._tables(stored, 2)]
        graph.value_info.extend(types[it] for node in nodes for it in node.output if it in types)

    def _node(self, stored: Table, graph: messages.GraphProto, depth: int) -> messages.NodeProto:
        self._ops.add()
        node = graph.node.add(
            name=self._text(stored, 0),
            domain=self._text(stored, 2),
            op_type=self._text(stored, 5),
            input=self._texts(stored, 8),
            output=self._texts(stored, 9),
        )
        for own in self._tables(stored, 10):
            type: Any = own.number(2, "i")
            attribute = node.attribute.add(name=self._text(own, 0), type=type)
            if type == _Attribute.FLOAT:
                attribute.f = own.number(3, "f")
            elif type == _Attribute.INT:
                attribute.i = own.number(4, "q")
            elif type == _Attribute.STRING:
                attribute.s = self._text(own, 5).encode()
            elif type == _Attribute.TENSOR:
                self._tensor(own.table(6), attribute.t)
            elif type == _Attribute.GRAPH:
                self._pending.append((own.table(7), attribute.g, depth + 1))
            attribute.floats.extend(self._numbers(own, 8, "f"))
            attribute.ints.extend(self._numbers(own, 9, "q"))
            attribute.strings.extend(text.encode() for text in self._texts(own, 10))
            for tensor in self._tables(own, 11):
                self._tensor(tensor, attribute.tensors.add())
        return node

    def _tensor(self, stored: Table, tensor: messages.TensorProto) -> None:
        """Copy a tensor. A large one becomes external data that lies in this same file."""
        tensor.name, tensor.data_type = self._text(stored, 0), stored.number(3, "i")
        tensor.dims.extend(self._numbers(stored, 2, "q"))
        tensor.string_data.extend(text.encode() for text in self._texts(stored, 5))
        content = stored.array(4, "B")
        if len(content) <= SMALL:
            tensor.raw_data = bytes(self._counted(content))
            return
        tensor.data_location = tensor.EXTERNAL
        place = {"location": OWN_FILE, "offset": stored.vector(4, 1).start, "length": len(content)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))

    def _type(self, stored: Table, type: messages.TypeProto) -> None:
        for _ in range(_DEEPEST):
            kind, stored = stored.number(1, "B"), stored.table(2)
            if kind == _SEQUENCE:
                stored, type = stored.table(0), type.sequence_type.elem_type
            elif kind == _MAP:
                type.map_type.key_type = stored.number(0, "i")
                stored, type = stored.table(1), type.map_type.value_type
            else:
                break
        if kind != _TENSOR:
            return
        type.tensor_type.elem_type = stored.number(0, "i")
        if 1 in stored.offsets:
            type.tensor_type.shape.SetInParent()
            for dimension in self._tables(stored.table(1), 0):
                dim = type.tensor_type.shape.dim.add()
                size = dimension.table(0) if 0 in dimension.offsets else None
                if size and size.number(0, "b") == _FIXED_SIZE:
                    dim.dim_value = size.number(1, "q")
                elif size:
                    dim.dim_param = self._text(size, 2)

    def _tables(self, owner: Table, slot: int) -> list[Table]:
        return self._counted(owner.tables(slot))

    def _numbers(self, owner: Table, slot: int, type: str) -> list[Any]:
        return list(self._counted(owner.array(slot, type)).tolist())

    def _text(self, owner: Table, slot: int) -> str:
        return self._counted(owner.text(slot))

    def _texts(self, owner: Table, slot: int) -> list[str]:
        return [str(self._counted(it), errors="replace") for it in self._counted(owner.texts(slot))]

    def _counted(self, items: _Sized) -> _Sized:
        self._left -= len(items)
        if self._left < 0:
            raise OpscopeError("an ORT model that unfolds to far more than its size; save it again")
        return items

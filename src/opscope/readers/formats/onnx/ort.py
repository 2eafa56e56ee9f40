"""ONNX Runtime's `.ort`, a flatbuffer of the same model, which becomes ONNX's binary form."""

from collections.abc import Sized
from typing import Any, TypeVar

from opscope.readers.common import flatbuffer as slots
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
        model = _Copier(source).model(slots.root(source.mapped()))
    return convert(source.holding(model.SerializeToString()))


class _Copier:
    """The numbers here are the slots of the fields in onnxruntime's `ort.fbs`."""

    def __init__(self, source: Source) -> None:
        self._pending: list[tuple[Any, messages.GraphProto, int]] = []
        # A flatbuffer may name one table many times, so a small file could unfold without bound.
        self._left = 20 * source.size + SMALL
        self._ops = limits.Tally(limits.OPS)

    def model(self, session: Any) -> messages.ModelProto:
        stored = slots.table(session, 1)
        model = messages.ModelProto(
            ir_version=slots.number(stored, 0, "Int64"),
            producer_name=self._text(stored, 2),
            producer_version=self._text(stored, 3),
            doc_string=self._text(stored, 6),
        )
        for opset in self._tables(stored, 1):
            model.opset_import.add(
                domain=self._text(opset, 0), version=slots.number(opset, 1, "Int64")
            )
        for entry in self._tables(stored, 9):
            model.metadata_props.add(key=self._text(entry, 0), value=self._text(entry, 1))
        self._pending.append((slots.table(stored, 7), model.graph, 0))
        while self._pending:
            self._graph(*self._pending.pop())
        return model

    def _graph(self, stored: Any, graph: messages.GraphProto, depth: int) -> None:
        if depth > _DEEPEST:
            raise OpscopeError("nested deeper than protobuf allows")
        graph.name = "main" if not depth else "body"
        for tensor in self._tables(stored, 0):
            self._tensor(tensor, graph.initializer.add())
        for sparse in self._tables(stored, 7):
            own = graph.sparse_initializer.add(dims=self._numbers(sparse, 2, "Int64"))
            self._tensor(slots.table(sparse, 0), own.values)
            self._tensor(slots.table(sparse, 1), own.indices)
        types = {}
        for value in self._tables(stored, 1):
            info = types[self._text(value, 0)] = messages.ValueInfoProto(name=self._text(value, 0))
            if slots.has(value, 2):
                self._type(slots.table(value, 2), info.type)
        for ends, slot in ((graph.input, 5), (graph.output, 6)):
            names = self._texts(stored, slot)
            ends.extend(types.get(name) or messages.ValueInfoProto(name=name) for name in names)
        nodes = [self._node(node, graph, depth) for node in self._tables(stored, 2)]
        graph.value_info.extend(types[it] for node in nodes for it in node.output if it in types)

    def _node(self, stored: Any, graph: messages.GraphProto, depth: int) -> messages.NodeProto:
        self._ops.add()
        node = graph.node.add(
            name=self._text(stored, 0),
            domain=self._text(stored, 2),
            op_type=self._text(stored, 5),
            input=self._texts(stored, 8),
            output=self._texts(stored, 9),
        )
        for own in self._tables(stored, 10):
            type: Any = slots.number(own, 2, "Int32")
            attribute = node.attribute.add(name=self._text(own, 0), type=type)
            if type == _Attribute.FLOAT:
                attribute.f = slots.number(own, 3, "Float32")
            elif type == _Attribute.INT:
                attribute.i = slots.number(own, 4, "Int64")
            elif type == _Attribute.STRING:
                attribute.s = self._text(own, 5).encode()
            elif type == _Attribute.TENSOR:
                self._tensor(slots.table(own, 6), attribute.t)
            elif type == _Attribute.GRAPH:
                self._pending.append((slots.table(own, 7), attribute.g, depth + 1))
            attribute.floats.extend(self._numbers(own, 8, "Float32"))
            attribute.ints.extend(self._numbers(own, 9, "Int64"))
            attribute.strings.extend(text.encode() for text in self._texts(own, 10))
            for tensor in self._tables(own, 11):
                self._tensor(tensor, attribute.tensors.add())
        return node

    def _tensor(self, stored: Any, tensor: messages.TensorProto) -> None:
        """Copy a tensor. A large one becomes external data that lies in this same file."""
        tensor.name, tensor.data_type = self._text(stored, 0), slots.number(stored, 3, "Int32")
        tensor.dims.extend(self._numbers(stored, 2, "Int64"))
        tensor.string_data.extend(text.encode() for text in self._texts(stored, 5))
        content = slots.array(stored, 4, "Uint8")
        if len(content) <= SMALL:
            tensor.raw_data = bytes(self._counted(content))
            return
        tensor.data_location = tensor.EXTERNAL
        place = {"location": OWN_FILE, "offset": slots.start(stored, 4), "length": len(content)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))

    def _type(self, stored: Any, type: messages.TypeProto) -> None:
        for _ in range(_DEEPEST):
            kind, stored = slots.number(stored, 1, "Uint8"), slots.table(stored, 2)
            if kind == _SEQUENCE:
                stored, type = slots.table(stored, 0), type.sequence_type.elem_type
            elif kind == _MAP:
                type.map_type.key_type = slots.number(stored, 0, "Int32")
                stored, type = slots.table(stored, 1), type.map_type.value_type
            else:
                break
        if kind != _TENSOR:
            return
        type.tensor_type.elem_type = slots.number(stored, 0, "Int32")
        if slots.has(stored, 1):
            type.tensor_type.shape.SetInParent()
            for dimension in self._tables(slots.table(stored, 1), 0):
                dim = type.tensor_type.shape.dim.add()
                size = slots.table(dimension, 0) if slots.has(dimension, 0) else None
                if size and slots.number(size, 0, "Int8") == _FIXED_SIZE:
                    dim.dim_value = slots.number(size, 1, "Int64")
                elif size:
                    dim.dim_param = self._text(size, 2)

    def _tables(self, owner: Any, slot: int) -> list[Any]:
        return self._counted(slots.tables(owner, slot))

    def _numbers(self, owner: Any, slot: int, type: str) -> list[Any]:
        return list(self._counted(slots.array(owner, slot, type)).tolist())

    def _text(self, owner: Any, slot: int) -> str:
        return self._counted(slots.text(owner, slot))

    def _texts(self, owner: Any, slot: int) -> list[str]:
        return [self._counted(slots.as_text(one)) for one in self._tables(owner, slot)]

    def _counted(self, items: _Sized) -> _Sized:
        self._left -= len(items)
        if self._left < 0:
            raise OpscopeError("an ORT model that unfolds to far more than its size; save it again")
        return items

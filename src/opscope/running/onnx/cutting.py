"""Models made of some of another's ops."""

import io
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opscope.ir import Node
from opscope.ir.op import shape_of
from opscope.readers.common.protobuf import text, texts
from opscope.readers.formats.onnx import stored
from opscope.running.onnx.file import OnnxFile, graphs_in, tensors_in
from opscope.running.program import Slice, Tensor
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError

_FIRST_WITH_OWN_INITIALIZERS = 4  # before this version of ONNX, each had to be an input too
LARGEST_IN_ONE_FILE = 1_800_000_000
_SMALLEST_OUTSIDE = 1024
_ALIGNMENT = 4096  # a page, so that a runtime can map each tensor

_Literal = onnx.TensorProto | onnx.SparseTensorProto | onnx.NodeProto


class EmptySequence(list[Tensor]):
    """A sequence of no tensors, which still has a type."""

    dtype: int = onnx.TensorProto.FLOAT


class Parts:
    """The ops, functions and literals of a file, to make other models of."""

    def __init__(self, wiring: Wiring, file: OnnxFile) -> None:
        self.wiring, self.file = wiring, file
        graph, ids = file.proto.graph, wiring.model.main.nodes
        if len(ids) != len(graph.node):
            raise OpscopeError(f"{file.source.name}: it changed while it was read; try again")
        self._nodes = dict(zip(ids, graph.node, strict=True))
        self._functions: dict[tuple[str, str], list[onnx.FunctionProto]] = {}
        for function in file.proto.functions:
            self._functions.setdefault((function.domain, function.name), []).append(function)
        self.literals: dict[str, _Literal] = {text(it.name): it for it in graph.initializer}
        self.literals |= {text(it.values.name): it for it in graph.sparse_initializer}
        constants = (node for id, node in self._nodes.items() if id not in wiring.position)
        self.literals |= {name: node for node in constants for name in texts(node.output)}

    def tensor(self, name: str) -> onnx.TensorProto | None:
        """Return a dense literal, whose contents may still be in the file."""
        literal = self.literals.get(name)
        if isinstance(literal, onnx.NodeProto):
            literal = stored.of_constant(literal.attribute[0]) if literal.attribute else None
        return literal if isinstance(literal, onnx.TensorProto) else None

    def shell(self, ops: Sequence[Node]) -> onnx.ModelProto:
        """Return a model of these ops and the functions that they call, with nothing to read."""
        source = self.file.proto
        model = onnx.ModelProto(ir_version=max(source.ir_version, _FIRST_WITH_OWN_INITIALIZERS))
        model.graph.name = "slice"
        model.graph.node.extend(self._nodes[op.id] for op in ops)
        reached, called = with_inner(model.graph.node), set()
        for node in reached:
            if (key := (node.domain, node.op_type)) in self._functions and key not in called:
                called.add(key)
                model.functions.extend(self._functions[key])
                reached += (it for one in self._functions[key] for it in with_inner(one.node))
        domains = {"", "ai.onnx", *(node.domain for node in reached)}
        model.opset_import.extend(it for it in source.opset_import if it.domain in domains)
        return model

    def literals_read_by(self, ops: Sequence[Node]) -> list[str]:
        nodes = [self._nodes[op.id] for op in ops]
        read = [name for node in with_inner(nodes) for name in texts(node.input)]
        read += (text(output.name) for body in graphs_in(nodes) for output in body.output)
        return [name for name in dict.fromkeys(read) if name in self.literals]

    def add_literal(self, graph: onnx.GraphProto, name: str) -> None:
        match literal := self.literals[name]:
            case onnx.NodeProto():
                graph.node.insert(0, literal)
            case onnx.SparseTensorProto():
                graph.sparse_initializer.append(literal)
            case _:
                graph.initializer.append(literal)

    def with_literals(self, ops: Sequence[Node]) -> onnx.ModelProto:
        """Return a model of these ops, with the contents of all that they read from the file."""
        model = self.shell(ops)
        for literal in self.literals_read_by(ops):
            self.add_literal(model.graph, literal)
        self.file.fill(model)
        return model

    def saved(self, part: Slice, stem: str) -> dict[str, bytes]:
        """Return the model of a slice, and its external data if it is too large for one file."""
        model, name = self.with_literals(part.ops), self.wiring.name
        model.producer_name = "opscope"
        graph = model.graph
        graph.initializer.extend(
            numpy_helper.from_array(it, name(id)) for id, it in part.fixed.items()
        )
        graph.input.extend(described(name(id), it) for id, it in part.inputs.items())
        declared = {it.name: it for it in self.file.proto.graph.output}
        for id, tensor in part.outputs.items():
            is_tensor = isinstance(tensor, np.ndarray) or name(id) not in declared
            graph.output.append(described(name(id), tensor) if is_tensor else declared[name(id)])
        ids = *part.inputs, *part.outputs
        for id, info in zip(ids, (*graph.input, *graph.output), strict=True):
            shape = shape_of(self.wiring.model, id) if part.keeps_sizes_open else None
            for size, axis in zip(shape or (), info.type.tensor_type.shape.dim, strict=False):
                if not isinstance(size, int):
                    axis.dim_param = str(size or "")
        if sum(len(it.raw_data) for it in tensors_in(model)) <= LARGEST_IN_ONE_FILE:
            return {f"{stem}.onnx": model.SerializeToString()}
        data, location = io.BytesIO(), f"{stem}.onnx.data"
        move_tensors_out(model, data, location)
        return {f"{stem}.onnx": model.SerializeToString(), location: data.getvalue()}


def move_tensors_out(model: onnx.ModelProto, data: BinaryIO, location: str) -> None:
    """Append the contents of a model's larger tensors to its file of external data."""
    for tensor in (
        it
        for it in tensors_in(model)
        if it.ByteSize() > _SMALLEST_OUTSIDE and it.HasField("raw_data")
    ):
        data.write(bytes(-data.tell() % _ALIGNMENT))
        content = tensor.raw_data
        onnx.external_data_helper.set_external_data(tensor, location, data.tell(), len(content))
        data.write(content)
        tensor.ClearField("raw_data")


def described(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    """Return the declaration of a value that holds this array, list of arrays, or nothing."""
    if isinstance(tensor, np.ndarray):
        dtype = helper.np_dtype_to_tensor_dtype(tensor.dtype)
        return helper.make_tensor_value_info(name, dtype, tensor.shape)
    code: int = tensor.dtype if isinstance(tensor, EmptySequence) else onnx.TensorProto.FLOAT
    code = helper.np_dtype_to_tensor_dtype(tensor[0].dtype) if tensor else code
    item = helper.make_tensor_type_proto(code, None)
    wrap = helper.make_optional_type_proto if tensor is None else helper.make_sequence_type_proto
    return helper.make_value_info(name, wrap(item))


def with_inner(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    return [*nodes, *(node for body in graphs_in(nodes) for node in body.node)]

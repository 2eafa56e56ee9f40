"""Models made of some of another's ops."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opscope.ir import Node
from opscope.readers.common.protobuf import text, texts
from opscope.running.onnx.file import OnnxFile, graphs_in, tensors_in
from opscope.running.program import Slice, Tensor
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError

_FIRST_WITH_OWN_INITIALIZERS = 4  # before this version of ONNX, each had to be an input too
_LARGEST_IN_ONE_FILE = 1_800_000_000
_SMALLEST_OUTSIDE = 1024

_Literal = onnx.TensorProto | onnx.SparseTensorProto | onnx.NodeProto


class EmptySequence(list[Tensor]):
    """A sequence of no tensors, which still has a type."""

    dtype: int = onnx.TensorProto.FLOAT


class Parts:
    """The ops, functions and literals of a file, to make other models of."""

    def __init__(self, wiring: Wiring, file: OnnxFile) -> None:
        self._wiring, self._file = wiring, file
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

    def shell(self, ops: Sequence[Node]) -> onnx.ModelProto:
        """Return a model of these ops and the functions that they call, with nothing to read."""
        source = self._file.proto
        model = onnx.ModelProto(ir_version=max(source.ir_version, _FIRST_WITH_OWN_INITIALIZERS))
        model.graph.name = "slice"
        model.graph.node.extend(self._nodes[op.id] for op in ops)
        reached, called = _with_inner(model.graph.node), set()
        for node in reached:
            if (key := (node.domain, node.op_type)) in self._functions and key not in called:
                called.add(key)
                model.functions.extend(self._functions[key])
                reached += (it for one in self._functions[key] for it in _with_inner(one.node))
        domains = {"", "ai.onnx", *(node.domain for node in reached)}
        model.opset_import.extend(it for it in source.opset_import if it.domain in domains)
        return model

    def literals_read_by(self, ops: Sequence[Node]) -> list[str]:
        nodes = [self._nodes[op.id] for op in ops]
        read = [name for node in _with_inner(nodes) for name in texts(node.input)]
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

    def saved(self, part: Slice, stem: str) -> dict[str, bytes]:
        """Return the model of a slice, and its external data if it is too large for one file."""
        model, name = self.shell(part.ops), self._wiring.name
        model.producer_name = "opscope"
        graph = model.graph
        for literal in self.literals_read_by(part.ops):
            self.add_literal(graph, literal)
        graph.initializer.extend(
            numpy_helper.from_array(it, name(id)) for id, it in part.fixed.items()
        )
        graph.input.extend(described(name(id), it) for id, it in part.inputs.items())
        declared = {it.name: it for it in self._file.proto.graph.output}
        for id, tensor in part.outputs.items():
            is_tensor = isinstance(tensor, np.ndarray) or name(id) not in declared
            graph.output.append(described(name(id), tensor) if is_tensor else declared[name(id)])
        self._file.fill(model)
        tensors = [it for it in tensors_in(model) if len(it.raw_data) > _SMALLEST_OUTSIDE]
        if sum(len(it.raw_data) for it in tensors) <= _LARGEST_IN_ONE_FILE:
            return {f"{stem}.onnx": model.SerializeToString()}
        data, location = bytearray(), f"{stem}.onnx.data"
        for tensor in tensors:
            onnx.external_data_helper.set_external_data(
                tensor, location, len(data), len(tensor.raw_data)
            )
            data += tensor.raw_data
            tensor.ClearField("raw_data")
        return {f"{stem}.onnx": model.SerializeToString(), location: bytes(data)}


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


def _with_inner(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    return [*nodes, *(node for body in graphs_in(nodes) for node in body.node)]

"""An ONNX model, run whole or one op at a time. Ops that are alike share a session."""

import math
import os
from collections.abc import Collection, Hashable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from opscope.ir import Node
from opscope.readers.common.protobuf import text, texts
from opscope.readers.formats.onnx import stored
from opscope.running.onnx import runtime
from opscope.running.onnx.cutting import EmptySequence, Parts, described
from opscope.running.onnx.file import OnnxFile, is_plain
from opscope.running.program import Program, Slice, Tensor
from opscope.running.tensors import Array, as_npz
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_MOST_SESSIONS = 128
_MOST_STORED_ELEMENTS = 8  # shapes, axes and scales; larger literals are fed, to share sessions
_LARGEST_KEPT_MODEL = 1 << 16
_WORTH_THREADS = 1 << 18  # bytes of operands
_MOST_THREADS = 4  # each session has its own
_WIDENED = "/as float32"


class _Call(NamedTuple):
    """A model of one op, and what that calls each value that it is fed."""

    model: bytes
    names: dict[str, str]
    is_large: bool


class OnnxProgram(Program):
    def __init__(self, wiring: Wiring, name: str, file: OnnxFile) -> None:
        super().__init__(wiring, name)
        self._file, self._parts = file, Parts(wiring, file)
        self._session = lru_cache(_MOST_SESSIONS)(_Session)
        self._calls: dict[Hashable, _Call] = {}
        self._needs_constants: set[int] = set()
        self._whole: _WholeSession | None = None
        self.runtime = f"onnxruntime {runtime.onnxruntime().__version__} on the CPU"

    def run_whole(
        self, inputs: Mapping[int, Array], watched: Collection[int] = ()
    ) -> dict[int, Tensor]:
        name, outputs = self.wiring.name, [*dict.fromkeys([*self.wiring.outputs, *watched])]
        with runtime.running(self.name):
            if not self._whole or self._whole.outputs != list(map(name, outputs)):
                self._whole = _WholeSession(self._file, list(map(name, outputs)))
            made = self._whole.run({name(id): array for id, array in inputs.items()})
        return dict(zip(outputs, made, strict=True))

    def run(self, op: Node, operands: Mapping[int, Tensor]) -> dict[int, Tensor]:
        wiring = self.wiring
        taken = (*wiring.needs[op.id], *(id for id in op.operands if id is not None))
        given = {wiring.name(id): operands[id] for id in taken if id in operands}
        label = op.name or "".join(wiring.name(id) for id in op.results[:1] if id is not None)
        doing = f"{self.name}: {op.op} {quoted(label)}"
        try:
            with runtime.running(doing):
                made = self._run(op, given, feeds_literals=op.id not in self._needs_constants)
        except OpscopeError:  # some kernels take their weights only as initializers
            with runtime.running(doing):
                made = self._run(op, given, feeds_literals=False)
            self._needs_constants.add(op.id)
        return dict(zip((id for id in op.results if id is not None), made, strict=True))

    def literal(self, value: int) -> Tensor:
        tensor = self._tensor(self.wiring.name(value))
        return None if tensor is None else self._file.array(tensor)

    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        inputs = {self.wiring.name(id): tensor for id, tensor in part.inputs.items()}
        if odd := [name for name, it in inputs.items() if not isinstance(it, np.ndarray)]:
            raise OpscopeError(f"{quoted(odd[0])} is no tensor; take in the op that makes it")
        return self._parts.saved(part, stem) | {f"{stem}.inputs.npz": as_npz(inputs)}

    def _tensor(self, name: str) -> TensorProto | None:
        literal = self._parts.literals.get(name)
        if isinstance(literal, onnx.NodeProto):
            literal = stored.of_constant(literal.attribute[0]) if literal.attribute else None
        return literal if isinstance(literal, TensorProto) else None

    def _run(self, op: Node, given: dict[str, Tensor], *, feeds_literals: bool) -> list[Tensor]:
        """Run an op. A search runs most of them again and again, on other numbers of one shape."""
        is_usual = op is self.wiring.model.nodes.get(
            op.id
        ) and self._parts.literals.keys().isdisjoint(given)
        arrays = [it for it in given.values() if type(it) is np.ndarray and is_plain(it.dtype)]
        key = op.id, feeds_literals, *((it.dtype, it.shape) for it in arrays)
        is_usual &= len(arrays) == len(given)
        if is_usual and (call := self._calls.get(key)):
            feeds = {own: self._operand(name, given) for name, own in call.names.items()}
        else:
            call, feeds = self._prepared(op, given, feeds_literals)
        is_small = len(call.model) <= _LARGEST_KEPT_MODEL
        if is_usual and is_small:
            self._calls[key] = call
        make = self._session if is_small else _Session
        return make(call.model, call.is_large).run(feeds)

    def _operand(self, name: str, given: dict[str, Tensor]) -> Tensor:
        tensor = None if name in given else self._tensor(name)
        return given[name] if tensor is None else self._file.array(tensor)

    def _prepared(
        self, op: Node, given: dict[str, Tensor], feeds_literals: bool
    ) -> tuple[_Call, dict[str, Tensor]]:
        model = self._parts.shell([op])
        graph, literals = model.graph, self._parts.literals
        feeds = {name: tensor for name, tensor in given.items() if name not in literals}
        node = graph.node[0]
        _set_attributes(node, self.wiring.model.nodes[op.id].attributes, op.attributes)
        node.ClearField("name")
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
        # Bodies use the names around them. Other ops get names that their like would get too.
        names = _Names() if not any(it.HasField("g") for it in node.attribute) else _SameNames()
        for name in self._parts.literals_read_by([op]):
            tensor = self._tensor(name)
            if name in given and feeds_literals and given[name].size > _MOST_STORED_ELEMENTS:
                feeds[name] = given[name]
            elif name in given:
                graph.initializer.append(numpy_helper.from_array(given[name], names[name]))
            elif tensor is None:
                self._parts.add_literal(graph, name)
                names[name] = name
            elif feeds_literals and _is_worth_feeding(tensor):
                feeds[name] = self._file.array(tensor)
            else:
                graph.initializer.append(self._file.whole(tensor))
                graph.initializer[-1].name = names[name]
        node.input[:] = [name and names[name] for name in texts(node.input)]
        node.output[:] = [name and names[name] for name in texts(node.output)]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
        fed = {name: names[name] for name in feeds}
        feeds = dict(_declared(graph, names[name], tensor) for name, tensor in feeds.items())
        self._file.fill(model)
        is_large = sum(getattr(it, "nbytes", 0) for it in feeds.values()) > _WORTH_THREADS
        return _Call(model.SerializeToString(), fed, is_large), feeds


def _set_attributes(
    node: onnx.NodeProto, stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> None:
    changed = [name for name in {*stored, *wanted} if stored.get(name) is not wanted.get(name)]
    for at in reversed(range(len(node.attribute)) if changed else ()):
        if node.attribute[at].name in changed:
            del node.attribute[at]
    node.attribute.extend(helper.make_attribute(it, wanted[it]) for it in changed if it in wanted)


class _Names(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return self.setdefault(name, f"operand {len(self)}")


class _SameNames(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return name


class _Session:
    """A session for one op. Results in dtypes that it cannot hand to NumPy travel as float32."""

    def __init__(self, content: bytes, is_large: bool) -> None:
        options = runtime.plain_options()
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.intra_op_num_threads = min(os.cpu_count() or 1, _MOST_THREADS) if is_large else 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = runtime.session(content, options)
        self._types = [output.type for output in self._session.get_outputs()]
        self._dtypes = list(map(_odd_dtype, self._types))
        if any(it is not None for it in self._dtypes):
            model = onnx.ModelProto.FromString(content)
            for output, dtype in zip(model.graph.output, self._dtypes, strict=True):
                if dtype is not None:
                    name, output.name = output.name, output.name + _WIDENED
                    cast = helper.make_node("Cast", [name], [output.name], to=TensorProto.FLOAT)
                    model.graph.node.append(cast)
            self._session = runtime.session(model.SerializeToString(), options)

    def run(self, feeds: dict[str, Tensor]) -> list[Tensor]:
        return list(map(_restored, self._session.run(None, feeds), self._types))


class _WholeSession:
    """A session for a whole model, with any of its values as outputs."""

    def __init__(self, file: OnnxFile, outputs: list[str]) -> None:
        self.outputs, additions = outputs, onnx.ModelProto()
        declared = {text(it.name): it.type.tensor_type.elem_type for it in file.proto.graph.output}
        self._names, self._types = [], []
        for name in outputs:
            code = declared.get(name)
            self._types.append(f"tensor({TensorProto.DataType.Name(code)})" if code else "")
            if _odd_dtype(self._types[-1]) is not None:
                cast = helper.make_node("Cast", [name], [name + _WIDENED], to=TensorProto.FLOAT)
                additions.graph.node.append(cast)
                name += _WIDENED
            if name not in declared:
                additions.graph.output.add(name=name)
            self._names.append(name)
        options = runtime.plain_options()
        options.enable_cpu_mem_arena = False  # it would keep each trial's memory
        self._session = runtime.whole_session(file, options, additions.SerializeToString())

    def run(self, feeds: dict[str, Array]) -> list[Tensor]:
        made = self._session.run(self._names, {name: _fed(it) for name, it in feeds.items()})
        return list(map(_restored, made, self._types))


def _fed(array: Array) -> Any:
    if is_plain(array.dtype):
        return np.asarray(array, order="C")
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    bits = np.asarray(array, order="C").view(f"u{array.itemsize}")
    return runtime.onnxruntime().OrtValue.ortvalue_from_numpy_with_onnx_type(bits, code)


def _restored(tensor: Tensor, type_name: str) -> Tensor:
    """Return a result in the type that it has in the model."""
    if isinstance(tensor, list) and not tensor:
        tensor = EmptySequence()
        tensor.dtype = _element_type(type_name) or tensor.dtype
    elif isinstance(tensor, np.ndarray) and (dtype := _odd_dtype(type_name)) is not None:
        return tensor.astype(dtype)
    return tensor


def _element_type(type_name: str) -> int:
    name = text(type_name).rpartition("(")[2].rstrip(")").upper()
    return TensorProto.DataType.Value(name) if name in TensorProto.DataType.keys() else 0  # noqa: SIM118


@cache
def _odd_dtype(type_name: str) -> np.dtype[Any] | None:
    if not (type_name.startswith("tensor(") and (code := _element_type(type_name))):
        return None
    dtype = helper.tensor_dtype_to_np_dtype(code)
    return None if is_plain(dtype) else dtype


def _is_worth_feeding(tensor: TensorProto) -> bool:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return math.prod(tensor.dims) > _MOST_STORED_ELEMENTS and is_plain(dtype) and dtype.kind != "O"


def _declared(graph: onnx.GraphProto, name: str, tensor: Tensor) -> tuple[str, Tensor]:
    """Make a tensor an input of the graph, and return the name and the form in which to feed it."""
    if isinstance(tensor, np.ndarray) and not is_plain(tensor.dtype):
        dtype = helper.np_dtype_to_tensor_dtype(tensor.dtype)
        graph.node.insert(0, helper.make_node("Cast", [name + _WIDENED], [name], to=dtype))
        name, tensor = name + _WIDENED, tensor.astype(np.float32)
    graph.input.append(described(name, tensor))
    return name, tensor

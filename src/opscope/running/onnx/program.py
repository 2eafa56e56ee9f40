"""An ONNX model, run whole or one op at a time. Ops that are alike share a session."""

import math
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from opscope.ir import Node
from opscope.readers.common.protobuf import texts
from opscope.running.onnx import runtime
from opscope.running.onnx.cutting import Parts
from opscope.running.onnx.file import OnnxFile, is_plain
from opscope.running.onnx.sessions import Session, WholeSession, declared
from opscope.running.onnx.splicing import write_splice
from opscope.running.onnx.stretches import Stretches, rounds_anywhere
from opscope.running.program import Program, Runner, Slice, Tensor
from opscope.running.splice import Splice
from opscope.running.tensors import Array, as_npz
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_QUANTIZED = re.compile(r"_(quant|Q4|Q8)$")
_MOST_SESSIONS = 128
_MOST_STORED_ELEMENTS = 8  # shapes, axes and scales; larger literals are fed, to share sessions
_LARGEST_KEPT_MODEL = 1 << 16
_WORTH_THREADS = 1 << 18  # bytes of operands


class _Call(NamedTuple):
    """A model of one op, and what that calls each value that it is fed."""

    model: bytes
    names: dict[str, str]
    is_large: bool


class OnnxProgram(Program):
    runs_in_threads = True

    def __init__(self, wiring: Wiring, name: str, file: OnnxFile, is_optimised: bool) -> None:
        super().__init__(wiring, name)
        self._is_optimised = is_optimised
        self._file, self._parts = file, Parts(wiring, file)
        self._session = lru_cache(_MOST_SESSIONS)(Session)
        self._calls: dict[Hashable, _Call] = {}
        self._needs_constants: set[int] = set()
        self._whole: WholeSession | None = None
        self._rounds = False

    @property
    def runtime(self) -> str:
        version, state = runtime.onnxruntime().__version__, "on" if self._is_optimised else "off"
        rounded = ", with each result rounded to its dtype" if self._rounds else ""
        return (
            f"onnxruntime {version} with optimisations {state}, on CPU in {self._dtypes}{rounded}"
        )

    def run_whole(
        self, inputs: Mapping[int, Array], watched: Collection[int] = ()
    ) -> dict[int, Tensor]:
        name, outputs = self.wiring.name, [*dict.fromkeys([*self.wiring.outputs, *watched])]
        with runtime.running(self.name):
            if not self._whole or self._whole.outputs != list(map(name, outputs)):
                self._whole = WholeSession(self._file, list(map(name, outputs)), self._is_optimised)
            made = self._whole.run({name(id): array for id, array in inputs.items()})
        return dict(zip(outputs, made, strict=True))

    def run_rounded(self, inputs: Mapping[int, Array]) -> dict[int, Tensor]:
        if not self._in_stretches:
            return self.run_whole(inputs)
        self._rounds = True
        made = {**inputs, **self._in_stretches(inputs)}
        return {id: made[id] if id in made else self.literal(id) for id in self.wiring.outputs}

    def prepared(self, ops: Sequence[Node], results: Collection[int]) -> Runner:
        return Stretches(self.wiring, self._parts, self.name, ops, results, self._is_optimised)

    @cached_property
    def _in_stretches(self) -> Runner | None:
        ops, outputs = self.wiring.behind(self.wiring.outputs), self.wiring.outputs
        return self.prepared(ops, outputs) if rounds_anywhere(self.wiring, ops) else None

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
        tensor = self._parts.tensor(self.wiring.name(value))
        return None if tensor is None else self._file.array(tensor)

    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        inputs = {self.wiring.name(id): tensor for id, tensor in part.inputs.items()}
        if odd := [name for name, it in inputs.items() if not isinstance(it, np.ndarray)]:
            raise OpscopeError(f"{quoted(odd[0])} is no tensor; take in the op that makes it")
        return self._parts.saved(part, stem) | {f"{stem}.inputs.npz": as_npz(inputs)}

    def write(self, splice: Splice, old: Self, path: Path) -> None:
        write_splice(splice, old._parts, self._parts, path)

    def exclusions(self, pieces: Sequence[tuple[list[Node], list[Node]]]) -> dict[str, list[str]]:
        """Name OLD's ops, and NEW's products as they were called when the quantizer met them."""
        names: list[str] = []
        for olds, news in pieces:
            inner = (it for op in news for it in self.wiring.within(op))
            products = (it for it in inner if self.wiring.kind(it).category == "contraction")
            names += (op.name for op in olds if op.name)
            names += (_QUANTIZED.sub("", op.name) for op in products if op.name)
        is_half = rounds_anywhere(self.wiring, [op for _, news in pieces for op in news])
        option = "node_block_list" if is_half else "nodes_to_exclude"
        return {option: [*dict.fromkeys(names)]}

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
        make = self._session if is_small else Session
        return make(call.model, call.is_large).run(feeds)

    def _operand(self, name: str, given: dict[str, Tensor]) -> Tensor:
        tensor = None if name in given else self._parts.tensor(name)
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
            tensor = self._parts.tensor(name)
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
        feeds = dict(declared(graph, names[name], tensor) for name, tensor in feeds.items())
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


def _is_worth_feeding(tensor: TensorProto) -> bool:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return math.prod(tensor.dims) > _MOST_STORED_ELEMENTS and is_plain(dtype) and dtype.kind != "O"

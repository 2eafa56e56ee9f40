"""Models of some operators of a TFLite file, written with LiteRT's own classes of its schema."""

import copy
import re
from pathlib import Path
from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opscope.ir import Node, TensorType
from opscope.running.program import Slice
from opscope.running.sliced import Cutter
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError

_OMITTED = -1
_PLAIN = re.compile(r"bool|float(16|32|64)|u?int(8|16|32|64)")


class TfliteCutter(Cutter):
    def __init__(self, wiring: Wiring, path: Path) -> None:
        self.wiring, self._content = wiring, np.memmap(path, mode="r")
        self.model = schema.ModelT.InitFromPackedBuf(memoryview(self._content))  # type: ignore[arg-type]
        self.graph = self.model.subgraphs[0]
        self.operators = dict(zip(wiring.model.main.nodes, self.graph.operators or (), strict=True))
        self.numbers = dict(zip(wiring.inputs, _listed(self.graph.inputs), strict=True))
        self.numbers |= zip(wiring.outputs, _listed(self.graph.outputs), strict=True)
        for id, it in self.operators.items():
            node = wiring.model.nodes[id]
            ids, numbers = (*node.operands, *node.results), _listed(it.inputs) + _listed(it.outputs)
            self.numbers |= {id: at for id, at in zip(ids, numbers, strict=True) if id is not None}

    def literal(self, value: int) -> Array | None:
        match self.wiring.model.values[value].type:
            case TensorType(dtype=str(dtype), quantization=None, layout=None) if _PLAIN.fullmatch(
                dtype
            ):
                tensor = self.graph.tensors[self.numbers[value]]
                if (content := self.content(tensor.buffer)) is not None:
                    return np.frombuffer(content, dtype).reshape(_listed(tensor.shape))
        return None

    def files(self, part: Slice, stem: str, *, keeps_names: bool) -> dict[str, bytes]:
        builder = flatbuffers.Builder()
        builder.Finish(_Draft(self, part, keeps_names).model.Pack(builder), b"TFL3")
        return {f"{stem}.tflite": bytes(builder.Output())}

    def content(self, buffer: int) -> Array | None:
        """Return a buffer's bytes. In a large file they follow the flatbuffer."""
        it = self.model.buffers[buffer]
        content = self._content[it.offset : it.offset + it.size] if it.offset > 1 else it.data
        return None if content is None or not len(content) else np.asarray(content)


class _Draft:
    def __init__(self, cutter: TfliteCutter, part: Slice, keeps_names: bool) -> None:
        self._cutter, self._part, self._keeps_names = cutter, part, keeps_names
        self._given = {cutter.numbers[id]: id for id in (*part.inputs, *part.fixed)}
        self._numbers = {_OMITTED: _OMITTED}
        self._graph = graph = schema.SubGraphT(tensors=[], name="main")
        self.model = schema.ModelT(
            cutter.model.version, cutter.model.operatorCodes, [graph], buffers=[schema.BufferT()]
        )
        graph.inputs = [self._tensor(cutter.numbers[id]) for id in part.inputs]
        graph.operators = [*map(self._operator, part.ops)]
        graph.outputs = [self._tensor(cutter.numbers[id]) for id in part.outputs]
        if any(op.bodies for op in part.ops):
            self.model.subgraphs += map(self._subgraph, cutter.model.subgraphs[1:])

    def _operator(self, op: Node) -> Any:
        found = copy.copy(self._cutter.operators[op.id])
        for field in "inputs", "outputs", "intermediates":
            setattr(found, field, [*map(self._tensor, _listed(getattr(found, field)))])
        found.debugMetadataIndex = -1
        written = self._cutter.wiring.model.nodes[op.id].attributes
        for name, it in op.attributes.items():
            if it != written.get(name):
                field = re.sub("_(.)", lambda it: it[1].upper(), name)
                if not (hasattr(found.builtinOptions, field) and isinstance(it, int | float)):
                    raise OpscopeError(f"the option {name} cannot be changed")
                found.builtinOptions = copy.copy(found.builtinOptions)
                setattr(found.builtinOptions, field, it)
        return found

    def _tensor(self, number: int) -> int:
        """Return a tensor's number in the slice, and add it if it is new."""
        if number in self._numbers:
            return self._numbers[number]
        part, source, id = self._part, self._cutter.graph.tensors[number], self._given.get(number)
        tensor = self._copied(source) if id is None else copy.copy(source)
        if id is not None:
            array = part.inputs[id] if id in part.inputs else part.fixed[id]
            content = None if id in part.inputs else np.frombuffer(array.tobytes(), np.uint8)
            tensor.shape, tensor.buffer = [*array.shape], self._buffer(content)
            tensor.shapeSignature = tensor.shapeSignature if part.keeps_sizes_open else None
        tensor.name = tensor.name if self._keeps_names else ""
        if id in part.inputs and self._keeps_names:  # a signature's name, which its inputs go by
            tensor.name = self._cutter.wiring.name(id or 0)
        self._numbers[number] = len(self._graph.tensors)
        self._graph.tensors.append(tensor)
        return self._numbers[number]

    def _subgraph(self, source: Any) -> Any:
        found = copy.copy(source)
        found.tensors = [*map(self._copied, source.tensors or ())]
        return found

    def _copied(self, source: Any) -> Any:
        tensor = copy.copy(source)
        tensor.buffer = self._buffer(self._cutter.content(source.buffer))
        return tensor

    def _buffer(self, content: Array | None) -> int:
        if content is None:
            return 0
        self.model.buffers.append(schema.BufferT(content))
        return len(self.model.buffers) - 1


def _listed(numbers: Any) -> list[int]:
    return [] if numbers is None else [*map(int, numbers)]

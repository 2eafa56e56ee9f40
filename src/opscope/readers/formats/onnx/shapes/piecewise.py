"""onnx's inference on one stretch of a huge graph at a time: whole, it takes 2.5 kB for each op.

A piece takes what earlier ones made as typed inputs. It computes constants and shapes again, as
inference follows their elements too.
"""

from opscope.ir import TensorType
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import infer_shapes, messages
from opscope.readers.formats.onnx.shapes.native import bounded

FEWEST_OPS = 250_000
OPS_IN_A_PIECE = 20_000
_LONGEST_SHAPE_COMPUTATION = 32


def infer(content: bytes, size: int = OPS_IN_A_PIECE) -> bytes:
    """Return a model that has no bodies with its types, and without its ops and initializers."""
    model = messages.ModelProto.FromString(content)
    pieces = _Pieces(model)
    found = [pieces.infer(start, start + size) for start in range(0, len(model.graph.node), size)]
    frame = messages.ModelProto(functions=model.functions)
    frame.graph.input.extend(model.graph.input)
    # Joined messages merge. A value's last type counts, which is that of the piece with its op.
    return bounded(b"".join([frame.SerializeToString(), *reversed(found)]), content)


class _Pieces:
    def __init__(self, model: messages.ModelProto) -> None:
        self._model, graph = model, model.graph
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._inputs = {value.name: value for value in graph.input}
        self._declared = {value.name: value for value in (*graph.value_info, *graph.output)}
        self._producers: dict[str, int] = {}
        self._types: dict[str, bytes] = {}
        """The serialized ValueInfoProto of each result so far."""

    def infer(self, start: int, end: int) -> bytes:
        """Return a model with nothing but the types of these ops' results."""
        model, nodes = self._model, self._model.graph.node[start:end]
        made = {name: place for place, node in enumerate(nodes, start) for name in node.output[:]}
        piece = messages.ModelProto(
            ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
        )
        self._provide({name for node in nodes for name in node.input[:]} - made.keys(), piece.graph)
        piece.graph.node.extend(nodes)
        piece.graph.value_info.extend(self._declared[it] for it in made if it in self._declared)
        self._producers |= made

        inferred = messages.ModelProto.FromString(infer_shapes(piece.SerializeToString())).graph
        for value in inferred.value_info[:]:
            self._types.setdefault(value.name, value.SerializeToString())
        for field in "node", "input", "initializer":
            inferred.ClearField(field)
        return bytes(messages.ModelProto(graph=inferred).SerializeToString())

    def _provide(self, wanted: set[str], piece: messages.GraphProto) -> None:
        """Add to an empty piece all that it takes from outside."""
        nodes, again, level = self._model.graph.node, set[int](), wanted
        for _ in range(_LONGEST_SHAPE_COMPUTATION):
            places = {self._producers[name] for name in level if self._has_elements(name)} - again
            level = {name for place in places for name in nodes[place].input}
            again, wanted = again | places, wanted | level
        piece.node.extend(nodes[place] for place in sorted(again))
        for name in wanted.difference(*(nodes[place].output for place in again)):
            if name in self._initializers:
                piece.initializer.append(self._initializers[name])
            if name in self._inputs:
                piece.input.append(self._inputs[name])
            elif name in self._types:
                piece.input.append(_without_invented_sizes(self._types[name]))

    def _has_elements(self, name: str) -> bool:
        """Return whether inference may know the elements of an earlier piece's result."""
        if name not in self._types or name not in self._producers:
            return False
        if self._model.graph.node[self._producers[name]].op_type == "Constant":
            return True
        type = fields.value_type(messages.ValueInfoProto.FromString(self._types[name]).type)
        return (
            isinstance(type, TensorType)
            and type.dtype in ("int32", "int64")
            and len(type.shape or ()) <= 1
        )


def _without_invented_sizes(serialized: bytes) -> messages.ValueInfoProto:
    """Return the value without the names of unknown sizes, as each piece invents the same ones."""
    value = messages.ValueInfoProto.FromString(serialized)
    for dim in value.type.tensor_type.shape.dim:
        if fields.dim(dim) is None:
            dim.Clear()
    return value

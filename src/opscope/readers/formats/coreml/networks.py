"""The layers of a neural network. Blobs go by name, and branches and loops write them anew."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from opscope.ir import TensorType, Type
from opscope.ir.importer import Importer
from opscope.ir.nesting import Walk
from opscope.readers.common import protobuf, tensors
from opscope.readers.common.protobuf import text, texts
from opscope.readers.common.schemas import digest_of_span
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.coreml import features, messages
from opscope.readers.input.source import Source

_FIRST_KIND_OF_LAYER = 100
_BODIES = {
    "ifBranch": "then",
    "elseBranch": "else",
    "conditionNetwork": "cond",
    "bodyNetwork": "body",
}
# The number, the dtype and the bytes for an element of each field that may hold weights.
_STORAGE = {
    "floatValue": (1, "float32", 4),
    "float16Value": (2, "float16", 2),
    "rawValue": (30, "uint8", 1),
    "int8RawValue": (31, "int8", 1),
}
# The settings that give the shape of a layer's main weight.
_SHAPES = {
    "convolution": ("outputChannels", "kernelChannels", "kernelSize"),
    "innerProduct": ("outputChannels", "inputChannels"),
    "embedding": ("outputChannels", "inputDim"),
    "embeddingND": ("embeddingSize", "vocabSize"),
    "batchedMatmul": ("weightMatrixSecondDimension", "weightMatrixFirstDimension"),
    "loadConstant": ("shape",),
    "loadConstantND": ("shape",),
}


class Networks:
    def __init__(self, source: Source, description: Any, scope: tuple[str, ...]) -> None:
        self._source, self._description, self._scope = source, description, scope
        self._types = {text(it.name): messages.feature_type(it.type) for it in description.output}
        self._defined = {text(feature.name) for feature in description.input}
        self._latest = ""
        self._serials = count()

    def add_layers(self, layers: Iterable[Any], graph: Importer) -> Walk:
        for layer in layers:
            kinds = [pair for pair in layer.ListFields() if pair[0].number >= _FIRST_KIND_OF_LAYER]
            op, settings = (kinds[0][0].name, _settings(kinds[0][1])) if kinds else ("unknown", {})
            name, operands, results = text(layer.name), texts(layer.input), texts(layer.output)
            networks = {role: settings.pop(key) for key, role in _BODIES.items() if key in settings}
            written = _written(networks.values())
            carried = [blob for blob in written if blob in self._defined]
            bodies = {role: graph.body(role) for role in networks}
            for role, body in bodies.items():
                for blob in carried if op == "loop" else ():
                    body.input(blob)
                yield self.add_layers(networks[role].layers, body)
                own = [blob for blob in _written([networks[role]]) if blob not in carried]
                body.output(*carried, *own)
            if op == "activation":
                settings["function"] = next(iter(settings), "").partition(".")[0]
            results += carried + [blob for blob in written if blob not in carried]
            types = [self._type(blob, layer.outputTensor[at:]) for at, blob in enumerate(results)]
            self._add(graph, op, name, operands + carried, results, types, settings, bodies)

    def finish(self, network: Any, graph: Importer) -> dict[str, Any]:
        """Add a classifier's last step, and return what the network says besides its layers."""
        scores = text(getattr(network, "labelProbabilityLayerName", "")) or self._latest
        if labels := [name for name in self._types if name not in self._defined]:
            types = [self._types[name] for name in labels]
            graph.op("classify", [scores], labels, type=types, scope=self._scope)
        network.ClearField("layers")
        network.ClearField("updateParams")
        facts = _settings(network)
        if labels:
            facts.pop("labelProbabilityLayerName", None)
        inputs = features.positions(feature.name for feature in self._description.input)
        images = {key: name for key, name in facts.items() if key.endswith(".featureName")}
        return facts | {key: inputs.get(name, name) for key, name in images.items()}

    def add_as_one_op(self, op: str, stage: Any, graph: Importer) -> None:
        """Add a model that has no graph, such as a tree ensemble."""
        inputs = [text(feature.name) for feature in self._description.input]
        if op == "linkedModel":
            self._source.note_unread("a linked model is not read")
        contents = tensors.of_bytes(stage, TensorType()) if isinstance(stage, bytes) else None
        settings = {"contents": contents.digest[:16]} if contents else _settings(stage)
        self._add(
            graph, op, "", inputs, list(self._types), list(self._types.values()), settings, {}
        )

    def _add(
        self,
        graph: Importer,
        op: str,
        name: str,
        operands: list[str],
        results: list[str],
        types: list[Type | None],
        settings: dict[str, Any],
        bodies: Mapping[str, Importer],
    ) -> None:
        stored = {role: it for role, it in settings.items() if hasattr(it, "floatValue")}
        attributes = {key: it for key, it in settings.items() if key not in stored}
        details: dict[str, Any] = {"weights": tuple(stored)} if stored else {}
        roles = [f"#{position}" for position in range(len(operands))]
        for role, proto in stored.items():
            shape = _shape(op, attributes) if role in ("weights", "data") else None
            if found := self._tensor(proto, shape):
                key = f"\0{self._scope}{next(self._serials)}"
                operands = [*operands, tensors.add(graph, key, *found, label=f"{name}.{role}")]
                roles.append(role)
            details |= {f"{role}.{key}": it for key, it in messages.flattened(proto.quantization)}
        scope = (*self._scope, *name.split("/")[:-1])
        graph.op(
            op,
            operands,
            results,
            type=types,
            name=name,
            roles=roles,
            attributes=attributes,
            scope=scope,
            bodies=bodies,
        )
        graph.describe_op(details=details)
        self._defined.update(results)
        self._latest = results[0] if results else self._latest

    def _type(self, blob: str, stated: Sequence[Any]) -> Type | None:
        if stated and len(stated[0].dimValue) == stated[0].rank:
            return TensorType(None, tuple(None if n < 0 else n for n in stated[0].dimValue))
        return self._types.get(blob)

    def _tensor(
        self, proto: Any, shape: tuple[int, ...] | None
    ) -> tuple[TensorType, Contents] | None:
        """Return the type and contents of some weights. They are flat unless the shape fits."""
        span, source = protobuf.span(proto.span), self._source
        for field, (number, dtype, width) in _STORAGE.items():
            stored = getattr(proto, field)
            content = stored if width < 4 else struct.pack(f"<{len(stored)}f", *stored)
            length = protobuf.seek_field(source.stream(), span, number) if span else len(content)
            if not length:
                continue
            bits = proto.quantization.numberOfBits if dtype == "uint8" else 0
            size = length * 8 // (bits or 8 * width)
            fits = shape is not None and 0 <= size - math.prod(shape) < (8 if bits else 1)
            type = TensorType(f"uint{bits}" if bits else dtype, shape if fits else (size,))
            if not tensors.is_wanted(type, source.hashing):
                return type, Contents()
            if span:
                return type, Contents(None, digest_of_span(proto, source, number))
            return type, tensors.of_bytes(content, type)
        return None


def _settings(message: Any) -> dict[str, Any]:
    return dict(messages.flattened(message))


def _shape(op: str, settings: Mapping[str, Any]) -> tuple[int, ...] | None:
    stated = [settings.get(name, 0) for name in _SHAPES.get(op, ())]
    if settings.get("isDeconvolution"):
        stated[:2] = stated[1], stated[0] // (settings.get("nGroups") or 1)
    sizes = [size for item in stated for size in (item if isinstance(item, tuple) else [item])]
    return tuple(sizes) if sizes and all(isinstance(size, int) for size in sizes) else None


def _written(networks: Iterable[Any]) -> list[str]:
    """Return the blobs that these networks write, at any depth."""
    found: dict[str, None] = {}
    pending = list(networks)
    for network in pending:
        for layer in network.layers:
            found |= dict.fromkeys(texts(layer.output))
            inner = (
                getattr(layer.branch, key, None) or getattr(layer.loop, key) for key in _BODIES
            )
            pending += (it for it in inner if it.layers)
    return list(found)

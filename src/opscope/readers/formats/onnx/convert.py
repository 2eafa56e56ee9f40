"""A ModelProto as a model."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from opscope.ir import Model, Node, TensorType
from opscope.ir.importer import Importer, apply
from opscope.readers.common.protobuf import text, text_lists, texts
from opscope.readers.common.unread import opaque
from opscope.readers.formats.onnx import (
    constants,
    details,
    ops,
    provenance,
    scopes,
    shapes,
    stored,
    templates,
    value_types,
)
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.ops import Opsets
from opscope.readers.formats.onnx.parse import parse
from opscope.readers.input.source import Source

_RESIZING = ("Resize", "Upsample")  # their float operands are settings, not parameters


def convert(source: Source) -> Model:
    proto, content = parse(source)
    inference = shapes.Inference(proto, content)
    del proto  # or a forked child would hold on to its memory
    with inference.running() as typed:
        model = _Converter(content, source).run()
        value_types.add(model, typed())
    for derivation in constants.propagate, _unconfirmed_kernels:
        apply(derivation, model)
    return model


class _Converter:
    """Converts a ModelProto, whose ops it strips of their names and wiring on the way."""

    def __init__(self, content: bytes, source: Source) -> None:
        proto = self._proto = messages.ModelProto.FromString(content)
        self._source = source
        self._has_provenance = provenance.may_be_in(content)
        self._may_resize = any(op.encode() in content for op in _RESIZING)
        self._main = Importer(text(proto.graph.name))
        self._main.describe_graph(details=details.of_model(proto, content))
        self._functions = {
            (
                ops.domain_of(function.domain),
                text(function.name),
                function.overload,
            ): templates.Function(
                function,
                self._main.function(_function_name(function)),
                templates.settings(function.attribute_proto, source),
            )
            for function in proto.functions
        }
        self._templates: dict[Hashable, templates.NodeTemplates] = {}
        self._opsets: dict[str, int] = {}
        for function in reversed(proto.functions):  # they may use domains that the model does not
            self._opsets |= _opsets(function.opset_import)
        self._opsets |= _opsets(proto.opset_import)
        self._pending: list[tuple[messages.GraphProto, Importer, Opsets]] = [
            (proto.graph, self._main, self._opsets)
        ]

    def run(self) -> Model:
        """Return the model, in which only weights and constants have types."""
        for function in self._functions.values():
            self._add_function(function)
        while self._pending:
            self._add_graph(*self._pending.pop())
        metadata = _metadata(self._proto)
        traits = ops.lookup(self._opsets, {key[:2] for key in self._functions})
        del self._proto, self._functions, self._templates  # binding can then have their memory
        return self._main.finish(format="onnx", metadata=metadata, traits=traits)

    def _add_function(self, function: templates.Function) -> None:
        proto, importer, defaults = function
        for name in map(text, proto.input):
            importer.input(name)
        self._add_nodes(proto.node[:], importer, self._opsets | _opsets(proto.opset_import))
        importer.output(*map(text, proto.output))
        # Calls show the defaults too, but one that passes on an unset attribute falls back to them.
        bodies = {
            name: opaque(graph.SerializeToString()) for name, graph in defaults.graphs.items()
        }
        declared = defaults.attributes | defaults.details | bodies
        facts: dict[str, Any] = {f"default of {name}": value for name, value in declared.items()}
        if proto.attribute:
            facts["attributes"] = sorted(texts(proto.attribute))
        importer.describe_graph(details=facts)

    def _add_graph(self, graph: messages.GraphProto, importer: Importer, opsets: Opsets) -> None:
        protos: dict[str, Any] = {text(tensor.name): tensor for tensor in graph.initializer}
        protos |= {text(sparse.values.name): sparse for sparse in graph.sparse_initializer}
        for value in graph.input:
            if text(value.name) not in protos:  # old files list every weight as an input too
                importer.input(text(value.name))
        nodes = graph.node[:]  # protobuf makes new objects for each walk
        resizing = (node for node in nodes if node.op_type in _RESIZING) if self._may_resize else ()
        settings = {name for node in resizing for name in node.input}
        tensors = {}
        for name, proto in protos.items():
            is_weight = name not in settings and _is_weight(name, stored.type_of(proto))
            tensor = tensors[name] = stored.read(proto, self._source, is_weight=is_weight)
            if is_weight:
                importer.weight(name, tensor.type, value=tensor.data)
            else:
                importer.constant(name, tensor.data, tensor.type)
        digests = {name: tensor.digest for name, tensor in tensors.items() if tensor.digest}
        for name, digest in digests.items():
            importer.describe_value(name, digest=digest)
        digests |= self._add_nodes(nodes, importer, opsets)
        for name, parameters in details.of_annotations(graph).items():
            facts = {
                key: (tensors[it].data if it in tensors else None) or it
                for key, it in parameters.items()
            }
            importer.describe_value(name, digest=digests.get(name, ""), details=facts)
        importer.output(*(text(value.name) for value in graph.output))

    def _add_nodes(
        self, nodes: Sequence[messages.NodeProto], importer: Importer, opsets: Opsets
    ) -> dict[str, str]:
        """Add the ops of a graph, and return the digests that their results were given."""
        (names,) = text_lists([[node.name for node in nodes]])
        is_quantized = any(name.endswith("_quant") for name in names)
        weight_scopes = provenance.weight_scopes(nodes) if is_quantized else {}
        fresh = templates.NodeTemplates(opsets, self._opsets, self._functions, self._source)
        template_of, digests = self._templates.setdefault(tuple(opsets.items()), fresh).of, {}
        for node, name, name_scope, operands, results in zip(
            nodes,
            names,
            scopes.from_names(names),
            text_lists([tuple(node.input[:]) for node in nodes]),
            text_lists([tuple(node.output[:]) for node in nodes]),
            strict=True,
        ):
            scope, origin, source = (
                provenance.of(node) if self._has_provenance else provenance.UNKNOWN
            )
            if scope is None and weight_scopes and "/" not in name:
                scope = next((weight_scopes[it] for it in operands if it in weight_scopes), None)
            pattern, digest, graphs, callee, is_placed = template_of(node, len(operands))
            bodies = self._bodies(graphs, callee, importer, opsets) if graphs or callee else None
            scope = name_scope if scope is None else scope
            importer.op_like(pattern, operands, results, name, scope, source, origin, bodies)
            if digest and results:
                digests[results[0]] = digest
                importer.describe_value(results[0], digest=digest)
            if is_placed:
                devices = details.of_devices(node, operands, results)
                importer.describe_op(details=dict(pattern.node.details) | devices)
        return digests

    def _bodies(
        self,
        graphs: dict[str, messages.GraphProto],
        callee: Importer | None,
        importer: Importer,
        opsets: Opsets,
    ) -> dict[str, Importer]:
        bodies = {}
        for role in sorted(graphs, key=lambda role: role != "then"):
            bodies[role] = importer.body(text(graphs[role].name))
            self._pending.append((graphs[role], bodies[role], opsets))
        return bodies | {ops.FUNCTION: callee} if callee else bodies


def _unconfirmed_kernels(model: Model) -> Iterator[Node]:
    """Yield the convolutions whose `kernel_shape` says more than their weight, with it as a detail.

    Elsewhere the attribute is incidental, so that leaving it out is no difference.
    """
    for node in model.nodes.values():
        if "kernel_shape" not in node.attributes or node.op not in ops.KERNEL_OPERANDS:
            continue
        kernel, position = node.attributes["kernel_shape"], ops.KERNEL_OPERANDS[node.op]
        weight = node.operands[position] if position < len(node.operands) else None
        type = None if weight is None else model.values[weight].type
        if not isinstance(type, TensorType) or (type.shape or ())[2:] != kernel:
            yield replace(node, details=(*node.details, ("kernel_shape", kernel)))


def _function_name(function: messages.FunctionProto) -> str:
    return ":".join(map(text, filter(None, (function.name, function.overload))))


def _is_weight(name: str, type: TensorType) -> bool:
    """Return whether an initializer is a parameter, and not a shape, an axis or a scalar."""
    if type.dtype in ("int64", "bool", "string"):
        return False
    return type.size not in (0, 1) or name.endswith(("weight", "bias"))


def _opsets(imports: Iterable[messages.OperatorSetIdProto]) -> dict[str, int]:
    return {ops.domain_of(opset.domain): opset.version for opset in imports}


def _metadata(proto: messages.ModelProto) -> dict[str, str]:
    opsets = _opsets(proto.opset_import).items()
    metadata = {
        "producer": f"{text(proto.producer_name)} {text(proto.producer_version)}".strip(),
        "opset": ", ".join(f"{domain} {version}".strip() for domain, version in opsets),
        "doc": text(proto.doc_string),
    }
    for entry in proto.metadata_props:
        metadata.setdefault(text(entry.key), text(entry.value))
    return {key: value for key, value in metadata.items() if value}

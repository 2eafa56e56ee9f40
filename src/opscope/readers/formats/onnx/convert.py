"""A ModelProto as a model."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from typing import Any

from google.protobuf.message import Message
from msgspec.structs import replace

from opscope.ir import Model, Node, TensorType
from opscope.ir.importer import Importer, Ops
from opscope.ir.literals import as_details
from opscope.readers.common.columns import Splitter, last_of_each
from opscope.readers.common.protobuf import text, texts
from opscope.readers.common.unread import opaque
from opscope.readers.descriptor import Late, Unshaped
from opscope.readers.formats.onnx import (
    constants,
    details,
    ops,
    provenance,
    stored,
    templates,
    value_types,
)
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.ops import Opsets
from opscope.readers.formats.onnx.parse import Skeleton
from opscope.readers.input.source import Source

_RESIZING = ("Resize", "Upsample")  # their float operands are settings, not parameters
_split = Splitter("ONNX", "1 input:string* 2 output:string* 3 name:string* 9 metadata_props:bytes*")


def convert(source: Source) -> Unshaped:
    skeleton = Skeleton.of(source)
    model = _Converter(skeleton, source).run()
    value_types.add(model, skeleton)
    model.main.details = as_details(details.of_model(skeleton))
    infer = partial(Late("onnx.shapes:add_what_onnx_infers"), model, skeleton)
    return Unshaped(model, infer, (constants.propagate, _unconfirmed_kernels))


class _Converter:
    def __init__(self, skeleton: Skeleton, source: Source) -> None:
        self._skeleton, self._source, proto = skeleton, source, skeleton.proto
        self._main = Importer(text(proto.graph.name))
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
            (skeleton.main, self._main, self._opsets)
        ]

    def run(self) -> Model:
        """Return the model, in which only weights and constants have types."""
        for function in self._functions.values():
            self._add_function(function)
        while self._pending:
            self._add_graph(*self._pending.pop())
        metadata = _metadata(self._skeleton.proto)
        traits = ops.lookup(self._opsets, {key[:2] for key in self._functions})
        return self._main.finish(format="onnx", metadata=metadata, traits=traits)

    def _add_function(self, function: templates.Function) -> None:
        proto, importer, defaults = function
        for name in map(text, proto.input):
            importer.input(name)
        opsets = self._opsets | _opsets(proto.opset_import)
        self._add_ops(*self._ops_of(proto, opsets), importer, opsets)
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
        listed, its_templates = self._ops_of(graph, opsets)
        resizes = any(it.op_types.intersection(_RESIZING) for it in self._templates.values())
        settings, tensors = _settings_among_operands(listed) if resizes else set(), {}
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
        digests |= self._add_ops(listed, its_templates, importer, opsets)
        for name, parameters in details.of_annotations(graph).items():
            facts = {
                key: (tensors[it].data if it in tensors else None) or it
                for key, it in parameters.items()
            }
            importer.describe_value(name, digest=digests.get(name, ""), details=facts)
        importer.output(*(text(value.name) for value in graph.output))

    def _ops_of(self, graph: Message, opsets: Opsets) -> tuple[Ops, list[templates.NodeTemplate]]:
        fresh = templates.NodeTemplates(
            opsets, self._opsets, self._functions, self._source, self._skeleton
        )
        template_of = self._templates.setdefault(tuple(opsets.items()), fresh).of
        (operands, results, named, metadata), rests = _split(self._skeleton.listed(graph, "node"))
        names, found = last_of_each(named), list(map(template_of, rests, operands.lengths))
        patterns = [template.pattern for template in found]
        origins = provenance.of_ops(names, operands, results, metadata)
        return Ops(patterns, operands, results, names, *origins), found

    def _add_ops(
        self,
        listed: Ops,
        its_templates: list[templates.NodeTemplate],
        importer: Importer,
        opsets: Opsets,
    ) -> dict[str, str]:
        """Add the ops of a graph, and return the digests that their results were given."""
        digests, bodies = {}, {}
        unusual = [(at, it) for at, it in enumerate(its_templates) if it.is_unusual]
        needs_names = any(it.digest or it.placed for _, it in unusual)
        operands, results = (
            it.rows() if needs_names else [] for it in (listed.operands, listed.results)
        )
        for at, template in unusual:
            pattern, digest, placed = template.pattern, template.digest, template.placed
            if template.graphs or template.callee:
                bodies[at] = self._bodies(template.graphs, template.callee, importer, opsets)
            if digest and results[at]:
                digests[results[at][0]] = digest
                importer.describe_value(results[at][0], digest=digest)
            if placed:
                facts = dict(pattern.node.details) | details.of_devices(
                    placed, operands[at], results[at]
                )
                listed.patterns[at] = replace(
                    pattern, node=replace(pattern.node, details=as_details(facts))
                )
        importer.ops(listed, bodies)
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


def _settings_among_operands(listed: Ops) -> set[str]:
    places = [at for at, pattern in enumerate(listed.patterns) if pattern.node.op in _RESIZING]
    rows = listed.operands.rows() if places else []
    return {name for at in places for name in rows[at]}


def _unconfirmed_kernels(model: Model) -> Iterator[Node]:
    """Yield the convolutions whose `kernel_shape` says more than their weight, with it as a detail.

    Elsewhere the attribute is incidental, so that leaving it out is no difference.
    """
    for node in model.nodes.values() if model.traits.keys() & ops.KERNEL_OPERANDS else ():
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

"""Decodes what ops say about themselves, once for each spelling: exporters use only a few."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import filterfalse
from typing import Any, NamedTuple

from msgspec import Struct

from opscope.ir import Attribute, Node, TensorLiteral
from opscope.ir.binding import Pattern
from opscope.ir.importer import Importer
from opscope.ir.literals import as_details
from opscope.readers.common.protobuf import text
from opscope.readers.formats.onnx import fields, ops, stored
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.ops import Opsets
from opscope.readers.formats.onnx.parse import Skeleton
from opscope.readers.input.source import Source


class Settings(NamedTuple):
    """The attributes of an op or a function, sorted by where they go in the IR."""

    attributes: dict[str, Attribute]
    details: dict[str, Any]
    graphs: dict[str, messages.GraphProto]


class NodeTemplate(Struct):
    """What ops that are spelled alike have in common, whatever they are called and wired to."""

    pattern: Pattern
    digest: str
    """That of a Constant's result."""
    graphs: dict[str, messages.GraphProto]
    callee: Importer | None
    placed: messages.NodeProto | None
    """The op, if it says which devices it runs on."""
    is_unusual: bool = False
    """Whether it has more than a pattern."""

    def __post_init__(self) -> None:
        self.is_unusual = bool(self.digest or self.graphs or self.callee or self.placed)


class Function(NamedTuple):
    proto: messages.FunctionProto
    importer: Importer
    defaults: Settings


class NodeTemplates:
    """The templates of the ops in graphs that import the opsets `own`."""

    def __init__(
        self,
        own: Opsets,
        of_model: Opsets,
        functions: Mapping[tuple[str, str, str], Function],
        source: Source,
        skeleton: Skeleton,
    ) -> None:
        self._own, self._of_model = own, of_model
        self._functions, self._source, self._skeleton = functions, source, skeleton
        self.of = cache(self._decode)
        self.op_types: set[str] = set()
        """Those of all the templates so far."""

    def _decode(self, spelling: bytes, operands: int) -> NodeTemplate:
        """Return the template of an op that is serialized without its name, wiring and metadata."""
        node = self._skeleton.decoded(messages.NodeProto, spelling)
        op, domain = text(node.op_type), ops.domain_of(node.domain)
        self.op_types.add(op)
        constant = self._constant(node.attribute[:]) if op == "Constant" and not domain else None
        attributes, facts, graphs = settings([] if constant else node.attribute, self._source)
        opset = self._own.get(domain, 1)
        if called := self._functions.get((domain, op, node.overload)):
            roles = tuple(map(text, called.proto.input[:operands]))
            attributes = called.defaults.attributes | attributes
        else:
            roles = ops.operand_roles(op, domain, opset, operands)
            if self._own != self._of_model and self._has_other_meaning(domain, op, opset):
                facts["opset"] = opset
        if node.overload:
            facts["overload"] = text(node.overload)
        shared = Node(
            -1, op, domain=domain, roles=roles, attributes=attributes, details=as_details(facts)
        )
        return NodeTemplate(
            Pattern(shared, constant.type, constant.data) if constant else Pattern(shared),
            constant.digest if constant else "",
            graphs,
            called.importer if called else None,
            node if node.device_configurations else None,
        )

    def _has_other_meaning(self, domain: str, op: str, opset: int) -> bool:
        """Return whether an op in a function differs from what the model's own opset says."""
        return not ops.means_the_same(domain, op, opset, self._of_model.get(domain, 1))

    def _constant(self, attributes: list[messages.AttributeProto]) -> stored.Stored | None:
        """Return a Constant's contents, which move from the op to its result."""
        tensor = stored.of_constant(attributes[0]) if len(attributes) == 1 else None
        return None if tensor is None else stored.read(tensor, self._source)


def settings(attributes: Sequence[messages.AttributeProto], source: Source) -> Settings:
    found = Settings({}, {}, fields.bodies(attributes))
    for attribute in filterfalse(fields.holds_graphs, attributes):
        name, value = fields.named_attribute(attribute)
        found.attributes[name] = value
        if _lacks_contents(value):
            found.details[f"contents of {name}"] = stored.digests_in(attribute, source)
    return found


def _lacks_contents(value: Attribute) -> bool:
    if type(value) is tuple:
        return bool(value) and type(value[0]) is TensorLiteral and any(map(_lacks_contents, value))
    return type(value) is TensorLiteral and value.data is None

"""The DOT of `FxGraphDrawer`, which Inductor also dumps. It loses operand order and scopes."""

import re
from typing import Any

from opscope.dot import labels, parser
from opscope.ir import Importer, Model, TensorType
from opscope.readers.common import printed
from opscope.readers.formats.torch import calls, ops
from opscope.readers.formats.torch.ops import memory

_PARAMETER = re.compile(r"(?:op_code=get_parameter|(buffer)\s*)(?:torch\.(\w+)\[(.*)\])?")
_LABEL = re.compile(r"\{([^|]*\|op_code=|buffer\\l)")
_FACT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_MODULE_SETTING = re.compile(r"^(\w+): (.*)$", re.MULTILINE)
_SIZES = re.compile(r"\(.*\)")
_TYPE_FACTS = ("dtype", "shape", "stride")
_CALL_FACTS = ("op_code", "target", "args", "kwargs")
_INCIDENTAL_FACTS = ("name", "num_users", "requires_grad", "file", "buf", "n_origin")


def is_dialect(graph: parser.Graph) -> bool:
    return all(_LABEL.match(str(node.attributes.get("label"))) for node in graph.nodes.values())


def from_dot(graph: parser.Graph) -> Model:
    builder, catalog = Importer(graph.root.name), ops.Catalog()
    arriving = graph.edges_by("head")
    types: dict[str, TensorType | None] = {}
    for id, node in graph.nodes.items():
        fields = [field.strip() for field in labels.fields(node)]
        if parameter := _PARAMETER.fullmatch(fields[-1]):
            known = parameter[2] and TensorType(parameter[2], printed.dims(parameter[3]))
            builder.weight(id, known or None)
            builder.describe_value(id, details=calls.BUFFER if parameter[1] else None)
            continue
        listed = [(fact[1], fact[2]) for field in fields if (fact := _FACT.fullmatch(field))]
        facts = dict(listed)
        code, *module = facts["op_code"].split()
        if len(module) != (code == "call_module"):
            raise ValueError(f"unknown op_code {facts['op_code']}")
        tails = [edge.tail for edge in arriving[id]]
        type = types[id] = _type(listed)
        read = (*_CALL_FACTS, *_INCIDENTAL_FACTS, *(_TYPE_FACTS if type else ()))
        unread = [f"{name}={text}" for name, text in listed if name not in read]
        unread += _stray_lines(fields)
        details: dict[str, Any] = {"label": unread} if unread else {}
        if code == "output":
            builder.output(*tails)
            builder.describe_graph(details=_arguments(facts))
            continue
        if code == "get_attr" or (code == "placeholder" and id.startswith(("p_", "b_"))):
            builder.weight(id, type)
            details |= calls.BUFFER if id.startswith("b_") or ops.is_buffer(id) else {}
        elif code == "placeholder":
            builder.input(id, type)
            details |= _arguments(facts)
        else:
            call = _call(module[0] if module else facts["target"], code, tails)
            if module:
                settings = _MODULE_SETTING.findall(fields[2])
                call.attributes = {name: printed.literal(text) for name, text in settings}
            call.attributes |= _arguments(facts)
            if _may_write(call, catalog):
                _mark_written(call, type, types)
            call.add_to(builder, catalog, [id], returns=True, type=type, name=id)
        builder.describe_value(id, details=details)
    return builder.finish(format="fx-dot", traits=catalog.traits, ordered_operands=False)


def _stray_lines(fields: list[str]) -> list[str]:
    """Return the lines of a label that are neither a fact nor a module's setting."""
    plain = (field for field in fields if not field.startswith(("op_code=", "args=", "kwargs=")))
    lines = (line for field in plain for line in field.splitlines())
    return [line for line in lines if not (_FACT.match(line) or _MODULE_SETTING.match(line))]


def _call(target: str, code: str, tails: list[str]) -> calls.Call:
    if code not in ("call_function", "call_method", "call_module"):
        raise ValueError(f"unknown op_code {code}")
    roles = [tail.rpartition(".")[2] for tail in tails]
    if code != "call_module":
        details = ops.defined_in(ops.METHOD if code == "call_method" else "")
        return calls.Call(ops.op_name(target), tails, roles, details=details)
    package, _, name = target.rpartition(".")
    return calls.Call(name, tails, roles, details=ops.defined_in(package))


def _may_write(call: calls.Call, catalog: ops.Catalog) -> bool:
    is_told = memory.is_told_to_overwrite(call.op, call.attributes)
    return bool(is_told or catalog.always_writes(call.op))


def _mark_written(
    call: calls.Call, result: TensorType | None, types: dict[str, TensorType | None]
) -> None:
    """Mark the operands that may be the written one, which has the type of the result."""
    alike = {name for name in call.operands if name in types and types[name] == result}
    for position, name in enumerate(call.operands):
        if name in alike or not alike:
            call.roles[position] = memory.IN_PLACE


def _arguments(facts: dict[str, str]) -> dict[str, Any]:
    """Return the arguments that are no nodes."""
    positional = {"args": printed.literal(facts["args"])} if "args" in facts else {}
    return positional | printed.pairs(facts.get("kwargs", "").strip("{}\n"), ":")


def _type(listed: list[tuple[str, str]]) -> TensorType | None:
    """Return the type of a node's result, unless it has several or none."""
    facts = dict(listed)
    sizes = facts.get("shape", ""), facts.get("stride", "()")
    if sum(name == "dtype" for name, _ in listed) != 1 or not all(map(_SIZES.fullmatch, sizes)):
        return None
    shape, strides = (printed.dims(text[1:-1]) for text in sizes)
    return TensorType(facts["dtype"].removeprefix("torch."), shape, strides=strides)

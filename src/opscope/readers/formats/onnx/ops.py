"""What opscope knows about the ops of ONNX and of onnxruntime."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import json
from msgspec.structs import replace

from opscope.ir import Model, OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.traits import Effect, TraitsLookup, category, qualified
from opscope.readers.common.protobuf import text
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import default_value, defs
from opscope.readers.formats.onnx.meanings import TABLE

Opsets = Mapping[str, int]
"""The version of each domain's op set. ONNX's own domain is the empty string."""

FUNCTION = "function"
"""The role of the local function that an op calls."""

_RUNTIME_DOMAINS = ("com.microsoft", "com.ms.")
_SHAPE_OPERANDS = {"Shape": (0,), "Size": (0,), "EyeLike": (0,), "CastLike": (1,)}
_CARRIES = {"Loop": (("body", 1),), "Scan": (("body", 0),)}
_ELEMENT_DEFAULTS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_ELEMENT_DEFAULTS |= {f"scan_{side}_axes": 0 for side in ("input", "output")}
_ELEMENT_DEFAULTS |= {f"scan_{side}_directions": 0 for side in ("input", "output")}

_QUANTIZED_OPERANDS = {
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), "A B Y"),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), "X Y"),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), "X Y"),
    "QLinearWhere": "condition A B Y",
    "QLinearConcat": "Y",
    "QGemm": "A B C Y",
}
"""The tensors whose scales and zero points an op takes. Y is its result."""

KERNEL_OPERANDS = {
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "DeformConv"), 1),
    "QLinearConv": 3,
}
"""The position of the weight whose shape says all that `kernel_shape` does."""

# The opsets from which an op computes something else with the same operands and settings.
_CHANGES_OF_MEANING = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), (13,)),
    **dict.fromkeys(("BatchNormalization", "Dropout", "PRelu"), (7,)),
    **dict.fromkeys(("Resize", "OneHot"), (11,)),
    "Tile": (6,),
    "Scan": (9,),
    "RoiAlign": (16,),
    "DFT": (20,),
    "GroupNormalization": (21,),
}
_NEWEST_CHECKED = {"": 29, "ai.onnx.ml": 5}
"""The opsets up to which that table is complete. Past them, each new version counts."""
_ANY_OPSET = 2**31 - 1

_HEADLINE = (
    *("kernel_shape", "strides", "dilations", "group", "axis", "axes", "perm", "to", "mode"),
    *("equation", "alpha", "activation", "direction", "hidden_size", "num_heads", "approximate"),
    *("transA", "transB", "blocksize", "num_scan_inputs", "min", "max", "starts", "ends"),
)
_NEUTRAL = (
    *(("strides", 1), ("dilations", 1), ("group", 1), ("alpha", 1.0), ("transA", 0), ("transB", 0)),
    *(("direction", "forward"), ("approximate", "none")),
)


def lookup(opsets: Opsets, functions: Collection[tuple[str, str]]) -> TraitsLookup:
    """Return the traits of a model with these opsets and these local functions."""

    def traits(domain: str, op: str) -> OpTraits:
        if (domain, op) in functions:
            return replace(_by_name("", op), kind=Kind.CALL, effects=())
        return _traits(domain, op, opsets.get(domain, 1))

    return traits


def lookup_for_saved(model: Model) -> TraitsLookup:
    """Return the traits of a model that was read earlier, by the opsets in its metadata."""
    listed = (item.rpartition(" ") for item in model.metadata.get("opset", "").split(", "))
    opsets = {domain: int(version) for domain, _, version in listed if version.isdecimal()}
    calls = {(node.domain, node.op) for node in model.nodes.values() if FUNCTION in node.bodies}
    return lookup(opsets, calls)


def means_the_same(domain: str, op: str, opset: int, other: int) -> bool:
    """Return whether an op computes the same in two versions of its op set."""
    one, another = _traits(domain, op, opset), _traits(domain, op, other)
    return (one.version, one.defaults) == (another.version, another.defaults)


@cache
def operand_roles(op: str, domain: str, opset: int, count: int) -> tuple[str, ...]:
    """Return the names that an op's schema gives to its operands."""
    if domain == "com.microsoft" and op in _QUANTIZED_OPERANDS:
        return _quantized_roles(op, count)
    if schema := _schema(domain, op, opset):
        variadic = defs.OpSchema.FormalParameterOption.Variadic
        roles = [it.name + "*" * (it.option == variadic) for it in schema.inputs]
    else:
        roles = _runtime_roles().get(qualified(domain, op), "").split()
    if roles and roles[-1].endswith("*"):
        rest = roles.pop()[:-1]
        roles += [f"{rest}[{index}]" for index in range(count - len(roles))]
    return tuple(roles[:count])


@cache
def _runtime_roles() -> dict[str, str]:
    return json.decode(
        Path(__file__).with_name("runtime_roles.json").read_bytes(), type=dict[str, str]
    )


def _quantized_roles(op: str, count: int) -> tuple[str, ...]:
    """Return the roles in one of onnxruntime's quantized ops, which its schemas spell unevenly."""
    first, *tensors = _QUANTIZED_OPERANDS[op].split()
    if op == "QLinearConcat":
        tensors = [f"inputs[{index}]" for index in range(count // 3)]
    roles: list[str] = []
    for name in first, *tensors:
        roles += [] if name == "Y" else [name]
        roles += [] if name in ("C", "condition") else [f"{name}_scale", f"{name}_zero_point"]
    return tuple(roles[:count]) if count <= len(roles) else ()


@cache
def _traits(domain: str, op: str, opset: int) -> OpTraits:
    if schema := _schema(domain, op, opset):
        return _of_schema(schema, opset)
    if not domain or domain.startswith(_RUNTIME_DOMAINS):  # onnxruntime has ops in both
        familiar = _by_name(domain, op)
        if familiar.kind or familiar.effects:
            return replace(familiar, version=opset if domain else 0)
    return OpTraits(effects=("unknown",), version=opset)


def _by_name(domain: str, op: str) -> OpTraits:
    kind = TABLE.kind(domain, op) or vocabulary.kind(op)
    effects: tuple[Effect, ...] = ("random",) if vocabulary.is_random(op) else ()
    if not (kind or effects):
        return OpTraits()
    traits = OpTraits(kind=kind, family=vocabulary.family_of_kind(kind), neutral=_NEUTRAL)
    if category(traits) == "communication":
        effects = ("communication",)
    # A convolution's kernel is already in its weight's shape.
    headline = _HEADLINE[1:] if traits.family == "linear" else _HEADLINE
    return replace(traits, headline=headline, effects=effects)


def _of_schema(schema: defs.OpSchema, opset: int) -> OpTraits:
    op, traits = schema.name, _by_name(schema.domain, schema.name)
    # An attribute that came later defaults to what the op did without it.
    attributes: dict[str, Any] = {}
    for version in _with_later_versions(schema):
        attributes |= version.attributes
    optional = {name: it for name, it in sorted(attributes.items()) if not it.required}
    declared = {name: default_value(it) for name, it in optional.items()}
    defaults = ((name, fields.attribute(it)) for name, it in declared.items() if it.type)
    incidental = ["consumed_inputs"] if "consumed_inputs" in optional else []
    return replace(
        traits,
        headline=("value",) if op == "ConstantOfShape" else traits.headline,
        version=_version(schema, opset),
        defaults=tuple(
            (name, it) for name, it in defaults if isinstance(it, int | float | str | None)
        ),
        element_defaults=tuple(pair for pair in _ELEMENT_DEFAULTS.items() if pair[0] in optional),
        incidental=(*incidental, *(["kernel_shape"] if op in KERNEL_OPERANDS else [])),
        shape_operands=_SHAPE_OPERANDS.get(op, ()),
        carries=_CARRIES.get(op, ()),
        inert_when=(("training_mode", False),) if op == "Dropout" and opset >= 7 else (),
    )


def _with_later_versions(schema: defs.OpSchema) -> Iterator[defs.OpSchema]:
    """Yield an op's schemas from the newest that has this one's meaning down to this one."""
    later = _schema(schema.domain, schema.name, _last_opset_of_meaning(schema) or _ANY_OPSET)
    while later and later.since_version > schema.since_version:
        yield later
        later = _schema(schema.domain, schema.name, later.since_version - 1)
    yield schema


def _last_opset_of_meaning(schema: defs.OpSchema) -> int | None:
    changes = () if schema.domain else _CHANGES_OF_MEANING.get(schema.name, ())
    return next((change - 1 for change in changes if change > schema.since_version), None)


def _version(schema: defs.OpSchema, opset: int) -> int:
    """Return a number for the op's meaning. An old meaning goes by the last version that had it."""
    checked = _NEWEST_CHECKED.get(schema.domain, 0)
    if opset > checked and opset > _newest_installed(schema.domain):
        return opset
    if schema.since_version > checked:
        return schema.since_version
    if last := _last_opset_of_meaning(schema):
        return defs.get_schema(schema.name, last, schema.domain).since_version
    return 1 if schema.domain else max(_CHANGES_OF_MEANING.get(schema.name, ()), default=1)


@cache
def _newest_installed(domain: str) -> int:
    return max(one.since_version for one in defs.get_all_schemas() if one.domain == domain)


def _schema(domain: str, op: str, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op, opset, domain)
    except (defs.SchemaError, TypeError):  # TypeError: an opset that is no C int
        return None


def domain_of(spelled: str) -> str:
    """Return a domain as the IR has it, where ONNX's own is the empty one."""
    return "" if spelled in ("", "ai.onnx") else text(spelled)

"""An operator's options, as attributes."""

from typing import Any, NamedTuple

from opscope.ir.numbers import float32
from opscope.readers.common import flatbuffer
from opscope.readers.formats.tflite import schema

_ENUMS = {
    "algorithm": "RngAlgorithm",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "reduce_function": "ReduceWindowFunction",
    "type": "LSHProjectionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}
_PAIRS = {
    "stride": ("stride_h", "stride_w"),
    "dilation": ("dilation_h_factor", "dilation_w_factor"),
    "filter_size": ("filter_height", "filter_width"),
}
_BODY_ROLES = {
    "cond_subgraph_index": "condition",
    "body_subgraph_index": "body",
    "then_subgraph_index": "then",
    "else_subgraph_index": "else",
    "init_subgraph_index": "init",
    "comparator_subgraph_index": "comparator",
    "update_computation_subgraph_index": "update",
    "decomposition_subgraph_index": "decomposition",
    "subgraph": "callee",
}
_QUANT_SPEC = 5
"""The slot of a field that is newer than the `tflite` package."""
_LARGEST_CUSTOM = 1 << 16


class Options(NamedTuple):
    """What an operator's options say."""

    attributes: dict[str, Any]
    subgraphs: dict[str, int]
    """The numbers of the subgraphs that it runs, by their roles."""
    details: dict[str, Any]
    unread: list[str]
    """The tables and fields that are newer than the schema."""


def options_of(op: str, operator: Any, custom: Any) -> Options:
    """Return an operator's built-in options, and those in the bytes `custom`."""
    options = Options({}, {}, {}, [])
    found = options.attributes
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        kind, stored = getattr(operator, f"{union}Type")(), getattr(operator, union)()
        if kind and stored and kind in schema.members(union):
            _read_table(op, schema.member(union, kind), stored, options)
        elif kind and stored:
            found["unread_options"] = schema.member(union, kind)
            options.unread.append(schema.member(union, kind))
    for name, halves in _PAIRS.items():
        if all(half in found for half in halves):
            found[name] = [found.pop(half) for half in halves]
    found |= _flexible(custom, "custom_options")
    return options


def _read_table(op: str, class_name: str, stored: Any, options: Options) -> None:
    if class_name == "StablehloCaseOptions":
        branches = flatbuffer.array(stored, 0, "Int32").tolist()
        options.subgraphs.update((f"branch {n}", index) for n, index in enumerate(branches))
        options.unread.extend(schema.fields_from_slot(stored, class_name, 1))
        return
    found = _fields(class_name, stored)
    if found and not _is_own_table(op, class_name):  # a kernel ignores another op's table
        options.details["options"] = class_name
    options.subgraphs.update(
        (_BODY_ROLES[key], found.pop(key)) for key in _BODY_ROLES if key in found
    )
    options.attributes.update(found)
    known = schema.slots(class_name)
    if class_name == "FullyConnectedOptions":
        known = max(known, _QUANT_SPEC + 1)
        if len(spec := flatbuffer.array(stored, _QUANT_SPEC, "Uint8")):
            options.details["quant_spec"] = schema.fingerprint(spec)
    options.unread.extend(schema.fields_from_slot(stored, class_name, known))


def _is_own_table(op: str, class_name: str) -> bool:
    stem = class_name.removesuffix("Options").upper()
    if stem == "REDUCER":
        return op.startswith("REDUCE_") or op in ("MEAN", "SUM")
    return stem == op.replace("_", "") or (stem == "POOL2D" and op.endswith("POOL_2D"))


def _fields(class_name: str, stored: Any) -> dict[str, Any]:
    options = schema.table(class_name, stored)
    found: dict[str, Any] = {}
    for accessor, name in schema.fields(class_name).items():
        if name == "composite_attributes":
            found |= _flexible(schema.array(options, accessor), name)
        elif hasattr(options, f"{accessor}AsNumpy"):
            found[name] = schema.numbers(options, accessor)
        else:
            found[name] = _readable(name, getattr(options, accessor)())
    return found


def _readable(name: str, value: Any) -> Any:
    if isinstance(value, bytes | None):
        return schema.text(value)
    if name in _ENUMS:
        return schema.member(_ENUMS[name], value)
    if name.endswith(("_type", "_dtype")):
        return schema.dtype(value)
    return float32(value) if isinstance(value, float) else value


def _flexible(stored: Any, name: str) -> dict[str, Any]:
    """Return the items of a FlexBuffers map, or a fingerprint if the bytes are something else."""
    from flatbuffers import flexbuffers  # type: ignore[import-untyped]

    if not len(stored):
        return {}
    try:
        root = len(stored) <= _LARGEST_CUSTOM and flexbuffers.GetRoot(bytes(stored))
        if root and root.IsMap and _has_at_most(len(stored), root):
            return dict(root.Value)
    except Exception:  # it has no one way to say that the bytes are something else
        pass
    return {name: schema.fingerprint(stored)}


def _has_at_most(items: int, root: Any) -> bool:
    """Return whether a FlexBuffer is this small. With shared parts, a few bytes can be billions."""
    pending = [root]
    while pending and items >= 0:
        part = pending.pop()
        if part.IsMap or part.IsVector:
            inner = part.AsMap.Values if part.IsMap else part.AsVector
            pending += [inner[index] for index in range(min(len(inner), items))]
            items -= len(inner)
        elif part.IsTypedVector:
            items -= len(part.AsTypedVector)
    return items >= 0

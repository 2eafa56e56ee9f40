"""An operator's options, as attributes."""

from typing import Any, NamedTuple

from opscope.ir.numbers import float32
from opscope.readers.common.flatbuffer_schema import Record, fingerprint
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
_UNIONS = {"BuiltinOptions": "builtin_options", "BuiltinOptions2": "builtin_options2"}
_LARGEST_CUSTOM = 1 << 16


class Options(NamedTuple):
    """What an operator's options say."""

    attributes: dict[str, Any]
    subgraphs: dict[str, int]
    """The numbers of the subgraphs that it runs, by their roles."""
    details: dict[str, Any]
    unread: list[str]
    """The tables and fields that are newer than the schema."""


def options_of(op: str, operator: Record, custom: Any) -> Options:
    """Return an operator's built-in options, and those in the bytes `custom`."""
    options = Options({}, {}, {}, [])
    found = options.attributes
    for union, field in _UNIONS.items():
        kind = operator[f"{field}_type"]
        stored = kind and operator[field]
        if kind and stored and kind in schema.members(union):
            _read_table(op, schema.record(schema.member(union, kind), stored), options)
        elif kind and stored:
            found["unread_options"] = schema.member(union, kind)
            options.unread.append(schema.member(union, kind))
    for name, halves in _PAIRS.items():
        if all(half in found for half in halves):
            found[name] = [found.pop(half) for half in halves]
    found |= _flexible(custom, "custom_options")
    return options


def _read_table(op: str, stored: Record, options: Options) -> None:
    found: dict[str, Any] = {}
    for name, value in stored.fields().items():
        if name == "branch_subgraph_indices":
            options.subgraphs.update((f"branch {n}", index) for n, index in enumerate(value))
        elif name == "quant_spec":
            options.details.update({name: fingerprint(value)} if len(value) else {})
        elif name == "composite_attributes":
            found |= _flexible(value, name)
        else:
            found[name] = _readable(name, value)
    if found and not _is_own_table(op, stored.name):  # a kernel ignores another op's table
        options.details["options"] = stored.name
    options.subgraphs.update(
        (_BODY_ROLES[key], found.pop(key)) for key in _BODY_ROLES if key in found
    )
    options.attributes.update(found)
    options.unread.extend(stored.unknown_fields())


def _is_own_table(op: str, class_name: str) -> bool:
    stem = class_name.removesuffix("Options").upper()
    if stem == "REDUCER":
        return op.startswith("REDUCE_") or op in ("MEAN", "SUM")
    return stem == op.replace("_", "") or (stem == "POOL2D" and op.endswith("POOL_2D"))


def _readable(name: str, value: Any) -> Any:
    if isinstance(value, memoryview | str):
        return value if isinstance(value, str) else value.tolist()
    if name in _ENUMS:
        return schema.member(_ENUMS[name], value)
    if name.endswith(("_type", "_dtype")):
        return schema.dtype(value)
    return float32(value) if isinstance(value, float) else value


def _flexible(stored: Any, name: str) -> dict[str, Any]:
    """Return the items of a FlexBuffers map, or a fingerprint if the bytes are something else."""
    if not len(stored):
        return {}
    from flatbuffers import flexbuffers  # type: ignore[import-untyped]

    try:
        root = len(stored) <= _LARGEST_CUSTOM and flexbuffers.GetRoot(bytes(stored))
        if root and root.IsMap and _has_at_most(len(stored), root):
            return dict(root.Value)
    except Exception:  # it has no one way to say that the bytes are something else
        pass
    return {name: fingerprint(stored)}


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

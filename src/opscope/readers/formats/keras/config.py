"""The configuration of a model, in the spellings of Keras 2 and Keras 3, as layers and calls."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir import TensorType
from opscope.readers.common.unread import opaque

_TENSOR = "__keras_tensor__"
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_NAMES = ("name", "shared_object_id", "module", "registered_name", "build_config")
_LONGEST_TEXT = 120


class Reference(NamedTuple):
    """One result of one call of a layer."""

    layer: str
    call: int
    result: int


class Call(NamedTuple):
    operands: dict[str, Reference]
    """The tensors by their place among the arguments."""
    settings: dict[str, Any]
    types: dict[Reference, TensorType]


def text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a name is {value!r}")
    return value


def is_model(layer: Mapping[str, Any]) -> bool:
    inner = layer["config"].get("layers")
    return isinstance(inner, list) and ("input_layers" in layer["config"] or is_sequential(layer))


def is_sequential(layer: Mapping[str, Any]) -> bool:
    return bool(layer["class_name"] == "Sequential")


def name_of(layer: Mapping[str, Any]) -> str:
    return text(layer.get("name") or layer["config"].get("name") or layer["class_name"])


def tensor_type(shape: Any, dtype: Any = None) -> TensorType | None:
    if not isinstance(shape, list) or _has_containers(shape):  # those of several inputs
        return None
    if not all(size is None or type(size) is int for size in shape):
        raise TypeError(f"a shape is {shape}")
    return TensorType(text(dtype) if isinstance(dtype, str) else None, tuple(shape))


def with_dtype(type: TensorType | None, policy: object) -> TensorType | None:
    """Return the type with the dtype that a layer of this policy computes in, if it has none."""
    dtype = str(policy).removeprefix("mixed_")
    return replace(type, dtype=dtype) if type and not type.dtype and dtype in _FLOATS else type


def input_type(layer: Mapping[str, Any]) -> TensorType | None:
    """Return the type that an input layer gives, or that another layer was built for."""
    own = layer["config"]
    shape = own.get("batch_shape") or own.get("batch_input_shape")
    if shape:
        return tensor_type(shape, own.get("dtype"))
    return tensor_type((layer.get("build_config") or {}).get("input_shape"))


def call_of(inbound: Any) -> Call:
    """Return one entry of `inbound_nodes`."""
    if isinstance(inbound, dict):
        given = inbound.get("args", [])
        arguments = {f"#{at}": it for at, it in enumerate(given)} | inbound.get("kwargs", {})
    else:  # each tensor of the first argument has the keyword arguments as its fourth item
        first: Any = inbound if _is_reference(inbound) else next(iter(inbound), [])
        keywords = first[3] if _is_reference(first) and len(first) > 3 else {}
        arguments = {"#0": inbound, **keywords}
    call = Call({}, {}, {})
    for place, leaf in _leaves(arguments):
        if _is_reference(leaf) and leaf[0] != "_CONSTANT_VALUE":
            call.operands[place] = Reference(text(leaf[0]), leaf[1], leaf[2])
        elif isinstance(leaf, dict) and leaf.get("class_name") == _TENSOR:
            layer, number, result = leaf["config"]["keras_history"]
            call.operands[place] = reference = Reference(text(layer), int(number), int(result))
            if type := tensor_type(leaf["config"].get("shape"), leaf["config"].get("dtype")):
                call.types[reference] = type
        elif leaf is not None:
            call.settings[place] = leaf[2] if _is_reference(leaf) else leaf
    return call


def references(ends: Any) -> list[Reference]:
    """Return a model's `input_layers` or `output_layers`, however they are nested."""
    return list(call_of({"args": [ends]}).operands.values())


def settings_of(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Return a layer's settings, with those of an inner object after its name and a dot.

    Initializers are left out, since the weights say what they did. Code is only hashed.
    """
    found: dict[str, Any] = {}
    pending = [("", layer["config"])]
    for prefix, settings in pending:
        for key, value in settings.items():
            name = prefix + text(key)
            if value is None or key in _NAMES or key.endswith("_initializer"):
                continue
            kind = value.get("class_name") if isinstance(value, dict) else None
            if kind == "__tuple__":
                found[name] = value.get("items") or value["config"]["value"]
            elif kind == "__lambda__" or (key == "function" and isinstance(value, list)):
                found[name] = f"lambda, {opaque(value)}"
            elif key == "dtype" and kind:
                found[name] = value["config"].get("name") or opaque(value)
            elif isinstance(value, dict):
                inner = value.get("config") if kind else value
                found |= {name: kind if isinstance(inner, dict) else inner} if kind else {}
                pending += [(f"{name}.", inner)] if isinstance(inner, dict) else []
            else:
                found[name] = value
    return {name: _plain(value) for name, value in sorted(found.items())}


def _plain(value: Any) -> Any:
    if len(shown := repr(value)) > _LONGEST_TEXT or "{" in shown:
        return value if str(value).startswith("lambda, ") else opaque(value)
    return value


def _is_reference(value: Any) -> bool:
    is_long_enough = isinstance(value, list) and len(value) in (3, 4)
    if not (is_long_enough and isinstance(value[0], str) and type(value[1]) is int):
        return False
    return type(value[2]) is int or value[0] == "_CONSTANT_VALUE"


def _leaves(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each tensor, and each other argument or item, with its place such as `#0[1]`."""
    pending = [(text(name), value) for name, value in arguments.items()][::-1]
    while pending:
        place, value = pending.pop()
        if isinstance(value, dict) and value.get("class_name") == "__tuple__":
            value = value.get("items") or value["config"]["value"]
        if isinstance(value, dict) and value.get("class_name") != _TENSOR:
            pending += reversed([(f"{place}[{text(key)}]", it) for key, it in value.items()])
        elif isinstance(value, list) and not _is_reference(value) and _has_containers(value):
            pending += reversed([(f"{place}[{index}]", it) for index, it in enumerate(value)])
        else:
            yield place, value if isinstance(value, dict | list) else _plain(value)


def _has_containers(items: list[Any]) -> bool:
    return any(isinstance(item, dict | list) for item in items)

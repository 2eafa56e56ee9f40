"""The configuration of a model, in the spellings of Keras 2 and Keras 3, as layers and calls."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir import TensorType
from opscope.readers.common.unread import opaque

_TENSOR = "__keras_tensor__"
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_POSITION = re.compile(r"(#\d+)?(\[\d+\])?")
_NEW_AXIS = re.compile(r"#1(\[\d+\])?")
"""The places at which None is an item of an index, and not an argument that is left out."""
_LONGEST_TEXT = 120
_WRAPPED = ("layer", "backward_layer", "cell")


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


def is_a_layer(value: Any, key: str = "") -> bool:
    """Return whether the value of a setting, or an item of it, is itself a layer."""
    own = value.get("config") if isinstance(value, dict) and "class_name" in value else None
    return isinstance(own, dict) and ("trainable" in own or "layers" in own or key in _WRAPPED)


def is_sequential(layer: Mapping[str, Any]) -> bool:
    return bool(layer["class_name"] == "Sequential")


def is_input(layer: Mapping[str, Any]) -> bool:
    return bool(layer["class_name"] == "InputLayer")


def name_of(layer: Mapping[str, Any]) -> str:
    return text(layer.get("name") or layer["config"].get("name") or layer["class_name"])


def names_in(model: Mapping[str, Any], names: list[str]) -> list[str]:
    """Return what a model calls the layers of these names. A Sequential's may have lost theirs."""
    own = [name_of(layer) for layer in model["config"]["layers"] if not is_input(layer)]
    if not is_sequential(model) or len(own) != len(names):
        return names
    known = {name_of(layer) for layer in model["config"]["layers"]}
    return [name if name in known else other for name, other in zip(names, own, strict=True)]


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
    dtype = own.get("input_dtype") or own.get("dtype")
    shape = untupled(own.get("batch_shape") or own.get("batch_input_shape"))
    if shape:
        return tensor_type(shape, dtype)
    if is_input(layer) and isinstance(dtype, str):
        return TensorType(dtype)
    return built_for(layer)


def built_for(layer: Mapping[str, Any]) -> TensorType | None:
    """Return the type of the input that a layer really got. It may declare another."""
    own = layer["config"]
    built = (layer.get("build_config") or {}).get("input_shape") or own.get("build_input_shape")
    return tensor_type(untupled(built))


def untupled(value: Any) -> Any:
    """Return the list that stands for a tuple, and any other value as it is."""
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        return value["items"] if "items" in value else value["config"]["value"]
    return value


def is_of_keras_3(inbound: Any) -> bool:
    """Return whether an entry of `inbound_nodes` has all arguments, and not only the first."""
    return isinstance(inbound, dict) and "args" in inbound and not _is_reference(inbound["args"])


def call_of(inbound: Any) -> Call:
    """Return one entry of `inbound_nodes`."""
    if is_of_keras_3(inbound):
        given = enumerate(untupled(inbound["args"]))
        return _call({f"#{at}": it for at, it in given} | inbound.get("kwargs", {}))
    # Each tensor of the first argument has the keyword arguments as its fourth item.
    tensors = (leaf for _, leaf in _leaves({"#0": inbound}) if _is_reference(leaf))
    first: Any = next(tensors, [])
    return _call({"#0": inbound, **(first[3] if len(first) > 3 else {})})


def _call(arguments: Mapping[str, Any]) -> Call:
    call = Call({}, {}, {})
    for place, leaf in _leaves(arguments):
        if _is_reference(leaf) and leaf[0] != "_CONSTANT_VALUE":
            call.operands[place] = Reference(text(leaf[0]), leaf[1], leaf[2])
        elif isinstance(leaf, dict) and leaf.get("class_name") == _TENSOR:
            layer, number, result = leaf["config"]["keras_history"]
            call.operands[place] = reference = Reference(text(layer), int(number), int(result))
            if type := tensor_type(leaf["config"].get("shape"), leaf["config"].get("dtype")):
                call.types[reference] = type
        elif leaf is not None or _NEW_AXIS.fullmatch(place):
            call.settings[place] = leaf[2] if _is_reference(leaf) else leaf
    return call


def references(ends: Any) -> dict[str, Reference]:
    """Return a model's `input_layers` or `output_layers` by their places, such as `[mean]`."""
    call = _call({"": ends})
    if call.settings:
        raise TypeError(f"an end of a model is {next(iter(call.settings.values()))!r}")
    return call.operands


def is_in_order(place: str) -> bool:
    """Return whether only its position tells this place from others, and no key or keyword."""
    return bool(_POSITION.fullmatch(place))


def shortened(value: Any) -> Any:
    """Return a value, or a hash of one that is too long for a card."""
    shown = repr(value)
    return opaque(value) if len(shown) > _LONGEST_TEXT or "{" in shown else value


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
        value = untupled(value)
        if isinstance(value, dict) and value.get("class_name") != _TENSOR:
            keys = sorted(value, reverse=True)  # as Keras flattens them
            pending += [(f"{place}[{key}]", value[key]) for key in keys]
        elif isinstance(value, list) and not _is_reference(value) and _has_containers(value):
            pending += reversed([(f"{place}[{index}]", it) for index, it in enumerate(value)])
        else:
            yield place, value if isinstance(value, dict | list) else shortened(value)


def _has_containers(items: list[Any]) -> bool:
    return any(isinstance(item, dict | list) for item in items)

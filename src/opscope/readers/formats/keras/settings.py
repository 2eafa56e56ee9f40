"""The settings of a layer, as flat attributes."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from opscope.readers.common.unread import opaque
from opscope.readers.formats.keras import classes, config

_INITIALIZER = re.compile(r".*_initializer|(inner_|beta_|gamma_|forget_bias_)?init")
_OF_ANY_OBJECT = ("shared_object_id", "build_config", "build_input_shape", "compile_config")
_NAMES = ("node_def.name", "node_def.input")
_NONE_IS_NO_DEFAULT = ("axis", "merge_mode", "standardize", "split", "output_mode")
_POLICIES = ("Policy", "DTypePolicy", "FloatDTypePolicy")
_WRAPPED = ("layer", "backward_layer", "cell")
_ACTIVATIONS = re.compile(
    r"""(?x) linear | exponential | threshold | [cegs]?elu | glu | (leaky_)?relu6? | mish
    | (hard_?)?([Ss]igmoid|silu|swish|tanh) | (hard|soft|tanh)_shrink | log_(sigmoid|softmax)
    | soft(max(_v2)?|plus|sign) | sparse(_plus|_sigmoid|max) | squareplus"""
)


class Settings(NamedTuple):
    values: dict[str, Any]
    code: list[str]
    """The classes and functions that they only name, and that are not Keras's own."""


def of_layer(layer: Mapping[str, Any]) -> Settings:
    """Return a layer's settings, with those of an inner object after its name and a dot.

    Initializers are left out, since the weights say what they did. Code is only hashed.
    """
    found = Settings({}, [])
    pending = [("", layer["config"], True)]
    for prefix, settings, is_an_object in pending:
        for key, stated in settings.items():
            name, value = prefix + key, config.untupled(stated)
            if name in _NAMES or (is_an_object and _is_incidental(key, value, settings)):
                continue
            if _is_a_lambda(key, value, settings):
                found.values[name] = f"lambda, {opaque(value)}"
            elif not isinstance(value, dict):
                found.values[name] = _shortened(value, found.code)
                found.code.extend([str(value)] if _names_code(key, value, settings) else [])
            elif "class_name" not in value:
                pending.append((f"{name}.", value, False))
            elif key == "dtype":
                found.values[name] = _policy(value)
            else:
                found.values[name] = _class_of(key, value, found.code)
                inner = value.get("config")
                pending += [(f"{name}.", inner, True)] if isinstance(inner, dict) else []
    return Settings(dict(sorted(found.values.items())), found.code)


def _is_incidental(key: str, value: Any, settings: Mapping[str, Any]) -> bool:
    if value is None:
        return key not in _NONE_IS_NO_DEFAULT
    is_a_lambdas_module = key.endswith("module") and settings.get("function_type") == "lambda"
    return (
        key in ("name", *_OF_ANY_OBJECT) or is_a_lambdas_module or bool(_INITIALIZER.fullmatch(key))
    )


def _is_a_lambda(key: str, value: Any, settings: Mapping[str, Any]) -> bool:
    if isinstance(value, dict):
        return value.get("class_name") == "__lambda__"
    is_declared = settings.get(f"{key}_type") == "lambda"
    return is_declared or (key == "function" and isinstance(value, list))


def _names_code(key: str, value: Any, settings: Mapping[str, Any]) -> bool:
    if key.endswith("activation") and isinstance(value, str):
        return not _ACTIVATIONS.fullmatch(value)
    return key in ("function", "mode") and settings.get(f"{key}_type") == "function"


def _policy(entry: Mapping[str, Any]) -> str:
    """Return a dtype policy's name, or a hash of one that has more to it."""
    name, package, _ = classes.origin_of(entry)
    is_named = set(entry["config"]) == {"name"} and name in _POLICIES and not package
    return config.text(entry["config"]["name"]) if is_named else _hashed(entry, [])


def _class_of(key: str, entry: Mapping[str, Any], code: list[str]) -> str:
    """Return what to call an inner object, and note it in `code` if it is not Keras's own."""
    if (inner := entry.get("config")) is None:
        return _hashed(entry, code)
    name, package, _ = classes.origin_of(entry)
    full = classes.full_name(entry)
    if not isinstance(inner, dict):  # a function
        name = str(inner)
        package = "" if package == "builtins" and _ACTIVATIONS.fullmatch(name) else package
        full = f"{package}.{name}" if package else name
    is_for_training = key.endswith(("_regularizer", "_constraint"))
    if not is_for_training and (package or (key in _WRAPPED and classes.is_custom_layer(entry))):
        code.append(name)
    return full


def _shortened(value: Any, code: list[str]) -> Any:
    return (
        _hashed(value, code)
        if isinstance(value, list) and "{" in repr(value)
        else config.shortened(value)
    )


def _hashed(value: Any, code: list[str]) -> str:
    """Return a hash of objects, such as a wrapped model's layers, with numbers for their names."""
    numbers: dict[str, int] = {}

    def anonymous(entry: dict[str, Any]) -> dict[str, Any]:
        inner = entry.get("config")
        if isinstance(inner, dict) and "trainable" in inner and "class_name" in entry:  # a layer
            code.extend([entry["class_name"]] if classes.is_custom_layer(entry) else [])
        if isinstance(inner, dict) and "Policy" not in str(entry.get("class_name")):
            numbers.setdefault(json.dumps(inner.pop("name", None)), len(numbers))
            entry.pop("name", None)
        if "class_name" in entry:
            entry |= {"class_name": classes.origin_of(entry), "module": 0, "registered_name": 0}
        return {
            key: it
            for key, it in entry.items()
            if key not in _OF_ANY_OBJECT and not _INITIALIZER.fullmatch(key)
        }

    text = json.dumps(json.loads(json.dumps(value), object_hook=anonymous), sort_keys=True)
    reference = r'\[("[^"]*")(?=, \d+, \d)'
    return opaque(re.sub(reference, lambda it: f"[{numbers.get(it[1], it[1])}", text))

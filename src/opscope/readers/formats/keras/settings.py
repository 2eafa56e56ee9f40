"""The settings of a layer, as flat attributes."""

import json
import re
from collections.abc import Mapping
from typing import Any

from opscope.readers.common.unread import opaque
from opscope.readers.formats.keras import classes, config

_INITIALIZER = re.compile(r".*_initializer|(inner_|beta_|gamma_|forget_bias_)?init")
_OF_ANY_OBJECT = ("shared_object_id", "build_config", "build_input_shape", "compile_config")
_NAMES = ("node_def.name", "node_def.input")
_NONE_IS_NO_DEFAULT = ("axis", "merge_mode", "standardize", "split", "output_mode")
_POLICIES = ("Policy", "DTypePolicy", "FloatDTypePolicy")


def of_layer(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Return a layer's settings, with those of an inner object after its name and a dot.

    Initializers are left out, since the weights say what they did. Code is only hashed.
    """
    found: dict[str, Any] = {}
    pending = [("", layer["config"], True)]
    for prefix, settings, is_an_object in pending:
        for key, stated in settings.items():
            name, value = prefix + key, config.untupled(stated)
            if name in _NAMES or (is_an_object and is_incidental(key, value, settings)):
                continue
            if is_a_lambda(key, value, settings):
                found[name] = f"lambda, {opaque(value)}"
            elif not isinstance(value, dict):
                found[name] = _shortened(value)
            elif "class_name" not in value:
                pending.append((f"{name}.", value, False))
            elif key == "dtype":
                found[name] = _policy(value)
            else:
                found[name] = _class_of(value)
                inner = value.get("config")
                pending += [(f"{name}.", inner, True)] if isinstance(inner, dict) else []
    return dict(sorted(found.items()))


def is_incidental(key: str, value: Any, settings: Mapping[str, Any]) -> bool:
    if value is None:
        return key not in _NONE_IS_NO_DEFAULT
    is_a_lambdas_module = key.endswith("module") and settings.get("function_type") == "lambda"
    return (
        key in ("name", *_OF_ANY_OBJECT) or is_a_lambdas_module or bool(_INITIALIZER.fullmatch(key))
    )


def is_a_lambda(key: str, value: Any, settings: Mapping[str, Any]) -> bool:
    if isinstance(value, dict):
        return value.get("class_name") == "__lambda__"
    is_declared = settings.get(f"{key}_type") == "lambda"
    return is_declared or (key == "function" and isinstance(value, list))


def _policy(entry: Mapping[str, Any]) -> str:
    """Return a dtype policy's name, or a hash of one that has more to it."""
    name, package, _ = classes.origin_of(entry)
    is_named = set(entry["config"]) == {"name"} and name in _POLICIES and not package
    return config.text(entry["config"]["name"]) if is_named else _hashed(entry)


def _class_of(entry: Mapping[str, Any]) -> str:
    """Return what to call an inner object or a function."""
    if (inner := entry.get("config")) is None:
        return _hashed(entry)
    if isinstance(inner, dict):
        return classes.full_name(entry)
    name, package = str(inner), classes.origin_of(entry).package
    is_bare = not package or (package == "builtins" and classes.is_own_activation(name))
    return name if is_bare else f"{package}.{name}"


def _shortened(value: Any) -> Any:
    has_objects = isinstance(value, list) and "{" in repr(value)
    return _hashed(value) if has_objects else config.shortened(value)


def _hashed(value: Any) -> str:
    """Return a hash of objects, such as a wrapped model's layers, with numbers for their names."""
    numbers: dict[str, int] = {}

    def anonymous(entry: dict[str, Any]) -> dict[str, Any]:
        inner = entry.get("config")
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

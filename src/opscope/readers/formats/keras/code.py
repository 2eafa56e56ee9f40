"""Finds the code that a layer's configuration only refers to, at any depth."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from opscope.readers.formats.keras import classes, config, settings

_FOR_TRAINING = re.compile(r".*_(regularizer|constraint)")
_AROUND_FOREIGN_CODE = ("FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper")
# An `.h5` has the bare name of a function where these settings may also have a keyword.
_KEYWORDS = {
    "standardize": ("lower", "strip_punctuation", "lower_and_strip_punctuation"),
    "split": ("whitespace", "character"),
    "merge_mode": ("sum", "mul", "ave", "concat"),
}


def names_in(layer: Mapping[str, Any]) -> Iterator[str]:
    """Yield each class and function of a layer or its calls that is not Keras's own."""
    if _is_unseen(layer):
        yield classes.origin_of(layer).name
    pending: list[Any] = [layer["config"], layer.get("inbound_nodes")]
    for held in pending:
        if isinstance(held, list):
            pending += held
            yield from (classes.origin_of(it).name for it in held if _is_a_users(it, ""))
        for key, value in held.items() if isinstance(held, dict) else ():
            if settings.is_incidental(key, value, held) or _FOR_TRAINING.fullmatch(key):
                continue
            if settings.is_a_lambda(key, value, held):  # its bytecode may read any global
                yield str(held.get("name") or config.name_of(layer))
            elif _names_a_function(key, value, held):
                yield str(value)
            elif _is_a_users(value, key):
                inner = value.get("config")
                yield inner if isinstance(inner, str) else classes.origin_of(value).name
            else:
                pending.append(value)


def _is_unseen(layer: Mapping[str, Any]) -> bool:
    return classes.is_custom_layer(layer) or classes.origin_of(layer).name in _AROUND_FOREIGN_CODE


def _is_a_users(value: Any, key: str) -> bool:
    """Return whether the value of a setting is an object or a function from outside Keras."""
    if not (isinstance(value, dict) and isinstance(value.get("class_name"), str)):
        return False
    if value["class_name"] == "function":
        return not classes.is_own_module(value.get("module"))
    if config.is_a_layer(value, key):
        return _is_unseen(value)
    return bool(classes.origin_of(value).package)


def _names_a_function(key: str, value: Any, held: Mapping[str, Any]) -> bool:
    if not isinstance(value, str):
        return False
    if key.endswith("activation"):
        return not classes.is_own_activation(value)
    if key in _KEYWORDS:
        return value not in _KEYWORDS[key]
    return key in ("function", "mode") and held.get(f"{key}_type") == "function"

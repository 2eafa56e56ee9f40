"""The Sequential of Keras 1 to 2.2.2, whose configuration is only the list of its layers.

In Keras 2, its custom layers may also lack their names.
"""

from collections.abc import Mapping
from itertools import count
from typing import Any

from opscope.ir.nesting import Walk, run_nested
from opscope.readers.formats.keras import config


def upgrade(root: dict[str, Any]) -> None:
    """Spell each such model in a configuration as later versions do."""
    serials = count(1)
    pending: list[Any] = [root]
    while pending:
        entry = pending.pop()
        if isinstance(entry, dict) and entry.get("class_name") == "Sequential":
            if isinstance(layers := entry.get("config"), list):
                name = "sequential" if entry is root else f"sequential {next(serials)}"
                entry["config"] = {"name": name, "layers": layers}
            for layer in _layers(entry):
                if isinstance(layer["config"], dict) and not layer["config"].get("name"):
                    layer.setdefault("name", f"layer {next(serials)}")
            if _branches(entry):
                entry["class_name"], entry["config"] = "Model", _Flattener().run(entry)
        inner = entry.values() if isinstance(entry, dict) else entry
        pending += [it for it in inner if isinstance(it, dict | list)]


def _layers(sequential: Mapping[str, Any]) -> Any:
    own = sequential["config"]
    return own if isinstance(own, list) else own["layers"]


def _branches(sequential: Mapping[str, Any]) -> Any:
    """Return the models that a Sequential starts from, if its first layer merges some."""
    merges = (it for it in _layers(sequential)[:1] if it["class_name"] == "Merge")
    return next((merge["config"].get("layers") for merge in merges), None)


class _Flattener:
    """Makes one functional model of a Sequential and the branches that it merges."""

    def __init__(self) -> None:
        self._layers: dict[str, dict[str, Any]] = {}
        self._inputs: list[list[Any]] = []

    def run(self, sequential: Mapping[str, Any]) -> dict[str, Any]:
        outputs: list[list[Any]] = []
        run_nested(self._add_branch(sequential, outputs))
        ends = {"input_layers": self._inputs, "output_layers": outputs}
        return {"name": config.name_of(sequential), "layers": [*self._layers.values()], **ends}

    def _add_branch(self, branch: Mapping[str, Any], outputs: list[list[Any]]) -> Walk:
        layers = _layers(branch) if config.is_sequential(branch) else [branch]
        operands: list[list[Any]] = []
        for inner in (_branches(branch) or ()) if config.is_sequential(branch) else ():
            yield self._add_branch(inner, operands)
        for layer in layers:
            operands = [self._add_call(layer, operands or self._inputs_of(layer))]
        outputs += operands

    def _inputs_of(self, first: Mapping[str, Any]) -> list[list[Any]]:
        own = first["config"]
        if config.is_model(first) and "input_layers" in own:
            starts = [layer for layer in own["layers"] if config.is_input(layer)]
        else:
            starts = [first]
        return [self._input(f"{config.name_of(it)}_input", it["config"]) for it in starts]

    def _input(self, name: str, own: Mapping[str, Any]) -> list[Any]:
        if name not in self._layers:
            type = {key: own.get(key) for key in ("batch_input_shape", "input_dtype", "dtype")}
            self._layers[name] = {"class_name": "InputLayer", "name": name, "config": type}
            self._inputs.append([name, 0, 0])
        return [name, 0, 0]

    def _add_call(self, layer: Mapping[str, Any], operands: list[list[Any]]) -> list[Any]:
        own = layer["config"]
        name = config.name_of(layer) if isinstance(own, dict) else f"branch {len(self._layers)}"
        if layer["class_name"] == "Merge":
            own = {key: value for key, value in own.items() if key != "layers"}
        entry = {**layer, "name": name, "config": own, "inbound_nodes": []}
        calls = self._layers.setdefault(name, entry)["inbound_nodes"]
        calls.append(operands)
        return [name, len(calls) - 1, 0]

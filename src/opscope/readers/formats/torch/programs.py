"""What an exported program says around its graph, whether it is live or in a `.pt2` archive."""

import json
import re
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opscope.ir import Importer, TensorType, Type
from opscope.ir.model import OUTPUT_FOR
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.torch import calls

_FLAT = re.compile(r"\*|tuple\([*, ]*\)|tuple\(tuple\([*, ]*\), dict\[\]\(\)\)")


@dataclass
class Placeholder:
    """One input of the graph: the user's, or a parameter, buffer or constant of the module."""

    name: str
    kind: str
    """As a `.pt2` archive spells it, such as `parameter` or `tensor_constant`."""
    type: Type | None
    path: str = ""
    """Its name in the module."""
    contents: Contents = field(default_factory=Contents)
    tensor: Hashable = None
    """What tied weights have in common."""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class Program:
    placeholders: list[Placeholder]
    outputs: Sequence[tuple[str, str]]
    """The kind of each output, and the input that it updates or is the gradient of."""
    size_ranges: Mapping[str, tuple[int | None, int | None]]
    structures: Mapping[str, str]
    """How the inputs and the outputs nest, as PyTorch serialises that."""

    @property
    def labels(self) -> dict[str, str]:
        """The module's name for each placeholder. A body takes a weight under the same name."""
        return {one.name: one.path for one in self.placeholders}

    def add_inputs(self, builder: Importer, used: Container[str]) -> dict[str, Any]:
        """Add the placeholders, and return the details that the program gives its graph."""
        details: dict[str, Any] = {}
        by_path = {one.path or one.name: one for one in self.placeholders}
        for position, (kind, path) in enumerate(self.outputs):
            if path in by_path:
                by_path[path].details[f"{OUTPUT_FOR} {kind}"] = position
            elif kind != "user_output":
                details[f"output {position}"] = f"{kind} {path}".strip()

        unplaced = dict(self.size_ranges)
        for one in _without_tied_copies(self.placeholders, used):
            shape = one.type.shape if isinstance(one.type, TensorType) else None
            for axis, size in enumerate(shape or ()):
                if isinstance(size, str) and size.isidentifier() and size in self.size_ranges:
                    one.details[f"range of size {axis}"] = self.size_ranges[size]
                    unplaced.pop(size, None)
            _add(builder, one)
        if unplaced:
            details["ranges of other sizes"] = sorted(unplaced.values(), key=repr)
        return details | nesting_details(self.structures)


def nesting_details(structures: Mapping[str, str]) -> dict[str, str]:
    """Return each serialised pytree in short, unless it is a plain row of values."""
    short = {name: _structure(serialized) for name, serialized in structures.items()}
    return {name: structure for name, structure in short.items() if not _FLAT.fullmatch(structure)}


def _without_tied_copies(
    placeholders: list[Placeholder], used: Container[str]
) -> list[Placeholder]:
    """Return one placeholder for each tensor. A tied weight has one for each of its names."""
    seen = {(one.kind, one.tensor) for one in placeholders if one.name in used}
    kept = []
    for one in placeholders:
        if one.name in used or one.tensor is None or (one.kind, one.tensor) not in seen:
            kept.append(one)
            seen.add((one.kind, one.tensor))
    return kept


def _add(builder: Importer, one: Placeholder) -> None:
    details = one.details | (calls.BUFFER if one.kind == "buffer" else {})
    if one.kind in ("parameter", "buffer", "custom_obj"):
        builder.weight(one.name, one.type)
    elif one.kind == "tensor_constant":
        builder.constant(one.name, one.contents.data, one.type)
    else:
        builder.input(one.name, one.type)
    builder.describe_value(one.name, digest=one.contents.digest, details=details)


def _structure(serialized: str) -> str:
    """Return a pytree's shape in short, such as `dict["a", "b"](*, list(*, *))`."""

    def short(node: dict[str, Any]) -> str:
        if node.get("type") is None:
            return "*"
        context = "" if node["context"] == "null" else node["context"]
        return (
            f"{node['type'].removeprefix('builtins.')}{context}({', '.join(node['children_spec'])})"
        )

    _, structure = json.loads(
        serialized, object_hook=lambda node: short(node) if "children_spec" in node else node
    )
    return str(structure)

"""Module scopes, as PyTorch's two exporters record them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import repeat
from typing import Any

from opscope.ir.scopes import ScopePath
from opscope.readers.formats.torch.scopes import levels_of, module_scope

_FUSION_SUFFIX = re.compile(r"(/\w+Fusion/?)+$")  # onnxruntime adds it to the replaced op's name
_QUANTIZED_WEIGHT = re.compile(r".+\.(weight|bias)_quantized")
_CALL_NUMBER = re.compile(r"_\d+$")


def from_namespace(namespace: str) -> tuple[tuple[str, str], ...]:
    """Return the scope in the dynamo exporter's `path: class/path: class/…`."""
    return module_scope(entry.partition(": ")[::2] for entry in namespace.split("/"))


def from_names(names: Iterable[str]) -> list[str | None]:
    """Return the legacy exporter's scopes, which are in op names: `/blocks/blocks.0/conv1/Conv`."""
    own = (_FUSION_SUFFIX.sub("", name) if "Fusion" in name else name for name in names)
    shared: dict[str, str] = {}  # one string for each path
    scopes = [
        shared.setdefault(path, path) if slash else None
        for path, slash, _ in map(str.rpartition, own, repeat("/"))
    ]
    paths = shared.keys() - {""}
    parents = {path.rpartition("/")[0] for path in paths}
    # A module's second call is `attention_1`, but its children stay under `attention`.
    first_calls = {
        path: first
        for path in paths - parents
        if (first := _CALL_NUMBER.sub("", path)) != path and first in parents
    }
    return [it and first_calls.get(it, it) for it in scopes] if first_calls else scopes


def of_quantized_weights(operands: Iterable[str], paths: Iterable[Any]) -> dict[str, ScopePath]:
    """Return the module of each quantized weight with one user, whose scope the quantizer drops."""
    uses = Counter(name for name in operands if _QUANTIZED_WEIGHT.fullmatch(name))
    known: dict[str, tuple[tuple[str, str], ...]] = {"": ()}
    for levels in paths if uses else ():
        for end in range(1, len(levels) + 1):
            known[".".join(name for name, _ in levels[:end])] = levels[:end]
    scopes: dict[str, ScopePath] = {}
    for name in (name for name, count in uses.items() if count == 1):
        path = outer = name.rpartition(".")[0]
        while outer not in known:
            outer = outer.rpartition(".")[0]
        scopes[name] = (*known[outer], *levels_of(path[len(outer) :]))
    return scopes

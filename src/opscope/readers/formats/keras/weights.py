"""Stored weights, and the layers that they belong to."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from opscope.ir import TensorType
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras import config
from opscope.support import limits

Path = tuple[str, ...]
"""The names of a layer and of the models around it, from the outermost in, without the root."""

VOCABULARY = "vocabulary.txt"
IDF = "idf_weights"

_MOST_SLASHES = 4
_MOST_ENDINGS = 3


class Weight(NamedTuple):
    name: str
    """Its path inside its layer. That may end in a number, if the file has no name for it."""
    type: TensorType
    contents: Contents
    identity: Hashable
    """What is equal wherever layers share it."""
    terms: str = ""
    """A hash of the tensors that it is computed from, if only those are stored."""


class Weights(Struct):
    by_layer: dict[Path, list[Weight]] = {}
    unplaced: list[Weight] = []
    factors: list[Weight] = []
    """LoRA's, which count as parameters but are compared as a part of their kernels."""


class Layer(NamedTuple):
    path: Path
    entry: Mapping[str, Any]
    first: Path
    """Where the layer occurs first, which is elsewhere if several models share it."""


def layers_in(root: Mapping[str, Any]) -> list[Layer]:
    """Return the layers of a model, each nested model before its own, in the order of the file."""
    found: list[Layer] = []
    namesakes: dict[tuple[str, str], Layer] = {}
    pending = [Layer((), root, ())]
    while pending:
        path, entry, first = layer = pending.pop()
        limits.DEPTH.check(len(path))
        if path:
            earlier = namesakes.setdefault((path[-1], config.text(entry["class_name"])), layer)
            # The first occurrence of a shared layer mostly lacks the id.
            id = entry.get("shared_object_id")
            if id is not None and earlier.entry.get("shared_object_id", id) == id:
                first = earlier.first
            found.append(Layer(path, entry, first))
        inner = entry["config"]["layers"] if config.is_model(entry) else []
        named = [(config.name_of(it), it) for it in reversed(inner)]
        pending += [Layer((*path, name), it, (*first, name)) for name, it in named]
    return found


def place_by_names(named: Iterable[Weight], layers: Iterable[Layer], into: Weights) -> None:
    """Give each weight to the layer that its name mentions, as `block/dense_1/kernel:0` does."""
    by_name: dict[str, dict[str, Path]] = {}
    for path, entry, _ in layers:
        if not (config.is_model(entry) or config.is_input(entry)):
            by_name.setdefault(path[-1], {}).setdefault("".join(path[-2:-1]), path)
    for weight in named:
        if mentioned := next((it for it in _mentions(weight.name) if it in by_name), None):
            by_model = by_name[mentioned]
            models = (part for part in weight.name.split("/") if part in by_model)
            path = by_model[next(models, next(iter(by_model)))]
            into.by_layer.setdefault(path, []).append(within(mentioned, weight))
        else:
            into.unplaced.append(weight)


def _mentions(weight: str) -> Iterator[str]:
    """Yield the names that the layer of a weight may have, the likeliest first."""
    *scopes, last = weight.split("/")
    for start in range(len(scopes)):
        ends = range(min(start + _MOST_SLASHES, len(scopes)), start, -1)
        yield from ("/".join(scopes[start:end]) for end in ends)
    yield from (re.sub(r"_\d+$", "", scope) for scope in scopes)  # a scope that was entered twice
    for _ in range(_MOST_ENDINGS):  # Keras 1 has `dense_1_W`
        yield (last := last.rpartition("_")[0])


def within(layer: str, weight: Weight) -> Weight:
    """Return a weight with the name that it has inside its layer."""
    *_, name = re.split(rf"(?:^|/){re.escape(layer)}(?:_\d+)?/", weight.name, maxsplit=1)
    return weight._replace(name=name.removesuffix(":0").removeprefix(f"{layer}_"))


def share(layers: Iterable[Layer], weights: Weights) -> None:
    """Give each shared layer the weights of its first occurrence, unless it has others."""

    def facts(own: list[Weight]) -> list[tuple[TensorType, Contents]]:
        return [(weight.type, weight.contents) for weight in own]

    for path, _, first in layers:
        own, shared = weights.by_layer.get(path), weights.by_layer.get(first)
        if shared and (not own or facts(own) == facts(shared)):
            weights.by_layer[path] = shared

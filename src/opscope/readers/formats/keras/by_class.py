"""The weights of a `.keras` archive, which files them by class: `layers/dense_1/vars/0`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from opscope.ir import Model, Node, TensorType
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras import classes, config
from opscope.readers.formats.keras.parts import letters, of_layer
from opscope.readers.formats.keras.weights import Layer, Path, Weight, Weights, share

_LAYERS = "layers"
_LAYERS_UP_TO_2_14 = "_layer_checkpoint_dependencies"
_FOR_TRAINING = re.compile(r"(^|/)_?(optimizer|loss_tracker|(compiled?_)?metrics|compiled?_loss)/")
# The folders are sorted by name, but a layer and an `.h5` list their weights in this order.
_ORDER = (
    "forward_layer",
    "backward_layer",
    "query_dense",
    "key_dense",
    "value_dense",
    "output_dense",
)


def place(
    stored: Mapping[str, tuple[TensorType, Contents]], groups: Iterable[str], layers: list[Layer]
) -> Weights:
    """Return which of these tensors and assets each layer has, given the groups of the file."""
    folders = _folders(layers, {*map(_renamed, groups), *(_renamed(path) for path in stored)})
    owners = {
        folders[it.path]: it.path
        for it in layers
        if it.path in folders and not config.is_model(it.entry)
    }
    found = Weights()
    for path, (type, contents) in stored.items():
        parts = _renamed(path).split("/")
        depth = 2
        while tuple(parts[:depth]) not in owners and parts[depth : depth + 1] == [_LAYERS]:
            depth += 2
        if (owner := owners.get(tuple(parts[:depth]))) is not None:
            name = "/".join(part.lstrip("_") for part in parts[depth:] if part != "vars")
            found.by_layer.setdefault(owner, []).append(Weight(name, type, contents, path))
        elif not _FOR_TRAINING.search(path):
            found.unplaced.append(Weight(path, type, contents, path))
    for layer in layers:
        if own := found.by_layer.get(layer.path):
            found.by_layer[layer.path] = arranged(own, layer.entry)
    share(layers, found)
    return found


def arranged(own: list[Weight], entry: Mapping[str, Any]) -> list[Weight]:
    """Return the weights that a layer uses of those it saved, in its configuration's order."""
    inside = of_layer(entry)
    facts = {weight.name: (weight.type, weight.contents) for weight in own}
    unused: set[str] = set()
    for part in inside:
        kernel, copy = ("/".join((*part.folder, name)) for name in ("layer/0", "0"))
        if part.op == "SpectralNormalization" and facts.get(kernel) == facts.get(copy):
            unused.add(copy)
        if config.is_model(part.entry):  # it may have been compiled
            start = "".join(f"{folder}/" for folder in part.folder)
            unused.update(it for it in facts if _FOR_TRAINING.match(it.removeprefix(start)))
    items = (part for part in inside if part.folder[-2:-1] in (("cells",), (_LAYERS,)))
    listed = {letters("".join(part.folder)): at for at, part in enumerate(items)}
    kept = (weight for weight in own if weight.name not in unused)
    return sorted(kept, key=lambda weight: _position(weight, listed))


def in_todays_order(model: Model) -> Iterator[Node]:
    """Yield the ops of JSON of version 2, which has these weights in the order of the alphabet."""
    for node in model.nodes.values():
        ranks = [[_rank(folder) for folder in role.split("/")[:-1]] for role in node.roles]
        if any(rank >= 0 for own in ranks for rank in own) and len(ranks) == len(node.operands):
            order = sorted(range(len(ranks)), key=ranks.__getitem__)
            operands = tuple(node.operands[at] for at in order)
            yield replace(node, operands=operands, roles=tuple(node.roles[at] for at in order))


def _rank(folder: str) -> int:
    return _ORDER.index(folder) if folder in _ORDER else -1


def _renamed(path: str) -> str:
    return path.replace(_LAYERS_UP_TO_2_14, _LAYERS)


def _position(weight: Weight, listed: Mapping[str, int]) -> tuple[object, ...]:
    *folders, last = weight.name.split("/")
    ranks = [
        (_rank(it), listed.get(letters("".join(folders[:end])), -1), len(it), it)
        for end, it in enumerate(folders, 1)
    ]
    return weight.type.dtype == "string", ranks, len(last), last


def _folders(layers: list[Layer], paths: Iterable[str]) -> dict[Path, tuple[str, ...]]:
    """Return the folder of each layer.

    Versions number the layers of a class in different ways, and some skip a shared one. But each
    layer gets a folder where it occurs first, so the folders and those layers are in one order.
    """
    present: dict[tuple[str, ...], set[str]] = {}
    for parts in (path.split("/") for path in paths):
        for end in range(0, len(parts) - 1, 2):
            if parts[end] != _LAYERS:
                break
            present.setdefault(tuple(parts[:end]), set()).add(parts[end + 1])
    by_model: dict[Path, dict[str, list[Layer]]] = {}
    for layer in layers:
        if ".ops." not in str(layer.entry.get("module")):  # an operation is no layer
            name = letters(classes.origin_of(layer.entry).name)
            by_model.setdefault(layer.path[:-1], {}).setdefault(name, []).append(layer)
    found: dict[Path, tuple[str, ...]] = {(): ()}
    for model, by_class in by_model.items():
        if model not in found:
            continue
        numbered = _by_class(present.get(found[model], ()), by_class)
        for name, own in by_class.items():
            folders = dict(sorted(numbered.get(name, {}).items()))
            firsts = [layer for layer in own if layer.first == layer.path]
            if len(firsts) == len(folders):
                pairs = list(zip(firsts, folders.values(), strict=True))
            else:
                pairs = [(layer, folders[at]) for at, layer in enumerate(own) if at in folders]
            found |= {layer.path: (*found[model], _LAYERS, folder) for layer, folder in pairs}
    return found


def _by_class(folders: Iterable[str], known: Mapping[str, object]) -> dict[str, dict[int, str]]:
    found: dict[str, dict[int, str]] = {}
    for folder in sorted(folders):
        name, _, number = folder.rpartition("_")
        if not (number.isdecimal() and letters(name) in known):
            name, number = folder, "0"
        found.setdefault(letters(name), {})[int(number)] = folder
    return found

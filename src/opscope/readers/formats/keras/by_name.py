"""The weights of an `.h5` model, which has a group for each layer, with a list of its weights."""

from collections.abc import Mapping
from typing import Any

from opscope.readers.formats.keras import classes, config, weights
from opscope.readers.formats.keras.hdf5 import Listing
from opscope.readers.formats.keras.listed import OUT_OF_ORDER, arrange
from opscope.readers.formats.keras.weights import Layer, Weight, Weights
from opscope.readers.input.source import Source

_ROOT = "model_weights"
_TRAINED = ("kernel", "bias", "gamma", "beta", "embeddings", "depthwise_kernel", "pointwise_kernel")


def place(listing: Listing, root: Mapping[str, Any], source: Source) -> Weights:
    """Return the weights of each layer. Those of a nested model are all in its one group."""
    layers, listed = weights.layers_in(root), listing.names.get(_ROOT, [])
    # Keras 1 has groups for the layers inside a nested Sequential too.
    outermost_last = sorted(enumerate(layers), key=lambda it: -len(it[1].path))
    positions = {layer.path[-1]: position for position, layer in outermost_last}
    renamed = dict(zip(listed, config.names_in(root, listed), strict=True)) if layers else {}
    found, filled = Weights(), dict[str, int]()
    is_in_order = True
    for path, names in listing.names.items():
        if (group := path.removeprefix(f"{_ROOT}/")) == path:
            continue
        own = [Weight(name, *listing.tensors[f"{path}/{name}"], (path, name)) for name in names]
        if (position := positions.get(renamed.get(group, group))) is None:
            found.unplaced += own
            continue
        filled[group] = position
        if config.is_model(layers[position].entry):
            weights.place_by_names(own, inside := _inside(layers, position), found)
            is_in_order &= _are_in_order(own, inside, found)
        else:
            found.by_layer[layers[position].path] = [weights.within(group, it) for it in own]
    arrange(layers, found, source.note_unread, source.hashing)
    weights.share(layers, found)
    order = [filled[name] for name in listed if name in filled]
    if not is_in_order or (listed and order != sorted(filled.values())):
        # Keras itself goes by the order of these lists, and not by their names.
        source.note_unread(OUT_OF_ORDER)
    return found


def _inside(layers: list[Layer], position: int) -> list[Layer]:
    end, depth = position + 1, len(layers[position].path)
    while end < len(layers) and len(layers[end].path) > depth:
        end += 1
    return layers[position + 1 : end]


def _are_in_order(listed: list[Weight], layers: list[Layer], found: Weights) -> bool:
    """Return whether a nested model lists the weights that are surely trained as its layers do."""
    trained = [
        weight.identity
        for path, entry, _ in layers
        if entry["config"].get("trainable", True) and not classes.is_custom_layer(entry)
        for weight in found.by_layer.get(path, ())
        if weight.name in _TRAINED and "layer" not in entry["config"]
    ]
    known = set(trained)
    return trained == [weight.identity for weight in listed if weight.identity in known]

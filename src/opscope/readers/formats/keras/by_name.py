"""The weights of an `.h5` model, which has a group for each layer, with a list of its weights."""

from collections.abc import Callable, Mapping
from typing import Any

from opscope.readers.formats.keras import config, weights
from opscope.readers.formats.keras.hdf5 import Listing
from opscope.readers.formats.keras.weights import Layer, Weight, Weights

_ROOT = "model_weights"


def place(listing: Listing, root: Mapping[str, Any], note_unread: Callable[[str], None]) -> Weights:
    """Return the weights of each layer. Those of a nested model are all in its one group."""
    layers, listed = weights.layers_in(root), listing.names.get(_ROOT, [])
    # Keras 1 has groups for the layers inside a nested Sequential too.
    outermost_last = sorted(enumerate(layers), key=lambda it: -len(it[1].path))
    positions = {layer.path[-1]: position for position, layer in outermost_last}
    renamed = dict(zip(listed, config.names_in(root, listed), strict=True)) if layers else {}
    found, filled = Weights(), dict[str, int]()
    for path, names in listing.names.items():
        if (group := path.removeprefix(f"{_ROOT}/")) == path:
            continue
        own = [Weight(name, *listing.tensors[f"{path}/{name}"], (path, name)) for name in names]
        if (position := positions.get(renamed.get(group, group))) is None:
            found.unplaced += own
            continue
        filled[group] = position
        if config.is_model(layers[position].entry):
            weights.place_by_names(own, _inside(layers, position), found)
        else:
            found.by_layer[layers[position].path] = [weights.within(group, it) for it in own]
    weights.share(layers, found)
    # Keras itself goes by the order of that list, and not by its names.
    if listed and [filled[name] for name in listed if name in filled] != sorted(filled.values()):
        note_unread("the file lists its layers in another order than its model does")
    return found


def _inside(layers: list[Layer], position: int) -> list[Layer]:
    end, depth = position + 1, len(layers[position].path)
    while end < len(layers) and len(layers[end].path) > depth:
        end += 1
    return layers[position + 1 : end]

"""The weights of an `.h5` model, which has a group for each layer, with a list of its weights."""

from collections.abc import Callable

from opscope.readers.formats.keras import config
from opscope.readers.formats.keras.hdf5 import Listing
from opscope.readers.formats.keras.weights import (
    Layer,
    Weight,
    Weights,
    place_by_names,
    share,
    within,
)

_ROOT = "model_weights"


def place(listing: Listing, layers: list[Layer], note_unread: Callable[[str], None]) -> Weights:
    """Return the weights of each layer. Those of a nested model are all in its one group."""
    # Keras 1 has groups for the layers inside a nested Sequential too.
    outermost = sorted(enumerate(layers), key=lambda it: -len(it[1].path))
    positions = {layer.path[-1]: position for position, layer in outermost}
    groups = {
        path.removeprefix(f"{_ROOT}/"): it for path, it in listing.names.items() if path != _ROOT
    }
    found = Weights()
    for group, names in groups.items():
        paths = (f"{_ROOT}/{group}/{name}" for name in names)
        own = [
            Weight(name, *listing.tensors[it], it) for name, it in zip(names, paths, strict=True)
        ]
        if (position := positions.get(group)) is None:
            found.unplaced += own
        elif config.is_model(layers[position].entry):
            place_by_names(own, _inside(layers, position), found)
        else:
            found.by_layer[layers[position].path] = [within(group, weight) for weight in own]
    share(layers, found)
    listed = [name for name in listing.names.get(_ROOT, ()) if name in groups]
    if (
        _ROOT in listing.names
        and not found.unplaced
        and listed != sorted(groups, key=positions.__getitem__)
    ):
        note_unread("the file lists its layers in another order than its model does")
    return found


def _inside(layers: list[Layer], position: int) -> list[Layer]:
    end, depth = position + 1, len(layers[position].path)
    while end < len(layers) and len(layers[end].path) > depth:
        end += 1
    return layers[position + 1 : end]

"""Keras's JSON, archives and HDF5 files."""

import io
import json
from pathlib import Path
from random import Random
from typing import Any

import h5py
import numpy as np

from tools.mutation.mutators import Mutation, byte, json_value, zip_member
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/keras"

_HARMLESS = {
    "names": r"(config|layers\.\*)\.name =|attribute name dropped",
    "initializers": r"_initializer\.|\.init =",
    "versions and dates": r"\b(keras_version|backend|date_saved) (=|dropped)",
    "how the model was compiled": r"compile_config\.",
    "types that are stated twice": r"""(?x) build_config\.input_shape | build_input_shape
        | inbound_nodes\.\*\.args.*\.config\.(shape|dtype)
        | \*\.config\.layers\.\*\.config\.batch_(input_)?shape
        | \*\.config\.layers\.\*\.config\.(input_)?dtype\ =\ 'float32',\ now\ gone""",
    "ids of shared objects": r"shared_object_id =",
    "where in Keras one of its own classes is": r"""(?x)
        module\ =\ 'keras[\w.]*',\ now\ (gone|'keras[\w.]*')
        | registered_name\ =\ 'Functional',\ now\ gone""",
    "spelled-out defaults": r"""(?x) (=\ None | \.(sparse|ragged|optional)\ =\ False
        | (^|:\ |config\.layers\.\*\.)config\.trainable\ =\ True),\ now\ gone""",
    "what Keras does not read": r"in a Sequential's calls|without a layer that has no weights",
}


def _files(pattern: str) -> list[Path]:
    return sorted(_DATA.glob(pattern))


def _configuration(content: bytes, random: Random) -> Mutation:
    """Change one leaf of a model's JSON. The place also says what the leaf is now."""
    place, mutated = json_value(content, random)
    old, new = (json.loads(it, object_hook=_without_unread_calls) for it in (content, mutated))
    if old == new:
        return Mutation(f"{place} in a Sequential's calls", mutated)
    while isinstance(old, dict | list) and len(old) == len(new):
        keys = old if isinstance(old, dict) else range(len(old))
        old, new = next((old[key], new[key]) for key in keys if old[key] != new[key])
    return Mutation(
        f"{place}, now {'gone' if isinstance(old, dict | list) else repr(new)}", mutated
    )


def _without_unread_calls(entry: dict[str, Any]) -> dict[str, Any]:
    """Drop the calls that Keras 2 copies into a Sequential along with a shared layer."""
    if entry.get("class_name") == "Sequential" and isinstance(entry["config"], dict):
        for layer in entry["config"].get("layers", ()):
            layer.pop("inbound_nodes", None)
    return entry


def _hdf5(content: bytes, random: Random) -> Mutation:
    """Change the configuration, a dataset or another attribute."""
    with h5py.File(copy := io.BytesIO(content), "r+") as file:
        items = [file]
        file.visititems(lambda _, item: items.append(item))
        attributes = [(it, name) for it in items for name in it.attrs if np.size(it.attrs[name])]
        if "model_config" in file.attrs and random.random() < 0.6:
            stored = _encoded(file.attrs["model_config"])
            place, config = _configuration(stored, random)
            if config == stored:
                return Mutation(place, content)
            file.attrs["model_config"] = config.decode()
        elif attributes and random.random() < 0.3:
            place = _change_attribute(*random.choice(attributes), random)
        else:
            datasets = [item for item in items if isinstance(item, h5py.Dataset)]
            place = _change_dataset(random.choice(datasets), random)
    return Mutation(place, copy.getvalue())


def _change_dataset(dataset: Any, random: Random) -> str:
    place, array = dataset.name, dataset[...]
    if random.random() < 0.15:
        del dataset.file[place]
        return f"{place} dropped"
    array.reshape(-1)[random.randrange(array.size)] += 1
    dataset[...] = array
    return f"{place} changed"


def _change_attribute(item: Any, name: str, random: Random) -> str:
    """Drop an attribute, or one of the names in it, or move that to the end."""
    if np.ndim(item.attrs[name]) == 0:
        del item.attrs[name]
        return f"attribute {name} dropped"
    names = list(map(_encoded, item.attrs[name]))
    taken = names.pop(position := random.randrange(len(names)))
    is_moved = position < len(names) and random.random() < 0.5
    item.attrs[name] = [*names, taken] if is_moved else names
    is_empty = name == "layer_names" and not len(item[taken].attrs.get("weight_names", ()))
    return f"attribute {name} without {'a layer that has no weights' if is_empty else taken}"


def _encoded(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode()


def _archive(content: bytes, random: Random) -> Mutation:
    """Change a member. Each kind gets its share, however small its files are."""
    kinds = {"config.json": _configuration, "metadata.json": json_value, ".h5": _hdf5, ".txt": byte}
    (ending,) = random.choices(list(kinds), (12, 1, 6, 1 if b"assets/" in content else 0))
    return zip_member(lambda name: kinds[ending] if name.endswith(ending) else None)(
        content, random
    )


TARGETS = [
    Target("keras-json", lambda: _files("*.json"), _configuration, _HARMLESS),
    Target("keras", lambda: _files("*.keras"), _archive, _HARMLESS),
    Target("keras-h5", lambda: _files("*.h5"), _hdf5, _HARMLESS),
]

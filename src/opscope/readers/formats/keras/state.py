"""The state of a live layer: its variables, and the tables and files that are not among them."""

import sys
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras import by_class, parts
from opscope.readers.formats.keras.weights import IDF, VOCABULARY, Weight, within
from opscope.readers.input import streams
from opscope.readers.input.source import Hashing

_Folder = tuple[str, ...]

_BOOKKEEPING = ("_layers", "_inbound_nodes", "_outbound_nodes", "_tracked", "_tracker")


def saved(layer: Any, entry: Mapping[str, Any], hashing: Hashing) -> list[Weight]:
    """Return all that a layer of Keras 3 and those inside it would put into an archive."""
    found, names = [], dict[Hashable, str]()
    for folder, inner in _layers_in(layer):
        inner.save_own_variables(store := dict[str, Any]())
        for key, value in store.items():
            name = "/".join((*folder, key))
            if isinstance(value, sys.modules["keras"].Variable):
                found.append(of_variable(value, hashing)._replace(name=name))
                names[id(value)] = "/".join((*folder, value.name))
            else:
                found.append(Weight(name, *_of_tensor(value, hashing), (id(inner), key)))
        found += _assets(inner, folder)
    arranged = by_class.arranged(found, entry)
    return [it._replace(name=names.get(it.identity, it.name)) for it in arranged]


def listed(layer: Any, hashing: Hashing) -> list[Weight]:
    """Return the variables of a layer of Keras 2 in the order of an `.h5`, and its tables."""
    lookups = [it for it in layer._flatten_layers() if hasattr(it, "get_vocabulary")]
    for_adapting = {id(variable) for lookup in lookups for variable in variables(lookup)}
    own = [it for it in weights_of(layer, hashing) if it.identity not in for_adapting]
    for lookup in lookups:
        folder = () if lookup is layer else (lookup.name,)
        table = getattr(lookup, "_lookup_layer", lookup)
        if (idf := getattr(table, "idf_weights_const", None)) is not None:
            type = TensorType(idf.dtype.name, tuple(idf.shape))
            name, contents = "/".join((*folder, IDF)), tensors.of_array(idf.numpy(), type)
            own.append(Weight(name, type, contents, (id(lookup), IDF)))
        if not _has_the_stated_vocabulary(table):
            own.append(_vocabulary(lookup, folder))
    return own


def weights_of(layer: Any, hashing: Hashing) -> list[Weight]:
    return [within(layer.name, of_variable(it, hashing)) for it in variables(layer)]


def remembers_calls(layer: Any) -> bool:
    """Return whether a stateful RNN in a layer carries a state, which no file would keep."""
    rnns = (it for it in layer._flatten_layers() if getattr(it, "stateful", False))
    pending: list[Any] = [getattr(rnn, "states", None) for rnn in rnns]
    for held in pending:
        if isinstance(held, list | tuple):
            pending.extend(held)
        elif hasattr(held, "numpy") and held.numpy().any():
            return True
    return False


def variables(layer: Any) -> list[Any]:
    """Return a layer's variables, the trained ones first. Keras 2 lists its tables there too."""
    listed = (*layer.trainable_weights, *layer.non_trainable_weights)
    return [variable for variable in listed if hasattr(variable, "numpy")]


def of_variable(variable: Any, hashing: Hashing) -> Weight:
    dtype = getattr(variable.dtype, "name", variable.dtype)
    type = TensorType(dtype, tuple(variable.shape))
    is_wanted = hashing == "everything"
    contents = tensors.of_array(variable.numpy(), type) if is_wanted else Contents()
    return Weight(getattr(variable, "path", variable.name), type, contents, id(variable))


def _of_tensor(value: Any, hashing: Hashing) -> tuple[TensorType, Contents]:
    import numpy as np

    is_plain = isinstance(value, str | bytes | np.ndarray | np.generic)
    array = np.asarray(value if is_plain else sys.modules["keras"].ops.convert_to_numpy(value))
    type = TensorType("string" if array.dtype.kind in "OSU" else array.dtype.name, array.shape)
    return type, tensors.of_array(array, type) if hashing == "everything" else Contents()


def _layers_in(outermost: Any) -> Iterator[tuple[_Folder, Any]]:
    """Yield a layer and each one inside it once, with the folder that an archive has for it."""
    base = sys.modules["keras"].Layer
    seen: dict[int, Any] = {}
    pending: list[tuple[_Folder, Any]] = [((), outermost)]
    while pending:
        folder, held = pending.pop()
        if id(held) in seen:
            continue
        seen[id(held)] = held
        if isinstance(held, base):
            yield folder, held
            inside = list(_attributes(held, base))
        else:
            items = held.values() if isinstance(held, dict) else held
            kept = [it for it in items if isinstance(it, base | list | tuple | dict)]
            kinds = [type(it).__name__ if isinstance(it, base) else "container" for it in kept]
            inside = list(zip(parts.folders_for(kinds), kept, strict=True))
        pending += [
            ((*folder, name.lstrip("_")), it)
            for name, it in reversed(inside)
            if isinstance(it, base | list | tuple | dict)
        ]


def _attributes(layer: Any, base: type) -> Iterator[tuple[str, Any]]:
    """Yield the attributes in the order in which Keras saves them, and then any other layers."""
    if isinstance(layer, sys.modules["keras"].Sequential | sys.modules["keras"].Function):
        yield "layers", layer.layers
    for name in sorted({*dir(layer)} - {*dir(base)}, key=lambda it: (it.startswith("_"), it)):
        if name.startswith(("__", "_self_")) or name in _BOOKKEEPING:
            continue
        try:
            value = getattr(layer, name)
        except Exception:  # a property may fail for any reason, and Keras passes over it too
            continue
        yield name, value
    yield "layers", layer._layers


def _assets(layer: Any, folder: _Folder) -> Iterator[Weight]:
    if hasattr(layer, "save_assets"):
        with TemporaryDirectory() as root:
            layer.save_assets(root)
            for path in sorted(filter(Path.is_file, Path(root).rglob("*"))):
                with path.open("rb") as file:
                    name = path.relative_to(root).as_posix()
                    yield _asset(layer, folder, name, streams.digest(file))
    # Keras does not save a vocabulary that has replaced the one in the configuration.
    is_stated = getattr(layer, "input_vocabulary", None) is not None
    if is_stated and hasattr(layer, "get_vocabulary") and not _has_the_stated_vocabulary(layer):
        yield _vocabulary(layer, folder)


def _has_the_stated_vocabulary(lookup: Any) -> bool:
    stated = getattr(lookup, "input_vocabulary", None)
    if stated is None or isinstance(stated, str):
        return False
    words = _texts(stated.numpy() if hasattr(stated, "numpy") else stated)
    return any(words == _texts(lookup.get_vocabulary(special)) for special in (False, True))


def _texts(words: Any) -> list[str]:
    return [
        it.decode(errors="backslashreplace") if isinstance(it, bytes) else str(it) for it in words
    ]


def _vocabulary(lookup: Any, folder: _Folder) -> Weight:
    digest = streams.digest_of("\n".join(_texts(lookup.get_vocabulary())).encode())
    return _asset(lookup, folder, VOCABULARY, digest)


def _asset(layer: Any, folder: _Folder, name: str, digest: str) -> Weight:
    type, contents = TensorType("string", ()), Contents(None, digest)
    return Weight("/".join((*folder, name)), type, contents, (id(layer), name))

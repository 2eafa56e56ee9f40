"""Keras's files and live models. Each finds the weights of a layer in its own way."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from opscope.ir import Model, TensorType
from opscope.readers.common import tensors
from opscope.readers.common.structure import expecting, json_in
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras import HDF5
from opscope.readers.formats.keras.convert import Place, Weight, convert
from opscope.readers.input import archives
from opscope.readers.input.live import Example
from opscope.readers.input.source import Hashing, Source
from opscope.support import guard
from opscope.support.errors import OpscopeError, import_extra, warn
from opscope.support.words import plural

_WEIGHTS = "model.weights.h5"
_WORD = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
_ONLY_WEIGHTS = "an HDF5 file with weights but no graph; save the model with model.save('m.keras')"
_LARGEST_CHUNK = 1 << 24


class _Listing(msgspec.Struct):
    """What is needed of an HDF5 file."""

    config: str
    version: str
    tensors: dict[str, tuple[TensorType, Contents]]
    order: dict[str, list[str]]
    """For each layer of an `.h5` model, the names of its weights."""


def read(source: Source) -> Model:
    if source.head.startswith(HDF5):
        return _from_h5(_list(source.stream(), source.hashing))
    if not source.zip_members():
        with expecting("Keras JSON"):
            return convert(json_in(source.text()), lambda _: (), {})
    with archives.unzipped(source.stream()) as archive, expecting("a Keras archive"):
        root, stated = (json.loads(archive.read(f"{name}.json")) for name in ("config", "metadata"))
        stored: dict[str, tuple[TensorType, Contents]] = {}
        try:
            if _WEIGHTS not in archive.names():
                raise OpscopeError(f"the archive has no {_WEIGHTS}")
            stored = _list(archive.open(_WEIGHTS), source.hashing).tensors
        except OpscopeError as error:
            if source.hashing == "everything":
                raise
            warn(f"the weights are not shown: {error}")
        return _from_archive(root, stored, str(stated.get("keras_version", "")))


def from_model(model: Any, example: Example) -> Model:
    def weights(path: tuple[Place, ...]) -> list[Weight]:
        layer = model
        for place in path:
            if (layer := {it.name: it for it in layer.layers}.get(place.name)) is None:
                return []  # an operation
        names = [getattr(it, "path", it.name).removesuffix(":0") for it in layer.weights]
        dtypes = [getattr(it.dtype, "name", it.dtype) for it in layer.weights]
        return [
            Weight(_within(name, layer.name), TensorType(dtype, tuple(it.shape)), Contents())
            for name, dtype, it in zip(names, dtypes, layer.weights, strict=True)
        ]

    return convert(json.loads(model.to_json()), weights, {})


def _from_archive(root: Any, stored: dict[str, tuple[TensorType, Contents]], version: str) -> Model:
    """Return the model of an archive, which files weights by class: `layers/dense_1/vars/0`."""
    by_layer: dict[str, list[str]] = {}
    for path in sorted(stored, key=lambda path: [(len(it), it) for it in path.split("/")][-1:]):
        parts = path.split("/")
        for end in range(2, len(parts), 2):
            by_layer.setdefault("/".join(parts[:end]), []).append(path)
    unplaced = {path for path in stored if path.startswith("layers/")}

    def weights(path: tuple[Place, ...]) -> Iterator[Weight]:
        folder = "/".join(f"layers/{_folder(place)}" for place in path)
        for name in sorted(by_layer.get(folder, ()), key=lambda it: it.rpartition("/")[0]):
            unplaced.discard(name)
            role = name.removeprefix(f"{folder}/").replace("vars/", "").lstrip("_")
            yield Weight(role, *stored[name])

    model = convert(root, lambda path: list(weights(path)), _producer(version))
    if unplaced:
        warn(f"{plural(len(unplaced), 'weight')} belong to no layer in the graph, and are left out")
    return model


def _folder(place: Place) -> str:
    name = _WORD.sub("_", place.class_name).lower()
    return f"{name}_{place.number}" if place.number else name


def _from_h5(listing: _Listing) -> Model:
    """Return the model of an `.h5`, which lists all the weights of a nested model under it."""
    if not listing.config:
        raise OpscopeError(_ONLY_WEIGHTS)

    def weights(path: tuple[Place, ...]) -> list[Weight]:
        top, own = path[0].name, path[-1].name
        names = listing.order.get(top, [])
        names = names if len(path) == 1 else [it for it in names if f"/{own}/" in f"/{it}"]
        stored = (listing.tensors[f"model_weights/{top}/{name}"] for name in names)
        return [Weight(_within(name, own), *it) for name, it in zip(names, stored, strict=True)]

    with expecting("a Keras HDF5 file"):
        return convert(json.loads(listing.config), weights, _producer(listing.version))


def _within(weight: str, layer: str) -> str:
    return f"/{weight}".rpartition(f"/{layer}/")[2].removesuffix(":0").lstrip("/")


def _producer(version: str) -> dict[str, str]:
    return {"producer": f"keras {version}"} if version else {}


def _list(file: IO[bytes], hashing: Hashing) -> _Listing:
    """Return what is in an HDF5 file, which a native library reads."""
    h5py = import_extra("h5py", "keras", "reading HDF5")

    def work() -> bytes:
        with h5py.File(file, "r") as root:
            return msgspec.msgpack.encode(_listing(root, h5py.Dataset, hashing))

    size = file.seek(0, io.SEEK_END)
    try:
        if guard.forks():
            listed = guard.contained(work, seconds=10 + size / 10**7, memory=4 * 10**9)
        else:  # an open file cannot be sent to a fresh process
            listed = work()
    except Exception as error:  # h5py maps the library's failures to many Python types
        raise OpscopeError(f"damaged HDF5 ({error}); save or download it again") from None
    return msgspec.msgpack.decode(listed, type=_Listing)


def _listing(root: Any, dataset: Any, hashing: Hashing) -> _Listing:
    found = _Listing(
        _text(root.attrs.get("model_config")), _text(root.attrs.get("keras_version")), {}, {}
    )

    def visit(path: str, item: Any) -> None:  # it is not called for links to other files
        path = path.replace("\\", "/")
        if isinstance(item, dataset) and not path.startswith("optimizer"):
            type = TensorType(item.dtype.name, item.shape)
            found.tensors[path] = type, _contents(item, type, hashing)
        elif path.startswith("model_weights/") and "weight_names" in item.attrs:
            names = [_text(name) for name in item.attrs["weight_names"]]
            found.order[path.removeprefix("model_weights/")] = names

    root.visititems(visit)
    return found


def _contents(item: Any, type: TensorType, hashing: Hashing) -> Contents:
    is_elsewhere = item.external or item.is_virtual or item.dtype.hasobject
    is_stored = item.id.get_storage_size() or item.nbytes <= _LARGEST_CHUNK
    if is_elsewhere or not is_stored or not tensors.is_wanted(type, hashing):
        return Contents()
    return tensors.of_bytes(item[()].tobytes(), type)


def _text(stored: Any) -> str:
    return stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored or "")

"""The members of a `.keras` archive, or of the folder that `save(zipped=False)` writes."""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

from opscope.ir import TensorType
from opscope.readers.common.structure import json_in
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras import by_class, hdf5
from opscope.readers.formats.keras.weights import Layer, Weights
from opscope.readers.input import streams
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError, warn

CONFIG = "config.json"
METADATA = "metadata.json"
WEIGHTS = "model.weights.h5"
_SHARDS = "model.weights.json"
_ASSETS = "assets/"
_IN_A_FOLDER = (CONFIG, METADATA, _SHARDS, "model*.weights.h5", f"{_ASSETS}**/*")


class Members(NamedTuple):
    names: set[str]
    open: Callable[[str], IO[bytes]]

    def json(self, name: str) -> Any:
        with self.open(name) as file:
            return json_in(b"".join(streams.chunks(file)))


def beside(source: Source) -> Members | None:
    """Return the members of the folder that a file is in, if it is a part of such a model."""
    if Path(source.name).name not in (CONFIG, WEIGHTS):
        return None
    found = (path for pattern in _IN_A_FOLDER for path in source.folder.glob(pattern))
    names = {path.relative_to(source.folder).as_posix() for path in found if path.is_file()}
    is_a_model = {CONFIG, METADATA} <= names and not names.isdisjoint((WEIGHTS, _SHARDS))
    return Members(names, source.sidecar) if is_a_model else None


def weights_in(members: Members, layers: list[Layer], source: Source) -> Weights:
    """Return the weights and assets of each layer, or none if they cannot be read."""
    stored: dict[str, tuple[TensorType, Contents]] = {}
    groups: list[str] = []
    try:
        for name in _shards(members):
            if name not in members.names:
                raise OpscopeError(f"the archive has no {name}")
            with members.open(name) as file:
                listing = hdf5.listing(file, source.hashing)
            stored |= listing.tensors
            groups += listing.groups
    except OpscopeError as error:
        warn(f"the weights are not shown: {error}")
        source.note_unread(str(error))
        return Weights()
    for name in sorted(members.names):
        if name.startswith(_ASSETS) and not name.endswith("/"):
            with members.open(name) as file:
                contents = Contents(None, streams.digest(file))
            stored[name.removeprefix(_ASSETS)] = TensorType("string", ()), contents
    return by_class.place(stored, groups, layers)


def _shards(members: Members) -> list[str]:
    if WEIGHTS in members.names or _SHARDS not in members.names:
        return [WEIGHTS]
    listed = members.json(_SHARDS)["weight_map"].values()
    return sorted({name for own in listed for name in ([own] if isinstance(own, str) else own)})

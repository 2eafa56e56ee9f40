"""Keras's files. Each kind finds the weights of a layer in its own way."""

from typing import Any

from opscope.ir import Model
from opscope.readers.common.structure import expecting, json_in
from opscope.readers.formats.keras import HDF5, archives, by_name, hdf5, legacy
from opscope.readers.formats.keras.archives import Members
from opscope.readers.formats.keras.convert import convert
from opscope.readers.formats.keras.weights import Weights, layers_in
from opscope.readers.input.archives import unzipped
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_ONLY_WEIGHTS = "an HDF5 file with weights but no graph; save the model with model.save('m.keras')"


def read(source: Source) -> Model:
    if members := archives.beside(source):
        return _from_archive(members, source)
    if source.head.startswith(HDF5):
        return _from_h5(source)
    if source.zip_members():
        with unzipped(source.stream()) as archive:
            members = Members(set(archive.names()), archive.open)
            return _from_archive(members, source)
    source.note_unread("there are no weights in Keras's JSON")
    with expecting("Keras JSON"):
        root = json_in(source.text())
        legacy.upgrade(root)
        return convert(root, Weights(), producer(root.get("keras_version")), source.note_unread)


def named_files(source: Source) -> list[str]:
    members = archives.beside(source)
    return sorted(members.names) if members else []


def producer(version: Any) -> dict[str, str]:
    return {"producer": f"keras {version}"} if version else {}


def _from_archive(members: Members, source: Source) -> Model:
    with expecting("a Keras archive"):
        root, metadata = members.json(archives.CONFIG), members.json(archives.METADATA)
        legacy.upgrade(root)
        weights = archives.weights_in(members, layers_in(root), source)
        return convert(root, weights, producer(metadata.get("keras_version")), source.note_unread)


def _from_h5(source: Source) -> Model:
    listing = hdf5.listing(source.stream(), source.hashing)
    if not listing.config:
        raise OpscopeError(_ONLY_WEIGHTS)
    with expecting("a Keras HDF5 file"):
        legacy.upgrade(root := json_in(listing.config))
        weights = by_name.place(listing, root, source)
        return convert(root, weights, producer(listing.version), source.note_unread)

"""Lists what is needed of an HDF5 file, which a native library reads."""

import hashlib
import io
from itertools import count, takewhile
from typing import IO, Any

import msgspec

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.input.source import Hashing
from opscope.support import guard, limits
from opscope.support.errors import OpscopeError, import_extra

_CHUNK = 1 << 24
_MB = 10**6


class Listing(msgspec.Struct):
    config: str
    version: str
    tensors: dict[str, tuple[TensorType, Contents]] = {}
    groups: list[str] = []
    names: dict[str, list[str]] = {}
    """The names of the layers or the weights that each group of an `.h5` model lists."""
    refusal: str = ""


def listing(file: IO[bytes], hashing: Hashing) -> Listing:
    h5py = import_extra("h5py", "keras", "reading HDF5")

    def work() -> bytes:
        with h5py.File(file, "r") as root:
            try:
                found = _listing(root, h5py.Dataset, hashing)
            except OpscopeError as error:
                found = Listing("", "", refusal=str(error))
        return msgspec.msgpack.encode(found)

    size = file.seek(0, io.SEEK_END)
    try:
        if guard.forks():
            listed = guard.contained(work, seconds=10 + size / 10**7, memory=4 * 10**9)
        else:  # an open file cannot be sent to a fresh process
            listed = work()
    except Exception as error:  # h5py maps the library's failures to many Python types
        raise OpscopeError(f"damaged HDF5 ({error}); save or download it again") from None
    found = msgspec.msgpack.decode(listed, type=Listing)
    if found.refusal:
        raise OpscopeError(found.refusal)
    return found


def _listing(root: Any, dataset: Any, hashing: Hashing) -> Listing:
    found = Listing(_text(root.attrs.get("model_config")), _text(root.attrs.get("keras_version")))
    wanted: dict[str, Any] = {}

    def visit(path: str, item: Any) -> None:  # it is not called for links to other files
        path = path.replace("\\", "/")
        if not isinstance(item, dataset):
            found.groups.append(path)
            attribute = "layer_names" if path == "model_weights" else "weight_names"
            if path.startswith("model_weights") and (names := _names(item.attrs, attribute)):
                found.names[path] = names
        elif path.partition("/")[0] not in ("optimizer", "optimizer_weights"):
            found.tensors[path] = (type := _type(item)), Contents()
            if tensors.is_wanted(type, hashing) and not (item.external or item.is_virtual):
                wanted[path] = item

    root.visititems(visit)
    growth = sum(max(0, item.nbytes - item.id.get_storage_size()) for item in wanted.values())
    limits.GROWTH.check(growth / _MB)
    for path, item in wanted.items():
        found.tensors[path] = (type := found.tensors[path][0]), _contents(item, type)
    return found


def _names(attributes: Any, name: str) -> list[str]:
    """Return a list that is cut into `name0`, `name1` and so on if it is over 64 KB."""
    numbered = takewhile(attributes.__contains__, (f"{name}{number}" for number in count()))
    pieces = [name] if name in attributes else numbered
    return [_text(item) for piece in pieces for item in attributes[piece]]


def _type(item: Any) -> TensorType:
    dtype = "string" if item.dtype.kind in "OSU" else item.dtype.name
    return TensorType("bfloat16" if dtype == "void16" else dtype, item.shape)


def _contents(item: Any, type: TensorType) -> Contents:
    def little_endian(array: Any) -> Any:
        return array.astype(array.dtype.newbyteorder("<"), copy=False)

    if item.nbytes <= _CHUNK or not item.shape or type.dtype == "string":
        return tensors.of_array(little_endian(item[...]), type)
    hash, rows = hashlib.sha256(), max(1, item.shape[0] * _CHUNK // item.nbytes)
    for start in range(0, item.shape[0], rows):
        hash.update(little_endian(item[start : start + rows]).tobytes())
    return Contents(None, hash.hexdigest())


def _text(stored: Any) -> str:
    return stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored or "")

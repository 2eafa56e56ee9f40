"""Lists what is needed of an HDF5 file, which a native library reads."""

import hashlib
import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import msgspec

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.input.source import Hashing
from opscope.support import child, limits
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
    is_too_large: bool = False


def listing(file: IO[bytes], hashing: Hashing) -> Listing:
    """Return what is in a file. A capped child reads it, as damage can hang the library."""
    import_extra("h5py", "keras", "reading HDF5")
    with _for_the_child(file, hashing) as (place, size):
        work = partial(_work, place, hashing, limits.GROWTH.current() * _MB)
        try:
            listed = child.contained(work, child.Caps(seconds=10 + size / 10**7, memory=4 * 10**9))
        except Exception as error:  # h5py maps the library's failures to many Python types
            raise OpscopeError(f"damaged HDF5 ({error}); save or download it again") from None
    found = msgspec.msgpack.decode(listed, type=Listing)
    if found.is_too_large:
        raise OpscopeError(limits.GROWTH.refusal())
    return found


@contextmanager
def _for_the_child(file: IO[bytes], hashing: Hashing) -> Iterator[tuple[IO[bytes] | Path, int]]:
    """Yield the open file or a path to it, and its size.

    A fresh process needs a path. And each step back in a zip's member reads it again, so one
    whose weights are all wanted is copied too.
    """
    name = file.name if isinstance(file, io.BufferedReader) else None
    if child.forks() and (name or hashing != "everything"):
        yield file, file.seek(0, io.SEEK_END)
    elif isinstance(name, str) and Path(name).is_file():
        yield Path(name).resolve(), Path(name).stat().st_size
    else:
        with TemporaryDirectory() as folder:
            with (path := Path(folder, "copy.h5")).open("wb") as copy:
                shutil.copyfileobj(file, copy)
            yield path, path.stat().st_size


def _work(place: IO[bytes] | Path, hashing: Hashing, most_growth: int) -> bytes:
    h5py = import_extra("h5py", "keras", "reading HDF5")
    opened = place.open("rb") if isinstance(place, Path) else nullcontext(place)
    with opened as file, h5py.File(file, "r") as root:
        return msgspec.msgpack.encode(_listing(root, h5py.Dataset, hashing, most_growth))


def _listing(root: Any, dataset: Any, hashing: Hashing, most_growth: int) -> Listing:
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
    if growth > most_growth:
        return Listing("", "", is_too_large=True)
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

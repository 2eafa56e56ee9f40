"""Tensors by name, from a user's files or objects. Nothing is unpickled."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.support.errors import OpscopeError, one_line
from opscope.support.words import quoted

Array = NDArray[Any]

SUFFIXES = ".npz", ".npy", ".safetensors"

_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_DAMAGE = (ValueError, TypeError, LookupError, EOFError, RuntimeError, TokenError, SyntaxError)


def dtype_named(name: str) -> np.dtype[Any]:
    """Return NumPy's dtype for one of the IR's names. Raises TypeError if it has none."""
    if name in np.sctypeDict:
        return np.dtype(name)
    import ml_dtypes  # which can take most of a second

    return np.dtype(getattr(ml_dtypes, name, name))


def as_array(tensor: Any) -> Array:
    """Return an array for an array, a number, nested lists or a PyTorch tensor on any device."""
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    import ml_dtypes

    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    name = str(tensor.dtype).removeprefix("torch.")
    if hasattr(ml_dtypes, name):
        return np.asarray(tensor.float().numpy().astype(dtype_named(name)))
    return np.asarray(tensor.numpy(force=True))


def as_npz(tensors: Mapping[str, Array]) -> bytes:
    """Return an .npz file. It has no dtypes but NumPy's own, so the others widen to float32."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:  # `savez` takes some names for its own options
        for name, array in tensors.items():
            plain = array.astype(np.float32) if array.dtype.isbuiltin == 2 else array
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                np.save(file, plain.astype(str) if plain.dtype == object else plain)
    return content.getvalue()


class TensorFile(Mapping[str, Array]):
    """An .npz, .npy or safetensors file, of which each tensor is read when it is asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        with self._explained():
            self._readers = self._index()

    def __reduce__(self) -> tuple[type["TensorFile"], tuple[Path]]:
        return TensorFile, (self.path,)

    def __getitem__(self, name: str) -> Array:
        read = self._readers[name]
        with self._explained(name):
            array = read()
            if not isinstance(array, np.ndarray) or array.dtype.type is np.void:
                raise ValueError("it has no dtype that NumPy knows; save it as float32")
            return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def _index(self) -> dict[str, Callable[[], Array]]:
        with self.path.open("rb") as file:
            head = file.read(9)
            if head.startswith(b"PK"):
                archive = np.load(self.path, allow_pickle=False)
                return {name: partial(archive.__getitem__, name) for name in archive.files}
            if head.startswith(b"\x93NUMPY"):
                return {"arr_0": partial(np.load, self.path, allow_pickle=False)}
            start = 8 + int.from_bytes(head[:8], "little")
            if not head.endswith(b"{") or not len(head) <= start <= self.path.stat().st_size:
                raise OpscopeError(
                    f"{self.path}: not an .npz, .npy or safetensors file; "
                    "save the tensors by name with numpy.savez"
                )
            header = json.loads(b"{" + file.read(start - len(head)))
        header.pop("__metadata__", None)
        return {name: partial(self._safetensor, start, entry) for name, entry in header.items()}

    def _safetensor(self, start: int, entry: dict[str, Any]) -> Array:
        dtype, shape = dtype_named(_SAFETENSORS_DTYPES[entry["dtype"]]), entry["shape"]
        first, end = entry["data_offsets"]
        size = math.prod(shape)
        if end - first != size * dtype.itemsize or start + end > self.path.stat().st_size:
            raise ValueError("its bytes do not fit its shape")
        return np.fromfile(self.path, dtype, size, offset=start + first).reshape(shape)

    @contextmanager
    def _explained(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise OpscopeError(f"{self.path}: no such file; check the path") from None
        except (*_DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
            what = f" {quoted(name)}" if name else ""
            raise OpscopeError(f"{self.path}: cannot read{what} ({one_line(error)})") from None

"""Data sets: a folder with a file for each sample, a file of many, or any iterable."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from opscope.ir import Model, Value
from opscope.ir.op import shape_of
from opscope.running.inputs import sizes
from opscope.running.inputs.feeds import Sample, inputs_by_key
from opscope.running.tensors import SUFFIXES, Array, TensorFile, as_array, as_npz
from opscope.support import files
from opscope.support.errors import OpscopeError
from opscope.support.words import plural

_LARGEST_OPEN_BATCH = 32


class DataSet:
    """Samples that are read one at a time, as often as they are needed."""

    def __init__(self, where: str, sources: Mapping[str, Path | Sample]) -> None:
        self.where, self._sources = where, sources
        self._model: Model | None = None
        self._dims: Mapping[str, int] = {}

    def cut_for(self, model: Model | None, dims: Mapping[str, int] | None) -> None:
        """From now on, cut each file into batches that this model takes."""
        self._model, self._dims = model, dims or {}

    def __iter__(self) -> Iterator[Sample]:
        for name, source in self._sources.items():
            whole = Sample(name, TensorFile(source)) if isinstance(source, Path) else source
            yield from _batches(whole, self._model, self._dims) if self._model else [whole]

    def progress(self, number: int) -> str:
        total = len(self._sources)
        return f"sample {number:,}" + (f" of {total:,}" if number <= total > 1 else "")

    def origin(self, count: int) -> str:
        return f"{plural(count, 'sample')} from {self.where}"


def data_set(given: object) -> DataSet | None:
    """Return the samples in what the user gave as inputs, of which there may be just one."""
    if given is None or isinstance(given, DataSet):
        return given
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        return DataSet(
            os.fspath(given), _files_in(path) if path.is_dir() else {os.fspath(given): path}
        )
    if isinstance(given, Mapping) or hasattr(given, "shape"):
        return DataSet("the arguments", {"the arguments": _sample("the arguments", given)})
    if not isinstance(given, Iterable) or isinstance(given, bytes):
        raise OpscopeError("give the inputs as a file, a folder, a dict of tensors, or an iterable")
    return _spooled(given)


def _files_in(folder: Path) -> dict[str, Path]:
    found = (it for it in folder.iterdir() if it.suffix.lower() in SUFFIXES)
    paths = sorted(it for it in found if it.is_file() and not it.name.startswith("."))
    if not paths:
        raise OpscopeError(f"{folder}: holds no samples; save each as {', '.join(SUFFIXES)}")
    return {str(path): path for path in paths}


def _spooled(items: Iterable[Any]) -> DataSet:
    """Keep the items on disk, since an iterator yields them once and they may be many."""
    folder, sources = Path(tempfile.mkdtemp(prefix="opscope-")), dict[str, Path]()
    found = DataSet("the iterable", sources)
    weakref.finalize(found, shutil.rmtree, folder, ignore_errors=True)
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            sources[os.fspath(item)] = Path(item)
        else:
            path = sources[name := f"item {index}"] = folder / f"{index}.npz"
            files.write_all({path: as_npz(_sample(name, item))})
    if not sources:
        raise OpscopeError("the iterable of inputs is empty, or was used up before")
    return found


def _sample(name: str, item: Any) -> Sample:
    """Return tensors by name. Those that come in order are named as `numpy.savez` would."""
    if not isinstance(item, Mapping):
        in_order = item if isinstance(item, tuple | list) else [item]
        item = {f"arr_{at}": tensor for at, tensor in enumerate(in_order)}
    return Sample(name, {key: as_array(tensor) for key, tensor in item.items()})


def _batches(whole: Sample, model: Model, dims: Mapping[str, int]) -> Iterator[Sample]:
    """Yield a sample, or the batches in it if it has more rows or axes than the model takes."""
    inputs, roles = inputs_by_key(model), sizes.roles(model)
    steps = {
        key: _step(model, inputs[key], array, roles, dims)
        for key, array in whole.items()
        if key in inputs
    }
    cut = {key: step for key, step in steps.items() if step is not None}
    if len({(len(whole[key]), step) for key, step in cut.items()}) != 1:
        yield whole
        return
    key, step = next(iter(cut.items()))
    for start in range(0, len(whole[key]), step or 1):
        rows = slice(start, start + step) if step else start
        place = f"{start}:{start + step}" if step > 1 else start
        yield Sample(f"{whole.name}[{place}]", whole | {key: whole[key][rows] for key in cut})


def _step(
    model: Model, value: Value, array: Array, roles: Mapping[str, str], dims: Mapping[str, int]
) -> int | None:
    """Return how many rows make a batch, 0 if each row is a whole input, or None if all do."""
    shape = shape_of(model, value.id)
    if shape is None or not (array.ndim and len(array)):
        return None
    if array.ndim == len(shape) + 1:
        return 0
    if array.ndim != len(shape):
        return None
    batch, name = shape[0], sizes.open_axes(value).get(0)
    if name and roles.get(name) == "batch":
        batch = dims.get(name, 1 if len(array) > _LARGEST_OPEN_BATCH else None)
        if name in dims and len(array) > dims[name] > 0 and len(array) % dims[name]:
            raise OpscopeError(f"{len(array):,} rows are no whole batches of --dim {name}={batch}")
    is_whole_batches = isinstance(batch, int) and 0 < batch < len(array) and len(array) % batch == 0
    return int(batch or 0) if is_whole_batches else None

"""Models that an engine compiles, whole or in slices."""

import statistics
import tempfile
import timeit
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from opscope.running.closeness import FLOAT64
from opscope.running.engine import Engine, Loaded, Profiled
from opscope.running.program import Program, Slice, Tensor
from opscope.running.runtime import ModelFile
from opscope.running.slices import slice_of
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring, results


class CompiledProgram(Program):
    """The engine starts at the first run, so that the user's process can write slices."""

    def __init__(
        self, file: ModelFile, wiring: Wiring, path: Path, start: Callable[[], Engine]
    ) -> None:
        super().__init__(wiring, file.name)
        self._file, self._path, self._start = file, path, start

    @cached_property
    def _engine(self) -> Engine:
        return self._start()

    @property
    def runtime(self) -> str:
        engine = self._engine
        own = engine.precision.name if engine.precision > FLOAT64 else self._dtypes
        return f"{engine.where} in {own}{engine.remark}"

    def run_whole(
        self, inputs: Mapping[int, Array], watched: Collection[int] = ()
    ) -> dict[int, Tensor]:
        """Nothing is watched, as asking for a value can undo the very fusion that is wrong."""
        with self._engine.failures.running(self.name):
            fed = {id: inputs[id] for id in self.wiring.inputs}
            return self._call(self._whole, fed, self.wiring.outputs)

    def run_slice(self, part: Slice) -> dict[int, Tensor]:
        files = self.files(part, "slice")
        with self._engine.failures.running(self.name):
            return self._call(self._load(files.items()), part.inputs, part.outputs)

    def profile(self, inputs: Mapping[int, Array], folder: Path) -> Profiled:
        with self._engine.failures.running(self.name):
            own = self._engine.profile(self._path, self._named(inputs), folder)
            return own or Profiled(dict(self._times_alone(inputs)))

    def _times_alone(self, inputs: Mapping[int, Array]) -> Iterator[tuple[int, float]]:
        values = dict(self.values(inputs))
        for op in self.wiring.ops:
            part = slice_of(self.wiring, [op], values, keeps_sizes_open=False)
            with self._written(self.files(part, "slice").items()) as path:
                run = self._engine.bare_run(path, self._named(part.inputs))
                seconds = statistics.median(timeit.repeat(run, number=1, repeat=5))
            yield op.id, 0 if self.wiring.from_literals >= {*results(op)} else seconds * 1e6

    @cached_property
    def _whole(self) -> Loaded:
        return self._engine.load(self._path)

    def _load(self, files: Iterable[tuple[str, bytes]]) -> Loaded:
        with self._written(files) as path:
            return self._engine.load(path)

    @contextmanager
    def _written(self, files: Iterable[tuple[str, bytes]]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="opscope-", ignore_cleanup_errors=True) as folder:
            for name, content in files:
                Path(folder, name).write_bytes(content)
            yield Path(folder, f"slice{self._file.suffix}")

    def _call(
        self, loaded: Loaded, inputs: Mapping[int, Array], outputs: Iterable[int]
    ) -> dict[int, Tensor]:
        pairs, forms = zip(outputs, loaded(self._named(inputs)), strict=True), self._file.forms
        return {id: forms[id].seen(it) if id in forms else it for id, it in pairs}

    def _named(self, inputs: Mapping[int, Array]) -> dict[str, Array]:
        """Return inputs by their names, or by their ids where two have one name."""
        names = [*map(self.wiring.name, inputs)]
        names = names if len({*names}) == len(names) else [*map(str, inputs)]
        return dict(zip(names, self._stored(inputs).values(), strict=True))

    def _stored(self, tensors: Mapping[int, Tensor]) -> dict[int, Tensor]:
        forms = self._file.forms
        return {
            id: forms[id].stored(it) if id in forms and it is not None else it
            for id, it in tensors.items()
        }

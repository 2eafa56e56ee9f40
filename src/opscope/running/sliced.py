"""Formats whose runtime runs only whole files, so that one op runs as a file of its own."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node
from opscope.running.closeness import is_real
from opscope.running.compiled import CompiledProgram
from opscope.running.engine import Engine, Settings
from opscope.running.forms import Form, quantized_values, transposed_ends
from opscope.running.program import Program, Slice, Tensor
from opscope.running.runnable import Runnable
from opscope.running.runtime import ModelFile
from opscope.running.tensors import Array, as_npz
from opscope.running.wiring import results
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted, some

_MOST_LOADED = 256
_MOST_STORED_ELEMENTS = 8  # larger floats are fed, so that ops which are alike are compiled once


class Cutter(ABC):
    """Writes models of some of a file's ops."""

    @abstractmethod
    def literal(self, value: int) -> Array | None:
        """Return the contents of a weight or a constant, if it is plain numbers."""

    @abstractmethod
    def files(self, part: Slice, stem: str, *, keeps_names: bool) -> dict[str, bytes]:
        """Return the model of a slice, whose inputs and fixed values may replace literals."""


class SlicedFile(ModelFile, ABC):
    compiles = True
    _cubes: Mapping[int, Form] = {}

    def __init__(self, flow: Flow, name: str, content: str | bytes) -> None:
        super().__init__(flow, name, content)
        self.forms = quantized_values(self.wiring)

    @abstractmethod
    def cutter(self, path: Path) -> Cutter: ...

    @abstractmethod
    def engine(self, settings: Settings) -> Engine: ...

    @contextmanager
    def opened(self) -> Iterator[Program]:
        with self.on_disk() as path:
            yield _SlicedProgram(self, path)

    @property
    def declared(self) -> Model:
        model = self.flow.model
        forms = self.forms.items()
        ends = {id: it.declared(model.values[id]) for id, it in forms if id in model.main.inputs}
        return replace(model, values=model.values | ends) if ends else model

    def facing(self, other: Runnable) -> Self:
        if type(other) is type(self):
            return self
        ends, cubes = transposed_ends(self.wiring, other.wiring)
        found = self._with(ends)
        found._cubes = cubes
        return found

    def with_cubes_turned(self) -> Self:
        return self._with(self._cubes)

    def _with(self, ends: Mapping[int, Form]) -> Self:
        if not ends:
            return self
        found = copy.copy(self)
        found.forms = {**self.forms, **ends}
        names = some([self.wiring.name(id) for id, it in found.forms.items() if it.order])
        found.notes = (
            f"transposed, as {Path(self.name).name} has its channels elsewhere: {names}",
        )
        return found


class _SlicedProgram(CompiledProgram):
    _file: SlicedFile

    def __init__(self, file: SlicedFile, path: Path) -> None:
        super().__init__(file, file.wiring, path, partial(file.engine, Settings(is_plain=True)))
        self._loaded = lru_cache(_MOST_LOADED)(self._load)
        self._needs_constants: set[int] = set()

    @cached_property
    def _cutter(self) -> Cutter:
        return self._file.cutter(self._path)

    def run_whole(
        self, inputs: Mapping[int, Array], watched: Collection[int] = ()
    ) -> dict[int, Tensor]:
        inner = self.values(inputs, self.wiring.behind(watched)) if watched else ()
        return {id: it for id, it in inner if id in watched} | super().run_whole(inputs)

    def literal(self, value: int) -> Tensor:
        return self._cutter.literal(value)

    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        part = self._as_stored(part)
        inputs = {self.wiring.name(id): it for id, it in part.inputs.items()}
        files = self._cutter.files(part, stem, keeps_names=True)
        return files | {f"{stem}.inputs.npz": as_npz(inputs)}

    def run(self, op: Node, operands: Mapping[int, Tensor]) -> dict[int, Tensor]:
        doing = f"{self.name}: {op.op} {quoted(op.name)}"
        try:
            with self._engine.failures.running(doing):
                return self._run(op, operands, feeds_literals=op.id not in self._needs_constants)
        except OpscopeError:  # some kernels take their weights only as constants
            with self._engine.failures.running(doing):
                made = self._run(op, operands, feeds_literals=False)
            self._needs_constants.add(op.id)
            return made

    def _run(
        self, op: Node, operands: Mapping[int, Tensor], *, feeds_literals: bool
    ) -> dict[int, Tensor]:
        fed, fixed = dict[int, Tensor](), dict[int, Tensor]()
        for id in dict.fromkeys(it for it in op.operands if it is not None):
            array = operands[id] if id in operands else self.literal(id) if feeds_literals else None
            is_large = (
                array is not None and is_real(array.dtype) and array.size > _MOST_STORED_ELEMENTS
            )
            if id in self.wiring.varying or (is_large and feeds_literals):
                fed[id] = array
            elif id in operands:
                fixed[id] = array
        part = self._as_stored(Slice([op], fed, fixed, dict.fromkeys(results(op))))
        files = self._cutter.files(part, "slice", keeps_names=False)
        return self._call(self._loaded(tuple(files.items())), fed, part.outputs)

    def _as_stored(self, part: Slice) -> Slice:
        return part._replace(inputs=self._stored(part.inputs), fixed=self._stored(part.fixed))

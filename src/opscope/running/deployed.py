"""A model as a runtime of the user's choice runs it, with all its optimisations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from opscope.ir import Model, Node
from opscope.running import jobs
from opscope.running.closeness import FLOAT32, Precision
from opscope.running.compiled import CompiledProgram
from opscope.running.engine import Settings
from opscope.running.program import Program, Runner, Slice, Tensor
from opscope.running.runnable import Runnable
from opscope.running.runtime import ModelFile, Runtime
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError


class Deployed(Runnable):
    """Whole runs and slices are the runtime's. Single ops are those of the format's reference."""

    plain: ModelFile
    compiles = True

    def __init__(self, plain: ModelFile, runtime: Runtime, settings: Settings) -> None:
        super().__init__(plain.flow, plain.name)
        self.plain, self.runtime, self.settings = plain, runtime, settings
        self.suffix, self.notes = plain.suffix, plain.notes

    @cached_property
    def _precision(self) -> Precision:
        return jobs.where_they_run([self.plain], _precision_of, self.runtime, self.settings)

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.flow, self._precision)

    @property
    def declared(self) -> Model | None:
        return self.plain.declared

    @contextmanager
    def opened(self) -> Iterator[Program]:
        with self.plain.opened() as plain, self.plain.on_disk() as path:
            yield _DeployedProgram(self, plain, path, self.settings)


def _precision_of(runtime: Runtime, settings: Settings) -> Precision:
    return runtime.engine(settings).precision


class _DeployedProgram(CompiledProgram):
    def __init__(self, side: Deployed, plain: Program, path: Path, settings: Settings) -> None:
        engine = side.runtime.engine(settings)
        super().__init__(side.plain, Wiring(side.flow, engine.precision), path, lambda: engine)
        self._side, self._plain, self.runs_in_threads = side, plain, plain.runs_in_threads

    def in_float32(self) -> Program | None:
        settings = self._side.settings._replace(precision=FLOAT32.name)
        with suppress(OpscopeError):  # a device may have no float32
            if self._engine.precision.is_coarse:
                return type(self)(self._side, self._plain, self._path, settings)
        return None

    def run(self, op: Node, operands: Mapping[int, Tensor]) -> dict[int, Tensor]:
        return self._plain.run(op, operands)

    def prepared(self, ops: Sequence[Node], results: Collection[int]) -> Runner:
        return self._plain.prepared(ops, results)

    def literal(self, value: int) -> Tensor:
        return self._plain.literal(value)

    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        return self._plain.files(part, stem)

"""A live PyTorch program as a graph that can be run, whole or op by op."""

import copy
import inspect
import re
import sys
import threading
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import fx
from torch.utils import _pytree as pytree

from opscope.analysis.flow import Flow
from opscope.ir import Importer, Model
from opscope.readers import read
from opscope.readers.completion import completed
from opscope.readers.formats.torch import internals
from opscope.readers.formats.torch.eager import nests, runs
from opscope.readers.formats.torch.eager.nests import Arguments
from opscope.readers.formats.torch.live import initialised
from opscope.readers.input.live import tracing
from opscope.readers.input.options import STRUCTURE_ONLY, ReadOptions
from opscope.running.closeness import FLOAT32, error_of
from opscope.running.gradients import noise_levels_of
from opscope.running.inputs.samples import data_set
from opscope.running.program import Program, Tensor
from opscope.running.runnable import Given, Runnable
from opscope.running.tensors import Array, as_array
from opscope.running.torch import scripts
from opscope.running.torch.compiling import Compiler, compiler_of, noticing_compiled_code
from opscope.running.torch.functional import Functional, Held, functional, type_of
from opscope.running.torch.program import TorchProgram, as_tensor
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError

_ONE_AT_A_TIME = threading.RLock()  # a trace changes settings of the whole process


def traced(source: Any, given: Given) -> Runnable:
    """Return a module, a function or an exported program as it runs on the given args."""
    program = source.module() if isinstance(source, torch.export.ExportedProgram) else source
    name = getattr(program, "__name__", type(program).__name__)
    args, kwargs = given.args, given.kwargs
    if args is None and kwargs is None and (samples := data_set(given.inputs)):
        first = {key: torch.from_numpy(it.copy()) for key, it in next(iter(samples)).items()}
        args = [first.pop(key) for key in [*first] if key.startswith("arr_")]
        kwargs = first
    arguments = ReadOptions(args, kwargs).example_inputs(f"{name} is a live program")
    program = initialised(program, name, arguments)
    with tracing(f"{name} does not run on these args", "fix them"):
        try:
            return _Live(source, program, name, arguments, given.backward)
        except RuntimeError:
            if (converted := _in_its_dtype(program, arguments)) is None:
                raise
            return _Live(source, program, name, converted, given.backward)


def run_once(program: Any, args: Sequence[Any]) -> None:
    """Call a program to see whether it fails, and leave it and its arguments as they were."""
    runs.untraced(program, (tuple(args), {}), [], lambda _: None)


class _Live(Runnable):
    suffix, is_live = ".py", True

    def __init__(
        self, source: Any, program: Any, name: str, arguments: Arguments, backward: bool
    ) -> None:
        self._seeds, self._compiler = _seeds if backward else None, compiler_of(program)
        self.compiles, self._ran_compiled = self._compiler is not None, list[bool]()
        self._source, self._callable, self._given = source, program, arguments
        tensors = [it for _, it in nests.tensors_in(nests.by_place(arguments))]
        with _ONE_AT_A_TIME:
            self._run = _trace(program, name, arguments, self._seeds)
        self._take(functional(self._run.model, self._run.kept), name, tensors)

    def _take(self, graph: Functional, name: str, tensors: list[Any]) -> None:
        Runnable.__init__(self, Flow(graph.model), name)
        self.wiring = Wiring(self.flow)
        inputs, outputs, paths = self.wiring.inputs, self.wiring.outputs, self._run.outputs
        self.own_inputs = dict(zip(inputs, (as_array(it).copy() for it in tensors), strict=True))
        places = (path for path, _ in nests.tensors_in(nests.by_place(self._given)))
        written = {it.path: id for it, id in zip(paths, outputs, strict=True) if it.is_argument}
        self.arguments = dict(zip(places, inputs, strict=True)) | written
        self.optional_outputs = {id for it, id in zip(paths, outputs, strict=True) if it.is_hidden}
        self.untaken = [[as_array(it) for it in made] for made in self._run.untaken]
        self._program = TorchProgram(
            self.wiring,
            name,
            graph.held,
            self._run.objects,
            self._call,
            self._compiler,
            self._ran_compiled,
        )

    @property
    def output_names(self) -> list[str]:
        return [it.path for it in self._run.outputs]

    @property
    def was_never_compiled(self) -> bool:
        return bool(self._compiler and self._ran_compiled and not any(self._ran_compiled))

    @cached_property
    def declared(self) -> Model | None:
        is_exported = isinstance(self._source, torch.export.ExportedProgram)
        return read(self._source, STRUCTURE_ONLY) if is_exported else None

    @contextmanager
    def opened(self) -> Iterator[Program]:
        yield self._program

    def slice_for_a_predicate(self, path: Path) -> tuple[object, ...]:
        return scripts.loaded(path)

    def at(self, inputs: Mapping[int, Array], *, is_cut: bool = False) -> Self:
        """Trace the program on these inputs, or else make one op of it."""
        arguments = self._arguments(inputs)
        with tracing(f"{self.name} does not run on these args", "fix them"):
            other = self
            if arguments is not self._given:
                backward = bool(self._seeds)
                other = type(self)(self._source, self._callable, self.name, arguments, backward)
            other, alone = copy.copy(other), other._outputs_op_by_op()
            if alone is not None and is_cut and other.compiles:
                return other
            if alone is not None and other._is_faithful(alone):
                return other
            if alone is not None and is_cut and "torch._inductor" in sys.modules:
                other._assume_inductor()
            else:
                other._become_one_op()
        return other

    def _arguments(self, inputs: Mapping[int, Array]) -> Arguments:
        """Return the arguments with these tensors in the places of their own."""
        own = self.own_inputs or {}
        if all(error_of(own[id], inputs[id]) == 0 for id in own):
            return self._given
        leaves = [it for it in pytree.tree_leaves(self._given) if isinstance(it, torch.Tensor)]
        if len(leaves) != len(own):
            raise OpscopeError(
                f"{self.name}: the tensors in its arguments' objects keep their sizes"
            )
        arrays = (inputs[id] for id in own)
        found: Arguments = pytree.tree_map_only(
            torch.Tensor,
            lambda it: (
                as_tensor(next(arrays), Held.of(it)).clone().requires_grad_(it.requires_grad)
            ),
            self._given,
        )
        return found

    def _call(self, inputs: Mapping[int, Array]) -> dict[int, Tensor]:
        """Return what the program itself returns and leaves in its arguments."""
        arguments, run = self._arguments(inputs), self._run
        with (
            tracing(f"{self.name} fails", "check its code"),
            _ONE_AT_A_TIME,
            noticing_compiled_code(self._ran_compiled),
        ):
            made = runs.untraced(
                self._callable, arguments, run.written, _as_result, run.leaves, self._seeds
            )
        ids = dict(zip(self.output_names, self.wiring.outputs, strict=True))
        if missing := ids.keys() - made.keys():
            raise OpscopeError(f"{self.name}: it returns no {min(missing)} on these inputs")
        return {id: made[path] for path, id in (dict(self.arguments) | ids).items()}

    def _outputs_op_by_op(self) -> dict[int, Tensor] | None:
        outputs = set(self.wiring.outputs)
        try:
            return {
                id: it for id, it in self._program.values(self.own_inputs or {}) if id in outputs
            }
        except OpscopeError:  # as for a quantized tensor, which its numbers cannot make again
            return None

    def _is_faithful(self, made: dict[int, Tensor]) -> bool:
        """Return whether the traced ops make what the program does. Compiled code may not."""
        real = self._call(self.own_inputs or {})
        noise = noise_levels_of(self._program, self.own_inputs or {})
        unsettled = self.wiring.left_to_chance | noise.keys()
        settled = (made.keys() - unsettled) & self.wiring.passed
        return all(error_of(real[id], made[id]) <= FLOAT32.piece / 10 for id in settled)

    def _assume_inductor(self) -> None:
        """Take it that the program calls a function which was compiled in the usual way."""
        self._program = copy.copy(self._program)
        self.compiles, self._program.compiler = True, Compiler()

    def _become_one_op(self) -> None:
        tensors = nests.tensors_in(nests.by_place(self._given))
        graph, real = Importer(self.name), self._call(self.own_inputs or {})
        inputs = [graph.input(f"input {path}", type_of(it)) for path, it in tensors]
        names = [it.path or "output" for it in self._run.outputs]
        graph.op(self.name, inputs, names, type=[type_of(real[id]) for id in self.wiring.outputs])
        graph.output(*names)
        self.compiles = False
        model = completed(graph.finish(format="fx", traits=lambda *_: None))
        self._take(Functional(model, {}, names), self.name, [it for _, it in tensors])
        self.unseen = (f"the ops inside {self.name}, which cannot be run op by op",)


def _trace(program: Any, name: str, arguments: Arguments, seeds: runs.Seeds | None) -> Any:
    interpreter = _Interpreter(program) if isinstance(program, fx.GraphModule) else None

    def keep(tensor: Any, is_result: bool) -> Held:
        if is_result:
            return Held.of(
                tensor,
                node=interpreter and interpreter.node,
                backward_of=_backward_of(),
                drawn=_drawn(tensor),
            )
        is_steady = isinstance(tensor, torch.nn.Parameter)
        return Held.of(tensor, tensor=tensor.detach() if is_steady else tensor.detach().clone())

    runner = interpreter.as_function() if interpreter and not arguments[1] else program
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using `torch.compile.* global hooks")  # the trace's own
        return runs.of_call(
            runner,
            name,
            arguments,
            hashing="nothing",
            hook=keep,
            with_arguments=True,
            backward=bool(seeds),
            seeds=seeds,
        )


def _drawn(tensor: Any) -> int:
    module = torch.cuda if tensor.is_cuda else torch
    with torch._C._DisableTorchDispatch():
        return zlib.crc32(module.get_rng_state().numpy())


def _backward_of() -> str:
    node = internals.running_autograd_node()
    return re.sub(r"^.*::|Backward\d*$", "", node.name()) if node else ""


def _seeds(outputs: Sequence[Any]) -> list[Any]:
    """Return random gradients for outputs. With ones, a softmax or a norm would pass none on."""
    chance = torch.Generator().manual_seed(0)
    return [
        torch.randn(it.shape, generator=chance, dtype=torch.cfloat if it.is_complex() else None).to(
            it
        )
        for it in outputs
    ]


class _Interpreter(fx.Interpreter):  # type: ignore[misc]
    """Says which node runs, as generated code does not know where it came from."""

    node: fx.Node | None = None

    def run_node(self, node: fx.Node) -> Any:
        self.node = node
        return super().run_node(node)

    def as_function(self) -> Callable[..., Any]:
        module, self.extra_traceback = self.module, False

        def function(*args: Any) -> Any:
            return module and self.run(*args)  # by `module`, a trace finds the names of weights

        function.__signature__ = inspect.signature(module.forward)  # type: ignore[attr-defined]
        return function


def _as_result(thing: Any) -> Tensor:
    return as_array(thing).copy()


def _in_its_dtype(program: Any, arguments: Arguments) -> Any:
    """Return the arguments for a module that was converted, as by `half`; None for any other."""
    weights = program.parameters() if isinstance(program, torch.nn.Module) else ()
    dtypes = {it.dtype for it in weights if it.is_floating_point()}
    tensors = (it for _, it in nests.tensors_in(nests.by_place(arguments)))
    if len(dtypes) != 1 or {it.dtype for it in tensors if it.is_floating_point()} <= dtypes:
        return None
    (dtype,) = dtypes
    return pytree.tree_map_only(
        torch.Tensor, lambda it: it.to(dtype) if it.is_floating_point() else it, arguments
    )

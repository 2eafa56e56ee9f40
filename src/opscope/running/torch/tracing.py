"""Records the ops that a PyTorch program really runs in eager mode, with all their results."""

import inspect
import shutil
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from msgspec.structs import replace
from torch import fx
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from opscope.analysis.flow import Flow
from opscope.ir import Importer, OpTraits, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.scopes import ScopePath
from opscope.readers.common.tracebacks import source_line
from opscope.readers.completion import completed
from opscope.readers.formats.torch.fx import scope_of
from opscope.readers.formats.torch.ops import Catalog
from opscope.readers.formats.torch.scopes import module_scope
from opscope.readers.input.live import tracing
from opscope.readers.input.options import ReadOptions
from opscope.running.closeness import FLOAT32, error_of
from opscope.running.jobs import Runnable
from opscope.running.store import Store
from opscope.running.tensors import as_array
from opscope.running.torch.program import (
    Call,
    Geometry,
    Operand,
    Slot,
    TorchProgram,
    after_writes,
    scratch_folder,
    tensors_in,
    undisturbed,
    zeroed,
)
from opscope.running.wiring import RANDOM, Wiring
from opscope.support.words import plural

_NOT_THE_USERS = tuple(
    str(Path(it).parent) for it in (torch.__file__, Path(__file__).parents[1] / "_")
)
_QUANTIZED = "quantized."
_AFTER_WRITES = "view after writes"
_Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def trace(program: Any, args: Sequence[Any] | None, kwargs: Mapping[str, Any] | None) -> Runnable:
    """Run a module or a function, and return the side that holds its ops and their values."""
    if isinstance(program, torch.export.ExportedProgram):
        program = program.module()
    name = getattr(program, "__name__", type(program).__name__)
    arguments = ReadOptions(args, kwargs).example_inputs(f"{name} is a live program")
    with tracing(f"{name} does not run on these args", "fix them"):
        try:
            real = run_once(program, *arguments)
        except RuntimeError:
            if (arguments := _in_its_dtype(program, arguments)) is None:
                raise
            real = run_once(program, *arguments)
        side = _Tracer(program, name).side(arguments)
        if _is_faithful(side, real):
            return side
        return _Tracer(program, name).side_as_one_op(arguments, real)


def run_once(program: Any, args: Sequence[Any], kwargs: Mapping[str, Any] = {}) -> Any:
    return _run(program, (tuple(args), dict(kwargs)), lambda a, k: program(*a, **k))


def _run(program: Any, arguments: _Arguments, call: Callable[..., Any]) -> Any:
    """Return the result of a seeded call that leaves the module and its arguments as they were."""
    buffers = list(program.buffers()) if isinstance(program, torch.nn.Module) else []
    with undisturbed():
        before = [buffer.clone() for buffer in buffers]
        torch.manual_seed(0)
        try:
            result = call(*pytree.tree_map_only(torch.Tensor, _copy, arguments))
            return pytree.tree_map_only(torch.Tensor, _copy, result)
        finally:
            for buffer, content in zip(buffers, before, strict=True):
                if not torch.equal(buffer, content):
                    buffer.copy_(content)


def _in_its_dtype(program: Any, arguments: _Arguments) -> Any:
    """Return the arguments for a module that was converted, as by `half`; None for any other."""
    weights = program.parameters() if isinstance(program, torch.nn.Module) else ()
    dtypes = {it.dtype for it in weights if it.is_floating_point()}
    given = {it.dtype for it in tensors_in(arguments) if it.is_floating_point()}
    if len(dtypes) != 1 or given <= dtypes:
        return None
    (dtype,) = dtypes
    return pytree.tree_map_only(
        torch.Tensor, lambda it: it.to(dtype) if it.is_floating_point() else it, arguments
    )


def _copy(tensor: Any) -> Any:
    return tensor.detach().clone()


def _is_faithful(side: Runnable, real: object) -> bool:
    """Return whether the traced ops make what the program does, which compiled code need not."""
    assert side.recorded is not None
    if any(
        str(value.type).startswith(("qint", "quint")) for value in side.flow.model.values.values()
    ):
        return False  # such a tensor cannot be made again from its numbers
    traced = [side.recorded[id] for id in side.wiring.outputs]
    expected = list(map(as_array, _outputs(real)))
    return len(traced) == len(expected) and all(
        error_of(a, b) <= FLOAT32.piece / 10 for a, b in zip(expected, traced, strict=True)
    )


def _outputs(result: object) -> list[Any]:
    leaves = pytree.tree_leaves(result)
    return [torch.as_tensor(it) for it in leaves if isinstance(it, torch.Tensor | int | float)]


class _Tracer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, program: Any, name: str) -> None:
        super().__init__()
        self._program, self._name = program, name
        self._graph, self._catalog, self._folder = Importer(name), Catalog(), scratch_folder()
        self._calls: list[Call] = []
        self._literals: dict[str, Any] = {}
        self._arrays, self._keys = Store(self._folder), dict[str, int]()
        self._counts = Counter[str]()
        self._names = WeakIdKeyDictionary()
        """For each tensor, its value and the number of writes that its storage had seen by then."""
        self._writes = WeakIdKeyDictionary()
        """For each storage, the values that were written to it, and where."""
        root = program if isinstance(program, torch.nn.Module) else torch.nn.Module()
        self._paths = {
            id(it): path
            for path, it in (*root.named_modules(), *root.named_parameters(), *root.named_buffers())
        }
        self._modules: list[Any] = []
        self.node: fx.Node | None = None
        """The node that is running, if the program is a graph."""

    def side(self, arguments: _Arguments) -> Runnable:
        def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            self._add_inputs(args, kwargs)
            with self._watching():
                if isinstance(self._program, fx.GraphModule) and not kwargs:
                    result = _Interpreter(self._program, self).run(*args)
                else:
                    result = self._program(*args, **kwargs)
            self._add_outputs(_outputs(result))
            return result

        try:
            leaves = pytree.tree_leaves(_run(self._program, arguments, call))
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        others = [it for it in leaves if not isinstance(it, torch.Tensor | int | float | None)]
        kinds = ", ".join(sorted({type(it).__name__ for it in others}))
        return self._finish([f"{plural(len(others), 'output')} of type {kinds}"] if others else [])

    def side_as_one_op(self, arguments: _Arguments, result: object) -> Runnable:
        def call(*args: Any, **kwargs: Any) -> list[Any]:
            return _outputs(run_once(self._program, args, kwargs))

        arguments = pytree.tree_map_only(torch.Tensor, _copy, arguments)
        self._add_inputs(*arguments)
        self._add_op(
            self._name, call, arguments, made := _outputs(result), self._operands(arguments)
        )
        self._add_outputs(made)
        return self._finish([f"the ops inside {self._name}, which cannot be run op by op"])

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled during a trace, and to guard against it imports Dynamo

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = args, kwargs or {}
        operands = self._operands(arguments)
        result = zeroed(op, op(*args, **arguments[1]))
        declared = op._schema.arguments
        named = dict(zip((it.name for it in declared), args, strict=False)) | arguments[1]
        written = tensors_in([named.get(it.name) for it in declared if it.is_write])
        made = tensors_in(result)
        unreturned = [tensor for tensor in written if not any(tensor is it for it in made)]
        if made or unreturned:
            self._catalog.learn(op)
            self._add_op(str(op), op, arguments, made + unreturned, operands, named, unreturned)
        for tensor in written if torch.Tag.inplace_view not in op.tags else ():
            name, _ = self._names[tensor]
            (writes := self._writes_to(tensor)).append((name, _geometry(tensor)))
            self._names[tensor] = name, len(writes)
        return result

    def _add_inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        try:
            function = getattr(self._program, "forward", self._program)
            named = inspect.signature(function).bind(*args, **kwargs).arguments
        except (TypeError, ValueError):  # as for a built-in function
            named = {"input": args, **kwargs}
        for name, argument in named.items():
            for tensor in tensors_in(argument):
                self._keep(tensor, self._graph.input(self._fresh(name), _type(tensor)))

    def _add_outputs(self, tensors: list[Any]) -> None:
        for tensor in tensors:
            self._graph.output(name := self._value(tensor))
            if name in self._literals:
                self._keep(tensor, name)

    def _operands(self, arguments: _Arguments) -> list[str]:
        return list(map(self._value, tensors_in(arguments)))

    def _value(self, tensor: Any) -> str:
        """Return the value that a tensor holds now."""
        if tensor not in self._names:
            is_weight = id(tensor) in self._paths or isinstance(tensor, torch.nn.Parameter)
            name = self._fresh(self._paths.get(id(tensor), "constant"))
            add = self._graph.weight if is_weight else self._graph.constant
            add(name, type=_type(tensor), value=tensor.tolist() if tensor.numel() <= 8 else None)
            is_steady = isinstance(tensor, torch.nn.Parameter)
            self._literals[name] = tensor if is_steady else _copy(tensor)
            self._names[tensor] = name, len(self._writes_to(tensor))
        name, seen = self._names[tensor]
        if later := self._writes_to(tensor)[seen:]:  # through another view
            names, geometries = zip((name, _geometry(tensor)), *later, strict=True)
            arguments = ([tensor] * len(names), list(geometries)), dict[str, Any]()
            self._add_op(_AFTER_WRITES, after_writes, arguments, [tensor], list(names))
        return str(self._names[tensor][0])

    def _add_op(
        self,
        op: str,
        function: Callable[..., Any],
        arguments: _Arguments,
        made: list[Any],
        operands: list[str],
        named: Mapping[str, Any] = {},
        unreturned: Sequence[Any] = (),
    ) -> None:
        given, slots = tensors_in(arguments), map(Slot, range(len(operands)))
        held = [
            Operand(it.dtype, it.device, _geometry(it) if "as_strided" in op else None)
            for it in given
        ]
        places = tuple(next(at for at, it in enumerate(given) if it is one) for one in unreturned)
        self._calls.append(
            Call(
                function,
                pytree.tree_map_only(torch.Tensor, lambda _: next(slots), arguments),
                held,
                places,
            )
        )
        name = self._fresh(op.split(".")[1] if "." in op else op.replace(" ", "_"))
        names = [name] if len(made) == 1 else [self._fresh(f"{name}_result") for _ in made]
        scope, source = self._place()
        self._graph.op(
            op,
            operands,
            names,
            type=list(map(_type, made)),
            name=name,
            roles=[role for role, it in named.items() for _ in tensors_in(it)],
            attributes={role: it for role, it in named.items() if not tensors_in(it)}
            | ({"bits": 8} if op.startswith(_QUANTIZED) else {}),
            scope=scope,
            source=source,
        )
        if _draws(function, named):
            self._graph.describe_op(details=dict([RANDOM]))
        for tensor, its_name in zip(made, names, strict=True):
            self._keep(tensor, its_name)

    def _keep(self, tensor: Any, name: str) -> None:
        self._names[tensor] = name, len(self._writes_to(tensor))
        self._arrays[self._keys.setdefault(name, len(self._keys))] = as_array(tensor).copy()

    def _writes_to(self, tensor: Any) -> list[tuple[str, Geometry]]:
        is_dense = tensor.layout == torch.strided
        return self._writes.setdefault(tensor.untyped_storage(), []) if is_dense else []

    def _fresh(self, stem: str) -> str:
        name = stem
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._counts[name] = 0
        return name

    def _place(self) -> tuple[ScopePath, str]:
        """Return the module and the line of the user's that are running."""
        known = (it for it in self._modules if id(it) in self._paths)
        scope = module_scope((self._paths[id(it)], type(it).__name__) for it in known)
        if self.node:
            return scope or scope_of(self.node) or (), source_line(self.node.stack_trace or "")
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not _run.__code__:
            if not frame.f_code.co_filename.startswith((*_NOT_THE_USERS, "<eval_with_key>")):
                return scope, f"{frame.f_code.co_filename}:{frame.f_lineno}"
            frame = frame.f_back
        return scope, ""

    @contextmanager
    def _watching(self) -> Iterator[None]:
        def leave(*_: object) -> None:
            del self._modules[-1:]

        hooks, attention = torch.nn.modules.module, torch.backends.mha
        with ExitStack() as stack:
            stack.enter_context(
                hooks.register_module_forward_pre_hook(lambda it, _: self._modules.append(it))
            )
            stack.enter_context(hooks.register_module_forward_hook(leave, always_call=True))
            stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
            attention.set_fastpath_enabled(False)  # it is one op for a whole layer
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(warnings.catch_warnings(action="ignore"))  # the real run gave them
            stack.enter_context(self)
            yield

    def _finish(self, unseen: list[str]) -> Runnable:
        flow = Flow(completed(self._graph.finish(format="fx", traits=self._traits)))
        program = TorchProgram(Wiring(flow), self._name, self._calls, self._literals, self._folder)
        values = flow.model.values.values()
        self._arrays.renumber(
            {self._keys[it.name]: it.id for it in values if it.name in self._keys}
        )
        return Runnable(flow, self._name, live=program, recorded=self._arrays, unseen=tuple(unseen))

    def _traits(self, domain: str, op: str) -> OpTraits:
        """Return an op's traits in a trace, where a write makes a value and a draw is noted."""
        traits = self._catalog.traits(domain, op) or OpTraits()
        kind = "fill" if traits.kind == Kind.CONSTANT else traits.kind
        kind = "contraction" if op.startswith(_QUANTIZED) else kind
        return replace(traits, kind=kind, writes=(), aliases=(), effects=())


class _Interpreter(fx.Interpreter):  # type: ignore[misc]
    """Tells the tracer which node runs, as generated code does not know where it came from."""

    def __init__(self, module: fx.GraphModule, tracer: _Tracer) -> None:
        super().__init__(module)
        self._tracer, self.extra_traceback = tracer, False

    def run_node(self, node: fx.Node) -> Any:
        self._tracer.node = node
        return super().run_node(node)


def _draws(op: Any, arguments: Mapping[str, Any]) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(op, "tags", ()):
        return False
    settings = {it.name: it.default_value for it in op._schema.arguments} | dict(arguments)
    return all(settings.get(name, 1) != 0 for name in ("dropout_p", "dropout", "train", "training"))


def _geometry(tensor: Any) -> Geometry:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


def _type(tensor: Any) -> TensorType:
    return TensorType(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape))

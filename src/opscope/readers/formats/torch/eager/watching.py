"""Notes each op that PyTorch dispatches, with its values and its place."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import CodeType
from typing import Any, NamedTuple

import torch
from torch.nn import Module
from torch.nn.modules import module as hooks
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from opscope.ir import ScalarType, TensorType
from opscope.ir.model import GRADIENT, OPTIMIZER_STATE
from opscope.readers.formats.torch import calls, fx, groups, internals, ops
from opscope.readers.formats.torch.eager import attention, distributed, modes
from opscope.readers.formats.torch.eager.lending import Loans
from opscope.readers.formats.torch.eager.places import Place, Places
from opscope.readers.formats.torch.eager.state import Undo
from opscope.readers.formats.torch.eager.values import Hook, Seen, Values
from opscope.support import limits
from opscope.support.errors import warn

_READS_INTO_PYTHON = (
    *("aten.item.", "aten._local_scalar_dense.", "aten.is_nonzero.", "aten.equal."),
    "aten.allclose.",
)
_CONVERTS_FOR_PYTHON = {
    torch.Tensor.numpy: "numpy",
    torch.Tensor.__array__: "numpy",
    torch.Tensor.__dlpack__: "dlpack",
    torch.Tensor.tolist: "tolist",
}
_GIVES_A_FLOAT = (torch.Tensor.item, torch.Tensor.__float__)
_SET_DATA, _SET_GRADIENT = torch.Tensor.data.__set__, torch.Tensor.grad.__set__
_NO_PART_OF_THE_PROGRAM = ("prim.", "profiler.", "_c10d_functional._wrap_tensor_autograd.")
_COMMUNICATES = tuple(f"{library}." for library in ops.COLLECTIVES)
_SPLITS = ("aten.split.", "aten.chunk.")
_STATISTICS = ("running_mean", "running_var")  # which norms write, though no schema says so


class Ran(NamedTuple):
    call: calls.Call
    results: list[Seen | None]
    place: Place
    leaves_torch: bool = False
    """Python got its result, and what that did with it is unknown."""


class Watcher:
    """Collects the ops of a run. With an `undo`, it keeps what they overwrite.

    Args:
        boundary: The code that starts the run, beyond which no line is the source of an op.
    """

    def __init__(
        self, undo: Undo | None = None, boundary: CodeType | None = None, hook: Hook | None = None
    ) -> None:
        self.catalog = ops.Catalog()
        self.ops: list[Ran] = []
        self.packed: dict[torch.ScriptObject, str] = {}
        """The key of each object of a C++ class that an op took, such as quantized weights."""
        self.untaken: list[list[torch.Tensor]] = []
        """With a hook, the results of each branch of a `cond` that the run did not take."""
        self._has_a_hook = hook is not None
        self._loans, self._seed = Loans(), torch.initial_seed()
        self.values, self.places = Values(hook), Places(boundary)
        self._undo = undo
        self._count = limits.Tally(limits.OPS)
        self._floats: dict[int, tuple[float, Ran]] = {}
        """The floats that Python took from tensors, by identity."""
        self._scattered: set[str] = set()
        """The results of reduce-scatters that may not have been waited for."""
        self._is_distributed = groups.is_running()
        self._is_asked_to_detach = self._is_paused = self._knows_of_autocast = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(hooks.register_module_forward_pre_hook(self._on_module))
            stack.enter_context(
                hooks.register_module_forward_hook(self.places.leave, always_call=True)
            )
            stack.enter_context(register_optimizer_step_pre_hook(self._before_step))
            stack.enter_context(register_optimizer_step_post_hook(self._after_step))
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            else:  # one that `cond` starts during the run would skip its frames for good
                stack.callback(_reset_a_started_compiler)
            stack.enter_context(modes.Functions(self._on_function))
            stack.enter_context(
                modes.Dispatches(self._on_dispatch, self._on_wrappers, self._on_untaken)
            )
            yield

    def value_of(self, tensor: torch.Tensor) -> Seen:
        """Return the value that a tensor holds now."""
        if seen := self.values.known(tensor):
            if (changed := self._loans.changed(seen.storage)) is not None:
                self._add_foreign_write(changed)
            return seen
        seen = self.values.new(tensor)
        if (base := self.values.first_in(seen.storage)) is None:
            if self._undo is not None:
                self._undo.keep_attributes(tensor)
            return self.values.add(seen, tensor, is_result=False)
        # Some ways to wrap or view a tensor, such as `Parameter(x)`, dispatch no op.
        if twin := self.values.twin_of(seen):
            return self.values.hold(tensor, twin)
        self.ops.append(Ran(view_of([base], seen), [seen], self.places.of_op()))
        return self.values.add(seen, tensor, is_result=True)

    def value_of_float(self, number: object) -> Seen | None:
        """Return the result of the `item` that gave Python this very number, if one did."""
        if id(number) not in self._floats:
            return None
        results = self._floats[id(number)][1].results
        if not results:
            results.append(Seen(f"%float {id(number)}", ScalarType("float"), {}))
        return results[0]

    def _add_foreign_write(self, tensor: torch.Tensor) -> None:
        """Add a copy from a constant, for what NumPy has written to a tensor."""
        written = self.value_of(tensor.clone())
        written.is_literal = True
        call = calls.Call("aten.copy_.default", [self.value_of(tensor).key, written.key])
        call.roles += "self", "src"
        self._add(call, [])

    def _on_module(self, module: Module, _: object) -> None:
        if self.places.is_ours() and internals.uncompiled(module) is module:
            self.places.enter(module)
            self._keep_object(module)

    def _before_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        self._keep_object(optimizer)
        self.places.is_updating |= self.places.is_ours()

    def _after_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        self.places.is_updating &= not self.places.is_ours()
        with torch.DisableTorchFunction():
            for parameter in (it for group in optimizer.param_groups for it in group["params"]):
                self.values.note_kept(parameter.grad, GRADIENT)
                for state in optimizer.state.get(parameter, {}).values():
                    self.values.note_kept(state, OPTIMIZER_STATE)

    def _keep_object(self, thing: object) -> None:
        if self._undo is not None and self.places.is_ours():
            with torch.DisableTorchFunction():
                self._undo.keep(thing)

    def _on_function(self, function: Any, args: Any, kwargs: Any) -> Any:
        if name := _CONVERTS_FOR_PYTHON.get(function):
            with self._paused():
                if not self._is_planning():
                    self._add(self._call(name, [("", args[0])]), [], leaves_torch=True)
                    if name != "tolist":
                        self._keep([args[0]], None)
                        self._loans.lend(args[0])
        elif function in (_SET_DATA, _SET_GRADIENT):
            with self._paused():
                self._on_assignment(*args, is_data=function == _SET_DATA)
        elif function is torch.nn.functional.scaled_dot_product_attention:
            function = attention.as_a_device_fuses_it
        elif function is torch.nn.functional.linear and not self._knows_of_autocast:
            self._check_autocast(args)
        known = len(self.ops)
        self._is_asked_to_detach = function in (torch.Tensor.detach, torch.detach)
        try:
            result = function(*args, **kwargs)
        finally:
            self._is_asked_to_detach = False
        if type(result) is float and function in _GIVES_A_FLOAT and len(self.ops) > known:
            self._floats[id(result)] = result, self.ops[-1]
        return result

    def _check_autocast(self, args: Any) -> None:
        is_on_meta = any(it.is_meta for it in _tensors(args, {}))
        if is_on_meta and any(map(torch.is_autocast_enabled, ("cpu", "cuda"))):
            self._knows_of_autocast = True
            warn(
                "PyTorch ignores autocast on the meta device; build under a FakeTensorMode instead"
            )

    def _on_assignment(self, tensor: torch.Tensor, given: Any, *, is_data: bool) -> None:
        if self._undo is not None:
            self._undo.keep_attributes(tensor)
            if is_data:
                self._undo.keep_memory(tensor)
        if is_data:
            self.values.hold(tensor, self.value_of(given))
        elif tensor.is_leaf:  # as `zero_grad` does, it ends a gradient's life
            self.values.note_kept(tensor.grad, GRADIENT)

    def _on_wrappers(self, args: Any, kwargs: Any) -> None:
        """Meet each tensor in its wrapper, which is what the user has a name for."""
        with torch.DisableTorchFunction():
            for tensor in () if self._is_paused or self._is_planning() else _tensors(args, kwargs):
                self.value_of(tensor)

    def _on_untaken(self, branch: Callable[[], Any]) -> None:
        if self._has_a_hook:
            self.untaken.append([])
            with self._paused(), torch.random.fork_rng([]), suppress(RuntimeError, IndexError):
                self.untaken[-1] += _tensors([branch()], {})

    def _on_dispatch(self, op: Any, args: Any, kwargs: Any) -> Any:
        with torch.DisableTorchFunction():
            name = f"higher_order.{op.name()}" if internals.is_higher_order(op) else str(op)
            if self._is_paused or name.startswith(_NO_PART_OF_THE_PROGRAM) or self._is_planning():
                return op(*args, **kwargs)
            if name == "aten.detach.default" and torch.nn.parameter.is_lazy(args[0]):
                return op(*args, **kwargs)
            if name == "aten.detach_.default" and not args[0].requires_grad:
                return args[0]  # `torch.tensor` calls it, even on a tensor that a fake mode refuses
            if not name.startswith("higher_order."):
                self.catalog.learn(op)
            return self._run(op, name, args, kwargs)

    def _run(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        positional = (it for it in args if not callable(it) or internals.script_class(it))
        call = self._call(name, [*(("", it) for it in positional), *kwargs.items()])
        written = self._written(name, args, kwargs)
        if (seed := torch.initial_seed()) != self._seed:  # the program has set it since the last op
            self._seed = call.details["seed"] = seed
        self._keep(written, kwargs.get("generator"))
        result = op(*args, **kwargs)
        self._loans.note_writes(written)
        results, operands = _flat([result]), _tensors(args, kwargs)
        if name == "aten.lift_fresh.default":
            literal = self.value_of(args[0])
            literal.is_literal = literal.outside is not None
            self.values.hold(result, literal)
        elif name == "aten.detach.default" and not self._is_asked_to_detach:
            self.values.hold(result, self.value_of(args[0]))  # autograd's own, or `.data`
        elif name == "aten.copy_.default" and self._ends_a_reduce_scatter(call):
            split = self.ops.pop()
            for key in (*split.call.operands, *(seen.key for seen in split.results if seen)):
                del self.values.all[key]
        elif name.startswith(_READS_INTO_PYTHON):
            self._add(call, [], leaves_torch=True)
        elif name.startswith(_COMMUNICATES):
            call.details |= groups.details_of_group(call.attributes) | distributed.waiting()
            self._add(call, [it for it in results if isinstance(it, torch.Tensor)], operands)
            if "reduce_scatter" in name:
                self._scattered.update(seen.key for seen in self.ops[-1].results if seen)
        elif written or result is None or _makes_a_tensor(results, operands):
            self._add(call, [] if result is None else results, operands)
        return result

    def _ends_a_reduce_scatter(self, copy: calls.Call) -> bool:
        """Return whether this copy, with the split before it, is how gloo hands over its result."""
        if copy.operands[0] not in self._scattered:
            return False
        self._scattered.remove(copy.operands[0])
        call, parts, _, _ = self.ops[-1]
        is_a_part = call.op.startswith(_SPLITS) and self.values.all[copy.operands[1]] in parts
        return is_a_part and self.values.all[call.operands[0]].outside is not None

    def _call(self, name: str, given: list[tuple[str, Any]]) -> calls.Call:
        arguments = [(role, self._argument(value)) for role, value in given]
        return calls.sort_arguments(name, arguments, self.catalog.schema(name))

    def _argument(self, value: Any) -> Any:
        if isinstance(value, int | float | None):
            return value
        if isinstance(value, torch.Tensor):
            return calls.Use(self.value_of(value).key)
        if isinstance(value, list | tuple):
            return [self._argument(item) for item in value]
        if isinstance(value, torch.Generator):
            return f"generator of seed {value.initial_seed()}"
        if self._is_distributed and (name := distributed.setting(value)):
            return name
        if internals.script_class(value):
            return calls.Use(self.packed.setdefault(value, f"%packed {len(self.packed)}"))
        return fx.plain(value)

    def _written(self, name: str, args: Any, kwargs: Any) -> list[torch.Tensor]:
        schema = self.catalog.schema(name)
        roles = self.catalog.always_writes(name)
        if not schema or not (roles or _STATISTICS[0] in schema.arguments):
            return []
        named = dict(zip(schema.arguments, args, strict=False)) | kwargs
        return _tensors([named.get(role) for role in (*roles, *_STATISTICS)], {})

    def _keep(self, written: list[torch.Tensor], generator: torch.Generator | None) -> None:
        if generator is not None and self._undo is not None:
            self._undo.keep_generator(generator)
        for tensor in written:
            if self.values.first_in(storage := internals.storage_identity(tensor)) is None:
                self.values.written.add(storage)
                if self._undo is not None:
                    self._undo.keep_contents(tensor)

    def _add(
        self,
        call: calls.Call,
        results: list[Any],
        operands: Sequence[torch.Tensor] = (),
        *,
        leaves_torch: bool = False,
    ) -> None:
        self._count.add()
        made = [self._result(it) if isinstance(it, torch.Tensor) else None for it in results]
        place = self.places.of_op(is_differentiable=any(it.requires_grad for it in operands))
        self.ops.append(Ran(call, made, place, leaves_torch))
        # Not every schema admits that its result is a view, as einsum's may be.
        shared = {it.storage for it in made if it and self.values.first_in(it.storage) is not it}
        for key, role in zip(call.operands, call.roles, strict=True) if shared - {None} else ():
            if key in self.values.all and self.values.all[key].storage in shared:
                self.catalog.note_alias(call.op, role)

    def _result(self, tensor: torch.Tensor) -> Seen:
        return self.values.add(self.values.new(tensor), tensor, is_result=True)

    def _is_planning(self) -> bool:
        return self._is_distributed and distributed.is_planning()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False


def view_of(bases: list[Seen], view: Seen, start: int = 0) -> calls.Call:
    """Return the op that stands for a view which no op made. Its offset counts from `start`."""
    assert isinstance(view.type, TensorType)
    roles = ["self"] if len(bases) == 1 else [f"self[{index}]" for index in range(len(bases))]
    settings = {
        "size": view.type.shape,
        "stride": view.type.strides,
        "storage_offset": view.offset - start,
    }
    return calls.Call("aten.as_strided.default", [base.key for base in bases], roles, settings)


def _flat(values: list[Any]) -> list[Any]:
    """Return an op's arguments or results with their lists spliced in."""
    while any(isinstance(it, list | tuple) for it in values):
        values = [x for it in values for x in (it if isinstance(it, list | tuple) else (it,))]
    return values


def _tensors(args: Any, kwargs: Any) -> list[torch.Tensor]:
    return [it for it in _flat([*args, *kwargs.values()]) if isinstance(it, torch.Tensor)]


def _makes_a_tensor(results: list[Any], operands: list[torch.Tensor]) -> bool:
    """Return whether an op did more than hand back an operand, as `to` and `dropout` may."""
    given = set(map(id, operands))
    return any(isinstance(it, torch.Tensor) and id(it) not in given for it in results)


def _reset_a_started_compiler() -> None:
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()

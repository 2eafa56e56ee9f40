"""The ops that a PyTorch program ran, to be run again on other operands."""

import inspect
import keyword
import math
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from opscope.ir import Node
from opscope.readers.input.live import tracing
from opscope.running.program import Program, Slice, Tensor
from opscope.running.tensors import Array, as_array, as_npz
from opscope.running.wiring import Wiring, results
from opscope.support.words import quoted

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]
"""A view's size, strides and offset in its storage."""


class Operand(NamedTuple):
    """How a tensor that an op took was held."""

    dtype: Any
    device: Any
    geometry: Geometry | None = None
    """Its place in its storage, if the op's result depends on that."""


class Call(NamedTuple):
    """An op with its arguments, in which a `Slot` stands for each tensor."""

    function: Callable[..., Any]
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    operands: list[Operand]
    unreturned: tuple[int, ...] = ()
    """The operands that the op writes and does not return. They follow its results."""


class Slot:
    def __init__(self, position: int) -> None:
        self.position = position


class TorchProgram(Program):
    def __init__(
        self,
        wiring: Wiring,
        name: str,
        calls: list[Call],
        literals: Mapping[str, Any],
        folder: Path,
    ) -> None:
        super().__init__(wiring, name)
        self._calls = dict(zip(wiring.model.main.nodes, calls, strict=True))
        self._literals = literals
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    def run(self, op: Node, operands: Mapping[int, Tensor]) -> dict[int, Tensor]:
        call = self._calls[op.id]
        given = [operands[id] if id in operands else self.literal(id) for id in _operands(op)]
        failure = f"{self.name}: {op.op} {quoted(op.name)} failed when it was run by itself"
        with tracing(failure, "verify a part of the module without it"), undisturbed():
            tensors = list(map(_as_tensor, given, call.operands))
            args, kwargs = pytree.tree_map_only(
                Slot, lambda it: tensors[it.position], call.arguments
            )
            made = tensors_in(zeroed(call.function, call.function(*args, **kwargs)))
            made += (tensors[position] for position in call.unreturned)
            return dict(zip(results(op), map(as_array, made), strict=True))

    def literal(self, value: int) -> Tensor:
        tensor = self._literals.get(self.wiring.name(value))
        return None if tensor is None else as_array(tensor)

    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        """Return a script that runs the slice, and the tensors that it reads."""
        names, tensors, lines = dict[int, str](), dict[str, Tensor](), list[str]()
        for op in part.ops:
            call = self._calls[op.id]
            for id, operand in zip(_operands(op), call.operands, strict=True):
                if id not in names:
                    names[id], key = self._variable(id), self.wiring.name(id)
                    tensors[key] = {**part.fixed, **part.inputs}.get(id, self.literal(id))
                    lines.append(
                        f"{names[id]} = torch.from_numpy(tensors[{key!r}]).to({operand.dtype})"
                    )
            names |= {id: self._variable(id) for id in results(op)}
            lines.append(
                _statement(
                    call, [names[id] for id in _operands(op)], [names[id] for id in results(op)]
                )
            )
        lines += (f"print({names[id]})" for id in part.outputs)
        uses_views = any(self._calls[op.id].function is after_writes for op in part.ops)
        script = _SCRIPT.format(
            helper=f"\n\n{inspect.getsource(after_writes)}\n" if uses_views else "",
            file=f"{stem}.inputs.npz",
            body="\n".join(lines),
        )
        return {f"{stem}.py": script.encode(), f"{stem}.inputs.npz": as_npz(tensors)}

    def _variable(self, value: int) -> str:
        name = re.sub(r"\W", "_", self.wiring.name(value), flags=re.ASCII)
        is_free = (
            name.isidentifier() and not keyword.iskeyword(name) and name == self.wiring.name(value)
        )
        return name if is_free and name not in ("torch", "np", "tensors") else f"v{value}_{name}"


_SCRIPT = '''"""A slice of a PyTorch program, on the values that reached it."""

from pathlib import Path

import numpy as np
import torch
{helper}
tensors = np.load(Path(__file__).with_name({file!r}))
{body}
'''


def after_writes(views: "list[Any]", geometries: "list[Any]") -> "Any":
    """Return the first view as it reads once the others are written to the storage of all."""
    ends = (at + sum((n - 1) * s for n, s in zip(*it, strict=True)) for *it, at in geometries)
    storage = views[0].new_zeros(max(0, *ends) + 1)
    places = torch.arange(len(storage), device=storage.device)
    for view, geometry in zip(views, geometries, strict=True):
        storage[places.as_strided(*geometry).flatten()] = view.flatten().to(storage.dtype)
    return storage.as_strided(*geometries[0])


def undisturbed() -> Any:
    """Return a context without gradients, after which the user's random numbers go on as before."""
    stack = ExitStack()
    stack.enter_context(torch.no_grad())
    on_gpu = torch.cuda.is_initialized()
    stack.enter_context(
        torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else [])
    )
    return stack


def zeroed(function: object, result: Any) -> Any:
    """Return an op's result, with zeros in memory that it leaves unwritten, so that runs repeat."""
    is_empty = re.fullmatch(r"aten\.(new_)?empty(_like|_strided|_permuted)?\.\w+", str(function))
    return result.zero_() if is_empty else result


def tensors_in(nested: object) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="opscope-"))


def _operands(op: Node) -> list[int]:
    return [id for id in op.operands if id is not None]


def _as_tensor(array: Array, operand: Operand) -> Any:
    """Return a copy, since the op may write to it."""
    plain = array.astype("float32") if array.dtype.isbuiltin == 2 else array.copy(order="C")
    tensor = torch.from_numpy(plain).to(operand.device, operand.dtype)
    return after_writes([tensor], [operand.geometry]) if operand.geometry else tensor


class _Code(str):
    __repr__ = str.__str__


def _statement(call: Call, operands: list[str], made: list[str]) -> str:
    def spelled(leaf: object) -> object:
        match leaf:
            case Slot():
                return _Code(operands[leaf.position])
            case torch.device():
                return "cpu"
            case float() if not math.isfinite(leaf):
                return _Code(f"float('{leaf}')")
        return None if isinstance(leaf, torch.Generator) else leaf

    args, kwargs = pytree.tree_map(spelled, call.arguments)
    listed = ", ".join([*map(repr, args), *(f"{key}={it!r}" for key, it in kwargs.items())])
    function = "after_writes" if call.function is after_writes else f"torch.ops.{call.function}"
    returned = made[: len(made) - len(call.unreturned)]
    schema = getattr(call.function, "_schema", None)
    is_list = schema and len(schema.returns) == 1 and "List" in str(schema.returns[0].type)
    targets = f"[{', '.join(returned)}]" if is_list else ", ".join(returned)
    written = zip(made[len(returned) :], call.unreturned, strict=True)
    lines = [(f"{targets} = " if returned else "") + f"{function}({listed})"]
    return "\n".join(lines + [f"{name} = {operands[position]}" for name, position in written])

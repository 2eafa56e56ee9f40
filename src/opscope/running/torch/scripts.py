"""A slice of a traced program as a script that needs only PyTorch and NumPy."""

import builtins
import inspect
import keyword
import math
import re
import runpy
import textwrap
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from opscope.ir import Node
from opscope.running.program import Program, Slice
from opscope.running.tensors import as_npz
from opscope.running.torch import calls
from opscope.running.torch.compiling import Compiler
from opscope.running.torch.functional import AFTER_WRITES, Held
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_TAKEN = {
    *dir(builtins),
    "Path",
    "torch",
    "np",
    "tensors",
    "after_writes",
    "program",
    "args",
    "backend",
}
_SCRIPT = '''"""A slice of a PyTorch program, on the values that reached it."""

from pathlib import Path

import numpy as np
import torch
{helper}
tensors = np.load(Path(__file__).with_name({file!r}))
{loads}
args = {args}


def program({parameters}):
{body}


if __name__ == "__main__":
    {main}
'''
_SHOW = 'print(*program(*args), sep="\\n")'
_COMPARE = "torch.testing.assert_close({}(*args), program(*args), equal_nan=True)"


def after_writes(views: "list[Any]", geometries: "list[Any]") -> "Any":
    """Return the first view as it reads once the others are written to the storage of all."""
    ends = (at + sum((n - 1) * s for n, s in zip(*it, strict=True)) for *it, at in geometries)
    storage = views[0].new_empty(max(0, *ends) + 1)
    for view, (size, strides, offset) in zip(views, geometries, strict=True):
        once = tuple(slice(None if step else 1) for step in strides)  # of an axis that repeats
        storage.as_strided(size, strides, offset)[once] = view[once]
    return storage.as_strided(*geometries[0])


def files(
    program: Program, held: Mapping[str, Held], part: Slice, stem: str, compiler: Compiler | None
) -> dict[str, bytes]:
    """Return a script that runs the slice, and the tensors that it reads.

    With a compiler, it holds the compiled slice to the eager one, on the devices of the run.
    """
    name, given = program.wiring.name, {**part.fixed, **part.inputs}
    variables, tensors, loads, lines = dict[int | None, str](), {}, [], []
    for op in part.ops:
        for id in (it for it in op.operands if it is not None and it not in variables):
            if name(id) not in held:
                raise OpscopeError(f"{quoted(name(id))} is no tensor, so a script cannot hold it")
            variables[id] = _variable(name(id), id)
            tensors[name(id)] = given[id] if id in given else program.literal(id)
            loads.append(f"{variables[id]} = {_loaded(name(id), held[name(id)], bool(compiler))}")
        variables |= {id: _variable(name(id), id) for id in op.results if id is not None}
        geometries = [held[name(id)].geometry for id in op.operands if id is not None]
        lines.append(_statement(op, variables, geometries, bool(compiler)))
    parameters = [variables[id] for id in part.inputs if id in variables]
    if any(op.op != AFTER_WRITES and calls.written_roles(op) for op in part.ops):
        lines[:0] = (f"{it} = {it}.clone()" for it in parameters)  # so that each call is alike
    body = "\n".join([*lines, f"return {_tuple(variables[id] for id in part.outputs)}"])
    needs_help = any("after_writes(" in it for it in (*loads, body))
    main = [*compiler.setup(), _COMPARE.format(compiler.code("program"))] if compiler else [_SHOW]
    script = _SCRIPT.format(
        helper=f"\n\n{inspect.getsource(after_writes)}\n" if needs_help else "",
        file=f"{stem}.inputs.npz",
        loads="\n".join(loads),
        args=_tuple(parameters),
        parameters=", ".join(parameters),
        main="\n    ".join(main),
        body=textwrap.indent(body, "    "),
    )
    return {f"{stem}.py": script.encode(), f"{stem}.inputs.npz": as_npz(tensors)}


def loaded(path: Path) -> tuple[Any, Any]:
    """Return the function and the arguments of a script that was just written."""
    script = runpy.run_path(str(path))
    return script["program"], script["args"]


def _tuple(variables: Iterable[str]) -> str:
    return repr(tuple(map(_Code, variables)))


def _variable(name: str, id: int) -> str:
    is_free = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    if is_free and name not in _TAKEN:
        return name
    return f"v{id}_" + re.sub(r"\W", "_", name, flags=re.ASCII)


def _loaded(name: str, held: Held, keeps_device: bool) -> str:
    """Return the code that loads a tensor, with the strides and the offset that it had."""
    device = f"{str(held.device)!r}, " if keeps_device and held.device.type != "cpu" else ""
    code = f"torch.from_numpy(tensors[{name!r}]).to({device}{held.dtype})"
    if held.geometry is None:
        return code
    size, strides, offset = held.geometry
    is_plain = not offset and torch.empty_strided(size, strides, device="meta").is_contiguous()
    return code if is_plain else f"after_writes([{code}], [{held.geometry}])"


class _Code(str):
    __repr__ = str.__str__


def _statement(
    op: Node, variables: Mapping[int | None, str], geometries: list[Any], keeps_device: bool
) -> str:
    operands = [_Code(variables[id]) for id in op.operands]
    targets = ", ".join(variables.get(id, "_") for id in op.results)
    if op.op == AFTER_WRITES:
        return f"{targets} = after_writes({operands}, {geometries})"
    by_role = dict(zip(op.roles, operands, strict=True))
    arguments = pytree.tree_map(partial(_spelled, keeps_device), dict(calls.arguments(op, by_role)))
    listed = (
        f"**{{{key!r}: {it!r}}}" if keyword.iskeyword(key) else f"{key}={it!r}"
        for key, it in arguments.items()
    )
    call, returns = f"torch.ops.{op.op}({', '.join(listed)})", calls.overload(op.op)._schema.returns
    if not returns:
        return f"{call}\n[{targets}] = {[by_role[role] for role in calls.written_roles(op)]}"
    return f"[{targets}] = {call}" if "List" in str(returns[0].type) else f"{targets} = {call}"


def _spelled(keeps_device: bool, leaf: object) -> object:
    if isinstance(leaf, float) and not math.isfinite(leaf):
        return _Code(f"float('{leaf}')")
    if isinstance(leaf, torch.device):
        return str(leaf) if keeps_device else "cpu"
    return leaf

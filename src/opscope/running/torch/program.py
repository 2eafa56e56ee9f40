"""The ops that a PyTorch program ran, to be run again on other operands."""

import tempfile
import warnings
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from opscope.ir import Node
from opscope.readers.input.live import tracing
from opscope.running.program import Program, Slice, Tensor
from opscope.running.tensors import Array, as_array
from opscope.running.torch import calls, scripts
from opscope.running.torch.compiling import Compiler
from opscope.running.torch.functional import AFTER_WRITES, Held
from opscope.running.torch.scripts import after_writes
from opscope.running.wiring import Wiring
from opscope.support.words import quoted


class TorchProgram(Program):
    """Takes how each value was `held`, its `objects` of C++, and a way to `call` it whole."""

    def __init__(
        self,
        wiring: Wiring,
        name: str,
        held: Mapping[str, Held],
        objects: Mapping[str, Any],
        call: Callable[[Mapping[int, Array]], dict[int, Tensor]],
        compiler: Compiler | None,
        ran_compiled: list[bool],
    ) -> None:
        super().__init__(wiring, name)
        self.compiler, self._ran_compiled = compiler, ran_compiled
        self._held, self._objects, self._call = held, objects, call
        made = ((id, wiring.model.nodes[id].results[:1]) for id in sorted(wiring.random))
        states = {id: held[wiring.name(it[0] or 0)].drawn if it and held else id for id, it in made}
        turns = {state: turn for turn, state in enumerate(dict.fromkeys(states.values()))}
        self._turns = {id: turns[state] for id, state in states.items()}

    @property
    def runtime(self) -> str:
        devices = sorted({str(it.device).upper() for it in self._held.values()}) or ["CPU"]
        how = f"compiled by {self.compiler.name}" if self.compiler else "with compiled code"
        how = how if any(self._ran_compiled) else "in eager mode"
        return f"PyTorch {torch.__version__}, {how}, on {' and '.join(devices)} in {self._dtypes}"

    def run_whole(
        self, inputs: Mapping[int, Array], watched: Collection[int] = ()
    ) -> dict[int, Tensor]:
        return self._call(inputs)

    def run(self, op: Node, operands: Mapping[int, Tensor]) -> dict[int, Tensor]:
        if not self._held:  # the whole program is this op
            made = self._call(dict(operands))
            return {id: made[id] for id in op.results if id is not None}
        failure = f"{self.name}: {op.op} {quoted(op.name)} failed when it was run by itself"
        with tracing(failure, "verify a part of the module without it"), torch.no_grad():
            made_in_order = self._applied(op, operands)
            pairs = zip(op.results, made_in_order, strict=False)
            return {id: as_array(it) for id, it in pairs if id is not None}

    def literal(self, value: int) -> Tensor:
        held, stored = self._held.get(self.wiring.name(value)), self.wiring.model.values[value]
        if held and held.tensor is not None:
            return as_array(held.tensor)
        return None if stored.data is None else np.asarray(stored.data[0])

    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        return scripts.files(self, self._held, part, stem, self.compiler)

    def leaves_unwritten(self, op: Node) -> bool:
        return "empty" in op.op

    def run_slice(self, part: Slice) -> dict[int, Tensor]:
        assert self.compiler
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            for name, content in self.files(part, "slice").items():
                Path(folder, name).write_bytes(content)
            with tracing(self.name, "report it to the compiler's makers"), torch.no_grad():
                function, args = scripts.loaded(Path(folder, "slice.py"))
                made = self.compiler(function)(*args)
        return dict(zip(part.outputs, map(as_array, made), strict=True))

    def _applied(self, op: Node, operands: Mapping[int, Tensor]) -> list[Any]:
        ids = [id for id in op.operands if id is not None]
        tensors = [self._operand(id, operands) for id in ids]
        if op.op == AFTER_WRITES:
            return [
                after_writes(tensors, [self._held[self.wiring.name(id)].geometry for id in ids])
            ]
        if "as_strided" in op.op:
            tensors[0] = after_writes(tensors[:1], [self._held[self.wiring.name(ids[0])].geometry])
        by_role, written = dict(zip(op.roles, tensors, strict=True)), calls.written_roles(op)
        by_role |= {it: by_role[it].clone() for it in by_role if it in written or "running_" in it}
        arguments = dict(calls.arguments(op, by_role))
        if op.id in self.wiring.random:
            with torch.random.fork_rng(
                [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
            ):
                torch.manual_seed(self.luck * len(self._turns) + self._turns[op.id])
                result = calls.overload(op.op)(**arguments)
        else:
            result = calls.overload(op.op)(**arguments)
        if self.leaves_unwritten(op):  # zeros there, so that runs repeat
            result.zero_()
        return [by_role[role] for role in written] if result is None else pytree.tree_leaves(result)

    def _operand(self, id: int, operands: Mapping[int, Tensor]) -> Any:
        name = self.wiring.name(id)
        if name in self._objects:
            return self._objects[name]
        return as_tensor(operands[id] if id in operands else self.literal(id), self._held[name])


def as_tensor(array: Array, held: Held) -> Any:
    """Return a tensor that may share the array's memory, and so must not be written to."""
    plain = array.astype("float32") if array.dtype.isbuiltin == 2 else np.asarray(array, order="C")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about that writing
        return torch.from_numpy(plain).to(held.device, held.dtype)

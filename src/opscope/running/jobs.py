"""The sides of a verification, and the work on them, in whichever process can do it."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from opscope.analysis.flow import Flow
from opscope.running.capped import in_child
from opscope.running.findings import Findings, Wanted
from opscope.running.locating.judging import Question, judge
from opscope.running.locating.reference import Reference
from opscope.running.non_finite import inspect
from opscope.running.program import Program, Tensor
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring

_Result = TypeVar("_Result")


@dataclass
class Runnable:
    """A graph, with a way to its values: an ONNX file, a live program, or a record of a run."""

    flow: Flow
    name: str
    onnx: str | bytes | None = None
    live: Program | None = None
    recorded: Mapping[int, Tensor] | None = None
    unseen: tuple[str, ...] = ()
    """What the graph leaves out of the program, in words."""

    @cached_property
    def wiring(self) -> Wiring:
        return self.live.wiring if self.live else Wiring(self.flow)

    def open(self, stack: ExitStack) -> Program | None:
        if self.onnx is None:
            return self.live
        from opscope.running.onnx.file import open_onnx
        from opscope.running.onnx.program import OnnxProgram

        return OnnxProgram(self.wiring, self.name, stack.enter_context(open_onnx(self.onnx)))


def on_program(side: Runnable, work: Callable[..., _Result], *args: Any) -> _Result:
    """Return `work(program, *args)`. An ONNX file runs in a child, and a live program here."""
    if side.live:
        return work(side.live, *args)
    return in_child(_on_opened, replace(side), work, *args)


def inspected(side: Runnable, inputs: dict[int, Array], wanted: Wanted) -> Findings:
    return on_program(side, inspect, inputs, wanted)


def compared(
    reference: Runnable, their_inputs: dict[int, Array], subject: Runnable, question: Question
) -> Findings:
    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        theirs = reference if subject.live else replace(reference, live=None)
        found = on_program(subject, _judge, theirs, their_inputs, question, Path(folder))
    for stem, part in found.unsaved.items() if reference.live else ():
        assert reference.live
        place, _, stem = stem.partition("/")
        found.files |= {
            f"{place}/{name}": it for name, it in reference.live.files(part, stem).items()
        }
    return found


def _on_opened(side: Runnable, work: Callable[..., _Result], *args: Any) -> _Result:
    with ExitStack() as stack:
        return work(side.open(stack), *args)


def _judge(
    subject: Program, side: Runnable, inputs: dict[int, Array], question: Question, folder: Path
) -> Findings:
    with ExitStack() as stack:
        program = side.open(stack)
        if side.recorded is not None:
            reference = Reference(side.wiring, side.recorded.items(), folder, program)
        else:
            assert program
            reference = Reference(side.wiring, program.values(inputs), folder, program)
        return judge(subject, reference, question, folder)

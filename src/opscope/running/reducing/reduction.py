"""A reduction from start to end, with the smallest failing model so far always on disk."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opscope.ir import Node
from opscope.running.program import Program
from opscope.running.reducing.commands import Command
from opscope.running.reducing.search import smallest
from opscope.running.reducing.values import Values
from opscope.running.slices import slice_of
from opscope.support import files
from opscope.support.errors import OpscopeError
from opscope.support.phases import note_progress, phase
from opscope.support.words import plural

_RUNS_IF_FLAKY = 8
_MOST_PASSES_IN_A_ROW = 16
_MOST_SUSPECTS, _SHORTEST_TELLING_NAME, _END_OF_THE_OUTPUT = 4, 4, 20_000


@dataclass
class Reduced:
    ops: list[Node]
    unrun: list[Node]
    paths: list[Path] = field(default_factory=list)
    tries: int = 0
    is_flaky: bool = False
    keeps_sizes_open: bool = False
    has_always_failed: bool = True


class _FlakyError(Exception):
    """What failed before has just passed."""


class Reducer:
    """Takes what `fails` on the path of a candidate, and a `folder` to put those in."""

    def __init__(
        self,
        program: Program,
        values: Values,
        fails: Callable[[Path], bool],
        path: Path,
        folder: Path,
    ) -> None:
        self._program, self._values, self._judge = program, values.tensors, fails
        self._path, self._draft = path, folder / "candidate" / path.name
        self._found = Reduced(program.wiring.ops, values.unrun)
        self._passes = 0

    def run(self) -> Reduced:
        found = self._found
        self._check_the_whole()
        try:
            self._check_again()
            self._shrink()
        except _FlakyError:
            found.is_flaky = True
            self._shrink()
        return found

    def _check_the_whole(self) -> None:
        found, name = self._found, self._program.name
        if not found.ops:
            raise OpscopeError(f"{name}: it has no ops to remove")
        for attempt in range(4):
            found.keeps_sizes_open, found.is_flaky = bool(attempt % 2), attempt > 1
            if self._try(found.ops):
                return
        cause = "the predicate is false"
        if isinstance(command := self._judge, Command):
            cause = f"the command {command.latest}"
            cause += ", and its output does not match" if command.match else ""
        raise OpscopeError(f"{name}: it does not fail, so there is nothing to reduce: {cause}")

    def _shrink(self) -> None:
        smallest(self._program.wiring, self._found.ops, self._fails, self._suspects())
        self._check_again()

    def _suspects(self) -> list[Node]:
        """Return the ops that the runtime or the command's output blames, if they are few."""
        output = self._judge.failures[-1].output if isinstance(self._judge, Command) else ""
        end, ops = output[-_END_OF_THE_OUTPUT:], self._found.ops
        named = [op for op in ops if len(op.name) >= _SHORTEST_TELLING_NAME and op.name in end]
        named = [op for op in named if not any(op.name in it.name != op.name for it in named)]
        left = {op.id for op in self._found.ops}
        blamed = named or [op for op in self._found.unrun[:1] if op.id in left]
        return blamed if len(blamed) <= _MOST_SUSPECTS else []

    def _fails(self, ops: Sequence[Node]) -> bool:
        runs = _RUNS_IF_FLAKY if self._found.is_flaky else 1
        if any(self._try(ops) for _ in range(runs)):
            self._passes = 0
            return True
        self._passes += 1
        if not self._passes % _MOST_PASSES_IN_A_ROW:
            self._check_again()
        return False

    def _check_again(self) -> None:
        if not (self._found.is_flaky or self._try(self._found.ops)):
            raise _FlakyError

    def _try(self, ops: Sequence[Node]) -> bool:
        found, wiring = self._found, self._program.wiring
        found.tries += 1
        best = plural(len(found.ops), "op")
        note_progress(f"try {found.tries:,} with {len(ops):,}; the best has {best}")
        part = slice_of(wiring, wiring.in_order(ops), self._values, found.keeps_sizes_open)
        made = self._program.files(part, self._path.stem)
        shutil.rmtree(self._draft.parent, ignore_errors=True)
        files.make_folder(self._draft.parent)
        files.write_all({self._draft.with_name(name): it for name, it in made.items()})
        with phase("trying candidates"):
            fails = self._judge(self._draft)
        found.has_always_failed &= fails
        if fails and (len(ops) < len(found.ops) or not found.paths):
            placed = {self._path.with_name(name): it for name, it in made.items()}
            files.write_all(placed)
            for stale in set(found.paths) - placed.keys():
                stale.unlink(missing_ok=True)
            found.ops, found.paths = [*part.ops], [*placed]
        return fails

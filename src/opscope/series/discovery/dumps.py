"""Dumps that have been found, but not read."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from opscope.ir import Model
from opscope.readers import companions, read
from opscope.readers.input import logs
from opscope.readers.input.compiles import Compile
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Hashing
from opscope.readers.reading import read_entry
from opscope.support.errors import OpscopeError
from opscope.support.files import have_same_bytes


class Dump(NamedTuple):
    """One graph as a compiler dumped it, in a file of its own or in a log."""

    name: str
    """The name of the pass that it follows."""

    path: Path

    entry: logs.Entry | None = None
    """Its text, if the file is a log."""

    number: int | None = None
    """Its position in that log."""

    optional: bool = False
    """It was written before a pass, so it is a step only if something else changed the graph."""

    annotate: Callable[[Model], Model] | None = None
    """Adds what other dumps say about this one."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.entry.line}" if self.entry else str(self.path)

    @property
    def size(self) -> int:
        try:
            return len(self.entry.text) if self.entry else self.path.stat().st_size
        except OSError:  # reading it will say why
            return 0

    def repeats(self, other: "Dump") -> bool:
        """Return whether the two have the same bytes, and the same files for their weights."""
        if self.entry and other.entry:
            return (self.entry.text, self.entry.annotate) == (
                other.entry.text,
                other.entry.annotate,
            )
        if self.annotate != other.annotate:
            return False
        if self.entry or other.entry or not have_same_bytes(self.path, other.path):
            return False
        named = companions.of_file(self.path)
        return not named or named == companions.of_file(other.path)

    def read(self, input_format: str | None, hashing: Hashing) -> Model:
        if not self.entry:
            model = read(self.path, ReadOptions(input_format=input_format, hashing=hashing))
            return self.annotate(model) if self.annotate else model
        try:
            return read_entry(self.entry, str(self.path), hashing)
        except OpscopeError as error:
            raise OpscopeError(f"{self.path}: step {self.number}, {self.name}: {error}") from None


class DumpedGraph(NamedTuple):
    """The dumps of one graph, in pass order."""

    name: str
    dumps: list[Dump]

    compiles: Sequence[Compile] = ()
    """All that its run compiled, if the compiler works on the user's functions."""

    @property
    def compile(self) -> Compile | None:
        """The one of those that made this graph."""
        own = self.name.rpartition("/")[2].removesuffix("_backward")
        return next((one for one in self.compiles if one.graph == own), None)

    @property
    def is_recompile(self) -> bool:
        return bool(self.compile and self.compile.recompiles)

    def without_source_lines(self) -> "DumpedGraph":
        """Return the graph without the places of its frames, which a guard's words may quote."""
        compiles = [
            replace(
                one,
                source="",
                breaks=[replace(it, source="") for it in one.breaks],
                recompile_reason=one.recompile_reason and one.recompile_reason.partition("  #")[0],
            )
            for one in self.compiles
        ]
        return self._replace(compiles=compiles)

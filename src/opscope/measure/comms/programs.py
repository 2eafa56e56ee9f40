"""From the paths that a user gives to what each rank issues."""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.ir import Model
from opscope.ir.model import RANK
from opscope.ir.sharding import Mesh
from opscope.measure.comms.causes import Source, note_causes
from opscope.measure.comms.collectives import Collective, collectives_of
from opscope.measure.comms.ranks import signature
from opscope.measure.comms.waste import note_waste
from opscope.readers.completion import pin
from opscope.readers.distribution import distribution_of
from opscope.series.discovery.dumps import Dump, DumpedGraph
from opscope.series.discovery.search import discover
from opscope.shapes.pinning import open_sizes
from opscope.support import tasks
from opscope.support.errors import OpscopeError, warn

_RANK = re.compile(r"(?<![a-z])rank[_-]?(\d{1,9})", re.IGNORECASE)
_RUN = re.compile(r"run_\d+")
_KERNELS = "kernels"
"""The step in which an op may stand in several kernels."""
_RANKS_IN_A_JOB = 8


class Program(NamedTuple):
    """All that one rank issues."""

    name: str
    collectives: list[Collective]
    mesh: Mesh
    rank: int | None = None
    is_partitioned: bool = True
    """If not, a compiler has yet to insert collectives."""
    is_one_program: bool = False
    dumps: Mapping[str, Dump] = {}
    """Where each of its graphs is, to draw it."""


class Reading(NamedTuple):
    input_format: str | None = None
    dims: Mapping[str, int] = {}

    def model(self, dump: Dump) -> Model:
        model = dump.read(self.input_format, "nothing")
        sizes = open_sizes(model) if self.dims else ()
        own = {name: self.dims[name] for name in sizes if name in self.dims}
        return pin(model, own) if own else model


def of_model(model: Model, name: str, before: Model | None = None, saves: bool = False) -> Program:
    """Return the program of one graph. `before` is the same before it was partitioned."""
    names = {it.main.name for it in (model, before) if it}
    if len(names) > 1 and all(it.startswith("jit_") for it in names):
        raise OpscopeError(f"{name}: {' and '.join(sorted(names))} are no two forms of one program")
    stated = before and distribution_of(before)
    flow, distribution = Flow(model), distribution_of(model, stated.mesh if stated else None)
    found = collectives_of(flow, distribution)
    note_waste(flow, distribution, found, saves=saves)
    source = Source(Flow(before), stated) if before and stated and found else None
    note_causes(flow, distribution, found, source)
    is_whole = not distribution.is_local and bool(distribution.shardings())
    rank = int(text) if (text := model.metadata.get(RANK, "")).isdecimal() else None
    return Program(name, found, distribution.mesh, rank, not is_whole, distribution.is_one_program)


def places_of_ranks(paths: Sequence[Path]) -> list[Path]:
    """Return a path for each rank. A folder may hold them all, or runs of which the last does."""
    found = []
    for path in paths:
        runs = [it for it in _entries(path) if _RUN.fullmatch(it.name) and it.is_dir()]
        folder = max(runs, key=lambda it: int(it.name[4:]), default=path)
        found += [it for it in _entries(folder) if _RANK.search(it.name)] or [folder]
    return found


def read(
    places: list[Path], reading: Reading, executor: Executor | None, progress: tasks.Progress | None
) -> list[Program]:
    size = min(_RANKS_IN_A_JOB, -(-len(places) // tasks.capacity(executor)))
    jobs = [places[at : at + size] for at in range(0, len(places), size)]
    found, said = list[Program](), set[str]()
    for outcomes in tasks.run(partial(_outcomes, reading, Path.cwd()), jobs, executor):
        for outcome in outcomes:
            place = places[len(found)]
            if outcome.result is None:
                raise OpscopeError(tasks.about(place, outcome.error))
            for message in {*outcome.warnings} - said:
                warn(tasks.about(place, message))
                said.add(message)
            found.append(outcome.result._replace(name=str(place)))
        if progress:
            progress(len(found), len(places))
    return found


def with_their_sources(programs: list[Program], reading: Reading) -> list[Program]:
    """Take a program that is not yet partitioned as the source of the others, and as no rank."""
    sources = [it for it in programs if it.is_one_program and not it.is_partitioned]
    if len(sources) != 1 or not programs[1:]:
        return programs
    before = reading.model(next(iter(sources[0].dumps.values())))
    others = (it for it in programs if it is not sources[0])
    return [_of_dumps(it.name, it.dumps, dict.fromkeys(it.dumps, before), reading) for it in others]


def by_rank(programs: Sequence[Program]) -> dict[int, Program]:
    """Number the programs as they or their paths say, or else in their order."""
    ranks = [it.rank if it.rank is not None else _rank_in(it.name) for it in programs]
    known = [it for it in ranks if it is not None]
    if len(known) < len(ranks):
        return dict(enumerate(programs))
    found: dict[int, Program] = {}
    for rank, program in sorted(zip(known, programs, strict=True), key=lambda it: it[0]):
        if (other := found.setdefault(rank, program)) is not program:
            raise OpscopeError(
                f"{other.name} and {program.name} are both of rank {rank}; give one run's ranks, "
                "or compare two runs with --against"
            )
    return found


def _rank_in(name: str) -> int | None:
    return int(found[-1]) if (found := _RANK.findall(name)) else None


def _entries(path: Path) -> list[Path]:
    try:
        return sorted(it for it in path.iterdir() if not it.name.startswith("."))
    except OSError:  # it is a file, or reading it will say why
        return []


def _outcomes(reading: Reading, origin: Path, places: list[Path]) -> list[tasks.Outcome[Program]]:
    return [
        tasks.attempt(partial(_of_place, tasks.reachable(it, origin), reading)) for it in places
    ]


def _of_place(place: Path, reading: Reading) -> Program:
    graphs = [*_in_order(discover([place], reading.input_format).latest_run)]
    last = {it.name: [dump for dump in it.dumps if dump.name != _KERNELS][-1] for it in graphs}
    firsts = {it.name: it.dumps[0] for it in graphs if it.dumps[0] is not last[it.name]}
    program = _of_dumps(str(place), last, firsts, reading)
    return _without_repeats(program, {it.name for it in graphs if it.is_recompile})


def _without_repeats(program: Program, recompiles: set[str]) -> Program:
    """Leave out each recompile that issues what another graph does, as it runs in its place."""
    issued = {name: [*its] for name, its in groupby(program.collectives, attrgetter("graph"))}
    looks = {name: [(it.source, signature(it)) for it in its] for name, its in issued.items()}
    firsts = [look for name, look in looks.items() if name not in recompiles]
    repeats = {name for name in recompiles if looks.get(name) in firsts}
    return program._replace(
        collectives=[it for it in program.collectives if it.graph not in repeats]
    )


def _in_order(graphs: list[DumpedGraph]) -> Iterator[DumpedGraph]:
    """Yield the forward graphs by their numbers, and then the backward ones from the last."""
    ordered = sorted(graphs, key=lambda it: [*map(int, re.findall(r"\d{1,9}", it.name))])
    yield from (it for it in ordered if not it.name.endswith("_backward"))
    yield from (it for it in reversed(ordered) if it.name.endswith("_backward"))


def _of_dumps(
    name: str, dumps: Mapping[str, Dump], sources: Mapping[str, Dump | Model], reading: Reading
) -> Program:
    parts = []
    for graph, dump in dumps.items():
        model, source = reading.model(dump), sources.get(graph)
        before = None
        if source and collectives_of(Flow(model), distribution_of(model)):  # else it is not read
            before = reading.model(source) if isinstance(source, Dump) else source
        part = of_model(model, name, before, saves=f"{graph}_backward" in dumps)
        for it in part.collectives:
            it.graph = graph
        parts.append(part)
    main = max(parts, key=lambda it: len(it.collectives))
    return main._replace(collectives=[it for part in parts for it in part.collectives], dumps=dumps)

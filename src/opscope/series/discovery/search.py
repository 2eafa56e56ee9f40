"""From the paths that a user gives to the graphs in them, each with its dumps in order."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from opscope.readers import registry
from opscope.readers.input import compiles, logs
from opscope.series.discovery import numbered
from opscope.series.discovery.dumps import Dump, DumpedGraph
from opscope.series.discovery.file_kinds import FileClassifier
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import plural, quoted, some

_RUN = re.compile(r"\brun_(\d[\d_]*)")


@dataclass
class Discovery:
    """The graphs that were found in the given paths."""

    graphs: list[DumpedGraph]
    """The graph that a user most likely means comes first."""

    skipped: int
    """How many files are no graphs, or the poorer of two forms of one."""

    @property
    def latest_run(self) -> list[DumpedGraph]:
        return [graph for graph in self.graphs if _run(graph) == _run(self.graphs[0])]

    def named(self, wanted: str) -> DumpedGraph:
        exact = [graph for graph in self.graphs if graph.name == wanted]
        in_latest = [graph for graph in self.latest_run if graph.name.endswith(f"/{wanted}")]
        matches = exact or in_latest or [graph for graph in self.graphs if wanted in graph.name]
        if len(matches) == 1:
            return matches[0]
        problem = "several graphs match" if matches else "no graph matches"
        names = some([graph.name for graph in matches or self.graphs], 8)
        raise OpscopeError(f"{problem} {quoted(wanted)}; choose from {names}")


def discover(paths: Sequence[Path], input_format: str | None = None) -> Discovery:
    if not paths:
        raise OpscopeError("no dumps given; name a folder, a log or several files")
    classifier = FileClassifier(input_format)
    listed = [path for path in paths if not path.is_dir() or classifier.graph_in(path)]
    folders = _walk([path for path in paths if path.is_dir() and path not in listed], classifier)
    places = [(Path(), graph) for graph in _of_list(listed, classifier)]
    compilers: set[Path] = set()
    compiles_of = cache(compiles.of_run)
    for folder, files in folders.items():
        if graphs := _by_convention(files):
            compilers.add(folder)
        elif compilers.isdisjoint(folder.parents):  # else these are a compiler's by-products
            listed_in_run = compiles_of(folder.absolute().parent)
            graphs = [
                graph._replace(compiles=graph.compiles or listed_in_run)
                for graph in _of_any_kind(files, classifier)
            ]
        places += [(folder, graph) for graph in graphs]
    total = len(set(listed)) + sum(map(len, folders.values()))
    if not places:
        given = some([str(path) for path in paths])
        raise OpscopeError(f"no graphs among the {plural(total, 'file')} of {given}")
    graphs = sorted(_with_full_names(places), key=_likelihood, reverse=True)
    return Discovery(graphs, total - len({dump.path for graph in graphs for dump in graph.dumps}))


def _walk(roots: list[Path], classifier: FileClassifier) -> dict[Path, list[Path]]:
    """Return the files of each folder, with a folder before those in it. A model is one file."""

    def unreadable(error: OSError) -> None:
        warn(f"{error.filename}: cannot read ({error.strerror}); skipped")

    belong_with_parent = {format.dump_subfolder for format in registry.built_in()} - {""}
    folders: dict[Path, list[Path]] = {}
    for root in dict.fromkeys(roots):
        for name, subfolders, names in os.walk(root, onerror=unreadable):
            folder, shown = Path(name), sorted(it for it in subfolders if not it.startswith("."))
            models = {it: folder / it for it in shown if classifier.graph_in(folder / it)}
            subfolders[:] = [it for it in shown if it not in models]
            files = [folder / name for name in sorted(names) if _may_be_a_dump(name)]
            home = folder.parent if folder.name in belong_with_parent else folder
            folders.setdefault(home, []).extend([*filter(Path.is_file, files), *models.values()])
    return folders


def _may_be_a_dump(name: str) -> bool:
    return not name.startswith(".") and name != compiles.FILE_NAME


def _by_convention(files: list[Path]) -> list[DumpedGraph]:
    """Return the graphs whose files are named as one of the compilers names its dumps."""
    return [
        DumpedGraph(
            graph,
            [Dump(it.name, it.path, optional=it.optional, annotate=it.annotate) for it in dumps],
        )
        for format in registry.built_in()
        if format.dump_folder
        for graph, dumps in format.dump_folder(files)
    ]


def _of_list(files: list[Path], classifier: FileClassifier) -> list[DumpedGraph]:
    """Return the files in the order given, unless that is a shell's, which puts 10 before 2."""
    names = [str(path) for path in files]
    for path in files:
        if str(path) != "-" and not path.exists():
            raise OpscopeError(f"{path}: no such file or folder; check the path")
    if len(files) == 1:
        return _of_log(files[0], classifier.log_entries(files[0])) or _as_given(files)
    if len({path.parent for path in files}) == 1:
        if graphs := _by_convention(files):
            return graphs
        if _is_alphabetical(names) and all(map(numbered.is_numbered, files)):
            return list(_of_any_kind(files, classifier))
    contents = {path: classifier.contents(path) for path in files}
    in_logs = [graph for path in files for graph in _of_log(path, contents[path] or [])]
    for path in files:
        if contents[path] is None:
            warn(f"{path}: not a graph that opscope reads; skipped")
    return _as_given([path for path in files if contents[path] == []]) + in_logs


def _is_alphabetical(names: list[str]) -> bool:
    """Return whether names are sorted as in C, or by their letters alone as in most locales."""
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    return names == sorted(names) or plain == sorted(plain)


def _as_given(files: list[Path]) -> list[DumpedGraph]:
    stems = [numbered.stem(path) for path in files]
    names = stems if len(set(stems)) == len(stems) else map(str, files)
    return [DumpedGraph("", list(map(Dump, names, files)))] if files else []


def _of_any_kind(files: list[Path], classifier: FileClassifier) -> Iterator[DumpedGraph]:
    contents = {path: classifier.contents(path) for path in files}
    endings = {path.suffix for path in files if contents[path] == []}

    def is_broken_dump(path: Path) -> bool:
        return contents[path] is None and path.suffix in endings and numbered.is_numbered(path)

    yield from numbered.graphs([p for p in files if contents[p] == [] or is_broken_dump(p)])
    for path in files:
        yield from _of_log(path, contents[path] or [])


def _of_log(path: Path, entries: list[logs.Entry]) -> list[DumpedGraph]:
    log = "stdin" if str(path) == "-" else path.name
    graphs: dict[str, DumpedGraph] = {}
    for number, entry in enumerate(entries):
        name = f"{log}/{entry.graph}".strip("/")
        graph = graphs.setdefault(entry.graph, DumpedGraph(name, [], entry.compiles))
        graph.dumps.append(Dump(entry.name, path, entry, number))
    return list(graphs.values())


def _with_full_names(places: list[tuple[Path, DumpedGraph]]) -> Iterator[DumpedGraph]:
    """Yield each graph under a unique name, with as much of its folder's path as differs."""
    root = os.path.commonpath([folder.absolute() for folder, _ in places])
    seen: Counter[str] = Counter()
    for folder, graph in places:
        below = folder.absolute().relative_to(root).parts
        name = (
            "/".join(filter(None, (*below, graph.name)))
            or graph.dumps[0].path.absolute().parent.name
        )
        seen[name] += 1
        yield graph._replace(name=name if seen[name] == 1 else f"{name}#{seen[name]}")


def _likelihood(graph: DumpedGraph) -> tuple[object, ...]:
    largest = max(dump.size for dump in graph.dumps)
    is_forward = "backward" not in graph.name
    return _run(graph), len(graph.dumps) > 1, is_forward, not graph.is_recompile, largest


def _run(graph: DumpedGraph) -> list[int]:
    """Return the number or time in the name of a folder such as `run_002`."""
    run = _RUN.search(graph.name)
    return [int(number) for number in run[1].split("_") if number] if run else []

"""PyTorch's dumps: the logs of `TORCH_LOGS`, and Inductor's folders."""

import re
from collections.abc import Iterator
from pathlib import Path

from opscope.readers.formats.torch import printouts
from opscope.readers.formats.torch.compiled import kernels, traces
from opscope.readers.input import logs
from opscope.readers.input.folders import DumpFile, GraphFiles, in_order
from opscope.readers.input.source import opened
from opscope.support.errors import OpscopeError, warn

_INDUCTOR = re.compile(r"pass_(?P<number>\d+)_(?P<name>.*)_input_graph\.dot")
_INDUCTOR_NODE = re.compile(r"\{name=%([^|]*)\|(?:.*?\|shape=(\([^)]*\)))?")
_OPEN_INDUCTOR_GRAPHS = 8
_COMPILE_DEBUG = {
    "fx_graph_readable.py": "before post_grad_passes",
    "fx_graph_transformed.py": "post_grad_passes",
}


def in_log(log: str) -> list[logs.Entry]:
    """Return the graphs of a text that prints several.

    `TORCH_LOGS` does not say which graph leads to which, so each stands alone.
    """
    found = (
        printouts.split(log) if log.count("def forward(") > 1 and printouts.holds_one(log) else []
    )
    if len(found) < 2:
        return []
    lines, starts = log.split("\n"), [printout.forward.first_line - 1 for printout in found]
    entries = []
    for number, (printout, end) in enumerate(zip(found, [*starts[1:], None], strict=True)):
        title, start = printout.title, starts[number]
        text = "\n".join([f"===== {title} =====", *lines[start:end]])
        entries.append(logs.Entry(title, title, "fx-text", text, start, f"{number} {title}"))
    return entries


def of_inductor(files: list[Path]) -> Iterator[GraphFiles]:
    """Yield the graphs of Inductor's DOT dumps.

    One counter runs through all graphs, so a pass goes with the graph that its input is like.
    """
    graphs: list[tuple[GraphFiles, set[tuple[str, str]]]] = []
    given = set(files)
    for found, before in in_order(_INDUCTOR, files):
        after = before.with_name(f"pass_{found['number']}_{found['name']}_output_graph.dot")
        nodes = _inductor_nodes(before)
        recent = reversed(graphs[-_OPEN_INDUCTOR_GRAPHS:])
        graph, latest = max(recent, key=lambda t: len(t[1] & nodes), default=(None, set()))
        if graph is None or len(latest & nodes) < 0.6 * len(nodes):
            graph, latest = GraphFiles(f"from_pass_{found['number']}", []), set()
            graphs.append((graph, latest))
        graph.dumps.append(DumpFile(f"before {found['name']}", before, optional=True))
        if after in given:
            graph.dumps.append(DumpFile(found["name"], after))
            nodes = _inductor_nodes(after) or nodes
        if nodes:
            latest.clear()
            latest |= nodes
    return (graph if len(graphs) > 1 else graph._replace(name="") for graph, _ in graphs)


def _inductor_nodes(path: Path) -> set[tuple[str, str]]:
    try:
        with opened(path) as source:
            return set(_INDUCTOR_NODE.findall(source.text()))
    except OpscopeError:  # reading it will say why
        return set()


def of_compile_debug(files: list[Path]) -> Iterator[GraphFiles]:
    """Yield the graph in a folder of `TORCH_COMPILE_DEBUG`."""
    paths = {path.name: path for path in files}
    mappings, code = (_text(paths.get(it)) for it in (f"{kernels.MAPPINGS}.json", "output_code.py"))
    known = (mappings,) if mappings else ()
    dumps = [
        DumpFile(name, paths[file], annotate=traces.Annotation(mappings=known))
        for file, name in _COMPILE_DEBUG.items()
        if file in paths
    ]
    if mappings and code and (last := paths.get("fx_graph_transformed.py")):
        dumps.append(DumpFile(kernels.STEP, last, annotate=traces.Annotation("", known, code)))
    if dumps:
        yield GraphFiles("", dumps)


def _text(path: Path | None) -> str:
    if path is None:
        return ""
    try:
        with opened(path) as source:
            return source.text()
    except OpscopeError as error:
        warn(f"{error}; the kernels are not shown")
        return ""

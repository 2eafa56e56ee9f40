"""The whole command on large graphs, against the cost of only reading their files."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness

_BIG = ("llama20k", "llama100k", "irregular20k", "irregular100k", "training20k", "experts14k")
LOAD_AND_WALK = """
import gzip, sys, time, onnx
start = time.perf_counter()
data = open(sys.argv[1], "rb").read()
model = onnx.load_from_string(gzip.decompress(data) if data[:2] == b"\\x1f\\x8b" else data)
for node in model.graph.node:
    node.op_type, list(node.input), list(node.output)
print(time.perf_counter() - start)
"""
_ROUNDS = 3


class _Timed(NamedTuple):
    default: harness.Run
    everything: harness.Run
    page: harness.Run
    peer: float
    """The seconds of a process that loads the file with onnx, and walks its nodes once."""
    limit: float
    """The same, after its imports."""

    def cells(self) -> tuple[str, ...]:
        default, everything, page = (
            f"{run.seconds:.1f} s, {run.seconds / self.limit:.0f}×" for run in self[:3]
        )
        memory = f"{self.everything.megabytes:.0f} MB"
        return f"{self.limit:.2f} s", default, everything, memory, page


def run(inputs: harness.Inputs) -> list[bool]:
    paths = {inputs.llama.name.partition(".")[0]: inputs.llama}
    paths |= {name: inputs.big / f"{name}.onnx" for name in _BIG}
    with tempfile.TemporaryDirectory() as scratch:
        timed = {name: _time(path, Path(scratch)) for name, path in paths.items()}
        against_dot = _against_dot(inputs, Path(scratch))
    header = ("graph", "the limit", "default picture", "--depth all", "its memory", "page")
    harness.table("Whole command", header, [(name, *it.cells()) for name, it in timed.items()])
    runs = {name: it.everything for name, it in timed.items()}
    llama, irregular = timed["llama100k"], timed["irregular100k"]

    def ratio(name: str, base: str, at_most: float) -> bool:
        value = runs[name].seconds / runs[base].seconds
        return harness.target(f"{name} / {base}", value, at_most=at_most)

    return [
        harness.target("llama100k / the limit", llama.default.seconds / llama.limit, at_most=4),
        harness.target(
            "irregular100k, all / the limit",
            irregular.everything.seconds / irregular.limit,
            at_most=45,
        ),
        harness.target("llama100k, page / the limit", llama.page.seconds / llama.limit, at_most=6),
        harness.target(
            "irregular100k / the limit", irregular.default.seconds / irregular.limit, at_most=9
        ),
        harness.target(
            "llama100k, all / onnx's process", llama.everything.seconds / llama.peer, at_most=10
        ),
        ratio("llama100k", "llama20k", 6),
        ratio("irregular100k", "irregular20k", 6),
        ratio("training20k", "irregular20k", 2),
        ratio("experts14k", "irregular20k", 2),
        harness.target("llama100k, all, MB", llama.everything.megabytes, at_most=1500),
        harness.target("irregular100k, all, MB", irregular.everything.megabytes, at_most=500),
        *(harness.target("Piper, times faster than dot", it, at_least=5) for it in against_dot),
    ]


def _time(path: Path, folder: Path) -> _Timed:
    """Return the best of some rounds, taken in turn so that a busy spell slows all alike."""
    svg, page = ("-o", folder / "picture.svg"), ("-o", folder / "page.html")
    commands = [("-m", "opscope", "draw", path, *it) for it in (svg, (*svg, "--depth=all"), page)]
    commands.append(("-c", LOAD_AND_WALK, path))
    rounds = [[harness.capped(*command) for command in commands] for _ in range(_ROUNDS)]
    *ours, peer = zip(*rounds, strict=True)
    return _Timed(*map(min, ours), min(peer).seconds, min(float(it.output) for it in peer))


def _against_dot(inputs: harness.Inputs, folder: Path) -> list[float]:
    """Return how much faster the whole command is than Graphviz on its DOT, if there is a Piper."""
    ratios = []
    for path in inputs.corpus.glob("onnx/hf_piper*") if inputs.corpus else ():
        ours = harness.opscope("draw", path, "--depth=all", "-o", folder / "picture.svg")
        source = harness.opscope("draw", path, "--depth=all", "-T", "dot", repeats=1).output
        theirs = harness.dot(source.decode())
        print(f"\nPiper takes {ours.seconds:.1f} s, and dot {theirs.seconds:.1f} s on its DOT.")
        ratios.append(theirs.seconds / ours.seconds)
    return ratios

"""The whole command on large graphs, with every group open."""

import tempfile
from pathlib import Path

from benchmarks import harness

_BIG = ("llama20k", "llama100k", "irregular20k", "irregular100k", "training20k", "experts14k")
_LOAD_AND_WALK = """
import gzip, sys, onnx
data = open(sys.argv[1], "rb").read()
model = onnx.load_from_string(gzip.decompress(data) if data[:2] == b"\\x1f\\x8b" else data)
for node in model.graph.node:
    node.op_type, list(node.input), list(node.output)
"""


def run(inputs: harness.Inputs) -> list[bool]:
    paths = {"llama32": inputs.corpus / "onnx/llama32_unoptimized.onnx.gz"}
    paths |= {name: inputs.big / f"{name}.onnx" for name in _BIG}
    runs, rows = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        picture = Path(scratch, "picture.svg")
        for name, path in paths.items():
            run = runs[name] = harness.opscope("draw", path, "--depth", "all", "-o", picture)
            default = harness.opscope("draw", path, "-o", picture)
            peer = min(harness.capped("-c", _LOAD_AND_WALK, path).seconds for _ in range(3))
            times = f"{default.seconds:.1f} s", f"{run.seconds:.1f} s"
            rows.append((name, *times, f"{run.megabytes:.0f} MB", f"{run.seconds / peer:.0f}×"))
    header = ("graph", "default picture", "--depth all", "its memory", "its ratio to onnx.load")
    harness.table("Whole command, to SVG", header, rows)

    def ratio(name: str, base: str, at_most: float) -> bool:
        value = runs[name].seconds / runs[base].seconds
        return harness.target(f"{name} / {base}", value, at_most=at_most)

    return [
        ratio("llama100k", "llama20k", 6),
        ratio("irregular100k", "irregular20k", 6),
        ratio("training20k", "irregular20k", 2),
        ratio("experts14k", "irregular20k", 2),
        *(
            harness.target(f"{name}, MB", runs[name].megabytes, at_most=1500)
            for name in ("llama100k", "irregular100k")
        ),
    ]

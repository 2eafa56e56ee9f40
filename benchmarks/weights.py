"""Memory when a file holds 1 GB of weights inline, against loading it with onnx."""

import tempfile
from pathlib import Path

from benchmarks import harness

_MAKE = """
import sys
from onnx import TensorProto, helper
side, layers = 2048, 64
weights = [
    helper.make_tensor(f"w{i}", TensorProto.FLOAT, [side, side], bytes(4 * side * side), raw=True)
    for i in range(layers)
]
nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
x, y = (helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, side]) for i in (0, layers))
model = helper.make_model(helper.make_graph(nodes, "heavy", [x], [y], weights))
del weights
open(sys.argv[1], "wb").write(model.SerializeToString())
"""


def run(inputs: harness.Inputs) -> list[bool]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "heavy.onnx")
        harness.capped("-c", _MAKE, path, memory=12 << 30)
        gigabytes = path.stat().st_size / 1e9
        ours = harness.opscope("draw", path, "--depth", "all", "-o", path.with_suffix(".svg"))
        theirs = harness.capped("-c", "import sys, onnx; onnx.load(sys.argv[1])", path)
    rows = [
        (name, f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB")
        for name, run in (("opscope draw", ours), ("onnx.load", theirs))
    ]
    harness.table(f"A file with {gigabytes:.2f} GB of weights", ("", "time", "memory"), rows)
    return [harness.target("opscope draw, MB", ours.megabytes, at_most=200)]

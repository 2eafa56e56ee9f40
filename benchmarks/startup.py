"""What the command costs before and around its work, against importing what it needs."""

from operator import truediv
from statistics import median

from benchmarks.harness import SMALL_MODELS, Inputs, capped, table, target

_ROUNDS = 41
_ON_A_DECODER = {"info": (4.2,), "find": ("op:Softmax", 4.2), "cost": (4.2,), "draw": ("-Tsvg", 7)}
"""The further arguments of each command, and its target."""
_ONNX = "import click, msgspec, onnx"

# Of the onnx package, the command loads only the messages and the compiled core.
_ONNX_CORE = """
import click, msgspec, importlib.util, sys
sys.modules["onnx"] = importlib.util.module_from_spec(importlib.util.find_spec("onnx"))
from onnx import onnx_ml_pb2, onnx_cpp2py_export
onnx_cpp2py_export.defs.has_schema("Add")
"""


def run(inputs: Inputs) -> list[bool]:
    commands = {
        "import click": ("-c", "import click"),
        "opscope --help": ("-m", "opscope", "--help"),
        _ONNX: ("-c", _ONNX),
        "the same, with only onnx's core": ("-c", _ONNX_CORE),
        "opscope info, 60 ops": ("-m", "opscope", "info", SMALL_MODELS / "qdq_cnn.onnx"),
    }
    decoder = inputs.corpus and inputs.corpus.parent / "real/smollm2_fp32.onnx.gz"
    for name, (*rest, _) in _ON_A_DECODER.items() if decoder else ():
        commands[f"opscope {name}, SmolLM2"] = "-m", "opscope", name, decoder, *rest
    rounds = [[capped(*command).seconds for command in commands.values()] for _ in range(_ROUNDS)]
    click, help, _, core, info, *others = times = list(zip(*rounds, strict=True))
    medians = (f"{median(each):.2f} s" for each in times)
    table("Start-up", ["command", "time"], zip(commands, medians, strict=True))
    # Ratios within a round, since a shared machine's speed drifts by more than the targets allow.
    return [
        target("--help / importing click", median(map(truediv, help, click)), at_most=2),
        target("info / importing what it needs", median(map(truediv, info, core)), at_most=1.3),
        *(
            target(f"{name} on SmolLM2 / the same", median(map(truediv, its, core)), at_most=most)
            for (name, (*_, most)), its in zip(_ON_A_DECODER.items(), others, strict=False)
        ),
    ]

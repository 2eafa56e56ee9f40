"""`reduce` against `polygraphy debug reduce`, on failures planted in models of over 1,000 ops."""

import os
import random
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import onnx

from benchmarks import harness

_POLYGRAPHY = harness.ENVIRONMENTS / "polygraphy/bin/polygraphy"
_KINDS = ["one op"] * 2 + ["two neighbours", "three neighbours", "two far apart"]
# Fails if the model has all the named ops, and says nothing of them. It counts its runs.
_CHECK = """
import sys
open("tries", "a").write(".")
model = open(sys.argv[1], "rb").read()
sys.exit(all(name.encode() in model for name in sys.argv[2:]))
"""


def run(inputs: harness.Inputs) -> list[bool]:
    rows = []
    for path in _models(inputs.big / "reduce"):
        for seed, kind in enumerate(_KINDS):
            names = _planted(onnx.load(path), kind, random.Random(f"{path.stem}{seed}"))
            rows.append((path.stem, kind, len(names), *_ours(path, names), *_theirs(path, names)))
    header = "model", "failure", "needs", "ops left", "tries", "Polygraphy's ops", "its tries"
    harness.table("Reduce", header, rows)
    is_ahead = (2 * a <= b or (ours < theirs and a <= b) for *_, ours, a, theirs, b in rows)
    return [
        harness.target("smallest pieces", sum(it[2] == it[3] for it in rows), at_least=len(rows)),
        harness.target("ahead of Polygraphy", sum(is_ahead), at_least=len(rows)),
        harness.target("tries for one op", max(it[4] for it in rows if it[2] == 1), at_most=30),
    ]


def _ours(path: Path, names: list[str]) -> tuple[int, int]:
    start = sys.executable, "-m", "opscope", "reduce", path, "-o", "small.onnx", "--"
    return _reduced([*start, sys.executable, "-S", "check.py", "{}", *names])


def _theirs(path: Path, names: list[str]) -> tuple[int, int]:
    start = _POLYGRAPHY, "debug", "reduce", path, "-o", "small.onnx", "--mode", "bisect", "--check"
    return _reduced([*start, sys.executable, "-S", "check.py", "polygraphy_debug.onnx", *names])


def _reduced(command: list[object]) -> tuple[int, int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "check.py").write_text(_CHECK)
        offline = os.environ | {"POLYGRAPHY_AUTOINSTALL_DEPS": "0"}
        subprocess.run(
            command, cwd=folder, env=offline, check=True, capture_output=True, timeout=900
        )
        nodes = onnx.load(Path(folder, "small.onnx")).graph.node
        return sum(it.op_type != "Constant" for it in nodes), Path(folder, "tries").stat().st_size


def _planted(model: onnx.ModelProto, kind: str, chance: random.Random) -> list[str]:
    ops = [it for it in model.graph.node if it.op_type != "Constant"]
    if "neighbours" not in kind:
        return [it.name for it in chance.sample(ops, 1 if kind == "one op" else 2)]
    makers = {name: op for op in ops for name in op.output}
    while True:
        chain = [chance.choice(ops)]
        while before := [makers[it] for it in chain[-1].input if it in makers]:
            chain.append(chance.choice(before))
            if len(chain) == (2 if kind.startswith("two") else 3):
                return [it.name for it in chain]


def _models(folder: Path) -> Iterator[Path]:
    """Yield deep and narrow models, in which no op's name is part of another name."""
    import torch
    import transformers as hf

    sizes = {"hidden_size": 32, "num_attention_heads": 4, "attn_implementation": "eager"}
    text = sizes | {"vocab_size": 50, "use_cache": False, "intermediate_size": 64}
    tokens, image = torch.ones(2, 8, dtype=torch.long), torch.ones(1, 3, 32, 32)
    resnet = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[80, 80])
    nets = {
        "BERT": (hf.BertModel, hf.BertConfig(**text, num_hidden_layers=36), tokens),
        "GPT-2": (hf.GPT2Model, hf.GPT2Config(**text, num_hidden_layers=28), tokens),
        "Llama": (hf.LlamaModel, hf.LlamaConfig(**text, num_hidden_layers=20), tokens),
        "ResNet": (hf.ResNetModel, resnet, image),
    }
    folder.mkdir(exist_ok=True)
    for name, (make, config, x) in nets.items():
        if not (path := folder / f"{name}.onnx").exists():
            with warnings.catch_warnings(action="ignore"):
                model = torch.onnx.export(make(config).eval(), (x,), verbose=False).model_proto
            for number, node in enumerate(model.graph.node):
                node.name = f"<op {number}>"
            assert len(model.graph.node) > 1000
            onnx.save(model, path)
        yield path

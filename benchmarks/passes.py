"""What unchanged dumps cost and a second core gains, on made-up and real dump folders."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from random import Random

import opscope
from benchmarks import edits, harness
from opscope.ir import storage

_DUMPS, _DISTINCT = 300, 20
_ROUNDS = 3
_EDITED_SHARE = 0.005
_SWITCHES = {
    "mindspore": {"MS_DEV_SAVE_GRAPHS": "3", "MS_DEV_SAVE_GRAPHS_PATH": "{}"},
    "jax": {"XLA_FLAGS": "--xla_dump_to={} --xla_dump_hlo_pass_re=.*"},
}
_PROGRAMS = {
    "mindspore": """
import mindspore, numpy
from mindspore import nn
mindspore.set_context(mode=mindspore.GRAPH_MODE)
blocks = [(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU()) for _ in range(16)]
net = nn.SequentialCell([layer for block in blocks for layer in block])
net(mindspore.Tensor(numpy.ones((2, 4, 8, 8), "float32")))
""",
    "jax": """
import jax, jax.numpy as jnp
def loss(weights, x):
    for w in weights:
        x = x + jax.nn.gelu(jax.nn.softmax(x @ x.T) @ x @ w)
    return x.sum()
jax.jit(jax.grad(loss))([jnp.ones((8, 8))] * 24, jnp.ones((4, 8)))
""",
}


def run(inputs: harness.Inputs) -> list[bool]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "dumps").mkdir()
        ratio, gain = _measure("made up", write_series(inputs, folder), rows)
        one, whole = _page_sizes(folder)
    for framework in _PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            if folder := _real_dumps(framework, Path(scratch)):
                _measure(framework, folder, rows)
    times = ("all", "changed alone", "ratio", "those on one core", "gain of two")
    header = ("dumps", "steps", "changed", "most ops", *times)
    harness.table("Following passes", header, rows)
    print(f"The page of one made-up dump has {one:.2f} MB, and that of all {whole:.2f} MB.\n")
    return [
        harness.target(f"{_DUMPS} dumps / their {_DISTINCT} distinct ones", ratio, at_most=2),
        harness.target("their page / one graph's page", whole / one, at_most=3),
        harness.target("the distinct dumps, one core / two", gain, at_least=1.6),
    ]


def _page_sizes(folder: Path) -> tuple[float, float]:
    one, whole = (
        len(harness.opscope(*command, "-T", "html", repeats=1).output) / 1e6
        for command in (("draw", min(folder.iterdir())), ("passes", folder))
    )
    return one, whole


def write_series(inputs: harness.Inputs, folder: Path) -> Path:
    """Dumps of a 6,000-op Llama. Each is a file of its own, not a link."""
    model, random = opscope.load(inputs.llama), Random(0)
    for number in range(_DUMPS):
        if number % (_DUMPS // _DISTINCT) == 0:
            model = edits.edited(model, random, _EDITED_SHARE) if number else model
            content = storage.encode(model)
        (folder / f"{number:03}_pass{number}.json").write_bytes(content)
    return folder


def _real_dumps(framework: str, scratch: Path) -> Path | None:
    python, folder = harness.ENVIRONMENTS / framework / "bin/python", scratch / "dumps"
    if not python.exists():
        print(f"- {framework} is left out; `make test-{framework}` installs it")
        return None
    (program := scratch / "program.py").write_text(_PROGRAMS[framework])
    switches = {name: value.format(folder) for name, value in _SWITCHES[framework].items()}
    subprocess.run(
        [python, program], env=os.environ | switches, cwd=scratch, check=True, capture_output=True
    )
    return folder


def _measure(name: str, folder: Path, rows: list[tuple[object, ...]]) -> tuple[float, float]:
    """Adds a row. Returns the time for all dumps, and for the distinct ones on one core.

    Both are over the time for the distinct ones on two cores.
    """
    steps = json.loads(harness.opscope("passes", folder, "--json", repeats=1).output)["steps"]
    distinct = [step["file"] for step in steps if step["changed"] or step is steps[0]]
    commands = [folder, "--jobs=2"], [*distinct, "--jobs=2"], [*distinct, "--jobs=1"]
    rounds = [  # in turn, so that a busy spell of the machine slows all three
        [harness.opscope("passes", *command, repeats=1).seconds for command in commands]
        for _ in range(_ROUNDS)
    ]
    whole, alone, serial = map(min, zip(*rounds, strict=True))
    counts = len(steps), len(distinct) - 1, f"{max(step['ops'] for step in steps):,}"
    times = f"{whole:.1f} s", f"{alone:.1f} s", f"{whole / alone:.2f}×"
    rows.append((name, *counts, *times, f"{serial:.1f} s", f"{serial / alone:.2f}×"))
    return whole / alone, serial / alone

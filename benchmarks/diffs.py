"""How well ops are paired with no names to go by, and what a large diff costs."""

import time
from random import Random

import opscope
from benchmarks import edits, harness
from opscope import collector

_SEEDS = 5
_EDITED_SHARE = 0.01


def run(inputs: harness.Inputs) -> list[bool]:
    return [_accuracy(inputs), *_speed(inputs)]


def correctly_paired(model: opscope.Model, seed: int) -> tuple[int, int]:
    """The ops paired with their true counterparts, and the ops that have one."""
    random = Random(seed)
    changed = edits.edited(model, random, _EDITED_SHARE)
    hidden, ids = edits.disguised(changed, random)
    truth = {
        (id, ids[id])
        for id, node in model.nodes.items()
        if id in ids and changed.nodes[id].op == node.op
    }
    found = {(pair.old.id, pair.new.id) for pair in opscope.diff(model, hidden).pairs}
    return len(truth & found), len(truth)


def _accuracy(inputs: harness.Inputs) -> bool:
    rows, right, total = [], 0, 0
    for path in inputs.onnx_models():
        model = opscope.load(path)
        good, of = map(
            sum, zip(*(correctly_paired(model, seed) for seed in range(_SEEDS)), strict=True)
        )
        rows.append((path.name.partition(".")[0], f"{len(model.nodes):,}", f"{good / of:.2%}"))
        right, total = right + good, total + of
    harness.table("Pairing under 1% edits", ("model", "ops", "paired correctly"), rows)
    return harness.target("paired correctly, %", 100 * right / total, at_least=99.5)


def _speed(inputs: harness.Inputs) -> list[bool]:
    rows, ratios = [], {}
    for name in ("llama100k", "irregular100k"):
        with collector.paused():
            start = time.perf_counter()
            old, new = (opscope.load(inputs.big / f"{name}.onnx") for _ in range(2))
            loading = time.perf_counter() - start
            changed = edits.edited(new, Random(0), _EDITED_SHARE)
            for names, other in (
                ("kept", changed),
                ("scrambled", edits.disguised(changed, Random(0))[0]),
            ):
                start = time.perf_counter()
                opscope.diff(old, other).text()
                seconds = time.perf_counter() - start
                ratio = ratios[f"{name}, names {names}"] = seconds / loading
                rows.append((name, names, f"{loading:.1f} s", f"{seconds:.1f} s", f"{ratio:.1f}×"))
    harness.table("Diff of large graphs", ("graph", "names", "loading both", "diff", "ratio"), rows)
    return [harness.target(f"diff / loading, {what}", r, at_most=3) for what, r in ratios.items()]

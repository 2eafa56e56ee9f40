"""`repair` on pretrained models: against trying each product alone, and against NNCF."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx

from benchmarks import harness, quality, repair_cases

_NNCF = harness.ENVIRONMENTS / "nncf/bin/python"
_NNCF_SECONDS = 900
_PRODUCTS = "MatMul", "Gemm", "Conv"


class Case(NamedTuple):
    name: str
    folder: Path
    metric: str
    bound: float
    strict_bound: float = 0
    """For NNCF's own quantization, which is better to begin with."""

    def on_unseen_samples(self, model: str) -> float:
        samples = quality.samples_in(self.folder / "test")
        both = (quality.results(self.folder / it, samples) for it in ("fp32.onnx", model))
        return quality.METRICS[self.metric](*both)

    def repaired(self, model: str) -> tuple[dict, float]:
        """Write `repaired.onnx`, and return the report and the seconds."""
        requirement = f"{self.metric}{'<' if self.metric == 'kl' else '>'}{self.bound}"
        options = "-o", "repaired.onnx", "--inputs", "search", "--require", requirement, "--json"
        command = sys.executable, "-m", "opscope", "repair", "fp32.onnx", model, *options
        start = time.perf_counter()
        report = subprocess.check_output(command, cwd=self.folder, timeout=900)
        return json.loads(report), time.perf_counter() - start

    def row(self, start: str, tool: str, result: str, seconds: float) -> tuple[object, ...]:
        before, after = (_float_products(self.folder / it) for it in (start, result))
        numbers = (f"{self.on_unseen_samples(it):.4g}" for it in (start, result))
        aim = f"{self.metric} {self.bound}"
        return self.name, aim, start, tool, after - before, " → ".join(numbers), f"{seconds:.0f} s"


def run(inputs: harness.Inputs) -> list[bool]:
    cases = [Case("MiniLM", repair_cases.minilm(inputs.big / "MiniLM"), "cosine", 0.99, 0.998)]
    if inputs.photos:
        folder = repair_cases.resnet(inputs.big / "ResNet-50-static", inputs.photos)
        cases.append(Case("ResNet-50", folder, "kl", 0.1, 0.015))
    harness.table(
        "Repair",
        ("model", "aim", "from", "by", "products restored", "on unseen samples", "time"),
        (row for case in cases for row in _beside_nncf(case)),
    )
    if not inputs.corpus:
        return []
    folder = repair_cases.smollm2(inputs.big / "SmolLM2-cache", inputs.corpus)
    return _against_each_alone(Case("SmolLM2", folder, "kl", 0.07))


def _beside_nncf(case: Case) -> Iterator[tuple[object, ...]]:
    """NNCF restores only what it has quantized itself, so `repair` gets that model too."""
    yield case.row("int8.onnx", "opscope", "repaired.onnx", case.repaired("int8.onnx")[1])
    case = case._replace(bound=case.strict_bound)
    drop = case.bound if case.metric == "kl" else 1 - case.bound
    command = _NNCF, "-m", "benchmarks.nncf_peer", case.folder, case.metric, str(drop)
    quiet = os.environ | {"NNCF_CI": "1"}  # no telemetry
    try:
        printed = subprocess.check_output(command, env=quiet, timeout=_NNCF_SECONDS)
        yield case.row("nncf.onnx", "NNCF", "nncf_restored.onnx", float(printed.split()[-1]))
    except subprocess.TimeoutExpired:
        aim = f"{case.metric} {case.bound}"
        yield case.name, aim, "nncf.onnx", "NNCF", "", "", f"not done in {_NNCF_SECONDS} s"
    yield case.row("nncf.onnx", "opscope", "repaired.onnx", case.repaired("nncf.onnx")[1])


def _against_each_alone(case: Case) -> list[bool]:
    report, seconds = case.repaired("int8.onnx")
    start = time.perf_counter()
    harms = dict(_each_alone(case.folder))
    slow = time.perf_counter() - start
    worst, restored = sorted(harms, key=harms.get)[::-1], [it["name"] for it in report["restored"]]
    print(f"{case.name}: {seconds:.0f} s for repair, {slow:.0f} s for {len(harms)} products alone")
    return [
        harness.target("products restored", len(restored), at_most=12),
        harness.target("the worst three, in order", restored[:3] == worst[:3], at_least=1),
        harness.target("100 × KL", 100 * case.on_unseen_samples("repaired.onnx"), at_most=8),
        harness.target("faster than each product alone", slow / seconds, at_least=2),
    ]


def _each_alone(folder: Path) -> Iterator[tuple[str, float]]:
    """Yield the KL with one product in int8. Its ops are swapped in, not quantized anew."""
    old, new = (onnx.load(folder / it) for it in ("fp32.onnx", "int8.onnx"))
    onnx.save(old, folder / "alone.onnx", save_as_external_data=True, location="alone.data")
    samples = quality.samples_in(folder / "search")
    expected = quality.results(folder / "alone.onnx", samples)
    makers = {name: node for node in new.graph.node for name in node.output}
    known = {name for node in old.graph.node for name in node.output}
    for at, product in enumerate(old.graph.node):
        if product.op_type != "MatMul" or makers[product.output[0]].op_type == "MatMul":
            continue
        ops = [makers[product.output[0]]]
        for op in ops:
            ops += (makers[it] for it in op.input if it in makers and it not in known)
        model = onnx.load(folder / "alone.onnx", load_external_data=False)
        del model.graph.node[at]
        model.graph.node.extend({op.name: op for op in ops}.values())
        taken = {name for op in ops for name in op.input}
        model.graph.initializer.extend(it for it in new.graph.initializer if it.name in taken)
        onnx.save(model, folder / "one.onnx")
        yield product.name, quality.kl(expected, quality.results(folder / "one.onnx", samples))
    (folder / "alone.data").unlink()


def _float_products(path: Path) -> int:
    """Return how many products have a factor in float."""
    nodes = onnx.load(path).graph.node
    quantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    return sum(it.op_type in _PRODUCTS and not quantized >= {*it.input[:2]} for it in nodes)

"""How the time of `verify` grows with the size of its hardest cases."""

import random
import time
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

import opscope
from benchmarks import harness, verify_models


def stack(layers: int, factor: float) -> onnx.ModelProto:
    """Return residual layers, each with a weight that is scaled by this factor."""
    chance, nodes, weights = np.random.default_rng(0), [], []
    for at in range(layers):
        weight = np.float32(chance.normal(size=(16, 16)) * factor / 4)
        weights.append(numpy_helper.from_array(weight, f"w{at}"))
        nodes += [
            helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"p{at}"], f"product{at}"),
            helper.make_node("Add", [f"p{at}", f"x{at}"], [f"s{at}"], f"sum{at}"),
            helper.make_node("Tanh", [f"s{at}"], [f"x{at + 1}"], f"tanh{at}"),
        ]
    ends = ([helper.make_tensor_value_info(f"x{at}", 1, [4, 16])] for at in (0, layers))
    graph = helper.make_graph(nodes, "stack", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def every_layer_wrong(size: int) -> Callable[[], opscope.Verification]:
    old, new = stack(size, 1), stack(size, 1.2)
    verify_models.scramble(new, random.Random(0))
    return lambda: opscope.verify(old, new)


def writes_through_views(size: int, by_column: bool = False) -> Callable[[], opscope.Verification]:
    import torch

    def filled(factor: float):
        def program(x):
            out = x.new_zeros(x.shape[::-1]).t() if by_column else torch.zeros_like(x)
            for at in range(size):
                out[at] = x[at].sin() + out[at - 1] * 0.5
            return out * factor

        return program

    x = torch.randn(size, 16)
    return lambda: opscope.verify(filled(1), filled(1.1), args=(x,))


CASES = {
    "no names in common, and every layer wrong": every_layer_wrong,
    "writes through many views": writes_through_views,
    "the same, with views that interleave": lambda size: writes_through_views(size, True),
}


def run(_: harness.Inputs) -> list[bool]:
    times = {
        name: [_seconds(case(size)) for size in (10, 100, 1000)][1:] for name, case in CASES.items()
    }
    harness.table(
        "Verify at ten times the size",
        ("case", "100 layers or views", "1,000", "ratio"),
        ((name, f"{a:.1f} s", f"{b:.1f} s", f"{b / a:.1f}") for name, (a, b) in times.items()),
    )
    return [harness.target(name, b / a, at_most=15) for name, (a, b) in times.items()]


def _seconds(verify: Callable[[], opscope.Verification]) -> float:
    start = time.perf_counter()
    assert verify().culprits
    return time.perf_counter() - start

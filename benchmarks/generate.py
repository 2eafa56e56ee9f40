"""Write the large graphs that the benchmarks run on.

usage: python -m benchmarks.generate FOLDER
"""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.transformer_hlo import transformer_hlo

_WIDTH, _HEADS, _HIDDEN, _WORDS = 4096, 32, 11008, 32000
_HEAD = _WIDTH // _HEADS
_LAST = 2**63 - 1


class _Graph:
    """Collects ops, and names them after their module as PyTorch's exporter does."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.scope = ""
        self._inputs: list[onnx.ValueInfoProto] = []
        self._weights: list[TensorProto] = []
        self._uses: Counter[str] = Counter()

    def input(self, name: str, *shape: int | str, dtype: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def weight(self, *shape: int) -> str:
        """Add a weight whose contents are in a file that nobody reads."""
        weight = TensorProto(name=self._name("weight"), data_type=TensorProto.FLOAT, dims=shape)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="weights.bin")
        self._weights.append(weight)
        return weight.name

    def op(self, type: str, *operands: Any, **attributes: Any) -> str:
        """Add an op, and a Constant for each operand that is a number or a list."""
        inputs = [one if isinstance(one, str) else self._constant(one) for one in operands]
        name = self._name(type)
        self.nodes.append(helper.make_node(type, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def model(self, *outputs: str) -> onnx.ModelProto:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "main", self._inputs, results, self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])

    def _constant(self, value: float | list[int]) -> str:
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self.op("Constant", value=numpy_helper.from_array(array))

    def _name(self, kind: str) -> str:
        name = f"{self.scope}/{kind}" if self.scope else kind
        self._uses[name] += 1
        return f"{name}_{self._uses[name]}"


def llama(ops: int) -> onnx.ModelProto:
    """Return an unoptimised decoder whose layers share one mask and one table of rotations."""
    graph = _Graph()
    tokens = graph.input("input_ids", "batch", "sequence", dtype=TensorProto.INT64)
    mask = graph.input("attention_mask", "batch", 1, "sequence", "sequence")
    angles = graph.input("angles", 1, 1, "sequence", _HEAD)
    graph.scope = "/model/rotary_emb"
    rotation = graph.op("Cos", angles), graph.op("Sin", angles)
    graph.scope = "/model/embed_tokens"
    x, number = graph.op("Gather", graph.weight(_WORDS, _WIDTH), tokens), 0
    while len(graph.nodes) < ops:
        x = _decoder_layer(graph, f"/model/layers.{number}", x, mask, rotation)
        number += 1
    return graph.model(_linear(graph, "/lm_head", _norm(graph, "/model/norm", x), _WIDTH, _WORDS))


def _decoder_layer(graph: _Graph, scope: str, x: str, mask: str, rotation: tuple[str, str]) -> str:
    normed = _norm(graph, f"{scope}/input_layernorm", x)
    attended = _attention(graph, f"{scope}/self_attn", normed, mask, rotation)
    graph.scope = scope
    x = graph.op("Add", x, attended)
    mixed = _mlp(graph, f"{scope}/mlp", _norm(graph, f"{scope}/post_attention_layernorm", x))
    graph.scope = scope
    return graph.op("Add", x, mixed)


def _attention(graph: _Graph, scope: str, x: str, mask: str, rotation: tuple[str, str]) -> str:
    op = graph.op

    def reshaped(value: str, *last: int) -> str:
        sizes = [op("Unsqueeze", op("Gather", op("Shape", x), axis), [0]) for axis in (0, 1)]
        return op("Reshape", value, op("Concat", *sizes, *([size] for size in last), axis=0))

    def rotated(value: str) -> str:
        low = op("Slice", value, [0], [_HEAD // 2], [3], [1])
        high = op("Slice", value, [_HEAD // 2], [_LAST], [3], [1])
        turned = op("Concat", op("Neg", high), low, axis=-1)
        return op("Add", op("Mul", value, rotation[0]), op("Mul", turned, rotation[1]))

    projected = [_linear(graph, f"{scope}/{name}_proj", x, _WIDTH, _WIDTH) for name in "qkv"]
    graph.scope = scope
    q, k, v = (op("Transpose", reshaped(p, _HEADS, _HEAD), perm=[0, 2, 1, 3]) for p in projected)
    scores = op("MatMul", rotated(q), op("Transpose", rotated(k), perm=[0, 1, 3, 2]))
    weights = op("Softmax", op("Add", op("Mul", scores, _HEAD**-0.5), mask), axis=-1)
    merged = reshaped(op("Transpose", op("MatMul", weights, v), perm=[0, 2, 1, 3]), _WIDTH)
    return _linear(graph, f"{scope}/o_proj", merged, _WIDTH, _WIDTH)


def _mlp(graph: _Graph, scope: str, x: str) -> str:
    gate, up = (_linear(graph, f"{scope}/{n}_proj", x, _WIDTH, _HIDDEN) for n in ("gate", "up"))
    graph.scope = scope
    gated = graph.op("Mul", graph.op("Mul", gate, graph.op("Sigmoid", gate)), up)
    return _linear(graph, f"{scope}/down_proj", gated, _HIDDEN, _WIDTH)


def _norm(graph: _Graph, scope: str, x: str) -> str:
    graph.scope, op = scope, graph.op
    x = op("Cast", x, to=TensorProto.FLOAT)
    size = op("Sqrt", op("Add", op("ReduceMean", op("Pow", x, 2.0), [-1]), 1e-6))
    return op("Mul", graph.weight(_WIDTH), op("Mul", x, op("Reciprocal", size)))


def _linear(graph: _Graph, scope: str, x: str, before: int, after: int) -> str:
    graph.scope = scope
    return graph.op("MatMul", x, graph.op("Transpose", graph.weight(after, before), perm=[1, 0]))


def irregular(ops: int) -> onnx.ModelProto:
    """Return ops that are wired at random to recent ones, so that nothing folds or repeats."""
    graph, random = _Graph(), Random(0)
    values = [graph.input("x", 8, 64)]
    unused = dict.fromkeys(values)
    for _ in range(ops):
        operands = [next(iter(unused)) if len(unused) > 4 else random.choice(values[-4:])]
        if random.random() < 0.4:
            operands.append(random.choice(values[-16:]))
        types = ("Add", "Sub", "Mul", "Max") if operands[1:] else ("Relu", "Tanh", "Neg", "Exp")
        values.append(graph.op(random.choice(types), *operands))
        unused = {value: None for value in (*unused, values[-1]) if value not in operands}
    return graph.model(*unused)


def training(ops: int) -> onnx.ModelProto:
    """Return a forward and a backward chain, with a long edge for each saved activation."""
    graph = _Graph()
    x, saved = graph.input("x", 8, 64), []
    for _ in range(ops // 5):
        weight = graph.weight(64, 64)
        x = graph.op("Tanh", graph.op("MatMul", x, weight))
        saved.append((x, weight))
    for activation, weight in reversed(saved):
        scaled = graph.op("Sub", x, graph.op("Mul", x, activation))
        x = graph.op("Gemm", scaled, weight, transB=1)
    return graph.model(x)


def experts(layers: int, width: int) -> onnx.ModelProto:
    """Return layers that each sum many parallel blocks."""
    graph = _Graph()
    x = graph.input("x", 8, 64)
    for layer in range(layers):
        scope, results = f"/layers.{layer}", []
        shares = graph.op("Softmax", _linear(graph, f"{scope}/router", x, 64, width))
        for number in range(width):
            graph.scope = f"{scope}/experts.{number}"
            hidden = graph.op("Relu", graph.op("MatMul", x, graph.weight(64, 256)))
            result = graph.op("Tanh", graph.op("MatMul", hidden, graph.weight(256, 64)))
            results.append(graph.op("Mul", result, graph.op("Gather", shares, [number], axis=1)))
        graph.scope = scope
        x = graph.op("Sum", x, *results)
    return graph.model(x)


GRAPHS = {
    **{f"llama{size}k": partial(llama, size * 1000) for size in (6, 20, 100)},
    "llama1m": partial(llama, 1_000_000),
    **{f"irregular{size}k": partial(irregular, size * 1000) for size in (20, 100)},
    "training20k": partial(training, 20_000),
    "experts14k": partial(experts, layers=8, width=256),
}


def main(folder: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, ops in {"100k": 100_000, "1m": 1_000_000}.items():
        Path(folder, f"transformer{name}.hlo").write_bytes(transformer_hlo(ops))
    for name, make in GRAPHS.items():
        Path(folder, f"{name}.onnx").write_bytes(make().SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])

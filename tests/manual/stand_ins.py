"""Small files that stand in for those which the examples name."""

import gzip
import re
import shutil
from pathlib import Path

import onnx

from tests.helpers.support import BERT, BUNDLED, DATA

NUMBERS, SHARDED = DATA / "numbers", DATA / "sharded"
SCRIPT_STATUS = 7


def _bert():
    return onnx.load_from_string(gzip.decompress(BERT.read_bytes()))


def _bert_with_plural_layers():
    model = _bert()
    for entry in (entry for node in model.graph.node for entry in node.metadata_props):
        entry.value = entry.value.replace("layer.", "layers.")
    return model


def _bert_with_an_identity(softmax_type="Softmax"):
    model = _bert()
    nodes = model.graph.node
    place, softmax = next((at, n) for at, n in enumerate(nodes) if n.op_type == "Softmax")
    nodes.insert(place, onnx.helper.make_node("Identity", softmax.input, ["scores"]))
    softmax.input[0], softmax.op_type = "scores", softmax_type
    return model


def _parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')


def _one_add(type):
    return _parsed(f"twice ({type} x) => ({type} y) {{ y = Add(x, x) }}")


def _softmax_of_a_layer():
    model = _parsed("net (float[batch, 8] x) => (float[batch, 8] y) { h = Relu(x) y = Softmax(h) }")
    relu, softmax = model.graph.node
    relu.name, softmax.name = "/layer.1/Relu", "node_softmax"
    return model


def _softmax_of_an_attention():
    type = "float[batch_size, sequence_length, past_sequence_length]"
    model = _parsed(f"net ({type} x) => ({type} y) {{ y = Softmax(x) }}")
    model.graph.node[0].name = "/model/layers.0/self_attn/Softmax"
    return model


_SCRIPT = f"raise SystemExit({SCRIPT_STATUS})"

# Each is a file or folder to copy, a text, or a function that returns an ONNX model.
_FILES = {
    "model.onnx": NUMBERS / "bert.onnx",
    "exported.onnx": NUMBERS / "bert.onnx",
    "basic.onnx": NUMBERS / "bert.onnx",
    "simplified.onnx": NUMBERS / "bert_honest.onnx",
    "extended.onnx": NUMBERS / "bert_honest.onnx",
    "optimized.onnx": NUMBERS / "bert_epsilon.onnx",
    "quantized.onnx": NUMBERS / "bert_two.onnx",
    "fp32.onnx": NUMBERS / "bert.onnx",
    "int8.onnx": NUMBERS / "bert_honest.onnx",
    "batch.npz": NUMBERS / "bert.npz",
    "profile.json": NUMBERS / "bert_honest.profile.json",
    "errors.csv": "op,error\nnode_softmax,0.5\n",
    "bert.onnx": _bert,
    "again.onnx": _bert_with_an_identity,
    "edited.onnx": lambda: _bert_with_an_identity("LogSoftmax"),
    "dynamic.onnx": lambda: _one_add("float[batch, seq]"),
    "smollm2.onnx": _softmax_of_an_attention,
    "minilm.onnx": lambda: _one_add("float[batch_size, sequence_length]"),
    "expected.pt2": DATA / "torch/blocks.pt2",
    "actual.pt2": BUNDLED / "pt2/dynamic_shapes.pt2",
    "fx_graph_readable.py": DATA / "fx/fx_graph_readable.py.txt",
    "log.txt": DATA / "fx/fx_graph_readable.py.txt",
    "train.py": _SCRIPT,
    "compile.py": "raise SystemExit('no kernel; No conversion rule')",
    "step.json": SHARDED / "jax_good.stablehlo.mlir.gz",
    "step.hlo": SHARDED / "jax_accident.spmd.hlo.gz",
    "step.mlir": SHARDED / "jax_accident.stablehlo.mlir.gz",
    "before.hlo": SHARDED / "jax_good.spmd.hlo.gz",
    "rank0.txt": SHARDED / "order_rank0.fx.txt",
    "rank1.txt": SHARDED / "order_rank1.fx.txt",
    "model.pte": DATA / "executorch/xnnpack.pte",
    "model.tflite": DATA / "tflite/attention.tflite",
    "old.tflite": DATA / "tflite/layer_norm.tflite",
    "new.tflite": DATA / "tflite/rms_norm.tflite",
    "net.json": BUNDLED / "paddle/conv_bn_fc.json",
    "17_ir_fc_fuse_pass.dot": BUNDLED / "passes/paddle-conv/17_ir_fc_fuse_pass.dot",
    "net.mindir": BUNDLED / "mindspore/while_if.mindir",
    "graph.dot": DATA / "dot/arm_compute.dot",
    "passes.log": DATA / "passes/mlir_after_all.log",
    "dumps": BUNDLED / "passes/paddle-conv",
    "opscope_dumps": BUNDLED / "passes/paddle-conv",
    "xla_dump": BUNDLED / "passes/xla-attend",
    "dumps/21_validate_0552.ir": BUNDLED / "mindspore/shard/21_validate_0552.ir",
    "dumps/module_0000.jit_loss.cpu_after_optimizations.txt": (
        BUNDLED / "hlo/sharded_mlp.compiled.hlo.txt"
    ),
}

# What an example needs besides, or instead, if it matches the pattern.
_SPECIAL_FILES = {
    r"layers\.\d|attention_mask": {"model.onnx": _bert_with_plural_layers},
    r"(?<!-o )fixed\.onnx --inputs": {"fixed.onnx": NUMBERS / "bert_honest.onnx"},
    r'inputs.(search|test|samples|"search)': {
        f"{folder}/0.npz": NUMBERS / "bert.npz" for folder in ("search", "test", "samples")
    },
    r"model\.onnx model\.xml": {
        "model.onnx": DATA / "litert/net.onnx",
        "model.xml": DATA / "openvino/net.xml",
        "model.bin": DATA / "openvino/net.bin",
    },
    r"dtype:int64": {"model.onnx": lambda: _one_add("int64[2]")},
    r'dims={"batch"': {"model.onnx": _softmax_of_a_layer},
    r"--optimized": {"optimized.onnx": NUMBERS / "bert_honest.onnx"},
    r"-m package\.train": {"package/train.py": _SCRIPT},
    r"seeds/\*": {
        "seeds/1/graph.dot": BUNDLED / "torchfuzz/small/operation_graph.dot",
        "seeds/2/graph.dot": BUNDLED / "torchfuzz/scalar/operation_graph.dot",
    },
    r'(-o |record\(")dumps': {"dumps": None},  # the example makes it
}


def lay_out(example, folder):
    """Put the files that the text of an example names into a folder."""
    words = {word.rstrip("/") for word in re.findall(r"[\w./]+", example)}
    files = {name: _FILES[name] for name in words & _FILES.keys()}
    for pattern, special in _SPECIAL_FILES.items():
        if re.search(pattern, example):
            files |= special
    for name, source in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, Path):
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, path)
        elif isinstance(source, str):
            path.write_text(source)
        elif source is not None:
            onnx.save(source(), path)

"""`verify` on pretrained models and their int8 forms, against loading and running both."""

import warnings
from pathlib import Path

import numpy as np

from benchmarks import harness, verify_pretrained

_MODELS = {"SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct", "ResNet-50": "microsoft/resnet-50"}
_ROUNDS = 3
_RUN_BOTH = """
import sys, numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
for path in sys.argv[2:]:
    onnxruntime.InferenceSession(path, options).run(None, dict(np.load(sys.argv[1])))
"""
_VERIFY = "import sys; from opscope.cli import run; assert run(sys.argv[1:]) < 2"


def run(inputs: harness.Inputs) -> list[bool]:
    times = {name: seconds(*prepared(it, inputs.big / name)) for name, it in _MODELS.items()}
    harness.table(
        "Float against int8, on one sample",
        ("model", "loading and running both", "verify", "ratio"),
        ((name, f"{a:.1f} s", f"{b:.1f} s", f"{b / a:.1f}×") for name, (a, b) in times.items()),
    )
    return [harness.target(name, b / a, at_most=4) for name, (a, b) in times.items()]


def seconds(sample: Path, old: Path, new: Path) -> tuple[float, float]:
    commands = (_RUN_BOTH, sample, old, new), (_VERIFY, "verify", old, new, "--inputs", sample)
    rounds = [[harness.capped("-c", *it).seconds for it in commands] for _ in range(_ROUNDS)]
    both, ours = map(min, zip(*rounds, strict=True))
    return both, ours


def prepared(name: str, folder: Path) -> tuple[Path, Path, Path]:
    """Export a model and quantize it: one for text dynamically, and one for images statically."""
    sample, old, new = (folder / it for it in ("sample.npz", "float.onnx", "int8.onnx"))
    if new.exists():
        return sample, old, new
    import torch
    from onnxruntime import quantization

    folder.mkdir(exist_ok=True)
    module, tensors = verify_pretrained.pretrained(name)
    args = tuple(tensor[:1] for tensor in tensors.values())
    feeds = {key: tensor.numpy() for key, tensor in zip(tensors, args, strict=True)}
    np.savez(sample, **feeds)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, args, old, input_names=[*feeds], external_data=False, verbose=False
        )

    class Samples(quantization.CalibrationDataReader):
        left = iter([feeds])

        def get_next(self):
            return next(self.left, None)

    if "pixel_values" in feeds:
        quantization.quantize_static(old, new, Samples(), per_channel=True)
    else:
        quantization.quantize_dynamic(old, new)
    return sample, old, new

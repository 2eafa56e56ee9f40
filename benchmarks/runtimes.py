"""`verify` across conversions of pretrained models to OpenVINO's IR and to TFLite."""

import itertools
import os
import random
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import opscope
from benchmarks import harness, runtime_faults
from benchmarks.verify_pretrained import pretrained

MODELS = {
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "distilgpt2": "distilbert/distilgpt2",
    "ResNet-50": "microsoft/resnet-50",
    "DINOv2": "facebook/dinov2-small",
}
_PLANTERS = {".xml": runtime_faults.in_ir, ".tflite": runtime_faults.in_tflite}
_FAULTS, _MOST_OPS, _LEAST_EFFECT = 50, 10, 5e-3
_TO_TFLITE = """
import sys, litert_torch
from benchmarks.verify_pretrained import pretrained
module, inputs = pretrained(sys.argv[1])
args = tuple(it[:1] for it in inputs.values())
if args[0].ndim == 4:
    module = litert_torch.to_channel_last_io(module, args=[0]).eval()
    args = (args[0].permute(0, 2, 3, 1).contiguous(),)
litert_torch.convert(module, args).export(sys.argv[2])
"""


def run(inputs: harness.Inputs) -> list[bool]:
    (folder := inputs.big / "runtimes").mkdir(exist_ok=True)
    rows = [(name, *_honest(folder / name, source)) for name, source in MODELS.items()]
    header = "model", "ONNX and IR", "with float16 weights", "ONNX and TFLite", "module and TFLite"
    harness.table("Honest conversions", header, rows)
    met = [harness.target("false alarms", str(rows).count("differ"), at_most=0)]
    for suffix in _PLANTERS:
        located = sum(_is_located(folder, suffix, seed) for seed in range(_FAULTS))
        met.append(harness.target(f"faults located in {suffix}", located / _FAULTS, at_least=0.9))
    return met


def _honest(stem: Path, source: str) -> list[str]:
    import openvino
    import torch

    module, inputs = pretrained(source)
    args, onnx = tuple(it[:1] for it in inputs.values()), Path(f"{stem}.onnx")
    if not Path(f"{stem}.tflite").exists():
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, args, onnx, input_names=[*inputs], verbose=False)
        np.savez(stem, **{name: it.numpy() for name, it in zip(inputs, args, strict=True)})
        openvino.save_model(openvino.convert_model(onnx), f"{stem}.xml", compress_to_fp16=False)
        openvino.save_model(openvino.convert_model(onnx), f"{stem}16.xml")
        python = harness.ENVIRONMENTS / "litert-torch/bin/python"
        command = python, "-c", _TO_TFLITE, source, f"{stem}.tflite"
        subprocess.run(
            command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": "src"}
        )
    found = []
    for old, new in (onnx, ".xml"), (onnx, "16.xml"), (onnx, ".tflite"), (module, ".tflite"):
        start, given = time.perf_counter(), args if old is module else None
        agree = opscope.verify(old, f"{stem}{new}", args=given).agree
        found.append(f"{'agree' if agree else 'differ'}, {time.perf_counter() - start:.0f} s")
    return found


def _is_located(folder: Path, suffix: str, seed: int) -> bool:
    """Plant a fault that shows in the runtime's own outputs, and see if it alone is blamed."""
    stem, chance = folder / [*MODELS][seed % len(MODELS)], random.Random(seed)
    honest, inputs = Path(f"{stem}{suffix}"), [*np.load(f"{stem}.npz").values()]
    right = _output(honest, inputs)
    with tempfile.TemporaryDirectory() as scratch:
        for _ in itertools.count():
            name = _PLANTERS[suffix](honest, path := Path(scratch, honest.name), chance)
            if not np.linalg.norm(_output(path, inputs) - right) < _LEAST_EFFECT * np.linalg.norm(
                right
            ):
                break
        result = opscope.verify(f"{stem}.onnx", path, inputs=f"{stem}.npz")
    pieces = [[op.name for op in it.new] for it in result.culprits]
    is_located = any(name in it for it in pieces) and sum(map(len, pieces)) <= _MOST_OPS
    if not is_located:
        print(f"seed {seed}, {stem.name}: {name} is not alone among {[*map(len, pieces)]} ops")
    return is_located


def _output(path: Path, inputs: list[np.ndarray]) -> np.ndarray:
    import openvino
    from ai_edge_litert.interpreter import Interpreter

    if path.suffix == ".xml":
        return openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0]
    inputs = [it.transpose(0, 2, 3, 1) if it.ndim == 4 else it for it in inputs]
    run = Interpreter(str(path)).get_signature_runner()
    details = sorted(run.get_input_details().items())
    fed = {name: it.astype(own["dtype"]) for (name, own), it in zip(details, inputs, strict=True)}
    return run(**fed)["output_0"]

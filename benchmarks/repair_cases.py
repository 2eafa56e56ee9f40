"""Pretrained models in float and int8, each with samples to search on and others to judge by."""

import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

import numpy as np

from benchmarks import quality, verify_pretrained

_RESNET, _MINILM = "microsoft/resnet-50", "sentence-transformers/all-MiniLM-L6-v2"
_SETS = {"calibration": 32, "search": 32, "test": 100}


def smollm2(folder: Path, corpus: Path) -> Path:
    if not (folder / "int8.onnx").exists():
        tool = corpus.parent / "tools/make_real_models.py"
        subprocess.run([sys.executable, tool, folder], check=True)
    return folder


def resnet(folder: Path, photos: Path) -> Path:
    """Quantize statically, with one scale for each weight."""
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.left = iter(quality.samples_in(folder / "calibration"))

        def get_next(self):
            return next(self.left, None)

    if not (folder / "int8.onnx").exists():
        _export(_RESNET, _photographs(photos), folder)
        quantization.quantize_static(folder / "fp32.onnx", folder / "int8.onnx", Calibration())
    return folder


def minilm(folder: Path) -> Path:
    """Quantize dynamically."""
    from onnxruntime import quantization

    if not (folder / "int8.onnx").exists():
        _export(_MINILM, _sentences(), folder)
        quantization.quantize_dynamic(folder / "fp32.onnx", folder / "int8.onnx")
    return folder


def _export(name: str, samples: Iterator[quality.Sample], folder: Path) -> None:
    import torch

    for part, count in _SETS.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        for number, sample in enumerate(islice(samples, count)):
            np.savez(folder / part / f"{number:03}.npz", **sample)
    module, tensors = verify_pretrained.pretrained(name)
    axes = {0: "batch"} | ({1: "length"} if "input_ids" in tensors else {})
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(tensors.values()),
            folder / "fp32.onnx",
            input_names=[*tensors],
            output_names=["embeddings" if "input_ids" in tensors else "logits"],
            dynamic_axes=dict.fromkeys(tensors, axes),
            opset_version=17,
            dynamo=False,
        )


def _photographs(folder: Path) -> Iterator[quality.Sample]:
    from PIL import Image, ImageOps

    paths = sorted(it for it in folder.rglob("*") if it.suffix.lower() in (".jpg", ".jpeg"))
    for path in Random(0).sample(paths, sum(_SETS.values())):
        image = ImageOps.fit(Image.open(path).convert("RGB"), (256, 256)).crop((16, 16, 240, 240))
        pixels = (np.asarray(image) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        yield {"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)}


def _sentences() -> Iterator[quality.Sample]:
    """Yield sentences of Python's manual."""
    from transformers import AutoTokenizer

    tokenizer, text = AutoTokenizer.from_pretrained(_MINILM), " ".join(topics.values())
    found = sorted(set(re.findall(r"[A-Z][a-z ,]{60,200}\.", " ".join(text.split()))))
    for sentence in Random(0).sample(found, sum(_SETS.values())):
        tokens = tokenizer(sentence, return_tensors="np")
        yield {name: tokens[name] for name in ("input_ids", "attention_mask")}

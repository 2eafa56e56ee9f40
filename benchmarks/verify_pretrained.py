"""Whether `verify` raises a false alarm on pretrained models, their exports and what tools make."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import onnx

import opscope
from benchmarks import harness, verify_models

_TEXT, _IMAGE = ("input_ids", "attention_mask"), ("pixel_values",)
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ("AutoModel", _TEXT),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": (
        "AutoModelForSequenceClassification",
        _TEXT,
    ),
    "distilbert/distilgpt2": ("AutoModelForCausalLM", _TEXT),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("AutoModelForCausalLM", _TEXT),
    "google-t5/t5-small": ("AutoModelForTextEncoding", _TEXT),
    "microsoft/resnet-50": ("AutoModelForImageClassification", _IMAGE),
    "facebook/dinov2-small": ("AutoModel", _IMAGE),
    "dslim/bert-base-NER": ("AutoModelForTokenClassification", _TEXT),
    "openai/whisper-tiny": ("AutoModel", ("input_features", "decoder_input_ids")),
    "facebook/wav2vec2-base-960h": ("AutoModelForCTC", ("input_values",)),
}


def run(_: harness.Inputs) -> list[bool]:
    rows = [(name, *verdicts(name)) for name in MODELS]
    columns = "model", "eager against its export", "onnxruntime's optimiser", "onnxslim"
    harness.table(
        "Honest pairs of pretrained models",
        columns,
        ([str(it).split("\n")[0] for it in row] for row in rows),
    )
    alarms = sum(not result.agree for _, *results in rows for result in results)
    return [harness.target("false alarms", alarms, at_most=0)]


def verdicts(name: str) -> Iterator[opscope.Verification]:
    import onnxslim
    import torch

    module, inputs = pretrained(name)
    any_size = torch.export.Dim.AUTO
    is_text = [tensor.ndim == 2 for tensor in inputs.values()]
    shapes = tuple({0: any_size} | ({1: any_size} if it else {}) for it in is_text)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exported, optimised, slim = (Path(folder, f"{it}.onnx") for it in ("a", "b", "c"))
        args = tuple(inputs.values())
        torch.onnx.export(
            module,
            args,
            exported,
            input_names=[*inputs],
            dynamic_shapes=(shapes,),
            verbose=False,
            external_data=False,
        )
        yield opscope.verify(module, exported, args=args)
        verify_models.optimise(exported, "EXTENDED", optimised)
        yield opscope.verify(exported, optimised)
        onnx.save(onnxslim.slim(str(exported)), slim)
        yield opscope.verify(exported, slim)


def pretrained(name: str):
    import torch
    import transformers

    loader, names = MODELS[name]
    # torch.onnx fails on T5's fused attention.
    options = {"attn_implementation": "eager"} if "t5" in name else {}
    net = getattr(transformers, loader).from_pretrained(name, dtype=torch.float32, **options)
    net.config.use_cache = False

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = net

        def forward(self, *inputs):
            return self.net(**dict(zip(names, inputs, strict=True)))[0]

    torch.manual_seed(0)
    examples = {
        "input_ids": torch.randint(1000, (2, 12)),
        "attention_mask": torch.ones(2, 12, dtype=torch.long),
        "decoder_input_ids": torch.randint(1000, (2, 5)),
        "pixel_values": torch.randn(2, 3, 224, 224),
        "input_features": torch.randn(2, 80, 3000),
        "input_values": torch.randn(2, 8000),
    }
    return FirstOutput().eval(), {it: examples[it] for it in names}

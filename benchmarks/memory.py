"""`memory` against PyTorch's profiler and `saved_tensors_hooks`, and on a 70B model."""

from collections.abc import Callable
from itertools import accumulate, product
from typing import Any, NamedTuple

import torch

import opscope
from benchmarks import harness

_SIZES = {"hidden_size": 192, "num_hidden_layers": 4, "num_attention_heads": 4}
_TEXT = _SIZES | {"vocab_size": 2000, "intermediate_size": 768}
_DECODER = _TEXT | {"num_key_value_heads": 2}
_IMAGES = {"image_size": 96, "patch_size": 8, "intermediate_size": 768}
ARCHITECTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "BertForMaskedLM": ("BertLayer", _TEXT),
    "GPT2LMHeadModel": ("GPT2Block", _SIZES | {"vocab_size": 2000}),
    "GPTNeoXForCausalLM": ("GPTNeoXLayer", _TEXT),
    "OPTForCausalLM": ("OPTDecoderLayer", _TEXT | {"ffn_dim": 768}),
    "BloomForCausalLM": ("BloomBlock", _SIZES | {"vocab_size": 2000}),
    "LlamaForCausalLM": ("LlamaDecoderLayer", _DECODER),
    "GemmaForCausalLM": ("GemmaDecoderLayer", _DECODER | {"head_dim": 48}),
    "MixtralForCausalLM": ("MixtralDecoderLayer", _DECODER | {"num_local_experts": 4}),
    "T5ForConditionalGeneration": (
        "T5Block",
        {"vocab_size": 2000, "d_model": 192, "d_ff": 768, "num_layers": 3, "num_heads": 4},
    ),
    "ViTForImageClassification": ("ViTLayer", _SIZES | _IMAGES),
}
_LLAMA_70B = """
import time, torch, transformers, opscope
config = transformers.LlamaConfig(
    vocab_size=128256, hidden_size=8192, intermediate_size=28672, num_hidden_layers=80,
    num_attention_heads=64, num_key_value_heads=8, max_position_embeddings=8192, use_cache=False,
)
with torch.device("meta"):
    net = transformers.LlamaForCausalLM(config).to(torch.bfloat16)
    ids = torch.zeros(1, 8192, dtype=torch.long)
optimizer = torch.optim.AdamW(net.parameters(), foreach=True)
def step(ids):
    net(ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
for function in opscope.cost, opscope.cost, opscope.memory:
    start = time.perf_counter()
    str(result := function(step, args=ids))
    print(time.perf_counter() - start)
print(result.peak_bytes)
"""


class Setup(NamedTuple):
    name: str
    autocast: bool = False
    checkpoints: bool = False
    optimizer: bool = False


class Step:
    """One warm training step of a model."""

    def __init__(self, setup: Setup) -> None:
        import transformers

        torch.manual_seed(0)
        cls, self._setup = getattr(transformers, setup.name), setup
        config = cls.config_class(**ARCHITECTURES[setup.name][1], use_cache=False)
        config.decoder_start_token_id = 0
        self.net = cls(config).train()
        if setup.checkpoints:
            self.net.gradient_checkpointing_enable({"use_reentrant": False})
        ids = torch.randint(3, 2000, (4, 128))
        images = {"pixel_values": torch.randn(4, 3, 96, 96), "labels": ids[:, 0] % 2}
        self.inputs = images if "ViT" in setup.name else {"input_ids": ids, "labels": ids}
        self.optimizer = torch.optim.AdamW(self.net.parameters(), foreach=True)
        self()

    def loss(self) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self._setup.autocast):
            return self.net(**self.inputs).loss

    def __call__(self) -> None:
        self.loss().backward()
        if self._setup.optimizer:
            self.optimizer.step()
        self.net.zero_grad()

    def traced(self) -> opscope.Model:
        with opscope.trace() as traced:
            self.loss().backward()
            if self._setup.optimizer:
                self.optimizer.step()
        self.net.zero_grad()
        return opscope.load(traced)

    def _held(self) -> dict[int, int]:
        state = (it for own in self.optimizer.state.values() for it in own.values())
        tensors = *self.net.parameters(), *self.net.buffers(), *self.inputs.values(), *state
        return {it.untyped_storage().data_ptr(): it.untyped_storage().nbytes() for it in tensors}

    def profiled_peak(self) -> int:
        return sum(self._held().values()) + allocated_by(self)

    def hooked_bytes(self) -> int:
        saved, held = {}, self._held()

        def keep(tensor: torch.Tensor) -> torch.Tensor:
            saved[tensor.untyped_storage().data_ptr()] = tensor
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda it: it):
            self.loss()
        return sum(it.untyped_storage().nbytes() for at, it in saved.items() if at not in held)


def allocated_by(function: Callable[[], object]) -> int:
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    events = (it for it in profile.profiler.kineto_results.events() if it.name() == "[memory]")
    return max(accumulate(it.nbytes() for it in sorted(events, key=lambda it: it.start_ns())))


def ratios(plain: Setup) -> tuple[float, float, float, float, float]:
    """Return the peak and the saved bytes, the same with checkpoints, and their forecast."""
    step, recomputing = Step(plain), Step(plain._replace(checkpoints=True))
    found = opscope.memory(step.traced(), checkpoint=f"class:/^{ARCHITECTURES[plain.name][0]}$/")
    really, low = opscope.memory(recomputing.traced()), recomputing.profiled_peak()
    return (
        *(found.peak_bytes / step.profiled_peak(), found.saved_bytes / step.hooked_bytes()),
        *(really.peak_bytes / low, really.saved_bytes / recomputing.hooked_bytes()),
        (found.checkpointed_peak_bytes or 0) / low,
    )


def run(_: harness.Inputs) -> list[bool]:
    cases = product(ARCHITECTURES, (False, True), (False, True))
    found = {it: ratios(Setup(it[0], autocast=it[1], optimizer=it[2])) for it in cases}
    header = "model", "autocast", "AdamW", "peak", "saved", "checkpointed", "saved", "forecast"
    rows = ((*case, *(f"{it:.3f}" for it in its)) for case, its in found.items())
    harness.table("Memory, as a ratio to PyTorch's own", header, rows)
    worst = [max(abs(it - 1) for it in column) for column in zip(*found.values(), strict=True)]
    large = harness.capped("-c", _LLAMA_70B)
    _, cost, memory, peak = map(float, (large.output or b"").split())
    print(f"Llama 70B: {peak / 1e9:.0f} GB; cost takes {cost:.1f} s, and memory {memory:.1f} s\n")
    return [
        harness.target("100 × error of the peak", 100 * max(worst[0], worst[2]), at_most=10),
        harness.target("100 × error of saved bytes", 100 * max(worst[1], worst[3]), at_most=5),
        harness.target("100 × error of a forecast", 100 * worst[4], at_most=15),
        harness.target("Llama 70B, MB of the process", large.megabytes, at_most=1000),
        harness.target("Llama 70B, memory / cost", memory / cost, at_most=4 / 3),
    ]

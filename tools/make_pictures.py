"""Redraw the pictures in the docs."""

import tempfile
from pathlib import Path

import opscope
from benchmarks.verify_pretrained import pretrained
from tests.helpers.decoders import export_with_cache

REPO = Path(__file__).parent.parent
DUMPS = REPO / "examples/dumps"
PICTURES = REPO / "docs/pictures"
LIVE = {
    "whisper": "openai/whisper-tiny",
    "resnet": "microsoft/resnet-50",
    "wav2vec2": "facebook/wav2vec2-base-960h",
}


def screenshot(page: Path, picture: Path) -> None:
    from playwright.sync_api import sync_playwright

    from tests.helpers.browser import chromium_path
    from tests.viewer.driver import SETTLED

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(playwright))
        tab = browser.new_page(viewport={"width": 1200, "height": 760})
        tab.goto(page.as_uri())
        tab.wait_for_selector(".surface g.op")
        tab.fill("#query", "op:Softmax")
        for key in ("Enter", "u", "f"):
            tab.keyboard.press(key)
        tab.wait_for_selector("g.op[data-dimmed]")
        tab.evaluate(SETTLED)
        tab.screenshot(path=picture)


def minilm() -> None:
    from huggingface_hub import hf_hub_download

    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    opscope.draw(model, PICTURES / "gallery-minilm.svg", fit="slide")
    sizes = {"batch_size": 1, "sequence_length": 128}
    print(opscope.cost(model, PICTURES / "cost.svg", run=True, dims=sizes))


def smollm2() -> None:
    import torch
    from transformers import AutoModelForCausalLM

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    decoder = AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    )
    with tempfile.TemporaryDirectory() as folder:
        model = opscope.load(export_with_cache(decoder, Path(folder, "smollm2.onnx"), "legacy"))
    opscope.draw(model, PICTURES / "gallery-smollm2.svg", fit="slide")
    for theme in ("light", "dark"):
        opscope.draw(model, PICTURES / f"smollm2-{theme}.svg", fit="1800x1200", theme=theme)


def tensor_parallel() -> None:
    import torch
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import parallel
    from torch.testing._internal.distributed.fake_pg import FakeStore
    from transformers import AutoModel

    torch.distributed.init_process_group("fake", rank=0, world_size=3, store=FakeStore())
    mesh = init_device_mesh("cpu", (3,), mesh_dim_names=("tp",))
    net = AutoModel.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32)
    plan = {
        **dict.fromkeys(("self_attn.[qkv]_proj", "mlp.[gu]*_proj"), parallel.ColwiseParallel()),
        **dict.fromkeys(("self_attn.o_proj", "mlp.down_proj"), parallel.RowwiseParallel()),
    }
    for layer in net.layers:
        parallel.parallelize_module(layer, mesh, plan, src_data_rank=None)
    tokens = {"input_ids": torch.arange(256).view(2, 128), "use_cache": False}
    opscope.draw(net, PICTURES / "tensor-parallel.svg", kwargs=tokens, fit="1300x1100")
    print(opscope.comms(net, kwargs=tokens))
    torch.distributed.destroy_process_group()


def memory() -> None:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", use_cache=False)
    with torch.device("meta"):
        net = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
        ids = torch.zeros(8, 1024, dtype=torch.long)
    optimizer = torch.optim.AdamW(net.parameters(), foreach=True)

    def step(ids: torch.Tensor) -> None:
        net(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    model = opscope.load(step, args=ids)
    print(opscope.memory(model, PICTURES / "memory.svg", title="A training step of SmolLM2"))
    print(opscope.memory(model, checkpoint="model/layers.*", budget="16GiB"))


if __name__ == "__main__":
    minilm()
    memory()
    tensor_parallel()
    smollm2()
    for stem, name in LIVE.items():
        module, inputs = pretrained(name)
        kwargs = {key: tensor[:1] for key, tensor in inputs.items()}
        opscope.draw(module.net, PICTURES / f"gallery-{stem}.svg", kwargs=kwargs, fit="slide")
    step = REPO / "examples/gallery/training_step.json.gz"
    opscope.draw(step, PICTURES / "gallery-training_step.svg", fit="slide")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "bert.html"
        opscope.draw(REPO / "examples/bert.onnx.gz", page)
        screenshot(page, PICTURES / "viewer.png")
    onnx = REPO / "tests/data/onnx"
    opscope.diff(onnx / "legacy_cnn.onnx", onnx / "qdq_cnn.onnx", PICTURES / "diff.svg")
    styles = {
        "model": {"source": DUMPS / "paddle.pdmodel", "around": "id:0"},
        "dag": {"source": DUMPS / "torchfuzz.dot"},
        "ir": {"source": DUMPS / "mindspore.ir"},
        "bipartite": {"source": DUMPS / "paddle.pdmodel", "around": "id:0", "radius": 2},
        "tensors": {"source": DUMPS / "armnn.dot"},
    }
    for style, options in styles.items():
        opscope.draw(output=PICTURES / f"style-{style}.svg", style=style, **options)

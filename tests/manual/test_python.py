"""Every Python example in the manual, run beside the files that it names."""

import pytest

import opscope
from opscope.scene.styles import tensors
from tests.helpers.manual import code_at, examples, run_python
from tests.helpers.support import REPO, need
from tests.manual.stand_ins import lay_out

# These sections of frameworks.md need a framework's objects, so the tests of that one run them.
RUN_ELSEWHERE = {
    "TensorFlow and Keras": "frameworks/test_converters.py",
    "OpenVINO and TensorRT": "frameworks/test_converters.py",
    "JAX and XLA": "frameworks/test_jax.py",
    "Paddle": "frameworks/test_paddle.py",
    "MindSpore": "frameworks/test_mindspore.py",
    "torchfuzz": "readers/formats/test_arm_and_torchfuzz.py",
}

# These have a test of their own below, which gives them more or looks at their results.
README = "README.md#opscope"
PASSES = "python.md#Passes"
DIFF = "diff.md#In tests"
COST = "cost.md#In Python"
REPAIR = "repair.md#Requirements"
DISTRIBUTED = "frameworks.md#Distributed models"

_CODE = {place: code_at(place, "py", "python") for place, _ in examples("py", "python")}
_OTHERS = sorted(
    _CODE.keys()
    - {README, PASSES, DIFF, COST, REPAIR, DISTRIBUTED}
    - {f"frameworks.md#{section}" for section in RUN_ELSEWHERE}
)
_WITH_TORCH = [place for place in _OTHERS if "import torch" in _CODE[place]]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the Python under a heading, and returns its variables."""
    monkeypatch.setattr(tensors, "_LINES", {})  # an example registers one

    def example(place, **names):
        lay_out(_CODE[place], tmp_path)
        return run_python(place, tmp_path, **names)

    return example


@pytest.mark.parametrize("place", [place for place in _OTHERS if place not in _WITH_TORCH])
def test_the_example_works(run, place):
    run(place)


@pytest.mark.parametrize("place", _WITH_TORCH)
def test_the_example_that_uses_torch_works(run, place):
    need("torch")
    run(place)


def test_the_readme_draws_the_layers_once(run, tmp_path):
    run(README)
    assert "×12" in (tmp_path / "bert.svg").read_text()


def test_passes_finds_the_changed_step(run):
    result = run(PASSES)["result"]
    assert [step.changed for step in result.steps] == [False, True]
    assert "LogSoftmax" in result.text()


def test_diff_finds_the_rewrite(run, tmp_path):
    (rewrite,) = run(DIFF)["result"].rewrites
    assert [node.op for node in rewrite.removed] == ["Softmax"]
    assert not opscope.diff(tmp_path / "bert.onnx", tmp_path / "again.onnx").same


def test_cost_finds_the_slowest_op(run):
    need("onnxruntime")
    assert run(COST)["slowest"]["time_us"] > 0


def test_a_rank_draws_its_collectives(run, torch, tmp_path):
    # The fake backend stands in for the other rank.
    store = need("torch.testing._internal.distributed.fake_pg").FakeStore()
    dist, fully_shard = torch.distributed, need("torch.distributed.fsdp").fully_shard
    dist.init_process_group("fake", store=store, rank=0, world_size=2)
    try:
        net, x = torch.nn.Linear(8, 8), torch.ones(2, 8)
        run(DISTRIBUTED, net=net, x=x, dist=dist, fully_shard=fully_shard)
    finally:
        dist.destroy_process_group()
    assert "reduce_scatter" in (tmp_path / "rank0.svg").read_text()


@pytest.mark.parametrize(("section", "file"), RUN_ELSEWHERE.items())
def test_an_example_that_is_not_run_here_exists_and_is_run_elsewhere(section, file):
    assert f"frameworks.md#{section}" in _CODE
    assert f'run_docs_example("{section}"' in (REPO / "tests" / file).read_text()


def test_the_repair_reports_the_users_metric(run):
    need("onnxruntime")
    assert run(REPAIR)["result"].after["gap"] < 0.5

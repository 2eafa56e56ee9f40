import json

import onnx
import pytest

import opscope
from tests.running.models import blamed, parsed

pytestmark = pytest.mark.usefixtures("runtime")


def dumped(folder, *factors, last=None):
    """Write steps that differ in nothing that a diff reads: only in a large weight."""
    folder.mkdir()
    for number, factor in enumerate(factors):
        model = parsed("a = MatMul(x, w) y = Tanh(a)", w=[[factor / 8] * 80] * 8)
        onnx.save(model, folder / f"{number:02}_pass{number}.onnx")
    if last:
        onnx.save(last, folder / f"{len(factors):02}_last.onnx")
    return folder


@pytest.mark.parametrize("wrong", range(1, 6))
def test_the_first_wrong_pass_is_found_with_its_rewrite(tmp_path, wrong):
    factors = [1.0] * wrong + [1.5 + it for it in range(6 - wrong)]
    result = opscope.passes(dumped(tmp_path / "dumps", *factors), verify=True)
    assert (result.wrong_step.number, blamed(result.verification)) == (wrong, [["a"]])


def test_a_later_loss_of_precision_hides_no_earlier_fault(tmp_path):
    body = "a = MatMul(x, w) h = Cast<to = 10>(a) g = Tanh(h) y = Cast<to = 1>(g)"
    for name, factor, wrong in ("honest", 1.0, None), ("faulty", 1.002, 1):
        last = parsed(body, w=[[factor / 8] * 80] * 8)
        step = opscope.passes(
            dumped(tmp_path / name, 1.0, factor, last=last), verify=True
        ).wrong_step
        assert (step and step.number) == wrong


def test_the_command(cli, tmp_path):
    status, out, _ = cli("passes", dumped(tmp_path / "bad", 1.0, 1.0, 2.0), "--verify", "--json")
    found = json.loads(out)["verify"]
    assert (status, found["agree"], found["step"], found["against"]) == (1, False, 2, 1)
    assert cli("passes", "bad", "--verify", "--rtol", "9").status == 0
    status, out, _ = cli("passes", dumped(tmp_path / "good", 1.0, 1.0), "--verify")
    assert (status, "the numbers are kept from step 0" in out) == (0, True)
    assert "give --verify" in cli("passes", "good", "--rtol", "1").err


@pytest.mark.parametrize("training", [False, True])
def test_a_pass_of_torch_compile(torch, tmp_path, monkeypatch, training):
    from torch._inductor import config, graph

    def swap_tanh(graph):
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.tanh.default):
            node.target = torch.ops.aten.sigmoid.default

    def stop(*_):
        raise RuntimeError("the passes are over, and generating code takes seconds")

    monkeypatch.setattr(graph.GraphLowering, "run", stop)
    net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    with (
        opscope.record(tmp_path) as run,
        config.patch(post_grad_custom_post_pass=swap_tanh),
        torch.set_grad_enabled(training),
        pytest.raises(Exception, match="the passes are over"),
    ):
        torch.compile(net)(torch.randn(4, 8))
    result = opscope.passes(run, verify=True)
    assert result.wrong_step.name == "post_grad.swap_tanh"
    assert "aten.tanh.default → aten.sigmoid.default" in str(result)
    assert "does not run" not in str(result)
    with pytest.raises(opscope.OpscopeError, match="give the recorder itself"):
        opscope.passes(run.folder, verify=True)


@pytest.mark.filterwarnings("ignore")
def test_a_pass_on_the_backward_graph_is_blamed_and_kernels_are_not_vouched_for(torch, tmp_path):
    from torch._inductor import config

    def spoil(graph):  # only the gradient of tanh subtracts
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sub.Tensor):
            node.target = torch.ops.aten.add.Tensor

    net = torch.nn.Sequential(torch.nn.Linear(8, 8, bias=False), torch.nn.Tanh())
    with config.patch(post_grad_custom_post_pass=spoil), opscope.record(tmp_path) as run:
        torch.compile(net)(torch.randn(4, 8)).sum().backward()
    result = opscope.passes(run, verify=True)
    assert result.wrong_step.name == "post_grad.spoil"
    forward = str(opscope.passes(run, graph=result.graphs[1], verify=True))
    assert "not judged: 'kernels', as generated kernels" in forward

"""Bugs planted in Inductor's lowerings and in backward functions, and honest programs."""

import copy
import runpy
from unittest.mock import patch

import numpy as np
import pytest

import opscope


@pytest.fixture
def x(torch):
    return torch.randn(2, 6, 16, generator=torch.Generator().manual_seed(1))


@pytest.fixture
def net(torch):
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = torch.nn.LayerNorm(16)
            self.q, self.k, self.out = (torch.nn.Linear(16, 16) for _ in range(3))
            self.act = torch.sin

        def forward(self, x):
            h = self.norm(x)
            scores = (self.q(h) @ self.k(h).transpose(1, 2) / 4).softmax(-1)
            h = torch.tanh(scores @ h) + x.cumsum(1)
            h = self.act(self.out(h)) * h.abs()
            return torch.maximum(h, x).flip(1)

    torch.manual_seed(0)
    return Block()


@pytest.fixture
def inductor(torch):
    """Its caches know nothing of a changed lowering."""
    from torch._inductor import config, lowering

    torch.compiler.reset()
    with (
        config.patch(fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield lowering.lowerings
    torch.compiler.reset()


def lowering_bugs(torch, right):
    aten, rev = torch.ops.aten, torch.ops.prims.rev.default
    return {
        "tanh": (aten.tanh.default, right[aten.sigmoid.default]),
        "cumsum": (aten.cumsum.default, lambda x, *_, **__: right[aten.clone.default](x)),
        "maximum": (aten.maximum.default, right[aten.minimum.default]),
        "flip": (rev, lambda x, dims: right[rev](x, [2])),
        "layer_norm": (aten.rsqrt.default, right[aten.reciprocal.default]),
    }


@pytest.mark.parametrize("op", ["tanh", "cumsum", "maximum", "flip", "layer_norm"])
def test_a_wrong_lowering_is_narrowed_to_its_op(torch, inductor, net, x, op, tmp_path):
    with patch.dict(inductor, [lowering_bugs(torch, dict(inductor))[op]]):
        result = opscope.verify(net, torch.compile(net), tmp_path, args=(x,))
        (culprit,) = result.culprits
        assert [it.op for it in culprit.new] == [f"aten.{op}.default"]
        assert __file__ in culprit.new[0].source
        with pytest.raises(AssertionError, match="not close"):
            runpy.run_path(f"{tmp_path}/culprit_1/new.py", run_name="__main__")
    runpy.run_path(f"{tmp_path}/culprit_1/new.py", run_name="__main__")


def test_a_wrong_kernel_of_the_backward_pass_names_its_forward_op(torch, inductor, net, x):
    aten = torch.ops.aten
    with patch.dict(inductor, {aten.cos.default: inductor[aten.sin.default]}):
        result = opscope.verify(net, torch.compile(net), args=(x,), backward=True)
    assert [[it.op for it in culprit.new] for culprit in result.culprits] == [["aten.cos.default"]]
    assert "in the backward of 'Sin'" in str(result)


def test_an_op_that_does_not_compile_is_named(torch, inductor, net, x):
    with patch.dict(inductor, {torch.ops.aten.tanh.default: lambda x: 1 / 0}):
        result = opscope.verify(net, torch.compile(net), args=(x,))
    assert str(result).startswith("NEW does not run")
    assert [[it.op for it in culprit.new] for culprit in result.culprits] == [["aten.tanh.default"]]


def test_honest_gradients_agree_though_the_bias_of_the_keys_has_only_noise(torch, inductor, net, x):
    result = opscope.verify(net, torch.compile(net), args=(x.requires_grad_(),), backward=True)
    assert result.agree
    assert {"x.grad", "k.bias.grad", "norm.weight.grad"} < {it.name for it in result.outputs}
    assert all(it.grad is None for it in (x, *net.parameters()))


WRONG_GRADIENTS = {
    "a sign": lambda x, gradient: -gradient * x.cos(),
    "a function": lambda x, gradient: gradient * x.sin(),
    "no chain": lambda x, gradient: x.cos(),
    "one percent": lambda x, gradient: gradient * x.cos() * 1.01,
    "one token": lambda x, gradient: gradient[:, :1] * x.cos(),
}


@pytest.mark.parametrize("bug", WRONG_GRADIENTS)
def test_a_wrong_backward_function_is_named(torch, net, x, bug, tmp_path):
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(context, gradient):
            return WRONG_GRADIENTS[bug](*context.saved_tensors, gradient)

    other = copy.deepcopy(net)
    other.act = Sine.apply
    assert opscope.verify(net, other, args=(x,)).agree
    result = opscope.verify(net, other, tmp_path, args=(x,), backward=True)
    (culprit,) = result.culprits
    assert "in the backward of 'Sine'" in str(result)
    assert len(culprit.new) <= 3
    assert all(__file__ in it.source for it in culprit.new)
    script = runpy.run_path(tmp_path / "culprit_1/new.py")
    (right,) = np.load(tmp_path / "culprit_1/old.outputs.npz").values()
    (made,) = script["program"](*script["args"])
    assert made.shape != right.shape or not np.allclose(made, right, rtol=1e-3)


def test_nan_in_a_gradient_names_the_forward_op_and_its_line(torch):
    def length(x):
        return x.pow(2).sum(-1).sqrt()

    x = torch.zeros(2, 3, requires_grad=True)
    assert opscope.verify(length, args=(x,)).agree
    result = opscope.verify(length, args=(x,), backward=True)
    (op,) = result.culprits[0].new
    assert op.instance == "the backward of Sqrt"
    assert op.source == f"{__file__}:{length.__code__.co_firstlineno + 1}"


def test_a_softmax_does_not_hide_a_gradient(torch, x):
    old, new = (lambda x: x.softmax(-1)), (lambda y: (y + (y - y.detach())).softmax(-1))
    result = opscope.verify(old, new, args=(x.requires_grad_(),), backward=True)
    assert [it.agrees for it in result.outputs] == [True, False]


def test_aot_eager_is_recorded_with_both_halves(torch, net, x, tmp_path):
    with opscope.record(tmp_path) as run:
        torch.compile(net, backend="aot_eager")(x).sum().backward()
    for graph in "graph_0", "graph_0_backward":
        steps = opscope.passes(run, graph=graph).steps
        assert [it.name for it in steps] == ["dynamo", "aot_autograd"]
    assert any("softmax_backward" in it.op for it in steps[-1].model.nodes.values())


@pytest.mark.parametrize("backward", [False, True])
def test_a_dropout_does_not_hide_a_wrong_kernel(torch, inductor, x, backward):
    net = torch.nn.Sequential(torch.nn.Linear(16, 4), torch.nn.Dropout(0.1), torch.nn.Tanh())
    wrong = {torch.ops.aten.tanh.default: inductor[torch.ops.aten.sigmoid.default]}
    with patch.dict(inductor, wrong):
        result = opscope.verify(net, torch.compile(net), args=(x,), backward=backward)
    assert [it.op for it in result.culprits[0].new] == ["aten.tanh.default"]


def test_a_program_that_dynamo_gave_up_on_is_not_said_to_agree(torch, inductor, net, x):
    with torch._dynamo.config.patch(suppress_errors=True):
        result = opscope.verify(net, torch.compile(net, backend=lambda *_: 1 / 0), args=(x,))
    assert not result.agree
    assert "Dynamo ran none" in str(result)


def test_a_slice_gets_an_option_that_no_script_can_hold(torch, inductor, x):
    def spoil(graph):
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.cos.default):
            node.target = torch.ops.aten.sin.default

    def program(x):
        return x.exp().cos()

    compiled = torch.compile(program, options={"post_grad_custom_post_pass": spoil})
    (culprit,) = opscope.verify(program, compiled, args=(x,)).culprits
    assert [it.op for it in culprit.new] == ["aten.cos.default"]


@pytest.mark.parametrize("draws_again", [True, False])
def test_a_checkpoint_must_draw_its_dropout_again(torch, x, draws_again):
    from torch.utils.checkpoint import checkpoint

    def block(x):
        return torch.dropout(x.sin(), 0.5, True).cos()

    def saving(x):
        return checkpoint(block, x, use_reentrant=False, preserve_rng_state=draws_again)

    result = opscope.verify(block, saving, args=(x.requires_grad_(),), backward=True)
    assert result.agree is draws_again


def test_a_bias_that_is_small_beside_its_weight_is_compared(torch, x):
    old, new = torch.nn.Linear(16, 4), torch.nn.Linear(16, 4)
    new.load_state_dict(old.state_dict())
    new.bias.register_hook(torch.neg)
    assert not opscope.verify(old, new, args=(1e6 * x,), backward=True).agree


def test_a_complex_output_gets_a_complex_gradient(torch, x):
    def new(x):
        if (made := torch.fft.fft(x)).requires_grad:
            made.register_hook(lambda it: it.conj().resolve_conj())
        return made

    assert not opscope.verify(torch.fft.fft, new, args=(x.requires_grad_(),), backward=True).agree


def test_a_script_holds_a_complex_number_and_a_value_named_as_a_builtin(torch, x, tmp_path):
    def program(x):
        return (x[..., 1:3].t().t() * 1j).exp()

    opscope.extract(program, tmp_path / "part.py", from_="op:mul", args=(x[0],))
    script = runpy.run_path(tmp_path / "part.py")
    assert torch.equal(script["program"](*script["args"])[0], program(x[0]))

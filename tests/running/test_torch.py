import copy
import inspect
import json
import runpy
import subprocess
import sys

import numpy as np
import pytest

import opscope
from tests.helpers.support import need


@pytest.fixture
def net(torch):
    class Block(torch.nn.Module):
        def __init__(self, exports_badly=False):
            super().__init__()
            self.norm, self.linear = torch.nn.BatchNorm1d(5), torch.nn.Linear(16, 16)
            self.drop, self.exports_badly = torch.nn.Dropout(), exports_badly

        def forward(self, x):
            y = self.drop(self.linear(self.norm(x)))
            is_wrong = self.exports_badly and torch.onnx.is_in_onnx_export()
            y = y.relu() if is_wrong else torch.nn.functional.gelu(y)
            y[:, 0] *= 2
            y += x
            return y

    torch.manual_seed(0)
    return torch.nn.Sequential(Block(), Block(exports_badly=True), Block()).eval()


@pytest.fixture
def x(torch):
    return torch.randn(2, 5, 16, generator=torch.Generator().manual_seed(0))


def result_of(script):
    names = runpy.run_path(str(script))
    return names["program"](*names["args"])[-1].detach()


def places(result):
    return [(it["module"], it["source"]) for it in json.loads(result.text("json"))["culprits"]]


def test_an_export_parts_from_eager_at_a_module_and_a_line(torch, net, x, tmp_path):
    need("onnxruntime")
    need("onnxscript")
    exported = torch.onnx.export(net, (x,), tmp_path / "net.onnx", verbose=False)
    lines, start = inspect.getsourcelines(net[0].forward)
    line = start + next(at for at, text in enumerate(lines) if "gelu" in text)
    result = opscope.verify(net, tmp_path / "net.onnx", tmp_path / "bug", args=(x,))
    ((module, source),) = places(result)
    assert (module, source.endswith(f"test_torch.py:{line}")) == ("1", True)
    expected = np.load(tmp_path / "bug/culprit_1/old.outputs.npz")[result.culprits[0].value]
    np.testing.assert_allclose(result_of(tmp_path / "bug/culprit_1/old.py"), expected, atol=1e-6)
    (swapped,) = opscope.verify(exported, net, args=(x,)).culprits
    assert [op.op for op in swapped.old + swapped.new] == ["Relu", "aten.gelu.default"]


def test_two_live_programs(torch, net, x):
    other = copy.deepcopy(net)
    other[0].norm.eps = 0.1
    other[2].linear.bias.data += 1
    assert [it for it, _ in places(opscope.verify(net, other, args=(x,)))] == ["0/norm", "2/linear"]
    assert opscope.verify(net, torch.export.export(net, (x,)).run_decompositions(), args=x).agree


def test_a_run_leaves_the_module_its_inputs_and_the_seed_alone(torch, net, x):
    before, state = copy.deepcopy(net.train().state_dict()), torch.get_rng_state()
    given = x.clone()
    result = opscope.verify(
        lambda it: net(it.mul_(1.5)), lambda it: net(it.copy_(it * 1.5)), args=(given,)
    )
    assert result.agree
    assert "not judged" not in str(result)  # both sides drew the same numbers
    net.load_state_dict(before)
    assert opscope.verify(net, net, args=(given,)).agree
    assert all(map(torch.equal, before.values(), net.state_dict().values()))
    assert torch.equal(given, x)
    assert torch.equal(state, torch.get_rng_state())


def test_a_wrong_fx_pass(torch, x):
    old = torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(16, 4)))
    new = copy.deepcopy(old)
    _, relu, *_ = new.graph.nodes
    relu.op, relu.target = "call_function", torch.tanh
    new.recompile()
    (culprit,) = opscope.verify(old, new, args=(x,)).culprits
    assert [op.op for op in culprit.new] == ["aten.tanh.default"]


def test_compiled_code_is_not_mistaken_for_its_source(torch, net, x):
    def backend(graph, _):
        return lambda *args: [it * 1.1 for it in graph(*args)]

    result = opscope.verify(net, torch.compile(net, backend=backend), args=(x,))
    assert not result.agree
    assert "compiled by backend" in str(result)
    assert {len(it.new) for it in result.culprits} == {1}
    swapped = opscope.verify(torch.compile(net, backend=backend), net, args=(x,))
    assert not swapped.agree
    assert "cannot be run op by op" in str(swapped)


def test_nan_in_a_function(torch, x):
    def function(x):
        return x.masked_fill(x > 2, -torch.inf).softmax(-1) + x.log().exp()

    (culprit,) = opscope.verify(function, args=(x,)).culprits
    assert culprit.new[0].op == "aten.log.default"


def test_a_live_slice_is_a_script(net, x, tmp_path):
    script, _ = opscope.extract(net, tmp_path / "part.py", scope="1", args=(x,))
    result = result_of(script)
    np.testing.assert_allclose(result, net[:2](x).detach(), atol=1e-6)


def test_a_program_needs_args_that_fit(net, x):
    with pytest.raises(opscope.OpscopeError, match="needs example inputs"):
        opscope.verify(net, net)
    with pytest.raises(opscope.OpscopeError, match="Sequential does not run on these args"):
        opscope.verify(net, net, args=(x[..., :3],))


def test_a_module_in_half_precision_gets_its_args_in_that(net, x):
    result = opscope.verify(net, copy.deepcopy(net).half(), args=(x,))
    assert str(result).startswith("the numbers agree within float16 rounding")


class Cache:
    def __init__(self, keys):
        self.keys = keys


def test_a_cache_is_left_alone_and_what_is_written_to_it_is_a_result(torch, x):
    def step(x, cache, sign=1):
        cache.keys = torch.cat([cache.keys, sign * x])
        return x * 2

    cache = Cache(x.clone())
    assert opscope.verify(step, step, args=(x, cache)).agree
    result = opscope.verify(step, lambda x, cache: step(x, cache, -1), args=(x, cache))
    assert [it.name for it in result.outputs if not it.agrees] == ["argument 1.keys"]
    assert torch.equal(cache.keys, x)


def test_dicts_pair_by_key(x):
    def old(x):
        return {"mean": x.sin(), "std": x.exp()}

    assert opscope.verify(old, lambda x: {"std": x.exp(), "mean": x.sin()}, args=(x,)).agree
    assert not opscope.verify(old, lambda x: {"std": x.sin(), "mean": x.exp()}, args=(x,)).agree


def test_a_fault_in_a_branch_of_cond(torch, x):
    def program(function):
        return lambda x: torch.cond(x.abs().sum() > 0, function, torch.cos, (x,))

    (culprit,) = opscope.verify(program(torch.sin), program(torch.tanh), args=(x,)).culprits
    assert culprit.why == "aten.sin.default became aten.tanh.default"


def test_a_fault_behind_writes_through_views(torch, x):
    def program(factor):
        def filled(x):
            out = torch.zeros_like(x)
            first = out[0]
            for at in range(x.shape[1]):
                out[:, at] = x[:, at] * (factor if at == 2 else 1.5)
            return first.exp()

        return filled

    (culprit,) = opscope.verify(program(1.5), program(2.5), args=(x,)).culprits
    assert culprit.why == "other went from 1.5 to 2.5"


def test_a_program_that_fails_where_the_old_one_runs_differs(x):
    result = opscope.verify(lambda x: x.flatten(1), lambda x: x.view(1, 80), args=(x,))
    assert (result.agree, str(result).splitlines()[0]) == (False, "NEW does not run, and OLD does")


def test_a_script_keeps_strides(torch, tmp_path):
    x = torch.arange(6.0).view(2, 3).t()
    script, _ = opscope.extract(
        lambda x: x.t().view(-1), tmp_path / "part.py", from_="op:/./", args=(x,)
    )
    result = result_of(script)
    assert result.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.filterwarnings("ignore")
def test_an_export_is_tried_at_other_sizes_than_it_was_traced_at(torch, tmp_path):
    need("onnxruntime")

    class Causal(torch.nn.Module):
        def forward(self, x):
            attend, q = torch.nn.functional.scaled_dot_product_attention, x[:, None]
            return attend(q, q, q, is_causal=bool(x.shape[1] > 1))

    args, path = (torch.linspace(-1, 1, 8).view(1, 1, 8),), tmp_path / "m.onnx"
    axes = {"x": {1: "tokens"}}
    torch.onnx.export(Causal(), args, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    result = opscope.verify(Causal(), path, args=args)
    assert not result.agree
    assert "tokens=1: agrees" in str(result)


def test_ops_after_a_random_one_and_its_own_settings_are_judged(torch, x):
    dropout, attend = torch.nn.functional.dropout, torch.nn.functional.scaled_dot_product_attention
    negated = opscope.verify(lambda x: dropout(x, 0.1), lambda x: -dropout(x, 0.1), args=(x,))
    assert [it.why for it in negated.culprits] == ["aten.neg.default is extra"]
    old, new = (lambda q, p=p: attend(q, q, q, dropout_p=p) for p in (0.1, 0.5))
    result = opscope.verify(old, new, args=(torch.randn(2, 2, 16, 8),))
    assert [it.why for it in result.culprits] == ["dropout_p went from 0.1 to 0.5"]


def test_a_branch_of_cond_that_is_not_taken_is_compared_and_still_compiles_after():
    need("torch")
    script = """if True:
        import torch, opscope
        def scaling(k):
            return lambda x: torch.cond(x.sum() > 1e3, lambda x: x * k, lambda x: x + 1, (x,))
        x = torch.ones(4)
        print(*(opscope.verify(scaling(2), scaling(k), args=(x,)).agree for k in (2, 3)))
        print(scaling(2)(x).tolist())"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "True False\n[2.0, 2.0, 2.0, 2.0]\n"


def test_arrays_and_sparse_tensors_are_compared_as_numbers(x):
    def agrees(new):
        return opscope.verify(lambda x: (x / 3).numpy(), new, args=(x,)).agree

    assert agrees(lambda x: (x * (1 / 3)).to_sparse().to_dense().numpy())
    assert not agrees(lambda x: (x / 4).numpy())


def test_a_lazy_module_and_a_generator_stay_as_they_were(torch, x):
    lazy, generator = torch.nn.LazyLinear(4), torch.Generator().manual_seed(1)
    state = generator.get_state()

    def noisy(x):
        return x + torch.randn(x.shape, generator=generator)

    assert opscope.verify(lazy, lazy, args=(x,)).agree and lazy.has_uninitialized_params()
    assert opscope.verify(noisy, noisy, args=(x,)).agree and generator.get_state().equal(state)


@pytest.mark.filterwarnings("ignore")
def test_the_sides_of_a_small_image_are_varied(torch, tmp_path):
    need("onnxruntime")

    class Mean(torch.nn.Module):
        def forward(self, x):
            return x.sum((2, 3)) / int(x.shape[3])

    path, args, axes = tmp_path / "m.onnx", (torch.rand(2, 3, 32, 32),), {"x": {2: "h", 3: "w"}}
    torch.onnx.export(Mean(), args, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    assert not opscope.verify(Mean(), path, args=args).agree


def test_a_check_that_leads_to_no_output_is_no_changed_bound(torch, x):
    def checking(x):
        return x + 1 if (x.sum() == 1234).item() else x * 2

    assert opscope.verify(checking, lambda x: x * 2, args=(x,)).agree

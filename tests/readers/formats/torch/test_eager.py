"""PyTorch code as people write it: traced by running it, with and without its backward pass."""

import random
import subprocess
import sys
from dataclasses import dataclass

import pytest

import opscope
from benchmarks import tracing as benchmark
from benchmarks.tracing import dependencies
from opscope.analysis.summary import summarize
from tests.helpers.support import Svg, need, op, sources, value


@pytest.fixture(scope="module")
def models(torch):
    need("transformers")
    from benchmarks import torch_models

    return torch_models


@pytest.fixture
def net(torch):
    nn = torch.nn
    return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))


def names(model, ids):
    return [model.values[id].name for id in ids]


def says_one_run(model):
    return any(text.startswith("one run") for text in Svg(model).texts)


@pytest.mark.parametrize("name", ["GPT2LMHeadModel", "T5ForConditionalGeneration", "BertModel"])
def test_stock_transformers_draw_with_one_call(models, name):
    found = benchmark.check(*models.architecture(name))
    assert found["repeats"] and found["parameters"] and found["replays"]
    assert (found["by"], found["agree"]) == (
        ("export", True) if name == "BertModel" else ("one run", None)
    )


def test_export_names_the_cure_for_a_cache(models):
    gpt2, inputs = models.architecture("GPT2LMHeadModel")
    with pytest.raises(opscope.OpscopeError, match="pass use_cache=False"):
        opscope.load(gpt2, kwargs=inputs, trace="export")


def test_modules_that_export_refuses_draw_quietly(models, capfd):
    for name in models.REFUSED:
        found = benchmark.check(*models.refused(name))
        assert (found["by"], found["parameters"], found["replays"]) == ("one run", True, True), name
    assert capfd.readouterr() == ("", "")


def test_a_branch_shows_its_condition_and_the_side_that_ran(torch, models):
    branch, _ = models.refused("Branch")
    for sign, layer in (1, "layers.0"), (-1, "layers.1"):
        model = opscope.load(branch, args=sign * torch.ones(2, 8))
        linear = op(model, "aten.linear.default")
        assert sources(model, linear) == ["x", f"{layer}.weight", f"{layer}.bias"]
        assert model.scope_path(linear.scope) == layer
        assert linear.source.startswith(f"{models.__file__}:")
        assert model.values[linear.results[0]].type.shape == (2, 8)
        assert "gt" in Svg(model).texts and says_one_run(model)
    assert "branches that did not run" in opscope.diff(branch, model, args=-torch.ones(2, 8)).text()


def test_functions_and_generate(torch, models, net):
    plain = opscope.load(lambda a, b: (a @ b).relu(), args=(torch.ones(2, 2), torch.ones(2, 2)))
    assert dependencies(plain) == [{"a", "b"}] and not says_one_run(plain)
    closure = opscope.load(lambda x: net(x).sum(), args=torch.ones(2, 4))
    assert value(closure, "3.weight").kind == "weight"
    hidden = {"net": net}
    assert opscope.diff(closure, lambda x: hidden["net"](x).sum(), args=torch.ones(2, 4)).same

    gpt2, inputs = models.architecture("GPT2LMHeadModel")
    model = opscope.load(gpt2.generate, kwargs=inputs | {"max_new_tokens": 2})
    assert [model.scope_path(node.scope) for node in model.nodes.values()].count("lm_head") == 2
    assert summarize(model)["parameters"] == gpt2.num_parameters()


@pytest.mark.parametrize("trace", ["export", "eager"])
def test_one_tensor_in_two_places_is_two_inputs(models, trace):
    t5, inputs = models.architecture("T5ForConditionalGeneration")
    assert inputs["input_ids"] is inputs["decoder_input_ids"]
    model = opscope.load(t5, kwargs=inputs | {"use_cache": False}, trace=trace)
    logits, encoded = dependencies(model)
    assert encoded & inputs.keys() == {"input_ids"}
    assert logits >= inputs.keys()


def test_random_programs_with_writes_through_views_agree_with_export(torch):
    steps = [
        lambda a, b: a + b,
        lambda a, b: a.t(),
        lambda a, b: a.clone(),
        lambda a, b: a.mul_(b.clone()),
        lambda a, b: a[0].copy_(b[1].clone()).expand(2, 2).clone(),
        lambda a, b: torch.add(b, 1, out=a.clone()),
    ]
    for seed in range(12):
        chance = random.Random(seed)
        plan = [(chance.choice(steps), *chance.choices(range(3 + n), k=2)) for n in range(6)]

        def program(x, y, z, plan=plan):
            made = [x.sin(), y.sin(), z.sin()]
            for step, a, b in plan:
                made.append(step(made[a], made[b]))
            return [it.cos() for it in made]

        args = [torch.rand(2, 2) for _ in range(3)]
        eager, exported = (opscope.load(program, args=args, trace=it) for it in ("eager", "export"))
        assert dependencies(eager) == dependencies(exported), seed
        for index, name in enumerate("xyz"):
            others = program(*(it + (at == index) for at, it in enumerate(args)))
            for was, now, needs in zip(program(*args), others, dependencies(eager), strict=True):
                assert torch.equal(was, now) or name in needs


def test_any_nesting_of_inputs_and_outputs(torch):
    @dataclass(slots=True)
    class Batch:
        items: dict
        note: str = "text"

    def program(batch, *, scale):
        return {"sum": Batch({"k": batch.items["a"][0] + batch.items["a"][1] * scale}), "n": None}

    batch = Batch({"a": [torch.ones(2), torch.ones(2)]})
    model = opscope.load(program, args=(batch,), kwargs={"scale": torch.ones(())})
    assert names(model, model.main.inputs) == ["batch.items.a.0", "batch.items.a.1", "scale"]
    assert names(model, model.main.outputs) == ["sum.items.k", "sum.note"]


@pytest.mark.parametrize("options", [{}, {"trace": "eager"}, {"backward": True}])
@pytest.mark.parametrize("fails", [False, True])
def test_a_trace_leaves_everything_as_it_was(torch, net, options, fails):
    class Stateful(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net, self.calls, self.seen = net, 0, []
            self.register_buffer("total", torch.zeros(()))

        def forward(self, x):
            self.calls += 1
            self.seen.append(random.random())
            self.total = self.total + 1
            self.net[0].weight.data[0].mul_(2)
            y = self.net(x.add_(1).unsqueeze_(0)[0])
            return y @ y if fails else y

    module, x = Stateful(), torch.ones(3, 4)
    before = {name: it.clone() for name, it in module.state_dict().items()}
    states = torch.get_rng_state(), random.getstate()
    if fails:
        with pytest.raises(opscope.OpscopeError, match="Stateful does not run on these args"):
            opscope.load(module, args=x, **options)
    else:
        opscope.load(module, args=x, **options)
    torch.testing.assert_close(dict(module.state_dict()), before, rtol=0, atol=0)
    assert (module.calls, module.seen, module.training) == (0, [], True)
    assert torch.equal(x, torch.ones(3, 4))
    assert torch.equal(torch.get_rng_state(), states[0]) and random.getstate() == states[1]
    assert all(it.grad is None for it in module.parameters())


def test_a_trace_under_autocast_neither_uses_nor_spoils_its_cache(torch, net):
    x = torch.ones(3, 4)
    with torch.autocast("cpu"):
        for _ in range(2):
            assert "0.weight" in dependencies(opscope.load(net, args=x, trace="eager"))[0]
            y = net(x)
    y.sum().backward()
    assert net[0].weight.grad is not None


def test_a_given_cache_and_a_lazy_module_stay_as_they_were(torch, models):
    gpt2, inputs = models.architecture("GPT2LMHeadModel")
    cache = gpt2(**inputs)[1]
    model = opscope.load(gpt2, args=(inputs["input_ids"], cache), trace="eager")
    assert cache.get_seq_length() == 8
    assert len(model.main.inputs) == 1 + 2 * models.LAYERS
    lazy = torch.nn.LazyLinear(3)
    assert summarize(opscope.load(lazy, args=torch.ones(2, 5)))["parameters"] == 18
    assert lazy.has_uninitialized_params()


@pytest.mark.parametrize("stand_in", ["meta", "fake"])
def test_a_70b_model_needs_no_memory(torch, stand_in):
    transformers = need("transformers")
    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=80, num_key_value_heads=8)
    with torch.device("meta") if stand_in == "meta" else torch._subclasses.FakeTensorMode():
        llama, ids = transformers.LlamaForCausalLM(config), torch.zeros(1, 16, dtype=torch.long)
    model = opscope.load(llama, args=ids, kwargs={"attention_mask": ids}, trace="eager")
    assert summarize(model)["parameters"] == llama.num_parameters() > 68e9


def test_control_flow_ops_compiled_parts_and_inner_gradients(torch):
    compiled = torch.compile(lambda x: x.tanh(), backend="eager")

    def program(x, y):
        x = torch.cond(x.sum() > 0, lambda x: x.sin() * y, lambda x: x.cos(), (x,))
        x = compiled(x).requires_grad_()
        return torch.autograd.grad(x.exp().sum(), x)

    model = opscope.load(program, args=(torch.ones(2), torch.ones(2)), trace="eager")
    ran = {node.op.split(".")[1] for node in model.nodes.values()}
    assert {"sin", "tanh", "exp"} <= ran and "cos" not in ran
    assert dependencies(model) == [{"x", "y"}]


def test_backward_ops_are_in_their_modules_and_saved_tensors_are_marked(torch, net):
    x, kept = torch.ones(3, 4), []
    with torch.autograd.graph.saved_tensors_hooks(lambda it: kept.append(it) or it, lambda it: it):
        net(x)
    model = opscope.load(net, args=x, backward=True)
    scopes = {node.op: model.scope_path(node.scope) for node in model.nodes.values()}
    assert scopes["aten.native_batch_norm_backward.default"] == "backward/1"
    assert names(model, model.main.outputs) == [
        "output",
        *(f"{name}.grad" for name, _ in net.named_parameters()),
    ]
    own = {it.untyped_storage().data_ptr() for it in net.state_dict().values()}
    expected = [tuple(it.shape) for it in kept if it.untyped_storage().data_ptr() not in own]
    assert sorted(it.type.shape for it in model.values.values() if it.marked) == sorted(expected)


@pytest.mark.parametrize("checkpoints", [False, True])
def test_the_training_step_of_gpt2_is_whole(models, checkpoints):
    gpt2, inputs = models.architecture("GPT2LMHeadModel")
    if checkpoints:
        gpt2.train().gradient_checkpointing_enable()
    model = opscope.load(gpt2, kwargs=inputs | {"labels": inputs["input_ids"]}, backward=True)
    assert names(model, model.main.inputs) == ["input_ids", "labels", "loss.grad"]
    assert {f"{name}.grad" for name, _ in gpt2.named_parameters()} <= {
        *names(model, model.main.outputs)
    }
    products = [model.scope_path(it.scope) for it in model.nodes.values() if "aten.mm" in it.op]
    for layer in range(models.LAYERS):
        assert products.count(f"backward/transformer/h.{layer}/mlp/c_fc") == 2


def test_a_loss_draws_its_autograd_graph(torch, net):
    x = torch.ones(3, 4, requires_grad=True)
    loss = net(x).chunk(2)[1].sum()
    model = opscope.load(loss)
    assert dependencies(model) == [{"x", *dict(net.named_parameters())}]
    assert op(model, "SumBackward0").operands == op(model, "SplitBackward0").results[1:]
    assert "loss" in Svg(model).texts
    with pytest.raises(opscope.OpscopeError, match="no autograd graph"):
        opscope.load(loss.detach())


def test_several_losses_draw_as_one_autograd_graph(torch, net):
    hidden = net(torch.ones(3, 4))
    for losses in [hidden.relu(), hidden.tanh()], {"a": hidden.relu(), "b": (hidden.tanh(), 1)}:
        model = opscope.load(losses)
        assert len(model.main.outputs) == 2
        assert op(model, "ReluBackward0").operands == op(model, "TanhBackward0").operands


def test_a_block_is_recorded_and_keeps_its_effects(torch, net):
    x, optimizer = torch.rand(3, 4), torch.optim.SGD(net.parameters(), 0.1)
    before = net[3].bias.clone()
    with opscope.trace() as step:
        loss = net(x).sum()
        loss.backward()
        optimizer.step()
        with pytest.raises(opscope.OpscopeError, match="until its with block has ended"):
            opscope.load(step)
    model = opscope.load(step)
    assert not torch.equal(net[3].bias, before)
    assert names(model, model.main.inputs) == ["x"]
    assert {"loss", "0.weight.grad"} <= set(names(model, model.main.outputs))
    assert opscope.cost(step).parameters == sum(it.numel() for it in net.parameters())

    with pytest.raises(RuntimeError), opscope.trace() as broken:
        x.sin() @ x
    assert [node.op for node in broken.model.nodes.values()] == ["aten.sin.default"]


def test_options_that_cannot_be_met_are_refused(torch, net):
    x = torch.ones(3, 4)
    for source, options, message in (
        (net, {"trace": "lazy"}, "unknown trace 'lazy'"),
        (net, {"trace": "export", "backward": True}, "drop trace"),
        (opscope.load(net, args=x), {"backward": True}, "needs a PyTorch module"),
        (torch.sin, {"backward": True}, "needs an output that requires a gradient"),
    ):
        with pytest.raises(opscope.OpscopeError, match=message):
            opscope.draw(source, args=x, **options)
    with pytest.raises(opscope.OpscopeError, match="needs example inputs"):
        opscope.draw(lambda: pytest.fail("it ran"))
    assert opscope.diff(net, net, args=x, backward=True).same


def test_a_missing_private_api_is_named(torch):
    from opscope.readers.formats.torch import internals

    with pytest.raises(opscope.OpscopeError, match=r"torch \S+ has no torch\._C\._gone, which"):
        internals.private("torch._C:_gone")


def test_naming_trace_does_not_import_torch():
    code = "import sys, opscope; opscope.trace(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

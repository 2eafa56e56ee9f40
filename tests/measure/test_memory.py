"""`memory`, against PyTorch's profiler, XLA's analysis, and sums that can be done by hand."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import opscope
from tests.helpers.strategies import random_model
from tests.helpers.support import BERT, DATA, need

SHARDED = DATA / "sharded"
STEP = SHARDED / "jax_good.stablehlo.mlir.gz"
ANSWERS = json.loads((SHARDED / "answers.json").read_text())


def decoder():
    import onnx

    return onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
        net (float[batch, 4] x, float[batch, past] past_key) => (float[batch, n] present_key) {
            h = Relu(x)
            present_key = Concat<axis = 1>(past_key, h)
        }""")


@pytest.mark.parametrize("name", ["LlamaForCausalLM", "GPT2LMHeadModel"])
@pytest.mark.parametrize("autocast", [False, True])
def test_the_peak_the_saved_bytes_and_the_forecast_are_pytorchs(torch, name, autocast):
    need("transformers")
    from benchmarks.memory import Setup, ratios

    peak, saved, low, saved_low, forecast = ratios(Setup(name, autocast, optimizer=not autocast))
    assert [peak, low, forecast] == approx([1] * 3, abs=0.1)
    assert [saved, saved_low] == approx([1] * 2, abs=0.05)


@pytest.mark.parametrize("name", ["good", "accident", "remat", "donated"])
def test_the_peak_of_a_compiled_step_is_near_xlas(name):
    path = SHARDED / f"jax_{name}.spmd.hlo.gz"
    expected = ANSWERS[path.name]["memory_analysis"]["total_bytes"]
    assert opscope.memory(path).peak_bytes == approx(expected, rel=0.1)


def test_a_program_that_is_not_yet_partitioned_counts_one_devices_share():
    found = opscope.memory(STEP).at_peak
    arguments = ANSWERS["jax_good.spmd.hlo.gz"]["memory_analysis"]["argument_size_in_bytes"]
    assert found["weights"] + found["inputs"] == approx(arguments, abs=500)  # and some constants


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_first_step_of_adamw_has_all_its_categories(torch, device):
    net = torch.nn.Linear(100, 100, bias=False, device=device)
    optimizer = torch.optim.AdamW(net.parameters(), foreach=True)

    def step(x):
        net(x).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    found = opscope.memory(step, args=torch.ones(1, 100, device=device))
    weights = {name: round(it / 40_000) for name, it in found.at_peak.items() if it > 1000}
    assert weights == {"weights": 1, "gradients": 1, "optimizer state": 2, "other activations": 1}
    assert json.loads(found.text("json"))["peak_phase"] == "update"


def test_gradients_that_a_function_leaves_in_the_parameters_stay(torch):
    net = torch.nn.Sequential(*(torch.nn.Linear(100, 100, bias=False) for _ in range(4)))
    found = opscope.memory(lambda x: net(x).sum().backward(), args=torch.ones(1, 100))
    assert found.at_peak["gradients"] == 4 * 40_000


def test_attention_on_meta_keeps_no_scores(torch):
    def attend(q):
        return torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True)

    real, meta = (
        opscope.memory(attend, args=q, backward=True).peak_bytes
        for q in (torch.ones(1, 2, 256, 8, device=it, requires_grad=True) for it in ("cpu", "meta"))
    )
    assert meta == real


def test_a_sparse_gradient_has_the_size_of_its_rows(torch):
    table = torch.nn.Embedding(100_000, 16, sparse=True)
    found = opscope.memory(table, args=torch.tensor([1, 2]), backward=True)
    assert found.peak_bytes - found.at_peak["weights"] < 1000


@pytest.mark.parametrize(
    ("kept", "donated"),
    [
        (
            b"HloModule m%s\nENTRY e {\n w = f32[250] parameter(0)\n ROOT y = f32[250] negate(w)}",
            b", input_output_alias={ {}: (0, {}, may-alias) }",
        ),
        *(
            (
                b"func.func @main(%%w: tensor<250xf32>%s) -> tensor<250xf32> {\n"
                b"%%y = stablehlo.negate %%w : tensor<250xf32>\nreturn %%y : tensor<250xf32>\n}",
                it,
            )
            for it in (b" {tf.aliasing_output = 0 : i32}", b" {jax.buffer_donor = true}")
        ),
    ],
)
def test_a_donated_input_shares_its_memory(kept, donated):
    assert [opscope.memory(kept % it).peak_bytes for it in (b"", donated)] == [2000, 1000]


def test_open_sizes_give_a_formula_and_the_largest_that_fit():
    found = opscope.memory(decoder(), budget=10_000)
    assert "the bytes are 8*batch*past + 48*batch" in found.text()
    assert found.largest == {"batch": 10_000 // (8 * 128 + 48), "past": (10_000 - 48) // 8}
    assert found.at_peak["key-value cache"] == 4 * (128 + 132)


def test_the_modules_that_it_advises_can_be_tried_by_their_names():
    advice = json.loads(opscope.memory(STEP).text("json"))["advice"]
    assert "layers.*/mlp" in [it["module"] for it in advice]
    by_name, by_query = (opscope.memory(STEP, checkpoint=it) for it in ("layers.*/mlp", "mlp"))
    assert by_name.checkpointed_peak_bytes == by_query.checkpointed_peak_bytes < by_name.peak_bytes
    assert by_name.added_flops > 0


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_the_parts_add_up_and_cover_the_peak_of_cost(seed):
    found = opscope.memory(model := random_model(seed, 40))
    assert sum(found.at_peak.values()) == sum(it["bytes"] for it in found.live) == found.peak_bytes
    assert found.peak_bytes >= opscope.cost(model).peak_activation_bytes


def test_the_timeline_has_its_layers_and_phases():
    found = opscope.memory(STEP, title="<b>")
    chart = ElementTree.fromstring(found.text("svg"))
    assert {"<b>", "forward", "backward", "update"} <= {*chart.itertext()}
    assert {"weights", "saved for backward"} <= {it.get("data-category") for it in chart}
    assert found.bytes("png").startswith(b"\x89PNG")


def test_heat_for_what_is_held():
    assert "held at the peak" in str(opscope.draw(BERT, heat="held"))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--budget", "1kB"], 1, "does not fit"),
        (["--budget", "lots"], 2, "is no size"),
        (["--checkpoint", "layer"], 2, "needs a backward pass"),
    ],
)
def test_the_exit_status(cli, options, status, words):
    done = cli("memory", BERT, *options)
    assert done.status == status and words in done.out + done.err


def test_each_call_of_a_module_is_a_checkpoint_of_its_own(torch):
    from torch.utils.checkpoint import checkpoint

    nn = torch.nn
    block = nn.Sequential(nn.Linear(16, 256), nn.GELU(), nn.Linear(256, 16))

    net = nn.Sequential(*[block] * 4)

    def step(x, forward=net):
        for _ in range(2):
            forward(x).sum().backward()
        net.zero_grad()

    def recomputing(x):
        for _ in range(4):
            x = checkpoint(block, x, use_reentrant=False)
        return x

    found = opscope.memory(step, args=(x := torch.ones(512, 16)), checkpoint=["scope:0"])
    assert "with 8 checkpoints" in found.text() and found.at_peak["gradients"] > 0
    really = opscope.memory(lambda x: step(x, recomputing), args=x).peak_bytes
    assert found.checkpointed_peak_bytes == approx(really, rel=0.1)


def test_a_budget_is_not_met_by_what_cannot_be_counted():
    import onnx

    header = '<ir_version: 8, opset_import: ["": 18, "mine": 1]>'
    model = onnx.parser.parse_model(
        f"{header} f (float[2] x) => (float[] y) {{ y = mine.Grow(x) }}"
    )
    assert not opscope.memory(model, budget="1GB").fits

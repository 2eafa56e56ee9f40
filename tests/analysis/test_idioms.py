"""What an author wrote as one word is one card, and a near miss is not."""

import warnings
from copy import deepcopy
from random import Random

import pytest
from msgspec.structs import replace
from onnx import parser

import opscope
from opscope import TensorType
from opscope.analysis.query import find
from opscope.readers.completion import completed
from tests.helpers.formulas import FORMULAS, SHAPE, Ops, idioms_in
from tests.helpers.support import BERT, DATA, REPO, Svg, corpus, need, titles


def exported(torch, formula):
    f = Ops(
        *(torch.sqrt, torch.erf, torch.tanh, torch.exp, torch.sigmoid),
        lambda x, axis: x.mean(axis, keepdim=True),
        lambda x, axis: x.sum(axis, keepdim=True),
        *(torch.softmax, torch.cat, torch.permute, torch.matmul),
    )

    class Formula(torch.nn.Module):
        def forward(self, x, y, z):
            return formula(f, x, y, z)

    return Formula(), tuple(torch.ones(SHAPE) for _ in range(3))


@pytest.mark.parametrize("name", FORMULAS)
def test_in_pytorch(torch, name):
    formula, expected = FORMULAS[name]
    module, inputs = exported(torch, formula)
    assert idioms_in(opscope.load(module, args=inputs)) == expected


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", FORMULAS)
def test_in_onnx(torch, name, tmp_path):
    formula, expected = FORMULAS[name]
    torch.onnx.export(*exported(torch, formula), tmp_path / "m.onnx", dynamo=False)
    assert idioms_in(opscope.load(tmp_path / "m.onnx")) == expected


def test_a_norm_over_another_axis_says_so(torch):
    module, inputs = exported(torch, FORMULAS["LayerNorm over two axes"][0])
    assert {"RMSNorm", "epsilon = 1e-05", "axis = -2"} <= set(Svg(module, args=inputs).texts)


def test_only_depth_all_or_a_mark_opens_an_idiom():
    def has_softmax(**options):
        return "Softmax" in [box.get("data-op") for box in Svg(BERT, **options).ops]

    assert "Attention" in titles(BERT)
    assert not has_softmax(depth=20, detail="full")
    assert has_softmax(depth="all")
    assert has_softmax(mark="op:Softmax")
    assert has_softmax(style="dag")


def test_find_knows_idioms():
    model = opscope.load(BERT)
    found = find(model, "idiom:Attention op:Softmax")
    assert found == find(model, "op:Softmax") != []
    assert not find(model, "idiom:Attention op:Gather")


@pytest.mark.parametrize("name", ["onnx/llama32_unoptimized.onnx.gz", "pt2/llama_tiny.pt2"])
def test_a_llama_layer_is_about_fifteen_cards(name):
    svg = Svg(corpus(name), scope="layers.1", depth=20, fit="none")
    idioms = [group for group in svg.groups if any(" ops" in t for t in Svg.text_of(group))]
    assert 12 <= len(svg.ops + idioms) <= 18
    names = [Svg.text_of(group)[0].split()[0] for group in idioms]
    assert (names.count("RMSNorm"), names.count("Attention")) == (2, 1)


def test_a_run_of_reshapes_is_one_card_with_its_order():
    torch = need("torch")

    class Windows(torch.nn.Module):
        def forward(self, x):
            return x.view(1, 2, 4, 2, 4, 3).transpose(2, 3).reshape(4, 16, 3).relu()

    texts = Svg(Windows(), args=(torch.ones(1, 8, 8, 3),)).texts
    assert {"Rearrange", "order = [0, 1, 3, 2, 4, 5]"} <= set(texts)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("layer_norm", "LayerNorm"),
        ("rms_norm", "RMSNorm"),
        ("rotary", "RotaryEmbedding"),
        ("attention", "Attention"),
    ],
)
def test_in_tflite(file, name):
    """TensorFlow 2.22 converted these from the same formulas. It fuses the others itself."""
    assert idioms_in(opscope.load(DATA / f"tflite/{file}.tflite")) == {name}


def recompleted(model):
    with warnings.catch_warnings(action="ignore"):  # its shapes no longer fit
        return completed(deepcopy(model))


def miswired(model, random):
    """Return the model with a few operands moved or dropped, and a few types forgotten."""
    nodes, values = dict(model.nodes), dict(model.values)
    for node in random.sample(list(nodes.values()), min(len(nodes), 1 + len(nodes) // 12)):
        earlier = [v.id for v in values.values() if v.producer is None or v.producer < node.id]
        operands = list(node.operands)
        at = random.randrange(len(operands) + 1)
        operands[at : at + 1] = random.choice([[], [None], [random.choice(earlier[-12:])]])
        nodes[node.id] = replace(node, operands=tuple(operands), roles=node.roles[: len(operands)])
    for value in random.sample(list(values.values()), len(values) // 12):
        values[value.id] = replace(value, type=random.choice([None, TensorType("float32", ())]))
    return replace(model, nodes=nodes, values=values)


@pytest.mark.parametrize(
    "path",
    [
        *(DATA / f"tflite/{name}.tflite" for name in ("layer_norm", "rotary", "attention")),
        DATA / "onnx/qdq_cnn.onnx",
        REPO / "examples/gallery/vit.json.gz",
    ],
    ids=lambda path: path.name,
)
def test_a_miswired_model_still_draws(path):
    model = opscope.load(path)
    for seed in range(40):
        assert opscope.draw(recompleted(miswired(model, Random(seed))), detail="full").text("txt")


def test_a_vector_that_is_added_twice_is_no_bias():
    model = parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        g (float[2,4] x, float[4] mask) => (float[2,4] y) {
            a = Add(x, mask)
            b = Tanh(a)
            y = Add(b, mask)
        }""")
    assert idioms_in(opscope.load(model)) == set()


def _attention(scores):
    return lambda x, mask: scores(x @ x.mT * 0.35, mask).softmax(-1) @ x


NEAR_MISSES = {
    "a sum put back on the other axis": lambda x, _: (e := x.exp()) / e.sum(-1)[None, :],
    "a gate on the other axis": lambda x, _: (row := x[0]) * row.sigmoid()[:, None],
    "a gate from other bits": lambda x, _: x * x.view(x.int().dtype).sigmoid(),
    "squares in float16": lambda x, _: x * (x.half().pow(2).float().mean(-1, True) + 1e-6).rsqrt(),
    "flags that are added to the scores": _attention(lambda scores, mask: scores + mask),
    "scores that are added to themselves": _attention(lambda scores, _: scores + scores),
}


def drawn(torch, formula, dtype="float32", size=8):
    module = type("Formula", (torch.nn.Module,), {"forward": lambda _, x, mask: formula(x, mask)})
    args = torch.ones(size, size, dtype=getattr(torch, dtype)), torch.ones(size, size).bool()
    return str(opscope.draw(module(), args=args))


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_stays_raw(torch, name):
    assert "▸" not in drawn(torch, NEAR_MISSES[name])


def test_a_shift_that_overflows_is_no_part_of_a_softmax(torch):
    def shifted(by):
        return drawn(torch, lambda x, _: (e := (x - by(x)).exp()) / e.sum(-1, True))

    assert "sub(" not in shifted(lambda x: x.amax(-1, True))
    assert "sub(" in shifted(lambda x: x.mean(-1, True))


def test_one_less_than_the_size_is_no_rounding(torch):
    def divided(by):
        norm = lambda x, _: x * ((x * x).sum(-1, True) / by + 1e-5).rsqrt()  # noqa: E731
        return drawn(torch, norm, "bfloat16", size=256)

    assert "RMSNorm" in divided(256)
    assert "RMSNorm" not in divided(255)


def test_attention_says_which_flag_hides_a_score(torch):
    hidden = _attention(lambda scores, mask: scores.masked_fill(mask, -1e9))
    kept = _attention(lambda scores, mask: torch.where(mask, scores, -1e9))
    assert "masked where = true" in drawn(torch, hidden)
    assert "masked where = false" in drawn(torch, kept)


def test_attention_hides_no_detour_through_a_narrower_dtype(torch):
    def through(dtype):
        return _attention(lambda scores, _: scores.to(dtype).to(scores.dtype))

    assert "Attention" in drawn(torch, through(torch.float64))
    assert "Attention" not in drawn(torch, through(torch.float16))


def shown(body):
    weights = "float[2,2] w = {1, -2, 3, 4}, float[2] b = {1, 2}, int8[2,2] i = {1, 2, 3, 4}"
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[3,2] x) => (float[3,2] y) <{weights}, float k = {{0.1}}> {{ {body} }}"""
    return str(opscope.draw(parser.parse_model(text)))


def test_a_card_names_the_op_that_alters_its_weight():
    linear = "t = {}(w) m = MatMul(x, t) y = Add(m, b)"
    assert "weight 2×2 ← Relu" in shown(linear.format("Relu"))
    assert "weight 2×2 ← Transpose" in shown(linear.format("Transpose<other=1>"))
    assert "weight 2×2 · bias" in shown(linear.format("Transpose"))


@pytest.mark.parametrize(
    ("zero_point", "factor", "folds"), [(", z", "k", True), ("", "k", False), (", z", "s", False)]
)
def test_a_quantized_linear_needs_its_zero_point_and_both_scales(zero_point, factor, folds):
    text = shown(f"""q, s, z = DynamicQuantizeLinear(x) m = MatMulInteger(q, i{zero_point})
        c = Cast<to=1>(m) t = Mul(s, {factor}) y = Mul(c, t)""")
    assert ("▸ Linear" in text) == folds


def test_the_attribute_that_makes_an_op_opaque_is_on_its_card():
    text = shown("s = Sigmoid<slope=2.0>(x) y = Mul(x, s)")
    assert "slope = 2" in text
    assert "SiLU" not in text

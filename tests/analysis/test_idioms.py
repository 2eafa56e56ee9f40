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

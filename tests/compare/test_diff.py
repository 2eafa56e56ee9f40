import copy
import json
from collections import Counter
from pathlib import Path
from random import Random

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opscope
from benchmarks import edits
from benchmarks.diffs import correctly_paired
from opscope import Builder, TensorType
from opscope.analysis.query import find
from opscope.testing import assert_same_graph
from tests.helpers.strategies import models
from tests.helpers.support import (
    BERT,
    DATA,
    READ_FORMATS,
    chain,
    corpus,
    corpus_files,
    need,
    op,
)

CNN = DATA / "onnx/legacy_cnn.onnx"
seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def bert():
    return opscope.load(BERT)


def patterns(diff):
    return Counter(
        tuple(" ".join(node.op for node in side) for side in (r.removed, r.added))
        for r in diff.rewrites
    )


def what(diff):
    return [line for change in diff.changed for line in change.what]


def check_accounts(diff, old, new):
    olds = [pair.old.id for pair in diff.pairs] + [n.id for r in diff.rewrites for n in r.removed]
    news = [pair.new.id for pair in diff.pairs] + [n.id for r in diff.rewrites for n in r.added]
    assert (sorted(olds), sorted(news)) == (sorted(old.nodes), sorted(new.nodes))


# Real passes


@pytest.mark.parametrize("disguise", [False, True])
def test_onnxruntime_fusions(disguise):
    old, new = (
        opscope.load(corpus(f"passes/ort-bert/{n}.onnx")) for n in ("02_basic", "03_extended")
    )
    diff = opscope.diff(
        old, edits.disguised(new, Random(0), keep_weight_names=True)[0] if disguise else new
    )
    assert patterns(diff) == {
        ("ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add", "LayerNormalization"): 5,
        ("Add Div Erf Add Mul Mul", "BiasGelu"): 2,
        ("MatMul Mul", "FusedMatMul"): 2,
        ("Gemm Tanh", "FusedGemm"): 1,
    }
    assert not diff.changed + diff.interface
    assert str(diff).startswith("169 → 116 ops, 10 rewrites\n")
    assert "encoder/layer.{0,1}/intermediate" in str(diff)
    gelu = next(
        r for r in json.loads(diff.text("json"))["rewrites"] if r["added"][0]["op"] == "BiasGelu"
    )
    assert gelu["added"][0]["scope"].startswith("bert/encoder/layer.0/intermediate")


def test_a_shared_mask_does_not_tie_all_layers_into_one_rewrite():
    names = ("03_extended", "04_transformers_fusion")
    diff = opscope.diff(*(corpus(f"passes/ort-bert/{name}.onnx") for name in names))
    assert patterns(diff)["Add Add LayerNormalization", "SkipLayerNormalization"] == 4
    assert sum("Attention" in [node.op for node in r.added] for r in diff.rewrites) == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("14_ir_gpu_cpu_map_matmul_v2_to_matmul_pass.dot", "17_ir_fc_fuse_pass.dot"),
        ("gpu_cpu_map_matmul_v2_to_matmul_pass.pdmodel", "fc_fuse_pass.pdmodel"),
    ],
)
def test_paddle_fc_fusion(old, new):
    diff = opscope.diff(*(corpus(f"passes/paddle-conv/{name}") for name in (old, new)))
    assert patterns(diff) == {
        ("mul elementwise_add relu", "fc"): 1,
        ("mul elementwise_add", "fc"): 1,
    }
    assert not diff.changed + diff.interface


def test_each_acl_fusion_is_tied_to_its_own_layers():
    diff = opscope.diff(*sorted(corpus("passes/acl-mobilenet").iterdir()))
    assert len(diff.rewrites) == 52
    for rewrite in diff.rewrites:
        (fused,), (convolution, norm, *_) = rewrite.added, rewrite.removed
        assert fused.name == f"{convolution.name}+{norm.name}"
    activated = [r.removed for r in diff.rewrites if len(r.removed) > 2]
    assert [(ops[2].op, ops[2].operands) for ops in activated] == [
        ("ActivationLayer", ops[1].results) for ops in activated
    ]
    assert (len(activated), diff.changed) == (35, [])


@pytest.mark.parametrize(("old", "new"), [("0052.ir", "0150.ir"), ("0053.dot", "0151.dot")])
def test_renormalize_adds_and_removes_nothing(old, new):
    folder = corpus("passes/mindspore-conv")
    assert not opscope.diff(*(next(folder.glob(f"*{end}")) for end in (old, new))).rewrites


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("paddle/while_cond.json", "paddle/while_cond.pir.txt"),
        ("pt2/cnn.pt2", "dot/fx_export_cnn.dot"),
        ("passes/paddle-conv/17_ir_fc_fuse_pass.dot", "passes/paddle-conv/fc_fuse_pass.pdmodel"),
        ("mindspore/v2.0/13_validate_0627.ir", "mindspore/v2.0/13_validate_0628.dot"),
        ("mindspore/shard/21_validate_0552.ir", "mindspore/shard_attrs.mindir"),
    ],
)
def test_two_forms_of_one_graph(a, b):
    assert_same_graph(corpus(a), corpus(b))


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", corpus_files(*READ_FORMATS))
def test_every_corpus_file_is_the_same_in_disguise(name):
    model = opscope.load(corpus(name))
    assert_same_graph(model, edits.disguised(model, Random(0), keep_weight_names=True)[0])


def test_a_deleted_layer(bert):
    layer = [node.id for node in find(bert, "scope:layer.5")]
    before, after = (
        find(bert, f"op:LayerNorm scope:layer.{n}.output")[0].results[0] for n in (4, 5)
    )
    smaller = copy.deepcopy(bert)
    edits.bypass(smaller, layer, after, before)
    diff = opscope.diff(bert, edits.disguised(smaller, Random(0), keep_weight_names=True)[0])
    (rewrite,) = diff.rewrites
    assert (len(layer), [node.id for node in rewrite.removed], rewrite.added) == (30, layer, [])
    assert [(r.old.id, r.uses) for r in rewrite.replaced] == [(after, 4)]
    assert not diff.changed + diff.interface
    assert "1 value replaced (4 uses)" in str(diff)


# Properties


@settings(max_examples=300)
@given(models, seeds)
def test_a_renamed_and_shuffled_graph_is_the_same(model, seed):
    assert_same_graph(model, edits.disguised(model, Random(seed))[0])


@settings(max_examples=150)
@given(models, models, seeds)
def test_pairs_and_rewrites_account_for_every_op_once(old, other, seed):
    for new in (other, edits.edited(old, Random(seed), 0.2)):
        diff = opscope.diff(old, new)
        check_accounts(diff, old, new)
        assert all(diff.text(format) for format in ("txt", "md", "json"))


@settings(max_examples=60)
@given(seeds)
def test_every_known_edit_is_reported_and_nothing_else(bert, seed):
    """The edits are in different layers, since two that touch would rightly be one rewrite."""
    random, changed, expected = Random(seed), copy.deepcopy(bert), set()
    for layer in random.sample(range(0, 12, 2), 4):
        node, kind = (
            random.choice(find(changed, f"scope:layer.{layer}")),
            random.choice(edits.KINDS),
        )
        keeps_type = bert.values[node.operands[0]].type == bert.values[node.results[0]].type
        if (keeps_type or kind != "remove") and edits.edit(changed, node, kind):
            expected.add((kind, node.id))
    hidden, ids = edits.disguised(changed, random)
    diff = opscope.diff(bert, hidden)
    found = {
        ("attribute" if "edited" in c.what[0] else "swap", c.old.id)
        for c in diff.changed
        if len(c.what) == 1
    }
    old_ids = {new: old for old, new in ids.items()}
    for rewrite in diff.rewrites:
        assert max(len(rewrite.removed), len(rewrite.added)) == 1
        if rewrite.removed:
            found.add(("replace" if rewrite.added else "remove", rewrite.removed[0].id))
        else:
            user = next(
                n for n in hidden.nodes.values() if rewrite.added[0].results[0] in n.operands
            )
            found.add(("insert", old_ids[user.id]))
    assert (found, len(diff.changed + diff.rewrites + diff.interface)) == (expected, len(expected))


def test_identical_layers_are_paired_without_names(bert):
    right, total = map(sum, zip(*(correctly_paired(bert, seed) for seed in range(10)), strict=True))
    assert right / total >= 0.995


# Names and changes


def numbered(*ops):
    """Named as an exporter would: add, add_1, add_2."""
    graph, counts = Builder(), Counter()
    value = graph.input("x")
    for op_type, axis in ops:
        name = f"{op_type}_{counts[op_type]}"
        value = graph.op(op_type, [value], name, name=name, attributes={"axis": axis})
        counts[op_type] += 1
    graph.output(value)
    return graph


def test_auto_numbered_names_that_shift_do_not_mislead():
    layers = [op for axis in range(6) for op in (("add", 0), ("norm", axis))]
    diff = opscope.diff(numbered(*layers), numbered(*layers[:2], ("add", 9), *layers[2:]))
    assert [(r.removed, [node.attributes for node in r.added]) for r in diff.rewrites] == [
        ([], [{"axis": 9}])
    ]
    assert not diff.changed


def test_names_that_are_dealt_out_again_do_not_mislead(bert):
    dealt = copy.deepcopy(bert)
    nodes = list(dealt.nodes.values())
    for node, other in zip(
        nodes, Random(0).sample(list(bert.nodes.values()), len(nodes)), strict=True
    ):
        node.name, node.origin, node.scope = other.name, other.origin, other.scope
    assert_same_graph(bert, dealt)


def test_each_pair_says_which_matcher_made_it(bert):
    assert {pair.matcher for pair in opscope.diff(CNN, CNN).pairs} == {"name"}
    hidden = edits.disguised(bert, Random(0), keep_weight_names=True)[0]
    assert {pair.matcher for pair in opscope.diff(bert, hidden).pairs} == {"weights", "structure"}


def small(
    *,
    swap=False,
    factor=2,
    batch=1,
    dtype="float32",
    device="cpu",
    weight="fc.w",
    second_output=False,
):
    graph = Builder()
    type = TensorType("float32", (batch, 8))
    a, b = (graph.op("Relu", [graph.input(name, type)], type=type) for name in "pq")
    graph.weight("fc.w"), graph.weight("other.w")
    value = graph.op("Sub", [b, a] if swap else [a, b], roles="AB", type=type, device=device)
    cast = TensorType(dtype, (batch, 8))
    value = graph.op("Mul", [value, graph.constant("c", factor), weight], roles="ABW", type=cast)
    graph.output(chain(graph, value, "Neg", "Exp", type=cast), *[a] * second_output)
    return graph


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"swap": True}, "A and B are swapped"),
        ({"factor": 3}, "B: 2 → 3"),
        ({"device": "npu"}, "target: cpu → npu"),
        ({"dtype": "float16"}, "dtype: float32 → float16"),
        ({"weight": "other.w"}, "W: weight 'fc.w' → weight 'other.w'"),
    ],
)
def test_what_changed_in_a_paired_op(change, said):
    diff = opscope.diff(small(), small(**change))
    assert (what(diff), diff.rewrites) == ([said], [])


def test_inputs_and_outputs_come_first():
    lines = str(opscope.diff(small(), small(second_output=True, factor=3))).splitlines()
    assert "added" in lines[1]
    assert "Mul" in lines[2]


def test_an_input_that_becomes_dynamic():
    diff = opscope.diff(corpus("mindspore/lenet.mindir"), corpus("mindspore/lenet_dynamic.mindir"))
    assert [change.what for change in diff.interface] == [
        "input 'x' shape: 1×1×32×32 → any×1×32×32"
    ]


def test_a_resized_input_is_reported_once_though_the_export_bakes_it_in():
    torch = need("torch")

    class Heads(torch.nn.Module):
        def forward(self, x):
            return x.relu().reshape(x.shape[0] * 4, 2).softmax(-1) + torch.ones(x.shape[0] * 4, 1)

    diff = opscope.diff(*(opscope.load(Heads(), args=(torch.ones(batch, 8),)) for batch in (3, 6)))
    assert [(c.what, c.ripple) for c in diff.interface] == [("input 'x' shape: 3×8 → 6×8", 5)]
    assert not diff.changed + diff.rewrites


def test_bodies_and_functions_are_compared():
    for name, op_type in ("control_flow_nested", "Clip"), ("local_functions", "Conv"):
        old = opscope.load(DATA / f"onnx/{name}.onnx")
        new = copy.deepcopy(old)
        edits.edit(new, op(new, op_type), "replace")
        diff = opscope.diff(old, edits.disguised(new, Random(0))[0])
        assert (patterns(diff), diff.changed) == ({(op_type, "Replaced"): 1}, [])


def test_an_attribute_at_its_default_is_no_change():
    old, new = (corpus(f"passes/ort-bert/{name}.onnx") for name in ("00_exported", "01_disabled"))
    diff = opscope.diff(old, new)
    assert (patterns(diff), diff.changed) == ({}, [])
    assert "87 ops fewer, only because constants are defined elsewhere" in str(diff)


def test_ignoring():
    old, new = numbered(("a", 0), ("b", 0)), numbered(("a", 1), ("copy", 0), ("b", 0))
    assert patterns(opscope.diff(old, new, ignore="attr:axis")) == {("", "copy"): 1}
    assert what(opscope.diff(old, new, ignore="op:copy")) == ["axis: 0 → 1"]
    both = opscope.diff(old, new, ignore=["op:copy", "op:/^a$/"])
    assert both.same
    assert "2 differences ignored" in str(both)


# Weights


def test_external_data_is_only_read_beside_the_model(tmp_path):
    proto = onnx.load(DATA / "cases/06_external_4gib.onnx", load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../elsewhere"
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(opscope.OpscopeError, match="outside the model's folder"):
        opscope.diff(tmp_path / "m.onnx", CNN, weights=True)


def test_weights_in_pt2_and_mindir(tmp_path):
    torch = need("torch")
    layer = torch.nn.Linear(40, 40)
    for name in "ab":
        layer.weight.data[0, 0] += 1
        torch.export.save(torch.export.export(layer, (torch.ones(40),)), tmp_path / f"{name}.pt2")
    assert what(opscope.diff(tmp_path / "a.pt2", tmp_path / "b.pt2", weights=True)) == [
        "weight: the contents differ"
    ]
    content = bytearray(corpus("mindspore/lenet.mindir").read_bytes())
    content[len(content) // 2] ^= 1
    assert len(opscope.diff(corpus("mindspore/lenet.mindir"), content, weights=True).changed) == 1


# Outputs


def test_exit_status_and_reports(cli, snapshot):
    qdq = DATA / "onnx/qdq_cnn.onnx"
    assert cli("diff", CNN, CNN).status == 0
    assert cli("diff", CNN, "gone.onnx").status == 2
    status, out, _ = cli("diff", CNN, qdq)
    assert (status, out) == (1, snapshot)
    assert cli("diff", CNN, qdq, "-T", "md").out == snapshot
    report = json.loads(cli("diff", CNN, qdq, "--json", "-o", "d.png").out)
    assert (report["same"], len(report["rewrites"]), report["changed"]) == (False, 31, [])
    assert report["rewrites"][0]["removed"][0].keys() == {"id", "op", "name", "scope"}
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("style", ["model", "dag", "ir", "bipartite", "tensors"])
def test_the_picture_shows_each_pattern_once_before_and_after(style):
    diff = opscope.diff(CNN, DATA / "onnx/qdq_cnn.onnx", style=style)
    svg = diff.text("svg")
    assert (svg.count(">before<"), svg.count(">after<"), svg.count("\N{MINUS SIGN} ")) == (3, 3, 1)
    assert need("pygraphviz").AGraph(string=diff.text("dot")).number_of_edges() == svg.count(
        'class="edge"'
    )


def test_a_name_cannot_break_out_of_markdown():
    markdown = opscope.diff(numbered(), numbered(("`|<b>\x1b", 0))).text("md")
    assert "`` `\\|<b>\\x1b inserted ``" in markdown


def test_a_failed_assertion_explains():
    with pytest.raises(AssertionError, match="Sub  A and B are swapped"):
        assert_same_graph(small(), small(swap=True))


def test_many_new_inputs_share_a_line_and_each_is_in_the_json():
    def graph(weights):
        builder = opscope.Builder()
        names = [builder.input(name) for name in ("x", *weights)]
        builder.output(builder.op("Relu", names[:1]))
        return builder

    result = opscope.diff(graph(""), graph("abcdef"))
    assert result.text().splitlines()[1:] == ["  6 inputs added: 'a', 'b', 'c' and 3 more"]
    assert result.interface[5].what == "input 'f' added"

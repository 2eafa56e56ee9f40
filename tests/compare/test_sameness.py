"""What is a difference, what is none, and what a diff owns up to."""

import json
from random import Random

import pytest
from msgspec.structs import replace

import opscope
from benchmarks import edits
from opscope import Builder, OpTraits, TensorType
from opscope.ir import Importer
from tests.helpers.support import BERT, DATA, chain

PLAIN = TensorType("float32", (4, 32))


def one_op(
    type=PLAIN, input=PLAIN, attributes=None, details=None, whole=None, results=None, **traits
):
    graph = Importer()
    value = graph.op("f", [graph.input("x", input)], results, type=type, attributes=attributes)
    graph.describe_op(details=details)
    graph.describe_graph(details=whole)
    graph.output(graph.op("g", [value], "y"))
    return graph.finish(
        format="test", traits=lambda _, op: OpTraits(**traits) if op == "f" else None
    )


def said(old, new, **options):
    diff = opscope.diff(old, new, **options)
    return [c.what for c in diff.interface] + [line for c in diff.changed for line in c.what]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ({}, {"type": replace(PLAIN, sharding="{0}")}, "sharding: none → {0}"),
        ({}, {"type": replace(PLAIN, details="<=8")}, "details: none → <=8"),
        ({}, {"details": {"stage": 1}}, "stage: unset → 1"),
        ({"whole": {"mesh": 2}}, {"whole": {"mesh": 8}}, "mesh: 2 → 8"),
        ({"attributes": {"a": 0.0}}, {"attributes": {"a": -0.0}}, "a: 0.0 → -0.0"),
        ({"attributes": {"a": 1}}, {"attributes": {"a": 1.0}}, "a: 1 → 1.0"),
        ({"version": 11}, {"version": 13}, "op version: 11 → 13"),
        ({"results": ["a"]}, {"results": ["a", "b"]}, "results: 1 → 2"),
        (
            {"input": TensorType("float32", ("n", "n"))},
            {"input": TensorType("float32", ("n", "m"))},
            "input 'x' shape: n×n → n×m, which ties other sizes together",
        ),
    ],
)
def test_a_difference(old, new, line):
    assert said(one_op(**old), one_op(**new)) == [line]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"attributes": {"a": 1}, "defaults": (("a", 1.0),)}, {"defaults": (("a", 1.0),)}),
        ({"attributes": {"a": [1, 1]}, "element_defaults": (("a", 1),)}, {}),
        ({"attributes": {"a": 5}, "incidental": ("a",)}, {}),
        ({"attributes": {"a": float("nan")}}, {"attributes": {"a": float("nan")}}),
        ({"input": TensorType("int8", ("a", "b"))}, {"input": TensorType("int8", ("b", None))}),
    ],
)
def test_no_difference(old, new):
    diff = opscope.diff(one_op(**old), one_op(**new))
    assert diff.same


def test_long_texts_are_shown_where_they_part():
    old, new = (one_op(attributes={"a": f"{'x' * 99}{middle}{'y' * 99}"}) for middle in "AB")
    (line,) = said(old, new)
    assert "xAy" in line.partition(" → ")[0] and "xBy" in line


@pytest.mark.parametrize(
    ("new", "gap"),
    [
        (one_op(type=None), "the types of 1 value"),
        (replace(one_op(attributes={"a": 1}), format="other"), "only one side keeps"),
        (replace(one_op(), ordered_operands=False), "the order of operands"),
        (replace(one_op(), has_details=False), "an older opscope"),
    ],
)
def test_what_is_not_compared_is_owned_up_to(new, gap):
    diff = opscope.diff(one_op(), new)
    (note,) = json.loads(diff.text("json"))["not_compared"]
    assert diff.same and gap in note
    assert note in diff.text() and note in diff.text("md")


def test_a_series_owns_up_too():
    result = opscope.passes([BERT, DATA / "onnx/legacy_cnn.onnx"])
    (note,) = json.loads(result.text("json"))["not_compared"]
    assert "are not compared: 'bert_base" in note and note in result.text()


def scaled(factor, by_an_op, digest=""):
    graph = Importer()
    if by_an_op:
        constant = graph.op("const", value=factor, type=PLAIN)
    else:
        constant = graph.constant("c", factor, PLAIN)
    graph.describe_value(constant, digest=digest)
    graph.output(graph.op("mul", [graph.input("x"), constant], "y"))
    traits = {"const": OpTraits(kind="constant")}
    return graph.finish(format="test", traits=lambda _, op: traits.get(op))


def test_where_a_constant_is_defined_is_no_difference_but_its_value_is():
    diff = opscope.diff(scaled(2, True), scaled(2, False))
    assert diff.same and "1 op fewer" in diff.text()
    assert said(scaled(2, True), scaled(3, False)) == ["#1: 2 → 3"]
    assert said(scaled(2, True), scaled(None, True, "ab")) == ["value: the contents differ"]
    assert "1 large constant are not" in opscope.diff(*[scaled(None, True)] * 2).text()


def test_a_pass_that_only_moves_constants_changes_nothing(tmp_path):
    for number, model in enumerate([scaled(2, True), scaled(2, False), scaled(3, False)]):
        opscope.draw(model, tmp_path / f"{number}_pass.json")
    result = opscope.passes(tmp_path, blame="op:const")
    assert [(step.ops, step.changed) for step in result.steps] == [
        (2, False),
        (1, False),
        (1, True),
    ]
    assert [event.kind for event in result.histories[0].events] == ["present", "removed"]
    assert result.text("html")


def subtraction(order, detour=()):
    graph = Builder()
    sides = {op: graph.op(op, [graph.input(op)]) for op in ("relu", "tanh")}
    operands = [chain(graph, sides[op], *detour) for op in order]
    graph.output(graph.op("sub", operands, "y", roles="AB"), *sides.values())
    return graph


@pytest.mark.parametrize("ignore", [(), "op:copy"])
def test_a_removed_op_in_between_hides_no_swap(ignore):
    old = subtraction(("relu", "tanh"), detour=["copy"])
    assert said(old, subtraction(("tanh", "relu")), ignore=ignore) == ["A and B are swapped"]
    assert said(old, subtraction(("relu", "tanh")), ignore=ignore) == []


def test_an_ignored_op_still_tells_what_it_reads():
    old, new = (subtraction(order) for order in (("relu", "tanh"), ("relu", "relu")))
    assert not opscope.diff(old, new, ignore="op:sub").same


def test_an_op_that_leaves_its_branch_is_a_difference():
    def model(inside):
        graph = Builder()
        branch, x = graph.body("then"), graph.input("x")
        branch.output(branch.op("neg", [(branch if inside else graph).op("print", [x])]))
        graph.output(graph.op("if", [x], "y", bodies={"then": branch}))
        return graph

    assert said(model(True), model(False)) == ["moved from 'then' to the main graph"]


def test_renamed_inputs_and_outputs_get_a_note():
    def model(input, output):
        graph = Builder()
        graph.output(graph.op("relu", [graph.input(input)], output))
        return graph

    diff = opscope.diff(model("x", "y"), model("pixels", "logits"))
    assert diff.same and "input 'x' → 'pixels', output 'y' → 'logits'" in diff.text()
    assert json.loads(diff.text("json"))["renamed"][0] == {
        "what": "input",
        "old": "x",
        "new": "pixels",
    }


@pytest.mark.parametrize("seed", range(3))
def test_another_order_with_fresh_positional_names_is_the_same(seed):
    def numbered(model):
        for place, node in enumerate(model.nodes.values()):
            node.name, node.origin = f"node_{place}", ""
            for id in (*node.operands, *node.results):
                if id is not None and not model.values[id].name.startswith("val_"):
                    model.values[id].name = f"val_{next(serials)}"
        return model

    models = []
    for random in Random(seed), Random(seed + 10):
        serials = iter(range(10**6))
        models.append(numbered(edits.disguised(opscope.load(BERT), random)[0]))
    assert opscope.diff(*models).same


def test_swapped_weights_are_named():
    old, new = opscope.load(BERT), opscope.load(BERT)
    query, key, *_ = (node for node in new.nodes.values() if node.op == "MatMul")
    a, b = query.operands[1], key.operands[1]
    query.operands, key.operands = (query.operands[0], b), (key.operands[0], a)
    lines = said(old, new)
    assert len(lines) == 2
    assert all(new.values[a].name in line and new.values[b].name in line for line in lines)


def test_a_nameless_model_gives_small_rewrites():
    diff = opscope.diff(DATA / "numbers/bert.onnx", DATA / "numbers/bert_nameless.onnx")
    assert max(len(rewrite.removed) + len(rewrite.added) for rewrite in diff.rewrites) <= 50

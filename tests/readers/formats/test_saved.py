"""Files that an earlier release saved, in versions 1 and 2 of the JSON."""

import gzip
import json

import pytest

import opscope
from tests.helpers.support import DATA, Svg

SAVED = DATA / "saved/version1"
SECOND = DATA / "saved/version2"
NAMES = sorted(
    str(path.relative_to(SAVED)).removesuffix(".json.gz") for path in SAVED.rglob("*.gz")
)


def saved(name):
    return SAVED / f"{name}.json.gz"


@pytest.mark.parametrize("name", NAMES)
def test_a_file_opens_whole_draws_and_equals_its_source(name):
    document, model = (
        json.loads(gzip.decompress(saved(name).read_bytes())),
        opscope.load(saved(name)),
    )
    assert (document["opscope"], model.has_details) == (1, False)
    assert [(node.op, node.operands) for node in model.nodes.values()] == [
        (node["op"], tuple(node.get("operands", ()))) for node in document["nodes"]
    ]
    assert [len(model.values), len(model.graphs)] == [
        len(document[k]) for k in ("values", "graphs")
    ]
    assert Svg(model).edges
    diff = opscope.diff(model, DATA / name)
    if name.endswith(".pdmodel"):  # that release reversed their inputs, and the diff is right
        assert (len(diff.interface), diff.rewrites, diff.changed) == (1, [], [])
        assert "the inputs are in another order" in str(diff)
    else:
        assert diff.same, str(diff)


@pytest.mark.parametrize("path", sorted(SECOND.rglob("*.gz")), ids=lambda path: path.name)
def test_a_file_of_version_2_opens_whole_and_equals_its_source(path):
    document, model = json.loads(gzip.decompress(path.read_bytes())), opscope.load(path)
    assert document["opscope"] == 2
    for node, stored in zip(model.nodes.values(), document["nodes"], strict=True):
        assert node.op == stored["op"]
        assert {*node.operands} - {None} == {*stored.get("operands", ())} - {None}
        assert len(node.details) == len(stored.get("details", ()))
    assert len(model.values) == len(document["values"]) and Svg(model).edges
    diff = opscope.diff(model, DATA / str(path.relative_to(SECOND)).removesuffix(".json.gz"))
    if "saved_model" in path.name:  # that release took the saver's file for an input
        assert [change.what for change in diff.interface] == ["input 'saver_filename' removed"]
    else:
        assert diff.same, str(diff)


def test_old_files_learn_what_their_ops_do():
    name = "onnx/control_flow_nested.onnx"
    old, new = opscope.load(saved(name)), opscope.load(DATA / name)
    assert old.traits["Loop"].carries == (("body", 1),)
    assert old.traits == new.traits
    assert (
        opscope.draw(old, to="op:ReduceSum").text() == opscope.draw(new, to="op:ReduceSum").text()
    )


def test_a_recording_opens_whole():
    steps = opscope.passes(DATA / "saved/recording2").steps
    assert [step.name for step in steps] == ["before_optimizations", "cpu_after_optimizations"]
    for step in steps:
        source = DATA / f"corpus/passes/xla-attend/module_0000.jit_attend.{step.name}.txt"
        assert opscope.diff(step.model, source).same
        assert Svg(step.model).edges

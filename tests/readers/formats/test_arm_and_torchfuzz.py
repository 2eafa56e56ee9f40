import json
from collections import Counter
from types import SimpleNamespace

import pytest

import opscope
from opscope.ir import TensorType
from tests.helpers.manual import run_docs_example
from tests.helpers.support import (
    corpus,
    corpus_files,
    manifest,
    op,
    sources,
    value,
    wiring,
)


@pytest.mark.parametrize("name", corpus_files("acl-dot"))
def test_acl_layer_types_are_right_wherever_we_name_one(name):
    model, entry = opscope.load(corpus(name)), manifest()[name]
    named = Counter(node.op for node in model.nodes.values() if node.op != "Layer")
    assert named == {op: entry["op_types"][op] for op in named}
    assert sum(v.kind == "weight" for v in model.values.values()) == entry["op_types"]["Const"]
    assert (
        sum(len(node.operands) for node in model.nodes.values()) + len(model.main.outputs)
        == entry["edges"]
    )


def test_acl_shapes_are_outermost_first():
    model = opscope.load(corpus("acl/lenet.dot"))
    assert value(model, "n0").type == TensorType("float32", (4, 1, 28, 28), "NCHW")
    assert op(model, "PoolingLayer").attributes == {
        "type": "MAX",
        "size": (2, 2),
        "stride": (2, 2),
        "padding": (0, 0, 0, 0),
    }
    assert {node.device for node in model.nodes.values()} == {"Neon"}


def test_arm_nn():
    model = opscope.load(corpus("armnn/conv_residual.dot"))
    assert sources(model, op(model, "Addition")) == ["Activation", "image"]
    assert op(model, "Convolution2d").attributes["Stride(X,Y)"] == (1, 1)
    assert (value(model, "out").type.shape, op(model, "Softmax").device) == ((1, 10), "CpuRef")


def operation_graph(path):
    """Objects shaped like torchfuzz's own."""

    def spec(fields):
        return SimpleNamespace(**{key: value for key, value in fields.items() if key != "kind"})

    saved = json.loads(path.read_text())
    nodes = {
        id: SimpleNamespace(**node | {"output_spec": spec(node["output_spec"])})
        for id, node in saved["nodes"].items()
    }
    return SimpleNamespace(
        nodes=nodes, root_node_id=saved["root_node_id"], target_spec=spec(saved["target_spec"])
    )


@pytest.mark.parametrize("size", ["small", "medium", "large", "scalar"])
def test_a_live_operation_graph_and_its_dot_agree(size):
    folder = corpus(f"torchfuzz/{size}")
    graph = operation_graph(folder / "operation_graph.json")
    live, dumped = opscope.load(graph), opscope.load(folder / "operation_graph.dot")
    assert wiring(live) == wiring(dumped)
    drawn = opscope.draw(graph, style="dag").text("txt")
    assert all(f"{id} · depth {node.depth}" in drawn for id, node in graph.nodes.items())


def test_the_torchfuzz_example_in_the_docs(tmp_path):
    graph = operation_graph(corpus("torchfuzz/small/operation_graph.json"))
    names = {"operation_graph": graph, "folder": tmp_path, "title": "seed 1"}
    assert run_docs_example("torchfuzz", tmp_path, **names) == ["operation_graph.png"]

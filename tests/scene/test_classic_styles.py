"""Each item that the frameworks' own dumpers show."""

import pytest

import opscope
from opscope.scene.styles import tensors
from opscope.scene.theme import THEMES
from tests.helpers.support import DATA, SVG, Svg, corpus

CNN = DATA / "onnx/legacy_cnn.onnx"
LIGHT = THEMES["light"]


def box_with(svg, text):
    return next(box for box in svg.boxes.values() if text in svg.text_of(box))


def test_dag():
    svg = Svg(corpus("torchfuzz/small/operation_graph.dot"), style="dag")
    assert {"Operation Graph", "argument", "library op", "other op", "root"} <= set(svg.texts)
    argument, constant, addmm = (
        box_with(svg, f"node_{n} · depth {d}") for n, d in ((3, 0), (7, 0), (2, 1))
    )
    assert [box[0].tag.removeprefix(SVG) for box in (argument, constant, addmm)] == [
        "ellipse",
        "ellipse",
        "rect",
    ]
    assert svg.text_of(addmm) == ["addmm", "node_2 · depth 1", "float32 7×13"]
    assert len({svg.boxes[f"legend.{index}"][0].get("fill") for index in range(4)}) == 4
    assert sum(text in "012" for text in svg.texts) == len(svg.paths)
    (root,) = (box for box in svg.ops if any(shape.get("stroke") == LIGHT.root for shape in box))
    assert svg.text_of(root)[1].startswith("node_0 ")


def test_ir():
    svg = Svg(corpus("mindspore/shard/21_validate_0553.dot"), style="ir")
    assert "main · entry, managed" in svg.texts
    assert svg.text_of(box_with(svg, "parameters"))[1:] == [
        "x",
        "w1  8×16, weight",
        "w2  16×4, weight",
    ]
    matmul = box_with(svg, "MatMul  CNode_22")
    assert svg.text_of(matmul) == ["MatMul  CNode_22", "strategy = [[2, 1], [1, 2]]", *"01234"]
    assert svg.arrivals(matmul) == ["Primitive MatMul", "x", "Load", "bool", "bool"]
    callee = box_with(svg, "instance = mm1")
    assert "note = first layer" in svg.text_of(callee)
    assert next(p for p in svg.paths if p.get("data-from") == callee.get("data-id")).get(
        "stroke-dasharray"
    )
    assert svg.texts.count("U") == 3


def test_ir_links_function_values_to_their_clusters():
    svg = Svg(corpus("mindspore/v2.0/13_validate_0628.dot"), style="ir")
    links = [path for path in svg.paths if path.get("stroke") == LIGHT.link]
    assert len(links) == 4
    for link in links:
        assert svg.name(link.get("data-to")).startswith(svg.name(link.get("data-from")))
        assert (
            f'<a href="#{link.get("data-to")}"><g class="value" data-id="{link.get("data-from")}"'
            in svg.source
        )


def test_ir_shows_namespaces_and_symbols_by_name():
    svg = Svg(corpus("mindspore/v2.0/00_parse_0001.dot"), style="ir")
    assert svg.text_of(box_with(svg, "ws")) == ["Symbol", "ws"]
    assert "<Grad::" in svg.text_of(box_with(svg, "NameSpace"))[1]


def test_full_detail_shows_what_the_user_view_does():
    svg = Svg(corpus("mindspore/shard/21_validate_0552.ir"), detail="full")
    card = svg.text_of(box_with(svg, "instance = mm1"))
    assert {"0", "note = first layer", "strategy = [[2, 1], [1, 2]]"} <= set(card)
    assert "w1  float32 8×16, weight" in svg.texts


def test_bipartite():
    model = opscope.load(CNN)
    svg = Svg(model, style="bipartite", mark="value:image")
    kinds = {id: box.get("class") for id, box in svg.boxes.items()}
    assert all(kinds[p.get("data-from")] != kinds[p.get("data-to")] for p in svg.paths)
    assert len(svg.values) == len(model.values)
    weight, variable = box_with(svg, "fc.weight"), box_with(svg, "/Flatten_output_0")
    assert "weight" in svg.text_of(weight)
    assert weight[0].get("fill") != variable[0].get("fill")
    assert svg.text_of(variable)[1] == "float32 1×8"
    assert box_with(svg, "image").get("data-marked")


def test_tensors():
    svg = Svg(corpus("acl/squeezenet_v1_1.dot"), style="tensors")
    pool = ["type = MAX", "size = [3, 3]", "stride = [2, 2]", "padding = [0, 0, 0, 0]"]
    assert svg.text_of(box_with(svg, "pool1"))[1:] == ["Pooling · Neon", *pool]
    assert svg.text_of(box_with(svg, "fire2/concat"))[2:] == ["axis = CHANNEL", "enabled = true"]
    assert {"function = RELU", "method = Default", "n0 · Neon", "1×227×227×3 float32 NHWC"} <= set(
        svg.texts
    )


def test_a_line_of_ones_own(monkeypatch):
    monkeypatch.setattr(tensors, "_LINES", {})
    opscope.register_line("Scale", lambda node: f"by {node.attributes['factor']}")
    graph = opscope.Builder()
    graph.op("Scale", attributes={"factor": 3}, device="NPU")
    assert Svg(graph, style="tensors").card("Scale") == ["%0", "Scale · NPU", "by 3"]


@pytest.mark.parametrize("style", ["dag", "ir", "bipartite", "tensors"])
def test_every_writer_paints_every_style(style):
    drawing = opscope.draw(DATA / "onnx/local_functions.onnx", style=style)
    assert all("MaxPool" in drawing.text(format) for format in ("svg", "dot", "mmd", "txt"))
    assert drawing.bytes("png").startswith(b"\x89PNG")

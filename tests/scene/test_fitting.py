"""Pictures that wrap, close groups and turn, and still keep their geometry."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opscope
from opscope import Builder
from opscope.layout.direction import transposed
from opscope.scene.picture import measure
from tests.helpers.geometry import check_layout
from tests.helpers.runs import unabridged
from tests.helpers.strategies import models
from tests.helpers.support import BERT, DATA, READ_FORMATS, Svg, chain, corpus, corpus_files
from tests.scene.test_picture_properties import check_every_op_is_accounted_for, check_text_fits

CNN = DATA / "onnx/legacy_cnn.onnx"


@pytest.fixture(autouse=True, scope="module")
def every_op_has_a_box():
    with unabridged():  # test_abridging.py holds abridged pictures to these
        yield


def checked(model, **options):
    picture = opscope.draw(model, **options)._picture
    scene = picture.scene
    upright = picture.layout if scene.direction == "down" else transposed(picture.layout)
    boxes, edges = measure(scene)
    check_layout(boxes, edges, upright)
    check_text_fits(picture)
    check_every_op_is_accounted_for(model, scene)
    assert len({box.id for box in scene.boxes}) == len(scene.boxes)
    return picture


def size(svg):
    root = ElementTree.fromstring(svg)
    return float(root.get("width")), float(root.get("height"))


def smallest_text(svg):
    zoom = size(svg)[0] / float(re.search(r'viewBox="0 0 (\S+)', svg)[1])
    return zoom * min(map(float, re.findall(r'font-size="([\d.]+)"', svg)))


def strip(length):
    graph = Builder()
    graph.output(chain(graph, graph.input("x"), *(f"op{number}" for number in range(length))))
    return graph.build()


@pytest.mark.filterwarnings("ignore:with its groups closed")
@settings(max_examples=40)
@given(
    models,
    st.sampled_from([None, "slide", "page", "900x300"]),
    st.sampled_from(["down", "right"]),
    st.sampled_from(["model", "model", "ir", "dag", "bipartite"]),
)
def test_random_models(model, fit, direction, style):
    checked(model, fit=fit, direction=direction, style=style)


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", [n for n in corpus_files(*READ_FORMATS) if "passes/" not in n])
def test_every_corpus_model_fits_a_screen_and_a_slide(name):
    model = opscope.load(corpus(name))
    default = checked(model)
    short, long = sorted((default.width, default.height))
    assert long <= 3000 and (long <= 1200 or long <= 3 * short)
    slide = checked(model, fit="slide")
    assert (slide.width * slide.zoom, slide.height * slide.zoom) == pytest.approx((1920, 1080))
    cards = [sum(box.children is None for box in p.scene.boxes) for p in (slide, default)]
    assert cards[0] >= min(12, cards[1])


def test_a_small_picture_is_left_alone():
    assert opscope.draw(CNN).text("svg") == opscope.draw(CNN, fit="none").text("svg")


def test_a_strip_wraps_with_every_edge_whole():
    model = strip(100)
    wrapped, plain = Svg(model), Svg(model, fit="none")
    assert size(plain.source)[1] > 3000
    assert max(size(wrapped.source)) < 1200
    assert wrapped.edges == plain.edges


def test_a_depth_turns_wrapping_off():
    assert size(opscope.draw(strip(100), depth=1).text("svg"))[1] > 3000


@pytest.mark.parametrize(
    ("fit", "most", "detail"),
    [
        ("slide", (1920, 1080), "normal"),
        ("slide", (1920, 1080), "full"),
        ("page", (468, 648), "normal"),
        ("700x500", (700, 500), "normal"),
    ],
)
def test_a_fitted_picture_keeps_its_text_readable(fit, most, detail):
    svg = opscope.draw(BERT, fit=fit, detail=detail).text("svg")
    assert all(side <= limit for side, limit in zip(size(svg), most, strict=True))
    assert smallest_text(svg) >= 8.99


def test_a_long_graph_without_groups_closes_into_parts():
    svg = Svg(strip(3000), fit="page")
    assert size(svg.source) <= (468, 648)
    assert any(" · part " in text for text in svg.texts)


def test_what_cannot_fit_says_so():
    with pytest.warns(opscope.OpscopeWarning, match="at reading size"):
        assert smallest_text(opscope.draw(BERT, fit="60x40").text("svg")) >= 9


def test_a_split_frame_says_that_it_continues():
    assert any(text.endswith("continued") for text in Svg(BERT, fit="1500x600").texts)


@pytest.mark.parametrize("option", [{"fit": "poster"}, {"fit": "0x0"}, {"direction": "up"}])
def test_bad_options(option):
    with pytest.raises(opscope.OpscopeError, match=next(iter(option))):
        opscope.draw(CNN, **option)


def test_the_direction_reaches_every_format():
    drawing = opscope.draw(CNN, direction="right", fit="none")
    width, height = size(drawing.text("svg"))
    assert width > 3 * height
    assert re.search(r'rankdir="?LR', drawing.text("dot"))
    assert "flowchart LR" in drawing.text("mmd")


def test_a_dot_file_sets_its_own_direction():
    dot = b"digraph { rankdir=LR; a -> b }"
    assert "flowchart LR" in opscope.draw(dot).text("mmd")
    assert "flowchart TD" in opscope.draw(dot, direction="down").text("mmd")


def test_a_tag_still_orders_its_two_ends():
    graph = Builder()
    features = [graph.input("x")]
    for layer in range(14):
        scope = f"layer{layer}"
        joined = graph.op("Concat", features, scope=scope)
        features.append(chain(graph, joined, "Norm", "Conv", scope=scope))
    graph.output(features[-1])
    picture = opscope.draw(graph, depth="all")._picture
    assert any(box.kind == "tag" for box in picture.scene.boxes)
    placed = zip(picture.scene.boxes, picture.layout.rects, strict=True)
    tops = [rect.y for box, rect in placed if box.op == "Concat"]
    assert tops == sorted(set(tops))

"""The scene behind the page."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opscope
from opscope import Builder
from opscope.analysis.flow import Flow
from opscope.scene.cards.card import line_text
from opscope.scene.options import Options
from opscope.scene.pipeline import compose_foldable
from opscope.scene.scene import depths_of
from opscope.scene.styles import STYLES
from opscope.support.words import visible_lines
from tests.helpers.payload import ops_in
from tests.helpers.strategies import depths, models
from tests.helpers.support import DATA, chain
from tests.scene.test_picture_properties import check_every_op_is_accounted_for


def foldable(model, **options):
    return compose_foldable(Flow(opscope.load(model)), Options(**options))


def closed_titles(model, **options):
    return [line_text(card.head) for card in foldable(model, **options).closed.values()]


@settings(max_examples=50)
@given(models, st.sampled_from(list(STYLES)), depths)
def test_every_op_is_in_one_box_and_in_the_page(model, style, depth):
    scene = foldable(model, style=style, depth=depth).scene
    holders = check_every_op_is_accounted_for(model, scene)
    assert {end for edge in scene.edges for end in (edge.source, edge.target)} <= set(scene.boxes)
    types, in_boxes = ops_in(opscope.draw(model, style=style, depth=depth).text("html"))
    assert types == {id: visible_lines(node.op) for id, node in model.nodes.items()}
    assert sorted(in_boxes) == sorted(holders)


def stack(layers, cache=False):
    graph = Builder()
    value = graph.input("x")
    for number in range(layers):
        scope = f"layers.{number}"
        extra = [graph.input(f"past.{number}")] if cache else []
        value = chain(graph, graph.op("Mix", [value, *extra], scope=scope), "A", "B", scope=scope)
    graph.output(value)
    return graph


def test_an_open_first_block_stands_in_front_of_its_repeat():
    assert "layers.1 … layers.9  ×9" in closed_titles(stack(10))
    assert "layers.0 … layers.9  ×10" in closed_titles(stack(10), depth=0)


def test_a_long_repeat_opens_in_runs():
    titles = closed_titles(stack(65), depth=0)
    runs = {"layers.0 … layers.64  ×65", "layers.0 … layers.31  ×32", "layers.32 … layers.63  ×32"}
    assert {title for title in titles if "×" in title} == runs


def test_a_cache_is_a_stack_with_one_bundle_and_a_tag_at_each_user():
    result = foldable(stack(12, cache=True), depth=0)
    assert "past.0 … past.11  ×12" in [line_text(card.head) for card in result.closed.values()]
    assert [edge.label for edge in result.scene.edges if not edge.value] == ["12 values"]
    tagged = {
        e.value.name for e in result.scene.edges if e.source.kind == "tag" and e.target.op == "Mix"
    }
    assert tagged == {f"past.{number}" for number in range(12)}


def test_many_blocks_that_feed_one_op_reach_it_by_a_bundle():
    graph = Builder()
    x = graph.input("x")
    graph.output(graph.op("Sum", [chain(graph, x, "A", "B", scope=f"e.{n}") for n in range(20)]))
    scene = foldable(graph, depth=0).scene
    (total,) = (box for box in scene.boxes if box.op == "Sum")
    assert [edge.label for edge in scene.edges if edge.target is total] == ["20 values"]
    assert [box.link for box in scene.boxes if box.kind == "tag"] == [total.id] * 20


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("path", sorted((DATA / "cases").iterdir()), ids=lambda path: path.name)
def test_hard_cases(path):
    model = opscope.load(path)
    scene = foldable(model).scene
    on_cards = sum(1 + len(box.hidden) for box in scene.boxes if box.kind == "op")
    without_a_card = path.name == "04_empty_optional.onnx"  # its dropout only feeds an output
    assert on_cards + without_a_card == len(model.nodes)
    assert "folded" in scene.caption or not without_a_card


def test_a_long_chain_of_calls_does_not_nest_without_end():
    graph, callee = Builder(), None
    for number in range(100):
        function = graph.function(f"f{number}")
        function.output(function.op("Call", [function.input("p")], bodies=callee and {"f": callee}))
        callee = function
    graph.output(graph.op("Call", [graph.input("x")], bodies={"f": callee}))
    scene = foldable(graph).scene
    assert sum(box.op == "Call" and box.kind == "op" for box in scene.boxes) == 101
    assert max(depths_of(scene).values()) < 70


def test_idioms_are_closed_when_the_page_loads():
    page = foldable(opscope.load(DATA / "tflite/rms_norm.tflite"))
    (idiom,) = (box for box in page.scene.boxes if box.idiom)
    assert idiom in page.closed
    assert idiom not in page.opened

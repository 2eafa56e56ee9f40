"""The page places boxes and routes edges as Python does, whichever groups are open."""

import json
from functools import cache
from random import Random

import pytest
from pytest import approx

import opscope
from opscope import layout
from opscope.analysis.flow import Flow
from opscope.layout.engine import plan_levels
from opscope.layout.horizontal import Size
from opscope.layout.levels import Nesting
from opscope.layout.place import place
from opscope.layout.planning.plan import make_plan
from opscope.layout.routing import smooth
from opscope.scene.options import Options
from opscope.scene.picture import measure
from opscope.scene.pipeline import PAGE, Draft, _run
from tests.helpers.runs import unabridged
from tests.helpers.strategies import random_model
from tests.helpers.support import corpus

_PLACED = """(() => {
    const { smooth } = modules["layout/place.js"];
    const { boxes } = pane.graph.scene;
    pane.display(pane.graph, argument.map((index) => boxes[index + 1]));
    const { arrangement } = pane;
    const levels = boxes.filter((box) => arrangement.isOpen(box)).map((box) => {
        const { rects, paths } = arrangement.placementOf(box);
        const numbers = [rects.map(Object.values), paths.map(smooth)].flat(Infinity);
        return [box.number - 1, numbers];
    });
    return JSON.stringify({ levels, sizes: boxes.slice(1).map((box) => box.size) });
})()"""
_CYCLES = b"digraph { a -> b -> c -> a; c -> d -> b; d -> d; subgraph cluster_x { c; d } }"


def check(show, model, style="model", direction="down"):
    with unabridged():
        page = show(opscope.draw(model, style=style, direction=direction))
    options = Options(style=style, direction=direction)
    draft = Draft(Flow(model), options, None, for_a_page=True, may_abridge=False)
    boxes, edges = measure(_run(draft, PAGE))
    nesting = Nesting(boxes, edges)
    plans = plan_levels(nesting, cache(make_plan))
    groups = [group for group in nesting.levels if group != layout.ROOT]
    for opened in (groups, Random(0).sample(groups, len(groups) // 2)):
        found = json.loads(page.inside(_PLACED, opened))
        sizes = [Size(*map(size.get, Size._fields)) for size in found["sizes"]]
        for group, numbers in reversed(found["levels"]):
            frame = None if group == layout.ROOT else boxes[group]
            placed = place(plans[group], [sizes[child] for child in nesting.children[group]], frame)
            if frame:
                sizes[group] = placed.size
            steps = [step for path in placed.paths for step in smooth(path)]
            assert numbers == approx([n for part in placed.rects + steps for n in part], abs=1e-6)
        if opened is groups:
            whole = layout.lay_out(boxes, edges)
            across = "width" if direction == "down" else "height"
            assert page.inside(f"[pane.arrangement.bounds.{across}]") == approx([whole.width])


@pytest.mark.parametrize("style", ["model", "ir"])
def test_from_left_to_right(show, style):
    check(show, random_model(1, 60), style, "right")


@pytest.mark.parametrize(
    ("pattern", "style"),
    [
        ("onnx/llama32_unoptimized*", "model"),
        ("onnx/hf_kokoro*", "model"),
        ("onnx/control_flow_nested*", "bipartite"),
        ("pt2/gpt2_12l_joint*", "model"),
        ("mindspore/while_if.mindir", "ir"),
        ("torchfuzz/large/*.dot", "dag"),
    ],
)
def test_real_models(show, pattern, style):
    check(show, opscope.load(next(corpus("").glob(pattern))), style)


def test_buses(show):
    graph = opscope.Builder()
    shared = graph.input("shared")
    for user in range(6):
        graph.output(graph.op(f"op{user}", [graph.op(f"own{user}", []), shared]))
    check(show, graph.build())


def test_edges_that_run_upwards(show):
    check(show, opscope.load(_CYCLES))


@pytest.mark.parametrize("seed", range(6))
def test_random_models(show, seed):
    check(show, random_model(seed, 70))

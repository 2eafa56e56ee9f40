"""The page's traces, against the slices of the command."""

import pytest

import opscope
from opscope.analysis.flow import Flow, reach
from tests.analysis.test_flow import written_through_a_view
from tests.helpers.strategies import random_model
from tests.helpers.support import BERT, DATA, READ_FORMATS, corpus, corpus_files, op

_REACHED = """(() => {
    const { reach } = modules["data/reach.js"];
    const { model } = pane.graph;
    return argument.map(([direction, id]) => {
        const { ops, values } = reach(model, direction, [model.withId(id)], []);
        return [[...ops].map((op) => model.idOf(op)), [...values].map((value) => value.name)];
    });
})()"""
_MOST_STARTS = 20


def check(show, model):
    flow, ids = Flow(model), list(model.nodes)
    starts = ids[:: 1 + len(ids) // _MOST_STARTS]
    asked = [(direction, id) for id in starts for direction in ("upstream", "downstream")]
    page = show(opscope.draw(model))
    found = [set(ops) for ops, _ in page.inside(_REACHED, asked)]
    page.tab.close()
    assert found == [reach(flow, [id], direction) for direction, id in asked]


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize(
    "path", [BERT, *sorted(DATA.glob("*/*.onnx")), *DATA.glob("tflite/*")], ids=lambda p: p.name
)
def test_the_files_of_the_tests(show, path):
    check(show, opscope.load(path))


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", [n for n in corpus_files(*READ_FORMATS) if "passes/" not in n])
def test_the_corpus(show, name):
    check(show, opscope.load(corpus(name)))


@pytest.mark.parametrize("seed", range(5))
def test_random_models(show, seed):
    check(show, random_model(seed, 60))


def test_in_place_writes(show):
    check(show, written_through_a_view())


def test_a_trace_follows_loop_carried_values(show):
    model = opscope.load(DATA / "onnx/control_flow_nested.onnx")
    page = show(opscope.draw(model))
    ((ids, names),) = page.inside(_REACHED, [("upstream", op(model, "ReduceSum").id)])
    assert {"Tanh", "If"} <= {model.nodes[id].op for id in ids}
    assert "seq" in names

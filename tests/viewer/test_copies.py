"""A page that holds a block once shows what a page that holds every block does."""

import pytest

import opscope
from tests.helpers.runs import MODELS, omitted_blocks, stack, unabridged
from tests.helpers.support import corpus

EVERYTHING = """async () => {
    const { viewer } = modules["main.js"];
    const { model, scene } = viewer.panes[0].graph;
    const id = (op) => op && model.idOf(op);
    const text = (shapes) =>
        (shapes ?? []).map(({ content }) => content.map ? text(content) : content);
    const value = (it) => it && [it.name, it.kind, it.type.text, it.data, it.parameters];
    const links = ({ plan, linkAt }) => plan.legs.map((_, at) => linkAt(at, "down")).map((it) =>
        [it.source?.number, it.target?.number, it.value?.name, it.label?.content, it.arrives]);
    const point = ({ side, at }) => side === "value" ? at.name : `${side} ${id(at)}`;
    return {
        ops: model.ops.map(({ row, operands, results, ...rest }) =>
            JSON.stringify([rest, operands.map(value), results.map(value)])),
        boxes: scene.boxes.map((box) => JSON.stringify([
            box.kind, box.parent?.number, id(box.op), box.hidden.map(id), value(box.value),
            text(box.card), scene.otherEnds(box).map((it) => it.number).sort(),
            box.level && [box.level.title, box.level.name, box.level.summary, box.level.details,
                text(box.level.shapes), links(box.level).map(String).sort()],
        ])),
        graphs: model.graphs.map((it) => JSON.stringify([it.name, it.inputs.map(value),
            it.outputs.map(value), it.callers.map(id).sort(), scene.frameOf(it).number])).sort(),
        links: model.links().map((it) => point(it.source) + point(it.target) + it.kind).sort(),
        rest: [scene.caption, ...scene.openAtFirst.map((it) => it.number)],
    };
}"""


def shown_both_ways(show, source):
    model = opscope.load(source)
    with omitted_blocks() as gaps:
        short = show(opscope.draw(model)).tab.evaluate(EVERYTHING)
    with unabridged():
        whole = show(opscope.draw(model)).tab.evaluate(EVERYTHING)
    for part, rows in whole.items():
        assert [it for it in zip(short[part], rows, strict=True) if it[0] != it[1]][:1] == []
    return gaps


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_copies_have_their_own_ops_values_and_names(show, make):
    assert min(shown_both_ways(show, make())) > 30


def test_a_real_llama(show):
    assert shown_both_ways(show, corpus("onnx/llama32_unoptimized.onnx.gz"))


def test_blocks_with_inputs_of_their_own_are_all_drawn(show):
    assert not shown_both_ways(show, stack(cached=True))


def test_any_block_of_a_huge_page_opens(show, monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_PAGE_OPS", "2000")
    page = show(opscope.draw(MODELS["llama"]()))
    page.jump("op:Softmax scope:layers.37")
    assert "Softmax" in page.selected().text_content()
    assert "layers.37" in page.text("#details")

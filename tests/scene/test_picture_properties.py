"""What holds for every picture, on random models and on the corpus."""

import os
import subprocess
from collections import Counter
from functools import cache
from typing import get_args
from xml.etree import ElementTree

import pytest
from fontTools.ttLib import TTFont
from hypothesis import given, settings
from hypothesis import strategies as st

import opscope
from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold
from opscope.scene import fonts
from opscope.scene.cards.card import line_text
from opscope.scene.options import Options, StyleName
from opscope.scene.picture import arrange, measure
from opscope.scene.pipeline import compose
from tests.helpers.geometry import check_layout, contains, overlap
from tests.helpers.runs import unabridged
from tests.helpers.strategies import depths, details, models
from tests.helpers.support import BERT, COMMAND, READ_FORMATS, SVG, corpus, corpus_files, need


@pytest.fixture(autouse=True, scope="module")
def every_op_has_a_box():
    with unabridged():  # test_abridging.py holds abridged pictures to these
        yield


@settings(max_examples=300)
@given(models, depths, details)
def test_random_models(model, depth, detail):
    check_picture(model, Options(depth=depth, detail=detail))


@pytest.mark.parametrize("depth", [None, "all"])
@pytest.mark.parametrize("name", corpus_files("onnx"))
def test_corpus(name, depth):
    check_picture(opscope.load(corpus(name)), Options(depth=depth))


@pytest.mark.filterwarnings("ignore:this is more than Mermaid")
@settings(max_examples=120)
@given(models, st.sampled_from(["dag", "ir", "bipartite", "tensors"]), depths, details)
def test_random_models_in_the_classic_styles(model, style, depth, detail):
    check_classic_picture(model, Options(style=style, depth=depth, detail=detail))


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", corpus_files(*READ_FORMATS))
def test_every_corpus_file_draws_in_every_style(name):
    graphviz, model = need("pygraphviz"), opscope.load(corpus(name))
    for style in get_args(StyleName):
        drawing = opscope.draw(model, style=style, fit="none")  # a wrap adds tags
        svg = ElementTree.fromstring(drawing.text("svg"))
        edges = sum(path.get("class") == "edge" for path in svg.iter(f"{SVG}path"))
        assert graphviz.AGraph(string=drawing.text("dot")).number_of_edges() == edges
        if style != "model":
            assert sum(g.get("class") == "op" for g in svg.iter(f"{SVG}g")) == len(model.nodes)


def check_classic_picture(model, options):
    scene = compose(Flow(model), options)
    picture = arrange(scene)
    assert len({box.id for box in scene.boxes}) == len(scene.boxes)
    assert check_every_op_is_accounted_for(model, scene).keys() == model.nodes.keys()
    if options.depth in (None, "all"):
        arriving = Counter(edge.target.id for edge in scene.edges if edge.value)
        assert all(arriving[str(id)] == len(node.operands) for id, node in model.nodes.items())
    check_layout(*measure(scene), picture.layout)
    check_text_fits(picture)
    drawing = opscope.draw(model, style=options.style, depth=options.depth)
    assert all(drawing.text(format) for format in ("txt", "mmd", "dot", "svg"))


def test_the_same_input_gives_the_same_bytes():
    command = [*COMMAND, "draw", BERT, "--depth", "all", "-T", "svg"]
    runs = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"}
    assert len(runs) == 1


def check_picture(model, options):
    scene = compose(Flow(model), options)
    picture = arrange(scene)
    holders = check_every_op_is_accounted_for(model, scene)
    check_every_edge_is_accounted_for(model, scene, holders)
    check_layout(*measure(scene), picture.layout)
    check_text_fits(picture)


def check_every_op_is_accounted_for(model, scene):
    """Returns the box that draws or hides each op."""
    placed = [(int(box.id), box) for box in scene.boxes if box.kind == "op"]
    placed += [(id, box) for box in scene.boxes for id in box.hidden]
    assert set(Counter(id for id, _ in placed).values()) <= {1}
    holders = dict(placed)
    for id in model.nodes.keys() - holders.keys():  # no card is near; the caption counts these
        assert "folded" in scene.caption
        assert not any(id in producers(model, model.nodes[user]) for user in holders)
    for box in scene.boxes:
        if box.hidden:
            said = " ".join(map(line_text, (box.card.head, box.card.note, *box.card.rows)))
            is_row = box.card.rows and not any(model.nodes[id].operands for id in box.hidden)
            assert is_row or any(mark in said for mark in ("+", "×", " op"))
    return holders


def producers(model, node):
    return [model.values[id].producer for id in node.operands if id is not None]


def check_every_edge_is_accounted_for(model, scene, holders):
    tags = {edge.target.id: edge.source for edge in scene.edges if edge.target.kind == "tag"}
    drawn = Counter(
        ((tags[e.source.link] if e.source.kind == "tag" else e.source).edge_id, e.target.id)
        for e in scene.edges
    )
    pills = {box.id for box in scene.boxes if box.kind == "value"}
    in_repeats = {id for box in scene.boxes if box.children for id in box.hidden}
    wanted, dead = (
        Counter(),
        fold(Flow(model), simplify=True).dead if "unused op" in scene.caption else (),
    )
    for id, target in holders.items():
        is_drawn = target.id == str(id)
        if not is_drawn and (target.kind == "op" or id in in_repeats):
            continue
        if id in dead or not (is_drawn or computes(model, model.nodes[id])):
            continue
        for value in filter(None, (model.values.get(id) for id in model.nodes[id].operands)):
            source = holders.get(value.producer)
            if source is None:
                source_id = f"v{value.id}"
                if source_id not in pills or value.kind == "weight":  # a weight is a row
                    continue
            elif source.id == str(value.producer) or (
                source.children is None
                and source.kind == "group"
                and computes(model, model.nodes[value.producer])
            ):
                source_id = source.id
            else:
                continue  # it comes from inside a fold
            if source_id != target.id:
                wanted[source_id, target.id] = wanted[source_id, target.id] * is_drawn + 1
    assert not wanted - drawn


def computes(model, node):
    """Such ops never fold into cards, so their edges must reach a closed group that holds them."""
    return model.traits_of(node).family == "linear"


@cache
def advances(bold):
    font = TTFont(fonts.FOLDER / f"OpscopeSans-{'Bold' if bold else 'Regular'}.ttf")
    em = font["head"].unitsPerEm
    return {chr(code): font["hmtx"][glyph][0] / em for code, glyph in font.getBestCmap().items()}


def extent(text, left=0, top=0):
    """Measured from the font file, not from our table of widths."""
    width = sum(advances(s.bold).get(char, 1) * s.size for s in text.line for char in s.text)
    size = max(span.size for span in text.line)
    return left + text.x, top + text.y - 0.75 * size, width, 0.95 * size


def check_text_fits(picture):
    rects = picture.layout.rects
    seen = set()
    for box, rect in zip(picture.scene.boxes, rects, strict=True):
        if (box.card, rect.width) in seen:
            continue
        seen.add((box.card, rect.width))
        lines = [extent(t, rect.x, rect.y) for t in box.card.texts(rect.width) if t.line]
        assert all(contains(rect, line) for line in lines), "text leaves its card"
        assert not any(overlap(a, b) for at, a in enumerate(lines) for b in lines[:at])
    cards = [r for r, box in zip(rects, picture.scene.boxes, strict=True) if box.children is None]
    for label in picture.labels[:200]:
        assert not any(overlap(extent(label), card) for card in cards), "a label is on a card"

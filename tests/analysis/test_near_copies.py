"""Blocks of the same wiring show once with what varies, and an odd one still stands apart."""

from random import Random

import pytest

import opscope
from opscope import Builder, TensorType
from tests.helpers.support import Svg, corpus, titles


def blocks(dilations, *, widths=None, modes=None, gains=None):
    graph = Builder()
    value = graph.input("x", TensorType("float32", (1, 8, 32)))
    for number, dilation in enumerate(dilations):
        width, scope = widths[number] if widths else 16, f"layers.{number}"

        def op(name, operands, channels, scope=scope, **attributes):
            type = TensorType("float32", (1, channels, 32))
            return graph.op(name, operands, type=type, scope=scope, attributes=attributes)

        up = graph.weight(f"up{number}", TensorType("float32", (width, 8, 3)))
        down = graph.weight(f"down{number}", TensorType("float32", (8, width, 1)))
        gain = graph.constant(f"gain{number}", gains[number] if gains else 0.5)
        hidden = op("widen", [value, up], width, dilation=dilation)
        hidden = op("bend", [hidden], width, mode=modes[number] if modes else "soft")
        value = op("add", [value, op("mul", [op("narrow", [hidden, down], 8), gain], 8)], 8)
    graph.output(value)
    return graph


def repeats(model):
    return [title for title in titles(model) if "×" in title]


def test_the_card_lists_what_varies():
    model = blocks([1, 3, 9], gains=[0.5, 0.25, 0.125])
    assert repeats(model) == ["layers.0 … layers.2  ×3"]
    for depth in None, 0:
        assert {"dilation = 1, 3, 9", "#1 = 0.5, 0.25, 0.125"} <= set(Svg(model, depth=depth).texts)


def test_sizes_vary_on_weights_and_on_edges_but_not_on_the_way_in():
    texts = Svg(blocks([1] * 6, widths=range(16, 112, 16))).texts
    assert {"#1 (16, 32, 48 … 96)×8×3", "1×(16, 32, 48 … 96)×32", "1×8×32"} <= set(texts)


@pytest.mark.parametrize(
    "model",
    [
        blocks([1, 3, 1]),
        blocks([1, 3]),
        blocks([1, 3, 9], gains=[0.5, 0.5, 0.25]),
        blocks([1, 3, 9], modes=["soft", "hard", "even"]),
        blocks([1, 2, 4, 8, 16, 33, 64]),
    ],
    ids=["odd one", "only two", "odd constant", "words", "too many to list"],
)
def test_these_stay_apart(model):
    assert repeats(model) == []


@pytest.mark.parametrize("seed", range(40))
def test_no_number_is_hidden(seed):
    random = Random(seed)
    count = random.randint(3, 6)
    dilations = [random.choice([101, 103, 109, 127, 131, 137, 139]) for _ in range(count)]
    text = opscope.draw(blocks(dilations), depth=9).text("txt")
    assert {it for it in dilations if str(it) not in text} == set()


def test_a_mark_or_full_detail_shows_each_block():
    model = blocks([1, 3, 9])
    assert not any("×3" in title for title in titles(model, mark="layers.1"))
    assert not any("×3" in title for title in titles(model, detail="full"))


def test_piper():
    svg = Svg(corpus("onnx/hf_piper_ljspeech.onnx"), fit="none")
    assert "dilations = 1, 3, 9" in svg.texts
    assert "block 0 … block 5  ×6" in svg.texts

"""What goes into a repeat and comes out of it is drawn as the file has it."""

import pytest

import opscope
from opscope import TensorType
from opscope.ir import Importer
from opscope.scene.cards.numbering import joint_name
from tests.helpers.support import titles

SQUARE = TensorType("float32", (16, 16))


def residual_stack(skips=(), caches=range(6), weights=range(6), taps=(), modules=range(6)):
    """Six blocks. Those in `skips` add an earlier state, and `taps` are subtracted at the end."""
    graph = Importer()
    states = [graph.op("tanh", [graph.input("x", SQUARE)], type=SQUARE)]
    for number in range(6):
        graph.input(f"past.{number}", SQUARE)
        graph.weight(f"w{number}", SQUARE)
    for number, (cache, weight, module) in enumerate(zip(caches, weights, modules, strict=True)):
        options = {"type": SQUARE, "scope": f"l.{module}"}
        value = graph.op("dot", [states[-1], f"w{weight}"], **options)
        value = graph.op("mul", [value, f"past.{cache}"], **options)
        states.append(graph.op("add", [states[-2 if number in skips else -1], value], **options))
    graph.output(states[-1])
    if taps:
        graph.output(graph.op("sub", [states[it + 1] for it in taps], type=SQUARE))
    return graph.finish(format="test", traits=lambda *_: None)


def repeats(model):
    return [title for title in titles(model) if "×" in title]


def test_a_miswired_residual_stands_apart_and_says_where_it_is_from():
    model = residual_stack(skips=[3])
    assert repeats(model) == ["l.0 … l.2  ×3", "l.4 … l.5  ×2"]
    assert " of l.1, " in opscope.draw(model).text()


@pytest.mark.parametrize("depth", [None, 0])
def test_an_edge_from_the_middle_of_a_repeat_names_its_block(depth):
    text = opscope.draw(residual_stack(taps=[4, 1]), depth=depth).text()
    (call,) = (line for line in text.splitlines() if "sub(" in line)
    assert call.index("of l.4") < call.index("of l.1")
    assert "16×16 from l.1" in opscope.draw(residual_stack(taps=[4, 1]), depth=depth).text("svg")


def test_crossed_caches_and_layers_out_of_turn_are_listed():
    crossed = [0, 1, 3, 2, 4, 5]
    assert "past.{0, 1, 3, 2, 4, 5}" in opscope.draw(residual_stack(caches=crossed)).text()
    assert repeats(residual_stack(modules=crossed)) == ["l.{0, 1, 3, 2, 4, 5}  ×6"]
    assert "past.0 … past.5" in opscope.draw(residual_stack()).text()


def test_a_layer_with_anothers_weight_ends_the_repeat():
    assert "l.0 … l.5  ×6" not in repeats(residual_stack(weights=[0, 1, 2, 2, 4, 5]))


def test_a_block_of_two_modules_is_named_up_to_its_last():
    assert repeats(residual_stack(weights=[0, 1, 0, 3, 0, 5])) == ["l.0 … l.5  ×3"]


def test_a_number_that_is_left_out_shows():
    assert joint_name([f"present.{it}.key" for it in (0, 1, 2, 4)], 28) == "present.{0..2, 4}.key"

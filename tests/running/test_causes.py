"""The explanation that a culprit gets."""

import numpy as np
import pytest

import opscope
from tests.running.models import NUMBERS, parsed

W = np.random.default_rng(0).normal(size=(8, 8))
LAYER = "a = MatMul(x, w) b = Add(a, bias) c = Relu(b) y = Sub(c, x)"


def layer(body=LAYER, w=W):
    return parsed(body, w=w, bias=(8,))


def whys(old, new):
    return [culprit.why for culprit in opscope.verify(old, new).culprits]


@pytest.mark.parametrize(
    ("weight", "why"),
    [
        (W.T, "is transposed"),
        (W[::-1], "is permuted"),
        (W * 1.5, "is scaled by 1.5"),
        (W * 0, "is zeroed"),
        (W * (np.arange(8) > 0), "is zeroed in 8 of 64 places"),
        (W**2, "has other values"),
    ],
)
def test_a_weight(runtime, weight, why):
    assert whys(layer(), layer(w=weight)) == [f"the weight of MatMul {why}"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (LAYER.replace("Sub(c, x)", "Sub(x, c)"), "the operands of Sub are swapped"),
        (LAYER.replace("Relu", "Tanh"), "Relu became Tanh"),
        ("a = MatMul(x, w) c = Relu(a) y = Sub(c, x)", "the bias is missing"),
        ("a = MatMul(x, w) b = Add(a, bias) y = Sub(b, x)", "the activation Relu is missing"),
    ],
)
def test_the_ops(runtime, body, why):
    assert whys(layer(), layer(body)) == [why]


def test_an_attribute_inside_a_fusion(runtime):
    found = whys(NUMBERS / "bert.onnx", NUMBERS / "bert_epsilon.onnx")
    assert found == ["epsilon went from 1e-12 to 0.1"]


def test_an_attribute_against_the_constant_that_it_was(runtime):
    spelled = """m = ReduceMean(x, last) d = Sub(x, m) p = Mul(d, d) v = ReduceMean(p, last)
        e = Add(v, eps) r = Sqrt(e) y = Div(d, r)"""
    old = parsed(spelled, last=np.int64([-1]), eps=1e-3)
    new = parsed("y = LayerNormalization<epsilon = 0.5>(x, one)", one=np.ones(8))
    assert whys(old, new) == ["epsilon went from 0.001 to 0.5"]


def test_overflows_of_one_kind_are_one_entry_without_their_heirs(runtime):
    body = "a = Mul({}, k) b = Div(a, k) c = Mul(b, k) {} = Div(c, k)"
    half = f"h = Cast<to = 10>(x) {body.format('h', 'g')} y = Cast<to = 1>(g)"
    result = opscope.verify(parsed(body.format("x", "y"), k=6e4), parsed(half, k=np.float16(6e4)))
    assert str(result).startswith("the numbers differ: 2 culprits with 1 cause\n")
    assert result.culprits[0].why.startswith("Mul overflows float16: it makes up to 1.")

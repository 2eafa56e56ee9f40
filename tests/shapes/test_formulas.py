"""Formulas in open sizes, held to Python's arithmetic on numbers."""

import operator

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from opscope.ir.op import UNKNOWN
from opscope.shapes.formulas import is_at_least, maximum, minimum, substituted, symbol
from opscope.shapes.parsing import parse

OPERATORS = operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max
NAMES = "a", "b", "c"

trees = st.recursive(
    st.sampled_from(NAMES) | st.integers(-3, 9),
    lambda inner: st.tuples(st.sampled_from(OPERATORS), inner, inner),
    max_leaves=7,
)
numbers = st.fixed_dictionaries(dict.fromkeys(NAMES, st.integers(1, 40)))


def evaluated(tree, value_of, functions={}):  # noqa: B006
    if not isinstance(tree, tuple):
        return value_of(tree) if isinstance(tree, str) else tree
    function, a, b = tree[0], *(evaluated(it, value_of, functions) for it in tree[1:])
    assume(b != 0 or function not in (operator.floordiv, operator.mod))
    return functions.get(function, function)(a, b)


def formula_of(tree):
    formula = evaluated(tree, symbol, {min: minimum, max: maximum})
    assume(formula is not UNKNOWN)
    return formula


@settings(max_examples=500)
@given(trees, numbers)
def test_a_formula_and_its_text_give_the_number(tree, sizes):
    number, formula = evaluated(tree, sizes.get), formula_of(tree)
    assert substituted(formula, sizes.get) == number
    assert parse(str(formula), sizes.get) == number


@settings(max_examples=500)
@given(trees, trees, numbers)
def test_an_order_that_is_sure_holds(a, b, sizes):
    is_in_order = evaluated(a, sizes.get) >= evaluated(b, sizes.get)
    assert is_in_order or not is_at_least(formula_of(a), formula_of(b))


def test_equal_sizes_are_equal_formulas():
    a, b = symbol("a"), symbol("b")
    assert (a + b) * (a - b) == a * a - b * b
    assert a * b * 576 // (a * 64) == 9 * b
    assert ((a + 1) // 2 + 1) // 2 == (a + 3) // 4
    assert minimum(a + b, a) == a

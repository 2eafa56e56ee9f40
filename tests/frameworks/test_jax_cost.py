"""Counts against XLA's cost analysis, and times from its profiler."""

import json

import jax
import jax.numpy as jnp
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from jax import lax
from jax.interpreters import partial_eval

import opscope


def texts(lowered):
    forms = lowered.as_text(debug_info=True), lowered.as_text("hlo"), lowered.compile().as_text()
    return [text.encode() for text in forms]


def without_dead_code(closed):
    return partial_eval.dce_jaxpr(closed.jaxpr, [True] * len(closed.jaxpr.outvars))[0]


def agrees_with_xla(function, *shapes):
    arguments = [jax.ShapeDtypeStruct(it, jnp.float32) for it in shapes]
    lowered = jax.jit(function).lower(*arguments)
    stablehlo, hlo, _ = texts(lowered)
    expected = lowered.cost_analysis().get("flops", 0)
    jaxpr = without_dead_code(jax.make_jaxpr(function)(*arguments))
    assert [2 * opscope.cost(form).macs for form in (stablehlo, hlo, jaxpr)] == [expected] * 3


@pytest.mark.parametrize(
    ("lhs", "rhs", "contracting", "batch"),
    [
        ((3, 5), (5, 7), ([1], [0]), ([], [])),
        ((5, 3), (7, 5), ([0], [1]), ([], [])),
        ((2, 3, 4, 5), (4, 2, 5, 6), ([2, 3], [0, 2]), ([0], [1])),
        ((5,), (5,), ([0], [0]), ([], [])),
        ((3, 4), (5, 6), ([], []), ([], [])),
        ((2, 4), (2, 6), ([], []), ([0], [0])),
    ],
)
def test_dots(lhs, rhs, contracting, batch):
    agrees_with_xla(lambda a, b: lax.dot_general(a, b, (contracting, batch)), lhs, rhs)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@settings(max_examples=40)
@given(
    pairs(4, 9),
    pairs(1, 3),
    pairs(1, 3),
    st.tuples(pairs(-1, 3), pairs(0, 2)),
    pairs(1, 3),
    pairs(1, 2),
    st.sampled_from([(1, 1), (2, 1), (1, 2)]),
)
def test_convolutions(image, kernel, strides, padding, holes, dilation, groups):
    def conv(x, w):
        axes = "NHWC", "HWIO", "NCHW"
        return lax.conv_general_dilated(x, w, strides, padding, holes, dilation, axes, *groups)

    assume(
        all(size - 2 >= (k - 1) * d + 1 for size, k, d in zip(image, kernel, dilation, strict=True))
    )
    agrees_with_xla(conv, (2, *image, 4), (*kernel, 4 // groups[0], 6))


def test_a_one_dimensional_convolution_and_its_gradients():
    def loss(x, w):
        return lax.conv(x, w, (2,), "SAME")

    def gradients(x, w, cotangent):
        return jax.vjp(loss, x, w)[1](cotangent)

    agrees_with_xla(loss, (2, 3, 11), (4, 3, 5))
    agrees_with_xla(gradients, (2, 3, 11), (4, 3, 5), (2, 4, 6))


def network(x, wide, stacked):
    with jax.named_scope("wide"):
        x = jax.nn.relu(x @ wide) @ wide.T
    with jax.named_scope("layers"):
        x, _ = lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, stacked)
    return lax.fori_loop(2, 5, lambda _, x: x @ stacked[0], x)


ARGUMENTS = jnp.ones((256, 32)), jnp.ones((32, 4096)), jnp.ones((5, 32, 32))


def test_loops_count_by_their_trips_in_every_form():
    costs = [opscope.cost(text) for text in texts(jax.jit(network).lower(*ARGUMENTS))]
    assert [(it.macs, it.uncounted) for it in costs] == [(256 * 32 * (2 * 4096 + 8 * 32), {})] * 3


def test_a_trace_lands_on_the_compiled_program_and_on_the_written_one(tmp_path):
    lowered = jax.jit(network).lower(*ARGUMENTS)
    stablehlo, _, hlo = texts(lowered)
    compiled = lowered.compile()
    with jax.profiler.trace(tmp_path):
        for _ in range(4):
            compiled(*ARGUMENTS).block_until_ready()
    trace = next(tmp_path.rglob("*.trace.json.gz"))

    direct = opscope.cost(hlo, profile=trace)
    mapped = opscope.cost(stablehlo, profile=trace, optimized=hlo)
    for report in (json.loads(it.text("json")) for it in (direct, mapped)):
        assert "median of 3 runs" in report["timed_by"]
        assert report["time_us"] == pytest.approx(direct.time_us)
        assert report["unmatched_time_us"] < 0.1 * report["time_us"]
        assert all(op["time_us"] > 0 for op in report["ops"] if op["macs"])
    wide = [
        sum(op["time_us"] for op in it.ops if op["scope"].startswith("wide"))
        for it in (direct, mapped)
    ]
    assert wide[0] == pytest.approx(wide[1], rel=0.02)


def test_the_memory_of_a_scan_is_near_xlas():
    def loss(w, x):
        return lax.scan(lambda h, it: (jnp.sin(jnp.tanh(h @ it)), None), x, w)[0].sum()

    compiled = jax.jit(jax.grad(loss)).lower(jnp.ones((8, 64, 64)), jnp.ones((512, 64))).compile()
    said = compiled.memory_analysis()
    expected = said.argument_size_in_bytes + said.output_size_in_bytes + said.temp_size_in_bytes
    found = opscope.memory(compiled)
    assert found.peak_bytes == pytest.approx(expected, rel=0.1)
    assert found.saved_bytes > expected / 2

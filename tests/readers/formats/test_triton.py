"""Custom forms in MLIR, most of all Triton's. Triton 3.9 printed each kernel in both forms."""

import pytest

import opscope
from opscope.ir import OpaqueType, ScalarType, TensorType
from tests.helpers.support import DATA, value

pytestmark = pytest.mark.filterwarnings("ignore:unknown custom syntax")

KERNELS = sorted((DATA / "triton").glob("*ir.gz"))
FLOATS = TensorType("float32", (4,))


def result_types(model):
    ops = (node for node in model.nodes.values() if node.results)
    return [(node.op, [model.values[id].type for id in node.results]) for node in ops]


def function(*lines):
    arguments = "%p: !tt.ptr<f32>, %q: !tt.ptr<f32>, %x: tensor<4xf32>, %i: tensor<4xi32>, %n: i32"
    return "\n".join([f"tt.func @f({arguments}) {{", *lines, "tt.return", "}"]).encode()


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda path: path.stem)
def test_every_result_has_the_type_that_the_generic_form_states(kernel):
    custom = result_types(opscope.load(kernel))
    assert len(custom) > 15
    assert custom == result_types(opscope.load(kernel.with_suffix(".generic.gz")))


@pytest.mark.filterwarnings("error")
def test_a_kernel_needs_no_warning():
    opscope.load(DATA / "triton/specialized_sm100.ttgir.gz")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tt.load %p : !tt.ptr<f32>", ScalarType("float32")),
        ("tt.load %p : !tt.ptr<tensor<4xf32>, 1>", FLOATS),
        ("tt.load %p {cache = 1 : i32} : tensor<4xf32>", FLOATS),
        ("tt.advance %p, [%n] : <tensor<4xf32>>", OpaqueType("!tt.ptr<tensor<4xf32>>")),
        ("math.fpowi %x, %i : tensor<4xf32>, tensor<4xi32>", FLOATS),
        ("math.isnan %x : tensor<4xf32>", TensorType("bool", (4,))),
        ("my.op %i : (tensor<4xi32>) -> tensor<4xf32>", FLOATS),
        ("my.op %x : tensor<4xf32> -> tensor<4xf32>", FLOATS),
        ("my.op %i : tensor<4xi32> to tensor<4xf32>", FLOATS),
        ("my.op %n : tensor<4xf32>", FLOATS),
        ("my.op %x : tensor<4xf32>", None),
        ("my.op %x, %i : tensor<4xf32>, tensor<4xi32>", None),
        ("my.copy %i, %x : tensor<4xi32> -> tensor<4xf32>", None),
        ("my.op %n : i32 -> <4xf32>", None),
    ],
)
def test_a_type_is_right_or_unknown(line, expected):
    assert value(opscope.load(function(f"%r = {line}")), "%r").type == expected


def test_a_type_that_an_operand_of_unknown_type_may_have_is_unknown():
    model = opscope.load(function("%u = my.op %n : i32", "%r = my.op %u : tensor<4xf32>"))
    assert value(model, "%r").type is None


def test_a_load_sees_a_store_through_other_views_of_its_pointer():
    views = (
        "%s = tt.splat %p : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>",
        "%v = tt.reshape %s : tensor<4x!tt.ptr<f32>> -> tensor<2x2x!tt.ptr<f32>>",
        "%e = math.exp %x : tensor<4xf32>",
    )
    store = "tt.store %s, %e : tensor<4x!tt.ptr<f32>>"
    load, other = "%r = tt.load %v : tensor<2x2x!tt.ptr<f32>>", "%o = tt.load %q : !tt.ptr<f32>"
    kernel = function(*views, store, load, other)
    assert opscope.draw(kernel, from_="op:math.exp", depth="all").text("txt").count("load(") == 1
    assert not opscope.diff(kernel, function(*views, load, store, other)).same
    assert opscope.diff(kernel, function(*views, other, store, load)).same


def test_a_slice_passes_through_shared_memory():
    kernel = DATA / "triton/matmul_sm80.ttgir.gz"
    drawn = opscope.draw(kernel, to="op:tt.dot", depth="all").text("txt")
    assert "async_copy_global_to_local(" in drawn and "tt.store" not in drawn

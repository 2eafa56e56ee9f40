"""Run by `make test-frameworks`, in an environment that has Paddle."""

import contextlib
import hashlib
import re
from pathlib import Path

import numpy as np
import paddle
import pytest
from paddle.base import core
from paddle.base.libpaddle.pir import get_op_inplace_info
from paddle.static import InputSpec

import opscope
from opscope.ir.traits import is_pure
from opscope.readers import read
from opscope.readers.formats.paddle import ops
from opscope.readers.input.options import WITH_WEIGHTS
from tests.helpers.formulas import FORMULAS, SHAPE, Ops, idioms_in
from tests.helpers.manual import run_docs_example
from tests.helpers.support import op, sources, wiring

SPEC = InputSpec([None, 8], "float32", "x")


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = paddle.nn.Linear(8, 8)

    def forward(self, x):
        hidden = self.fc(x)
        hidden = paddle.tanh(hidden) if hidden.mean() > 0 else paddle.nn.functional.relu(hidden)
        first, second = paddle.split(hidden, 2, axis=1)
        return paddle.concat([second, first], axis=1) - x


def test_a_layer_its_saved_file_and_its_program_agree(tmp_path):
    paddle.jit.save(Net(), str(tmp_path / "net"), input_spec=[SPEC])
    loaded = paddle.jit.load(str(tmp_path / "net"))
    forms = [
        opscope.load(Net(), args=[SPEC]),
        opscope.load(tmp_path / "net.json"),
        opscope.load(loaded.program()),
    ]
    first, *others = (
        wiring(model, rename=lambda name: "weight" if "." in name else name) for model in forms
    )
    assert all(other == first for other in others)
    for model in forms:
        assert sources(model, op(model, "pd_op.subtract")) == ["pd_op.concat", "x"]
        assert list(op(model, "pd_op.if").bodies) == ["then", "else"]


def test_a_layer_with_example_tensors_is_left_as_it_was():
    layer = paddle.vision.models.resnet18()
    forward = layer.forward
    drawn = opscope.draw(layer, args=(paddle.ones([1, 3, 64, 64]),)).text()
    assert "BasicBlock" in drawn
    assert layer.forward == forward


def test_a_legacy_program():
    with paddle.pir_utils.OldIrGuard():
        paddle.enable_static()
        program = paddle.static.Program()
        with paddle.static.program_guard(program):
            paddle.static.nn.fc(paddle.static.data("x", [None, 8]), 4, activation="relu")
        paddle.disable_static()
    model = opscope.load(program)
    assert [node.op for node in model.nodes.values()] == ["mul", "elementwise_add", "relu"]
    assert op(model, "mul").source.startswith(__file__)


def test_a_layer_that_does_not_run():
    with pytest.raises(opscope.OpscopeError, match="could not trace Net"):
        opscope.load(Net(), args=[InputSpec([2, 5], "float32")])


def test_the_example_in_the_docs(tmp_path):
    layer = paddle.nn.Sequential(paddle.nn.Linear(8, 8), paddle.nn.ReLU())
    program = paddle.jit.to_static(layer, [SPEC], full_graph=True).forward.main_program
    names = {"paddle": paddle, "layer": Net(), "program": program}
    assert run_docs_example("Paddle", tmp_path, **names) == ["net.svg"]


def test_the_defaults_of_legacy_ops_are_paddles():
    seen = set()
    for proto in paddle.base.framework.get_all_op_protos():
        defaults = dict(ops.traits("", proto.type).defaults)
        theirs = core.get_op_attrs_default_value(proto.type.encode())
        theirs |= core.get_op_extra_attrs(proto.type)
        for name in defaults.keys() & theirs.keys():
            assert theirs[name] == defaults[name], (proto.type, name)
            seen.add(name)
    assert seen == dict(ops.traits("", "relu").defaults).keys()


def test_no_op_with_a_side_effect_is_pure():
    header = Path(paddle.sysconfig.get_include(), "paddle/fluid/pir/dialect/operator/ir/pd_op.h")
    classes = re.findall(
        r'Op<([^{]*)\{.*?name\(\) \{ return "(.*?)"', header.read_text(), re.DOTALL
    )
    impure = [name for bases, name in classes if "SideEffectTrait" in bases]
    assert len(impure) > 30
    assert [name for name in impure if is_pure(ops.traits("", name))] == []


@pytest.mark.parametrize("optimizer", ["SGD", "Momentum", "Adam", "AdamW"])
def test_writes_are_those_of_paddles_schemas(optimizer):
    paddle.enable_static()
    try:
        with paddle.static.program_guard(
            program := paddle.static.Program(), paddle.static.Program()
        ):
            x = paddle.static.data("x", [2, 8])
            copy = paddle.assign(x, paddle.zeros([2, 8]))
            copy[:, 0] = 1
            loss = paddle.nn.BatchNorm1D(8)(copy).mean()
            getattr(paddle.optimizer, optimizer)(0.1).minimize(loss)
    finally:
        paddle.disable_static()
    theirs = {
        one.name(): tuple(sorted(get_op_inplace_info(one).values()))
        for one in program.global_block().ops
        if one.name().endswith("_")
    }
    assert len(theirs) >= 4
    assert {name: ops.traits("", name).writes for name in theirs} == theirs


@pytest.mark.parametrize("name", FORMULAS)
def test_idioms_fold_and_near_misses_do_not(name):
    formula, expected = FORMULAS[name]
    f = Ops(
        *(paddle.sqrt, paddle.erf, paddle.tanh, paddle.exp, paddle.nn.functional.sigmoid),
        lambda x, axis: paddle.mean(x, axis, keepdim=True),
        lambda x, axis: paddle.sum(x, axis, keepdim=True),
        *(paddle.nn.functional.softmax, paddle.concat, paddle.transpose, paddle.matmul),
    )

    class Formula(paddle.nn.Layer):
        def forward(self, x, y, z):
            return formula(f, x, y, z), y + z  # it refuses inputs that are not used

    specs = [InputSpec(SHAPE, "float32", name) for name in "xyz"]
    assert idioms_in(opscope.load(Formula(), args=specs)) == expected


class Normalized(paddle.nn.Layer):
    """It has over ten layers, whose names sort in another order than their numbers."""

    def __init__(self):
        super().__init__()
        self.layers = paddle.nn.Sequential(*(paddle.nn.Linear(8, 8) for _ in range(12)))
        self.norm, self.dropout = paddle.nn.BatchNorm1D(8), paddle.nn.Dropout()
        self.register_buffer("steps", paddle.arange(8))
        self.register_buffer("mask", paddle.ones([8]), persistable=False)

    def forward(self, x):
        return self.dropout(self.norm(self.layers(x))) * self.mask + self.steps.astype("float32")


def twins():
    first, second = Normalized(), Normalized()
    second.set_state_dict(first.state_dict())
    return first, second


def verdict(old, new, **options):
    diff = opscope.diff(old, new, **options)
    return diff.text().partition(":")[0] if diff.same else "different"


@pytest.mark.parametrize("form", ["live", "file", "loaded"])
@pytest.mark.parametrize("name", ["layers.10.weight", "norm._variance", "steps", "mask"])
def test_the_contents_of_weights_are_compared(form, name, tmp_path):
    def given(layer, stem):
        if form == "live":
            return layer
        paddle.jit.save(layer, str(tmp_path / stem), input_spec=[SPEC])
        return (
            tmp_path / f"{stem}.json" if form == "file" else paddle.jit.load(str(tmp_path / stem))
        )

    first, second = twins()
    assert verdict(given(first, "a"), given(second, "b"), args=[SPEC]) == "the same"
    tensor = dict([*second.named_parameters(), *second.named_buffers()])[name]
    tensor.set_value(paddle.zeros_like(tensor))
    assert verdict(given(first, "a"), given(second, "c"), args=[SPEC]) == "different"


def test_each_weight_gets_its_own_contents_and_the_layer_stays_in_training():
    layer = Normalized()
    model = read(layer, WITH_WEIGHTS._replace(args=[SPEC]))
    digests = {value.name: value.digest for value in model.values.values()}
    for weight in layer.parameters():
        assert digests[weight.name] == hashlib.sha256(weight.numpy().tobytes()).hexdigest()
    assert layer.training and layer.dropout.training


@pytest.mark.parametrize("is_legacy", [False, True])
def test_a_program_has_the_weights_of_its_scope_and_of_its_file(is_legacy, tmp_path):
    static = paddle.static
    with paddle.pir_utils.OldIrGuard() if is_legacy else contextlib.nullcontext():
        paddle.enable_static()
        try:
            with static.scope_guard(scope := static.Scope()):
                with static.program_guard(program := static.Program(), start := static.Program()):
                    y = static.nn.fc(x := static.data("x", [None, 8]), 16)
                assert verdict(program, program) == "the same structure"
                (executor := static.Executor()).run(start)
                before = read(program, WITH_WEIGHTS)
                assert verdict(before, program) == "the same"
                static.save_inference_model(
                    str(tmp_path / "a"), [x], [y], executor, program=program
                )
                name = next(it.name for it in before.values.values() if it.type.shape == (8, 16))
                zeros = np.zeros((8, 16), "float32")
                scope.find_var(name).get_tensor().set(zeros, paddle.CPUPlace())
                assert verdict(before, program) == "different"
                static.save_inference_model(
                    str(tmp_path / "b"), [x], [y], executor, program=program
                )
        finally:
            paddle.disable_static()
    a, b = (tmp_path / f"{stem}.{'pdmodel' if is_legacy else 'json'}" for stem in "ab")
    assert (verdict(a, a), verdict(a, b)) == ("the same", "different")

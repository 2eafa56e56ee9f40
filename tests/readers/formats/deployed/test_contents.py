"""What diffs and slices see of OpenVINO, Core ML, TensorRT and Paddle besides their ops."""

import json
import shutil

import pytest

import opscope
from opscope.readers import registry
from opscope.readers.formats.coreml import messages
from opscope.readers.input.source import opened
from tests.helpers.support import DATA

IN_PACKAGE = "Data/com.apple.CoreML"
WITH_WEIGHTS = [
    ("openvino/stateful.xml", "openvino/stateful.bin"),
    ("coreml/stateful.mlpackage", f"coreml/stateful.mlpackage/{IN_PACKAGE}/weights/weight.bin"),
    ("paddle/pir/net.json", "paddle/pir/net.pdiparams"),
    ("paddle/legacy/net.pdmodel", "paddle/legacy/net.pdiparams"),
]


@pytest.fixture
def copy(tmp_path):
    for folder in ("openvino", "coreml", "paddle"):
        shutil.copytree(DATA / folder, tmp_path / folder)
    return tmp_path


def verdict(old, new, **options):
    diff = opscope.diff(old, new, **options)
    return diff.text().partition(":")[0] if diff.same else "different"


@pytest.mark.parametrize(("model", "weights"), WITH_WEIGHTS)
def test_zeroed_weights_differ_and_missing_ones_weaken_the_verdict(copy, model, weights):
    old, new, content = DATA / model, copy / model, (DATA / weights).read_bytes()
    assert verdict(old, new) == "the same"
    (copy / weights).write_bytes(content[:-200] + bytes(100) + content[-100:])
    assert verdict(old, new) == "different"
    assert verdict(old, new, weights=False) == "the same structure"
    (copy / weights).write_bytes(content[:-200])
    assert "cut short" in opscope.diff(old, new).text()
    (copy / weights).unlink()
    assert verdict(old, new) == "the same structure"


def test_the_parameters_of_another_paddle_program_are_not_taken(copy):
    shutil.copy(DATA / "paddle/legacy/net.pdiparams", copy / "paddle/pir")
    text = opscope.diff(DATA / "paddle/pir/net.json", copy / "paddle/pir/net.json").text()
    assert text.startswith("the same structure") and "of another model" in text


def test_a_paddle_dropout_that_trains_differs():
    program = (DATA / "paddle/pir/net.json").read_text()
    training = program.replace('"D":true},"N":"is_test"', '"D":false},"N":"is_test"')
    changes = opscope.diff(program.encode(), training.encode()).changed
    assert ("pd_op.dropout", ["is_test: true → false"]) in [(it.new.op, it.what) for it in changes]


@pytest.mark.parametrize(
    ("format", "model", "expected"),
    [
        ("paddle-pir-json", "paddle/pir/net.json", ["net.pdiparams"]),
        ("paddle-pdmodel", "paddle/legacy/net.pdmodel", ["net.pdiparams"]),
        ("coreml", "coreml/cnn.mlmodel", []),
        (
            "coreml",
            f"coreml/cnn.mlpackage/{IN_PACKAGE}/model.mlmodel",
            ["../../Manifest.json", "weights/weight.bin"],
        ),
    ],
)
def test_the_files_that_go_with_a_model(format, model, expected):
    with opened(DATA / model) as source:
        assert list(registry.named(format).reader.named_files(source)) == expected


@pytest.mark.parametrize(
    ("model", "query", "reached", "spared"),
    [
        ("coreml/stateful.mlpackage", "op:tanh", "= mul(", "= sigmoid("),
        ("openvino/stateful.xml", "op:Tanh", "= Negative(", "= MatMul("),
    ],
)
def test_a_slice_follows_state(model, query, reached, spared):
    drawn = opscope.draw(DATA / model, from_=query, depth="all").text("txt")
    assert reached in drawn and spared not in drawn


def edited(path, edit):
    model = messages.schema().parse("Model", path.read_bytes())
    edit(model)
    path.write_bytes(model.SerializeToString())


def test_a_core_ml_state_that_is_read_before_it_is_written_differs(copy):
    def read_first(model):
        ops = model.mlProgram.functions[0].value.block_specializations[0].value.operations
        at = next(at for at, op in enumerate(ops) if op.type == "write_state")
        write, read = (op.SerializeToString() for op in ops[at : at + 2])
        assert ops[at + 1].type == "read_state"
        ops[at].ParseFromString(read)
        ops[at + 1].ParseFromString(write)

    name = "coreml/stateful.mlpackage"
    edited(copy / name / IN_PACKAGE / "model.mlmodel", read_first)
    assert (
        "in-place write seen: write_state → none" in opscope.diff(DATA / name, copy / name).text()
    )


@pytest.mark.parametrize(
    ("name", "path", "field", "new", "expected"),
    [
        ("pipeline", "input.type.multiArrayType", "doubleDefaultValue", 2.0, "different"),
        ("pipeline", "input.type", "isOptional", False, "different"),
        ("classifier", "", "predictedFeatureName", "classLabel_probs", "different"),
        ("classifier", "metadata", "author", "someone", "the same"),
    ],
)
def test_what_a_core_ml_description_declares(copy, name, path, field, new, expected):
    def edit(model):
        part = model.description
        for step in filter(None, path.split(".")):
            part = part.input[0] if step == "input" else getattr(part, step)
        setattr(part, field, new)

    edited(copy / f"coreml/{name}.mlmodel", edit)
    assert verdict(*(root / f"coreml/{name}.mlmodel" for root in (DATA, copy))) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('value="8.0"', 'value="16.0"', "different"),  # ACTIVATIONS_SCALE_FACTOR
        ('version="11"', 'version="10"', "different"),
        ('layout="[N,C]"', 'layout="[C,N]"', "different"),
        ('value="2026.', 'value="2027.', "the same"),
    ],
)
def test_what_steers_openvinos_runtime(copy, old, new, expected):
    name = "openvino/stateful.xml"
    before, found, after = (DATA / name).read_text().rpartition(old)
    assert found
    (copy / name).write_text(before + new + after)
    assert verdict(DATA / name, copy / name) == expected


def test_tensorrt_compares_where_tensors_are_and_how_they_are_read():
    content = (DATA / "tensorrt/joined.graph.json").read_bytes()
    assert verdict(content, content) == "the same structure"
    for side, key, new in ("Outputs", "Location", "Host"), ("Inputs", "Dimensions", [1, 3, 4, 16]):
        engine = json.loads(content)
        engine["Layers"][2][side][0][key] = new
        assert verdict(content, json.dumps(engine).encode()) == "different"


@pytest.mark.parametrize("op", ["PyFunc", "PyFuncStateless", "EagerPyFunc"])
def test_a_python_function_of_tensorflow_is_not_called_the_same(op):
    call = f'name: "y" op: "{op}" input: "x" attr {{ key: "token" value {{ s: "pyfunc_0" }} }}'
    graph = f'node {{ name: "x" op: "Placeholder" }} node {{ {call} }}'
    assert verdict(graph.encode(), graph.encode()) == "the same structure"
    plain = graph.replace(op, "Relu").encode()
    assert verdict(plain, plain) == "the same"


def test_the_backward_function_of_a_pylayer_is_not_called_the_same():
    program = DATA / "faults/diff-paddle-blocks/pylayer_a.pdmodel"
    assert "the code of 'pylayer' is not compared" in str(opscope.diff(program, program))

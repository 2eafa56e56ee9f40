"""Inferred shapes, held to those of real runs and to those that frameworks stored."""

import gzip
import json
import warnings
from copy import deepcopy
from functools import cache
from math import prod

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opscope
from opscope.readers.completion import completed
from opscope.readers.formats.onnx import shapes as onnx_shapes
from opscope.shapes.pinning import with_numbers
from tests.helpers.support import DATA, corpus, need


def contradicts(shape, true):
    return shape is not None and (
        len(shape) != len(true)
        or any(
            type(a) is int and type(b) is int and a != b for a, b in zip(shape, true, strict=True)
        )
    )


def shape_of(value):
    return getattr(value.type, "shape", None)


@cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


def with_hidden_outputs(case, opens_sizes):
    """Return a case's model with its small inputs as constants, and the sizes that it opened."""
    model, sizes = deepcopy(case.model), {}
    del model.graph.value_info[:]
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    for input, array in zip(model.graph.input, case.data_sets[0][0], strict=False):
        if not isinstance(array, np.ndarray | np.generic):
            continue
        if array.size <= 16 and array.dtype.kind in ("ifb" if array.ndim <= 1 else "ib"):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), input.name))
        elif opens_sizes:
            for dim in (it for it in input.type.tensor_type.shape.dim if it.dim_value > 1):
                sizes[name := f"n{dim.dim_value}"] = dim.dim_value
                dim.dim_param = name
    return model, sizes


@pytest.mark.heavy  # onnx is slow to make its cases
@pytest.mark.filterwarnings("ignore:onnx's shape inference failed")
@pytest.mark.parametrize(
    ("is_alone", "opens_sizes", "known_share"),
    [(False, False, 0.94), (True, False, 0.8), (True, True, 0.7)],
    ids=["with onnx's inference", "alone", "alone, with open sizes"],
)
def test_onnx_node_tests(monkeypatch, is_alone, opens_sizes, known_share):
    if is_alone:
        monkeypatch.setattr(onnx_shapes, "add_what_onnx_infers", lambda *_: None)
    wrong, known = [], []
    for case in node_cases():
        proto, sizes = with_hidden_outputs(case, opens_sizes)
        model = with_numbers(opscope.load(proto.SerializeToString()), sizes)
        pairs = [
            (shape_of(model.values[id]), tuple(getattr(true, "dims", None) or np.shape(true)))
            for id, true in zip(model.main.outputs, case.data_sets[0][1], strict=False)
            if isinstance(true, np.ndarray | np.generic | onnx.TensorProto)
        ]
        wrong += [case.name for pair in pairs if contradicts(*pair)]
        known += [all(shape == true for shape, true in pairs)] if pairs else []
    assert wrong == []
    assert sum(known) >= known_share * len(known)


def real(name):
    return corpus("manifest.json").parent.parent / "real" / name


def runnable(content):
    """Return a model with zeros for the weights that it lacks, and every value as an output."""
    model = onnx.load_from_string(content)
    for weight in model.graph.initializer:
        if weight.data_location == onnx.TensorProto.EXTERNAL:
            dtype = helper.tensor_dtype_to_np_dtype(weight.data_type)
            del weight.external_data[:]
            weight.data_location = onnx.TensorProto.DEFAULT
            weight.raw_data = bytes(prod(weight.dims) * dtype.itemsize)
    del model.graph.output[:]
    model.graph.output.extend(
        onnx.ValueInfoProto(name=name) for node in model.graph.node for name in node.output if name
    )
    return model.SerializeToString()


DECODER = "batch_size", "sequence_length", "past_sequence_length"
EXPORTS = {
    "smollm2_int4.onnx.gz": [dict(zip(DECODER, it, strict=True)) for it in ((2, 7, 11), (1, 1, 4))],
    "smollm2_dynamo.onnx.gz": [
        dict(zip(DECODER, it, strict=True)) for it in ((2, 7, 11), (3, 2, 1))
    ],
    "whisper_tiny.onnx.gz": [{"batch": 1, "tokens": 9}, {"batch": 1, "tokens": 2}],
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")  # the weights are absent
def test_the_formulas_of_a_pretrained_export_agree_with_runs(name):
    runtime, model = need("onnxruntime"), opscope.load(real(name))
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(runnable(gzip.decompress(real(name).read_bytes())), options)
    for sizes in EXPORTS[name]:
        pinned = with_numbers(model, sizes)
        inputs = (pinned.values[id] for id in pinned.main.inputs)
        feeds = {it.name: np.ones(it.type.shape, it.type.dtype) for it in inputs}
        names = [output.name for output in session.get_outputs()]
        true = dict(zip(names, map(np.shape, session.run(names, feeds)), strict=True))
        assert {it.name: shape_of(it) for it in pinned.values.values() if it.name in true} == true


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
def test_pretrained_exports_have_the_counts_of_pytorch():
    for answer in json.loads(real("answers.json").read_text()):
        dims = {name: n for name, n in answer["dims"].items() if name != "total_sequence_length"}
        cost = opscope.cost(real(answer["file"]), dims=dims)
        assert (cost.macs, cost.uncounted) == (answer["macs"], {})


TYPED = [
    *("tflite/attention.tflite", "tflite/rotary.tflite", "openvino/cnn_fp16.xml"),
    *("coreml/cnn.mlpackage", "torch/blocks.pt2"),
    "corpus/hlo/sharded_mlp.compiled.hlo.txt",
]


@pytest.mark.parametrize("name", TYPED)
def test_types_that_are_hidden_come_back(name):
    stored = opscope.load(DATA / name)
    model = deepcopy(stored)
    made = [it for it in model.values.values() if it.producer is not None and it.data is None]
    made = [it for it in made if model.nodes[it.producer].operands and shape_of(it) is not None]
    for value in made[::2]:
        value.type = None
    model = completed(model)
    pairs = [(shape_of(model.values[it.id]), shape_of(stored.values[it.id])) for it in made[::2]]
    assert [pair for pair in pairs if contradicts(*pair)] == []
    assert sum(found == true for found, true in pairs) >= 0.6 * len(pairs)

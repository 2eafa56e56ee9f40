"""Fresh files of TensorFlow, Keras, OpenVINO and Core ML, against those frameworks' graphs."""

import shutil
from collections import Counter

import numpy as np
import pytest

import opscope
from opscope.analysis.summary import summarize
from tests.helpers.manual import run_docs_example
from tests.helpers.support import DATA, need, op


def edges(model):
    """Return the names of each op that makes a value and of an op that takes it."""
    made = (
        (model.values[id].producer, node) for node in model.nodes.values() for id in node.operands
    )
    return {
        (model.nodes[producer].name, node.name) for producer, node in made if producer is not None
    }


def shapes(model):
    return {
        node.name: getattr(model.values[node.results[0]].type, "shape", None)
        for node in model.nodes.values()
    }


def keras_model():
    keras = need("keras")
    layers = keras.layers
    inner = keras.Input((6, 8))
    attended = layers.MultiHeadAttention(2, 4)(inner, inner)
    block = keras.Model(inner, layers.LayerNormalization()(attended + inner), name="block")
    ids, shared = keras.Input((6,), dtype="int32"), layers.Dense(8, name="shared")
    x = block(shared(layers.Embedding(11, 8)(ids)))
    x = layers.Dropout(0.1)(shared(layers.Conv1D(8, 3, padding="same")(x)))
    sequence, hidden, _ = layers.LSTM(5, return_sequences=True, return_state=True)(x)
    doubled = layers.Lambda(lambda it: it * 2)(layers.GlobalMaxPooling1D()(sequence))
    tail = keras.Sequential([layers.BatchNormalization(), layers.Dense(3)], name="tail")
    return keras.Model(ids, {"out": tail(layers.Concatenate()([doubled, hidden]))})


@pytest.mark.parametrize("form", ["m.keras", "m.h5", "live"])
def test_keras(form, tmp_path):
    net = keras_model()
    if form != "live":
        net.save(tmp_path / form)
    model = opscope.load(net if form == "live" else tmp_path / form)
    assert summarize(model)["parameters"] == net.count_params()
    assert summarize(model)["outputs"][0]["shape"] == (None, 3)
    calls = [
        (tensor._keras_history.operation, operation, node.output_tensors[0].shape)
        for operation in net.operations
        for node in operation._inbound_nodes
        for tensor in node.input_tensors
    ]
    names = {node.name for node in model.nodes.values()}
    plain = {(a.name, b.name) for a, b, _ in calls if {a.name, b.name} <= names}
    assert len(plain) >= 8 and plain <= edges(model)
    assert all(shapes(model)[b.name] == shape for _, b, shape in calls if b.name in names)
    assert op(model, "Concatenate").operands[1] == op(model, "LSTM").results[1]


def test_the_two_files_of_a_keras_model_have_the_same_weights(tmp_path):
    keras = need("keras")
    net = keras.Sequential([keras.Input((20,)), keras.layers.Dense(30), keras.layers.Dense(2)])
    for name in ("a.keras", "a.h5"):
        net.save(tmp_path / name)
    assert opscope.diff(tmp_path / "a.keras", tmp_path / "a.h5", weights=True).same
    net.layers[0].kernel.assign_add(np.eye(20, 30, dtype="float32"))
    net.save(tmp_path / "b.keras")
    assert not opscope.diff(tmp_path / "a.keras", tmp_path / "b.keras", weights=True).same


def test_a_saved_model(tmp_path):
    net = keras_model()
    net.export(tmp_path / "saved", verbose=False)
    model = opscope.load(tmp_path / "saved")
    assert summarize(model)["parameters"] == net.count_params()
    assert summarize(model)["outputs"][0]["shape"] == (None, 3)
    assert "Save" not in opscope.draw(model).text("txt")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_graph_def(as_text, tmp_path):
    tf = need("tensorflow")
    weights = np.arange(1200, dtype="float32").reshape(40, 30)

    @tf.function(input_signature=[tf.TensorSpec((None, 40))])
    def function(x):
        left, _, right = tf.split(tf.nn.relu(x @ weights), 3, axis=1)
        values, indices = tf.math.top_k(left + right, 2)
        with tf.control_dependencies([tf.debugging.check_numerics(left, "left")]):
            return tf.cast(indices, tf.float16) * tf.constant(0.5, tf.float16), values

    graph = function.get_concrete_function().graph
    tf.io.write_graph(graph.as_graph_def(add_shapes=True), str(tmp_path), "g", as_text=as_text)
    model = opscope.load(tmp_path / "g")
    ops = [one for one in graph.get_operations() if one.type not in ("Const", "Placeholder")]
    wanted = {(it.op.name, one.name) for one in ops for it in one.inputs if it.op in ops}
    wanted |= {(it.name, one.name) for one in ops for it in one.control_inputs}
    assert wanted <= edges(model)
    assert all(shapes(model)[one.name] == tuple(one.outputs[0].shape) for one in ops if one.outputs)
    assert op(model, "Cast").operands[0] == op(model, "TopKV2").results[1]
    assert summarize(model)["parameters"] == weights.size
    assert "value = 0.5" in opscope.draw(function.get_concrete_function()).text("txt")


@pytest.mark.parametrize("name", ["numbers/bert.onnx", "numbers/cnn.onnx"])
def test_openvino(name, tmp_path):
    openvino = need("openvino")
    theirs = openvino.Core().read_model(DATA / name)
    openvino.serialize(theirs, tmp_path / "m.xml")
    theirs, model = openvino.Core().read_model(tmp_path / "m.xml"), opscope.load(tmp_path / "m.xml")
    ops = {one.get_friendly_name(): one for one in theirs.get_ordered_ops()}
    constants = [one for one in ops.values() if one.get_type_name() == "Constant"]
    ops = {
        n: it
        for n, it in ops.items()
        if it.get_type_name() not in ("Constant", "Parameter", "Result")
    }
    taken = ((it.get_node().get_friendly_name(), n) for n in ops for it in ops[n].input_values())
    assert edges(model) == {edge for edge in taken if edge[0] in ops}
    ours = shapes(model)
    assert ours.keys() == ops.keys()
    for op_name, it in ops.items():  # opscope knows a few sizes that OpenVINO leaves open
        sizes = zip(it.get_output_partial_shape(0), ours[op_name], strict=True)
        assert all(size.get_length() == own for size, own in sizes if size.is_static)
    floats = (it.data for it in constants if it.data.dtype.kind == "f" and it.data.ndim)
    assert summarize(model)["parameters"] == sum(data.size for data in floats)
    diff = opscope.diff(DATA / name, tmp_path / "m.xml")
    assert max(len(rewrite.removed) for rewrite in diff.rewrites) <= 15


def mil_program():
    builder = need("coremltools.converters.mil").Builder
    random = np.random.default_rng(0)

    @builder.program(input_specs=[builder.TensorSpec((1, 3, 8, 8)), builder.TensorSpec((1,))])
    def program(x, n):
        y = builder.conv(x=x, weight=random.random((16, 3, 3, 3), "float32"), name="conv")
        a, b = builder.split(x=builder.relu(x=y, name="relu"), num_splits=2, axis=1, name="split")
        y = builder.reduce_mean(x=builder.sub(x=b, y=a, name="sub"), axes=[2, 3], name="mean")
        positive = builder.greater(x=builder.squeeze(x=n, name="one"), y=0.0, name="positive")
        y = builder.cond(
            pred=positive,
            _true_fn=lambda: builder.tanh(x=y, name="tanh"),
            _false_fn=lambda: builder.sigmoid(x=y, name="sigmoid"),
            name="cond",
        )
        weight, bias = random.random((5, 8), "float32"), random.random(5, "float32")
        return builder.linear(x=y, weight=weight, bias=bias, name="linear")

    return program


@pytest.mark.parametrize(
    ("kind", "name"), [("mlprogram", "m.mlpackage"), ("neuralnetwork", "m.mlmodel")]
)
def test_core_ml(kind, name, tmp_path):
    tools = need("coremltools")
    exact = {"compute_precision": tools.precision.FLOAT32} if kind == "mlprogram" else {}
    converted = tools.convert(mil_program(), convert_to=kind, skip_model_load=True, **exact)
    converted.save(str(tmp_path / name))
    model = opscope.load(tmp_path / name)
    assert summarize(model)["parameters"] == 16 * 27 + 45
    assert {("conv", "relu"), ("relu", "split"), ("split", "sub"), ("mean", "tanh")} <= edges(model)
    assert "input x" in opscope.draw(model, to="name:linear", depth="all").text("txt")
    if kind == "mlprogram":
        assert op(model, "sub").operands == op(model, "split").results[::-1]
        theirs = converted._mil_program.functions["main"].operations
        real = [one for one in theirs if one.op_type != "const"]
        assert all(shapes(model)[one.name] == one.outputs[0].shape for one in real)
        assert Counter(one.op_type for one in real) <= Counter(summarize(model)["op_types"])


def test_the_tensorflow_example_in_the_docs(tmp_path):
    tf, net = need("tensorflow"), keras_model()
    net.save(tmp_path / "model.keras")
    shutil.copytree(DATA / "tensorflow/while_cond_saved_model", tmp_path / "saved_model_folder")
    names = {"keras_model": net, "function": tf.function(lambda x: x + 1), "x": tf.ones(2)}
    written = run_docs_example("TensorFlow and Keras", tmp_path, **names)
    assert {"function.svg", "model.svg", "signature.svg"} <= set(written)


def test_the_openvino_example_in_the_docs(tmp_path, capsys):
    openvino = need("openvino")
    core = openvino.Core()
    net = core.read_model(DATA / "openvino/cnn_fp16.xml")
    openvino.serialize(net, tmp_path / "model.xml")
    x = np.ones(net.input().shape, np.float32)
    run_docs_example("OpenVINO and TensorRT", tmp_path, openvino=openvino, core=core, x=x)
    assert "  time  " in capsys.readouterr().out

"""Live objects and fresh files of TensorFlow and Keras, with equal and with other weights."""

import numpy as np
import pytest

import opscope
from opscope.analysis.summary import summarize
from tests.helpers.support import need


def verdict(old, new):
    return str(opscope.diff(old, new)).partition(":")[0]


def build(last=0.0):
    """Return the same model each time, but for its names, its seeds and one element."""
    keras = need("keras")
    layers, x = keras.layers, keras.Input((5, 8))
    y = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(x)
    y = layers.Dropout(0.1)(layers.MultiHeadAttention(2, 4)(y, y))
    model = keras.Model(x, keras.Sequential([layers.BatchNormalization(), layers.Dense(20)])(y))
    random = np.random.default_rng(0)
    weights = [random.random(weight.shape, "float32") for weight in model.get_weights()]
    weights[-2][-1, -1] = last
    model.set_weights(weights)
    return model


@pytest.mark.parametrize("form", ["m.keras", "m.h5", "exported", "live"])
def test_a_model_that_is_built_twice(form, tmp_path):
    def saved(model, name):
        path = tmp_path / f"{name}{form}"
        if form == "exported":
            model.export(path, verbose=False)
        elif form != "live":
            model.save(path)
        return model if form == "live" else path

    first = saved(model := build(), "a")
    assert summarize(opscope.load(first))["parameters"] == model.count_params()
    assert verdict(first, saved(build(), "b")) == "the same"
    assert not opscope.diff(first, saved(build(last=1.0), "c")).same
    assert form == "exported" or verdict(model, first) == "the same"


def test_a_live_vocabulary_is_that_of_its_archive(tmp_path):
    keras = need("keras")

    def adapted(*words):
        (lookup := keras.layers.StringLookup()).adapt(list(words))
        return keras.Sequential([keras.Input((1,), dtype="string"), lookup])

    adapted("cat", "dog").save(tmp_path / "m.keras")
    assert verdict(adapted("cat", "dog"), tmp_path / "m.keras") == "the same"
    assert not opscope.diff(adapted("cat", "dog"), adapted("cat", "emu")).same


def test_what_a_concrete_function_captures_is_compared_and_left_alone():
    tf = need("tensorflow")

    def traced(weight, shift):
        variable, constant = tf.Variable(tf.fill((20, 30), weight)), tf.fill((10, 30), shift)
        function = tf.function(lambda x: x @ variable + constant)
        return function.get_concrete_function(tf.TensorSpec((10, 20))), variable

    (first, _), *others = traced(1.0, 1.0), traced(1.0, 1.0), traced(2.0, 1.0), traced(1.0, 2.0)
    before = first.graph.as_graph_def()
    assert [it["name"] for it in summarize(opscope.load(first))["inputs"]] == ["x"]
    assert verdict(first, others[0][0]) == verdict(first.graph, others[0][0].graph) == "the same"
    assert not any(opscope.diff(first, other).same for other, _ in others[1:])
    assert first.graph.as_graph_def() == before


def test_a_live_graph_def_has_its_constants_and_not_its_variables():
    tf = need("tensorflow")

    def graph_def(make):
        with tf.Graph().as_default() as graph:
            tf.nn.relu(make())
        return graph.as_graph_def()

    ramps = [graph_def(lambda n=n: tf.constant(np.arange(n, n + 900.0))) for n in (0, 0, 1)]
    assert verdict(*ramps[:2]) == "the same" and not opscope.diff(*ramps[1:]).same
    with_a_variable = graph_def(lambda: tf.compat.v1.get_variable("v", (3,)))
    assert verdict(with_a_variable, with_a_variable) == "the same structure"


@pytest.mark.parametrize("how", ["graph", "trace", "keras"])
def test_tensorflow_2_writes_a_graph_for_tensorboard(how, tmp_path):
    tf, keras = need("tensorflow"), need("keras")
    from tensorflow.python.ops import summary_ops_v2 as summary  # which needs no TensorBoard

    function = tf.function(lambda x: tf.nn.relu(x))
    writer = summary.create_file_writer_v2(str(tmp_path))
    with writer.as_default():
        if how == "graph":
            summary.graph(function.get_concrete_function(tf.ones(2)).graph)
        elif how == "trace":
            summary.trace_on(graph=True)
            function(tf.ones(2))
            summary.trace_export("relu", step=0)
        else:
            model = keras.Sequential([keras.Input((2,)), keras.layers.ReLU()])
            keras.src.callbacks.tensorboard.keras_model_summary(writer, "keras", model, step=0)
    (file,) = tmp_path.iterdir()
    assert ("ReLU" if how == "keras" else "Relu") in summarize(opscope.load(file))["op_types"]

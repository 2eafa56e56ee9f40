"""Live Keras models against each other, and against the files that they save."""

import re

import numpy as np
import pytest

import opscope
from opscope.analysis.summary import summarize
from opscope.readers.formats.keras import classes
from tests.helpers.support import need


@pytest.fixture
def keras():
    return need("keras")


def verdict(old, new, **options):
    return opscope.diff(old, new, **options).verdict


def chain(keras, shape, *layers, dtype="float32"):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *layers])


def adapted(layer, *texts):
    layer.adapt(list(texts))
    return layer


def saved(net, path):
    net.save(path)
    return path


def piped(layers, *words):
    return layers.Pipeline([adapted(layers.StringLookup(), *words)])


def tf_idf(layers, *texts):
    return adapted(layers.TextVectorization(output_mode="tf_idf"), *texts)


TEXT = {
    "vocabulary": lambda it, n: adapted(it.TextVectorization(), f"a a b{n}"),
    "idf": lambda it, n: tf_idf(it, *[("a a b b", "a", "a c"), ("a a b", "a b", "a c")][n]),
    "stated idf": lambda it, n: it.StringLookup(
        vocabulary=["a", "b"], idf_weights=[1.0, 2.0 + n], output_mode="tf_idf"
    ),
    "pipeline": lambda it, n: piped(it, "a", "b", "ab"[n]),
}


@pytest.mark.parametrize("case", TEXT)
def test_the_tables_of_a_lookup_are_compared(keras, case, tmp_path):
    net, other = (chain(keras, (1,), TEXT[case](keras.layers, n), dtype="string") for n in (0, 1))
    archive, h5 = saved(net, tmp_path / "m.keras"), saved(net, tmp_path / "m.h5")
    assert verdict(net, other) == verdict(other, archive) == "different"
    assert verdict(net, archive) == "the same"
    assert verdict(archive, h5) == verdict(h5, h5) == "the same structure"
    assert summarize(opscope.load(net))["parameters"] == 0


def test_a_vocabulary_that_replaces_the_stated_one_is_compared(keras):
    lookups = [keras.layers.StringLookup(vocabulary=["a", "b"]) for _ in range(2)]
    nets = [chain(keras, (1,), lookup, dtype="string") for lookup in lookups]
    assert verdict(*nets) == "the same"
    lookups[1].set_vocabulary(["b", "a"])
    assert verdict(*nets) == "different"


def block(keras, trainable=True):
    it = keras.layers
    return chain(
        keras, (4,), it.Dense(4, trainable=trainable), it.BatchNormalization(), it.Dense(4)
    )


NUMBERS = {
    "cells": lambda _, it: it.RNN([it.LSTMCell(3), it.GRUCell(2), it.LSTMCell(3)]),
    "both ways": lambda _, it: it.Bidirectional(it.RNN([it.LSTMCell(3), it.GRUCell(2)])),
    "wrapped model": lambda keras, it: it.TimeDistributed(block(keras)),
    "partly frozen": lambda keras, it: it.TimeDistributed(block(keras, trainable=False)),
    "spectral": lambda _, it: it.SpectralNormalization(it.Dense(3)),
    "pipeline": lambda _, it: it.Pipeline([it.Dense(4), it.BatchNormalization(), it.Dense(2)]),
    "int8": lambda _, it: it.Dense(3),
    "lora": lambda _, it: it.Dense(30, lora_rank=2),
}


@pytest.mark.parametrize("case", NUMBERS)
def test_a_model_is_the_same_as_its_files(keras, case, tmp_path):
    net, random = chain(keras, (3, 4), NUMBERS[case](keras, keras.layers)), np.random.default_rng(0)
    net(np.ones((1, 3, 4)))
    net.set_weights([random.random(weight.shape) for weight in net.weights])
    if case == "int8":
        net.quantize("int8")
    archive, h5 = saved(net, tmp_path / "m.keras"), saved(net, tmp_path / "m.h5")
    assert verdict(net, archive) == "the same"
    assert opscope.diff(net, archive, weights=False).same
    across = "the same structure as far as the files say" if case == "lora" else "the same"
    assert verdict(archive, h5) == verdict(net, h5) == across
    for form in (net, h5) if case == "lora" else (net, h5, archive):  # it has the merged kernel
        assert summarize(opscope.load(form))["parameters"] == net.count_params()
    for weight in net.weights:
        weight.assign((before := weight.numpy()) + 1)
        assert verdict(net, archive) == verdict(saved(net, tmp_path / "n.h5"), h5) == "different"
        weight.assign(before)


def test_the_optimizer_of_a_wrapped_model_is_no_part_of_it(keras, tmp_path):
    (inner := block(keras)).compile("adam", "mse")
    inner.optimizer.build(inner.trainable_variables)
    net = chain(keras, (3, 4), keras.layers.TimeDistributed(inner))
    assert verdict(net, saved(net, tmp_path / "m.keras")) == "the same"


def test_a_layer_that_cannot_be_saved_is_still_read(keras):
    net = chain(keras, (4,), keras.layers.Dense(2))
    net.layers[0].save_own_variables = lambda store: store.create_group("mine")
    assert summarize(opscope.load(net))["parameters"] == 10
    assert verdict(net, net) == "the same structure"


def test_the_state_of_a_stateful_rnn_weakens_the_verdict(keras, tmp_path):
    net = keras.Sequential([keras.Input((3, 4), batch_size=1), keras.layers.LSTM(2, stateful=True)])
    archive = saved(net, tmp_path / "m.keras")
    assert verdict(net, archive) == "the same"
    net(np.ones((1, 3, 4)))
    assert verdict(net, archive) == "the same structure"


def relu(x):
    return x * 2


CODE = {
    "activation": lambda _, it: it.Dense(2, activation=relu),
    "lambda": lambda _, it: it.Lambda(lambda x: relu(x) + 1),
    "in a cell": lambda _, it: it.RNN([it.GRUCell(2, activation=relu), it.GRUCell(2)]),
    "in a model": lambda keras, it: it.TimeDistributed(chain(keras, (4,), it.Activation(relu))),
}


@pytest.mark.parametrize("case", CODE)
def test_a_users_function_weakens_the_verdict(keras, case, tmp_path):
    net = chain(keras, (3, 4), CODE[case](keras, keras.layers))
    for form in (net, saved(net, tmp_path / "m.keras"), saved(net, tmp_path / "m.h5")):
        assert re.match("the same structure.*\nthe code of", str(opscope.diff(form, form)))


@pytest.mark.parametrize("setting", ["standardize", "split"])
def test_an_h5_has_only_the_name_of_a_function_for_text(keras, setting, tmp_path):
    layer = keras.layers.TextVectorization(vocabulary=["a"], **{setting: relu})
    h5 = saved(chain(keras, (1,), layer, dtype="string"), tmp_path / "m.h5")
    assert "the code of 'relu'" in str(opscope.diff(h5, h5))


def test_all_layers_of_keras_are_known_as_its_own(keras):
    exported = (it for it in vars(keras.layers).values() if isinstance(it, type))
    names = {it.__name__ for it in exported if issubclass(it, keras.Layer)}
    unknown = {name for name in names if classes.is_custom_layer({"class_name": name})}
    assert unknown == {"Layer", "Wrapper"}  # which only serve as bases

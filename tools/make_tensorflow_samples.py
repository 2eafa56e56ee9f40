"""Write the small Keras and TensorFlow files in tests/data that the installed version can.

usage: python tools/make_tensorflow_samples.py tests/data

Run it under TensorFlow 2.22 with Keras 3, 2.14 with tensorflowjs, 2.13, and 1.15 with Keras 2.1.6
and with Keras 1.2.2. The last needs Python 3.7.
"""

import os
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

v1 = tf.compat.v1


def ramp(*shape, start=0):
    return (start + np.arange(np.prod(shape), dtype="float32").reshape(shape)) / 64


def filled(model):
    shapes = [weight.shape for weight in model.get_weights()]
    model.set_weights([ramp(*shape, start=7 * at) for at, shape in enumerate(shapes)])
    return model


def shared():
    """One layer in three models: 90 + 90 + 90 + 20 parameters."""
    tied, first, x = layers.Dense(9, name="tied"), keras.Input((9,)), keras.Input((9,), name="x")
    twice = keras.Model(first, layers.Dense(9, name="inner")(tied(first)), name="twice")
    chain = keras.Sequential([keras.Input((9,)), tied, layers.Dense(9, name="last")], name="chain")
    y = layers.Dense(2, name="head")(chain(tied(twice(twice(x)))))
    return filled(keras.Model(x, y, name="shared"))


def keyed():
    a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
    inner = keras.Model(
        {"p": a, "q": b}, layers.Dropout(0.5)(layers.Subtract()([a, b])), name="inner"
    )
    u, v = keras.Input((4,), name="u"), keras.Input((4,), name="v")
    x = inner({"q": v, "p": u}, training=False)
    x = layers.BatchNormalization(name="norm")(x)
    outputs = {"mean": layers.Dense(20, name="m")(x), "std": layers.Dense(20, name="s")(x)}
    return filled(keras.Model({"left": u, "right": v}, outputs, name="keyed"))


def words():
    lookup = layers.StringLookup(name="lookup")
    lookup.adapt(["cat", "cat", "dog"])
    text = keras.Input((3,), dtype="string", name="text")
    steps = [layers.Embedding(3, 4), layers.Bidirectional(layers.GRU(2))]
    return filled(keras.Sequential([text, lookup, *steps], name="words"))


class Module(tf.Module):
    def __init__(self, vocabulary):
        self.w, self.u = tf.Variable(ramp(8, 20)), tf.Variable(ramp(20, 5, start=3))
        lines = tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1)
        self.words = tf.lookup.StaticHashTable(lines, -1)
        self.extra = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        self.extra.insert(["emu"], tf.constant([3], tf.int64))

    @tf.function(input_signature=[tf.TensorSpec((None, 8))])
    def serve(self, x):
        return {"y": tf.nn.relu(x @ self.w)}

    @tf.function(input_signature=[tf.TensorSpec((None, 20)), tf.TensorSpec((None,), tf.string)])
    def embed(self, h, word):
        return {"z": h @ self.u, "id": self.words.lookup(word) + self.extra.lookup(word)}


def under_keras_3():
    shared().save("keras/shared.keras")
    words().save("keras/words.keras")
    model = keyed()
    model.save("keras/keyed.keras")
    model.save("keras/keyed.h5")
    Path("keras/keyed.json").write_text(model.to_json())
    Path("vocabulary.txt").write_text("cat\ndog\n")
    module = Module("vocabulary.txt")
    signatures = {"serving_default": module.serve, "embed": module.embed}
    tf.saved_model.save(module, "tensorflow/module", signatures)
    Path("vocabulary.txt").unlink()
    small = tf.Module()
    small.w = module.w
    serve = tf.function(lambda x: {"y": x @ small.w}).get_concrete_function(tf.TensorSpec((1, 8)))
    policy = tf.train.experimental.MaxShardSizePolicy(200)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(small, "tensorflow/sharded", serve, options)


def under_keras_2(version):
    shared().save(f"keras/shared_{version}.keras")
    if version == "2_14":
        from tensorflowjs.converters import keras_h5_conversion as layers_models
        from tensorflowjs.converters import tf_saved_model_conversion_v2 as graph_models

        shared().save("keras/shared_2_14.h5")
        model = keras.Sequential([layers.Dense(20, "relu", input_shape=(8,), name="first")])
        model.add(layers.Dense(2, name="second"))
        layers_models.save_keras_model(filled(model), "tfjs/layers", weight_shard_size_bytes=500)
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            graph_models.convert_tf_saved_model(folder, "tfjs/graph", weight_shard_size_bytes=500)


def under_keras_1():
    branches = [keras.models.Sequential([layers.Dense(20, input_dim=n)]) for n in (4, 5)]
    model = keras.models.Sequential([layers.Merge(branches, mode="concat"), layers.Dense(2)])
    model.save("keras/merge_1_2.h5")


def under_tensorflow_1():
    inner = keras.models.Sequential(
        [layers.Dense(20, input_shape=(4,)), layers.BatchNormalization()]
    )
    filled(keras.models.Sequential([inner, layers.Dense(2)])).save("keras/nested_2_1.h5")
    with tf.Graph().as_default(), v1.Session() as session:
        x, zeros = v1.placeholder(tf.float32, (None, 8), name="x"), v1.zeros_initializer()
        halves = v1.fixed_size_partitioner(2, axis=1)
        w = v1.get_variable("w", (8, 30), partitioner=halves, initializer=zeros)
        y = tf.nn.relu(tf.matmul(x, w) + v1.get_variable("b", (30,), initializer=zeros), name="y")
        v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(y))
        v1.add_to_collection("logits", y)
        session.run(v1.global_variables_initializer())
        for part, half in zip(w, np.split(ramp(8, 30), 2, axis=1)):  # noqa: B905
            part.load(half, session)
        v1.train.Saver().save(session, "tensorflow/checkpoint/model.ckpt", write_state=False)
        v1.summary.FileWriter("tensorflow/events", session.graph).close()


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    if tf.__version__.startswith("1."):
        (under_keras_1 if keras.__version__.startswith("1.") else under_tensorflow_1)()
    elif tf.__version__[:4] in ("2.13", "2.14"):
        under_keras_2(tf.__version__[:4].replace(".", "_"))
    else:
        under_keras_3()

"""One count for an architecture of Keras, through each of the formats that it is converted to."""

import sys
from math import prod

import pytest

import opscope
from tests.helpers.support import need


def multiply_adds(net):
    """Each place of a layer's result meets each element of its kernels once."""
    kernels = ((layer, it) for layer in net.layers for it in layer.weights if "kernel" in it.name)
    return sum(prod(layer.output.shape[1:-1]) * prod(it.shape) for layer, it in kernels)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["MobileNetV2", "EfficientNetB0", "Xception"])
def test_an_application_has_one_count(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)
    tf, keras, openvino = need("tensorflow"), need("keras"), need("openvino")
    freezing = need("tensorflow.python.framework.convert_to_constants")
    net = getattr(keras.applications, name)(weights=None, input_shape=(96, 96, 3))
    net.save(tmp_path / "m.keras")
    net.save(tmp_path / "m.h5")
    traced = tf.function(net).get_concrete_function(tf.TensorSpec((1, 96, 96, 3)))
    frozen = freezing.convert_variables_to_constants_v2(traced)
    (tmp_path / "m.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    openvino.save_model(openvino.convert_model(str(tmp_path / "m.pb")), tmp_path / "m.xml")
    for suffix in "keras", "h5", "pb", "tflite", "xml":
        dims = {"batch": 1} if suffix in ("keras", "h5") else None
        cost = opscope.cost(tmp_path / f"m.{suffix}", dims=dims)
        assert (suffix, cost.macs, cost.uncounted) == (suffix, multiply_adds(net), {})

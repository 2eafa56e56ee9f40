"""A small network with planted outliers, and what onnxruntime's own tools make of it."""

import numpy as np
import onnx

from tests.helpers.support import need
from tests.running.models import parsed

WIDTH, LAYERS = 32, 16


def network(outliers=(3, 11), size=300.0):
    """Return residual layers. In some, one hidden channel is huge and has hardly any weight."""
    random, weights, lines = np.random.default_rng(0), {}, ["h0 = Tanh(x)"]
    for at in range(LAYERS):
        up, down = random.normal(size=(2, WIDTH, WIDTH)) / WIDTH**0.5
        gain = np.ones(WIDTH)
        if at in outliers:
            gain[5], down[5] = size, down[5] / size
        weights |= {f"u{at}": up, f"g{at}": gain, f"d{at}": down / 2}
        lines.append(
            f"up{at} = MatMul(h{at}, u{at}) t{at} = Tanh(up{at}) m{at} = Mul(t{at}, g{at}) "
            f"down{at} = MatMul(m{at}, d{at}) h{at + 1} = Add(h{at}, down{at})"
        )
    lines.append(f"logits = MatMul(h{LAYERS}, head)")
    head = random.normal(size=(WIDTH, 10)) / 2
    types = f"float[batch, 6, {WIDTH}] x", "float[batch, 6, 10] logits"
    return parsed(" ".join(lines), *types, head=head, **weights)


def samples(count=8, seed=0):
    random = np.random.default_rng(seed)
    return [{"x": random.normal(size=(1, 6, WIDTH)).astype(np.float32)} for _ in range(count)]


def saved(model, path, **options):
    onnx.save(model, path, **options)
    return path


def dynamic(old, path, **options):
    """Quantize with uint8 weights, whose products are the same on every CPU."""
    quantization = need("onnxruntime.quantization")
    options = {"weight_type": quantization.QuantType.QUInt8} | options
    quantization.quantize_dynamic(old, path, **options)
    return path


def static(old, path, feeds=None, **options):
    quantization = need("onnxruntime.quantization")

    class Calibration(quantization.CalibrationDataReader):
        left = iter(feeds or samples(32, seed=1))

        def get_next(self):
            return next(self.left, None)

    quantization.quantize_static(old, path, Calibration(), **options)
    return path


def with_operators(old, path, **options):
    form = need("onnxruntime.quantization").QuantFormat.QOperator
    return static(old, path, quant_format=form, op_types_to_quantize=["MatMul"], **options)


def int4(old, path, **options):
    module = need("onnxruntime.quantization.matmul_nbits_quantizer")
    quantizer = module.MatMulNBitsQuantizer(onnx.load(old), block_size=32, **options)
    quantizer.process()
    return saved(quantizer.model.model, path)


def half(old, path, **options):
    model = need("onnxruntime.transformers.onnx_model").OnnxModel(onnx.load(old))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True, **options)
    model.topological_sort()
    return saved(model.model, path)

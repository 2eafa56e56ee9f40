"""Eight tiny architectures, what real tools make of them, and faults to plant in those."""

import logging
import random
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

Fault = Callable[[onnx.ModelProto, onnx.NodeProto, random.Random], str]
"""Changes one op, and returns a pattern for the right explanation, or nothing if it could not."""

HELD_OUT = "Swin", "ConvNeXt"
"""The architectures that the search was not developed against."""

_OTHER_TYPES = {
    "Add": "Sub",
    "Sub": "Add",
    "Mul": "Add",
    "Div": "Mul",
    "Relu": "Sigmoid",
    "Sigmoid": "Tanh",
    "Tanh": "Sigmoid",
    "Erf": "Tanh",
    "Softmax": "LogSoftmax",
    "ReduceMean": "ReduceMax",
    "Neg": "Abs",
    "Sqrt": "Abs",
    "Gelu": "QuickGelu",
    "GlobalAveragePool": "GlobalMaxPool",
    "QLinearAdd": "QLinearMul",
}
_OTHER_SETTINGS = {
    "epsilon": lambda _: 0.1,
    "axis": lambda axis: -2 if axis in (-1, 3) else None,
    "alpha": lambda alpha: alpha * 1.5,
    "count_include_pad": lambda flag: 1 - flag,
    "pads": lambda pads: [pads[0] + 1, *pads[1:2], pads[2] - 1, *pads[3:]] if pads[2] else None,
    "perm": lambda perm: [*perm[:-2], perm[-1], perm[-2]],
    "activation": lambda name: "Tanh" if name == b"Relu" else None,
    "mode": lambda mode: "linear" if mode == b"nearest" else None,
}


def architectures() -> Iterator[tuple[str, object, tuple]]:
    """Yield each architecture's name, its module with seeded weights, and its inputs."""
    import torch
    import transformers as hf
    from torch import nn

    class FirstOutput(nn.Module):
        def __init__(self, net: nn.Module) -> None:
            super().__init__()
            self.net = net

        def forward(self, x):
            return self.net(x)[0]

    def block(before: int, after: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(before, after, 3, padding=1), nn.GroupNorm(2, after), nn.SiLU()
        )

    class UNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.top, self.bottom, self.up = block(3, 8), block(8, 16), block(24, 8)
            self.pool, self.grow = nn.AvgPool2d(3, 2, 1), nn.Upsample(size=16)
            self.head = nn.Conv2d(8, 2, 1)

        def forward(self, x):
            top = self.top(x)
            return (
                self.head(self.up(torch.cat([top, self.grow(self.bottom(self.pool(top)))], 1))),
            )

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 64, "attn_implementation": "eager"}
    text = sizes | {"vocab_size": 50, "use_cache": False}
    tokens, image = torch.randint(50, (2, 8)), torch.randn(2, 3, 16, 16)
    resnet = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[2, 1])
    swin = hf.SwinConfig(
        image_size=16, patch_size=2, embed_dim=16, depths=[2, 1], num_heads=[2, 4], window_size=4
    )
    swin._attn_implementation = "eager"  # torch.onnx fails on its fused attention
    convnext = hf.ConvNextConfig(num_stages=2, hidden_sizes=[16, 32], depths=[2, 1])
    nets = {
        "BERT": (hf.BertModel(hf.BertConfig(**text), add_pooling_layer=False), tokens),
        "GPT-2": (hf.GPT2Model(hf.GPT2Config(**text, bos_token_id=0, eos_token_id=0)), tokens),
        "Llama": (hf.LlamaModel(hf.LlamaConfig(**text, num_key_value_heads=2)), tokens),
        "ViT": (hf.ViTModel(hf.ViTConfig(**sizes, image_size=16, patch_size=4), False), image),
        "ResNet": (hf.ResNetModel(resnet), torch.randn(2, 3, 32, 32)),
        "UNet": (UNet(), image),
        "Swin": (hf.SwinModel(swin, add_pooling_layer=False), image),
        "ConvNeXt": (hf.ConvNextModel(convnext), torch.randn(2, 3, 32, 32)),
    }
    for name, (net, x) in nets.items():
        with torch.no_grad():  # as if trained: no bias is zero, and no scale is one
            for key, tensor in net.state_dict().items():
                if tensor.is_floating_point() and tensor.ndim > 1:
                    tensor.normal_(0, tensor[0].numel() ** -0.5)
                elif tensor.is_floating_point():
                    tensor.normal_(key.endswith(("weight", "var")), 0.1)
        yield name, FirstOutput(net).eval(), (x,)


def export(module, args: tuple, folder: Path) -> None:
    """Write `exported.onnx` and its inputs, and what each tool makes of it."""
    import onnxslim
    import torch
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": args[0].numpy()}])

        def get_next(self):
            return next(self.batches, None)

    folder.mkdir(parents=True, exist_ok=True)
    exported, qdq = folder / "exported.onnx", folder / "qdq.onnx"
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, args, exported, external_data=False, optimize=False, verbose=False
        )
        any_batch = ({0: torch.export.Dim("batch")},)
        torch.onnx.export(
            module,
            args,
            folder / "open.onnx",
            external_data=False,
            dynamic_shapes=any_batch,
            verbose=False,
        )
    onnx.save(onnxslim.slim(str(exported)), folder / "onnxslim.onnx")
    optimise(exported, "BASIC", folder / "ort_basic.onnx")
    optimise(exported, "EXTENDED", folder / "ort_extended.onnx")
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        folder / "onnxslim.onnx",
        qdq,
        Calibration(),
        activation_type=unsigned,
        weight_type=unsigned,
        op_types_to_quantize=["Conv", "MatMul", "Gemm"],
        extra_options={"MatMulConstBOnly": True},
    )
    optimise(qdq, "EXTENDED", folder / "qdq_ort.onnx")
    np.savez(folder / "inputs.npz", x=args[0].numpy())


def session(model: onnx.ModelProto):
    import onnxruntime

    return onnxruntime.InferenceSession(model.SerializeToString(), _options("DISABLE_ALL"))


def run(model: onnx.ModelProto, inputs: Path) -> np.ndarray:
    return session(model).run(None, {model.graph.input[0].name: np.load(inputs)["x"]})[0]


def optimise(source: Path, level: str, result: Path) -> None:
    import onnxruntime

    options = _options(f"ENABLE_{level}")
    options.optimized_model_filepath = str(result)
    onnxruntime.InferenceSession(source, options)


def _options(level: str):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return options


def scramble(model: onnx.ModelProto, chance: random.Random) -> dict[str, str]:
    """Rename every op and inner value, drop all metadata, and return the ops' new names."""
    graph = model.graph
    kept = {"", *(value.name for value in (*graph.input, *graph.output))}
    values: dict[str, str] = {}
    ops = {}

    def renamed(name: str) -> str:
        return name if name in kept else values.setdefault(name, f"v{chance.getrandbits(48)}")

    for node in graph.node:
        node.name = ops.setdefault(node.name, f"n{chance.getrandbits(48)}")
        node.input[:], node.output[:] = map(renamed, node.input[:]), map(renamed, node.output[:])
        node.ClearField("metadata_props")
    for tensor in graph.initializer:
        tensor.name = renamed(tensor.name)
    graph.ClearField("value_info")
    return ops


def _attribute(model: onnx.ModelProto, node: onnx.NodeProto, chance: random.Random) -> str:
    if not (known := [it for it in node.attribute if it.name in _OTHER_SETTINGS]):
        return ""
    attribute = chance.choice(known)
    if (other := _OTHER_SETTINGS[attribute.name](helper.get_attribute_value(attribute))) is None:
        return ""
    attribute.CopyFrom(helper.make_attribute(attribute.name, other))
    return f"^{attribute.name} went"


def _weight(model: onnx.ModelProto, node: onnx.NodeProto, chance: random.Random) -> str:
    def one_row_zeroed(array: np.ndarray) -> np.ndarray:
        array[chance.randrange(len(array))] = 0
        return array

    changes = np.flip, np.zeros_like, one_row_zeroed, lambda it: it * 1.1
    words = "permuted", "zeroed|missing", "zeroed", r"scaled by 1\.1"
    change, cause = chance.choice(list(zip(changes, words, strict=True)))
    return cause if _change_literal(model, node, chance, lambda it: it.size > 1, change) else ""


def _scale(model: onnx.ModelProto, node: onnx.NodeProto, chance: random.Random) -> str:
    is_quantized = node.op_type.startswith(("Q", "Dequantize")) and node.op_type != "QuickGelu"
    factor = chance.choice([0.5, 1.25, 2])
    is_planted = is_quantized and _change_literal(
        model, node, chance, lambda it: it.size == 1, lambda it: it * factor
    )
    return "scale" if is_planted else ""


def _change_literal(model, node, chance, suits, change) -> bool:
    """Give an op a changed copy of one of its float initializers, which others may share."""
    stored = {it.name: it for it in model.graph.initializer if it.data_type == it.FLOAT}
    arrays = {
        at: numpy_helper.to_array(stored[it]) for at, it in enumerate(node.input) if it in stored
    }
    if not (places := [at for at, array in arrays.items() if suits(array)]):
        return False
    place = chance.choice(places)
    original = node.input[place]
    changed = np.asarray(change(arrays[place].copy()), np.float32)
    if sum(list(it.input).count(original) for it in model.graph.node) == 1:
        stored[original].CopyFrom(numpy_helper.from_array(changed, original))
    else:
        node.input[place] = f"{original}_of_{node.name}"
        model.graph.initializer.append(numpy_helper.from_array(changed, node.input[place]))
    return True


def _op_type(model: onnx.ModelProto, node: onnx.NodeProto, chance: random.Random) -> str:
    if node.op_type not in _OTHER_TYPES:
        return ""
    node.op_type = _OTHER_TYPES[node.op_type]
    return f"became {node.op_type}|{node.op_type} is extra"


def _operand_order(model: onnx.ModelProto, node: onnx.NodeProto, chance: random.Random) -> str:
    if len(node.input) < 2:
        return ""
    at = chance.randrange(len(node.input) - 1)
    node.input[at], node.input[at + 1] = node.input[at + 1], node.input[at]
    return "swapped"


FAULTS: dict[str, Fault] = {
    "attribute": _attribute,
    "weight": _weight,
    "op type": _op_type,
    "operand order": _operand_order,
    "quantization scale": _scale,
}

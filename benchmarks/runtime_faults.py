"""Faults that a converter could make, planted in OpenVINO's IR and in TFLite files.

Each function writes a model with one random fault, and returns the name of the op that has it.
"""

import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

_OTHER_LAYER = {
    "Add": "Subtract",
    "Multiply": "Add",
    "Relu": "Tanh",
    "ReLU": "Tanh",
    "Gelu": "Relu",
}
_OTHER_OPERATOR = {
    "ADD": "SUB",
    "MUL": "ADD",
    "SUB": "ADD",
    "GELU": "RELU",
    "RSQRT": "SQRT",
    "TANH": "LOGISTIC",
}


def in_ir(source: Path, path: Path, chance: random.Random) -> str:
    tree, weights = ElementTree.parse(source), bytearray(source.with_suffix(".bin").read_bytes())
    layers = {it.get("id"): it for it in tree.findall("layers/layer")}
    users: dict[str, list] = {}
    for edge in tree.findall("edges/edge"):
        users.setdefault(edge.get("from-layer"), []).append(layers[edge.get("to-layer")])
    kind = chance.choice(["weight", "op", "setting"])
    if kind == "weight":
        floats = (
            it
            for it in layers.values()
            if it.find("data[@element_type='f32'][@offset]") is not None
        )
        constant = chance.choice([it for it in floats if len(users[it.get("id")]) == 1])
        data, (layer,) = constant.find("data"), users[constant.get("id")]
        array = np.frombuffer(
            bytes(weights), "f4", int(data.get("size")) // 4, int(data.get("offset"))
        )
        data.set("offset", str(len(weights)))  # equal constants share their bytes
        weights += _spoiled(array, chance).tobytes()
    elif kind == "op":
        layer = chance.choice([it for it in layers.values() if it.get("type") in _OTHER_LAYER])
        layer.attrib |= {"type": _OTHER_LAYER[layer.get("type")], "version": "opset1"}
    else:
        wanted = "data[@eps]", "data[@pads_begin='1, 1']", "data[@auto_pad][@kernel]"
        layer = chance.choice(
            [
                it
                for it in layers.values()
                if it.get("type") == "SoftMax" or any(it.find(path) is not None for path in wanted)
            ]
        )
        data = layer.find("data")
        changes = {"eps": "0.1", "axis": "-2", "pads_begin": "2, 2", "pads_end": "0, 0"}
        data.attrib |= {key: it for key, it in changes.items() if key in data.attrib}
    tree.write(path)
    path.with_suffix(".bin").write_bytes(weights)
    return layer.get("name")


def in_tflite(source: Path, path: Path, chance: random.Random) -> str:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model(str(source))
    graph, codes = model.subgraphs[0], model.operatorCodes
    names = {
        number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()
    }
    kind = chance.choice(["weight", "op", "setting"])
    if kind == "weight":
        op, at = chance.choice(
            [
                (op, at)
                for op in graph.operators
                for at, it in enumerate(graph.tensors[number] for number in op.inputs)
                if op.inputs[at] >= 0 and it.type == 0 and model.buffers[it.buffer].data is not None
            ]
        )
        tensor = graph.tensors[op.inputs[at]]
        array = _spoiled(np.frombuffer(model.buffers[tensor.buffer].data, "f4"), chance)
        model.buffers.append(schema.BufferT(array.view(np.uint8)))
        graph.tensors.append(schema.TensorT(tensor.shape, 0, len(model.buffers) - 1, tensor.name))
        op.inputs = [*op.inputs[:at], len(graph.tensors) - 1, *op.inputs[at + 1 :]]
    elif kind == "op":
        types = {id(it): names[codes[it.opcodeIndex].builtinCode] for it in graph.operators}
        op = chance.choice([it for it in graph.operators if types[id(it)] in _OTHER_OPERATOR])
        code = getattr(schema.BuiltinOperator, _OTHER_OPERATOR[types[id(op)]])
        codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        op.opcodeIndex, op.builtinOptions, op.builtinOptionsType = len(codes) - 1, None, 0
    else:
        fields = "fusedActivationFunction", "beta"
        op = chance.choice(
            [
                it
                for it in graph.operators
                if any(hasattr(it.builtinOptions, field) for field in fields)
            ]
        )
        options = op.builtinOptions
        options.beta = 0.5
        options.fusedActivationFunction = int(not getattr(options, fields[0], 0))
    graph.tensors[op.outputs[0]].name += b"'"  # names need not be unique
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return graph.tensors[op.outputs[0]].name.decode()


def _spoiled(array: np.ndarray, chance: random.Random) -> np.ndarray:
    halved = np.where(np.arange(array.size) % 8, array, 0)
    return chance.choice([array * np.float32(1.2), np.roll(array, 1), halved]).astype("f4")

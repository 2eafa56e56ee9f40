"""Models of some layers of an IR, written as its XML and its weights."""

import copy
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from opscope.ir import Node, TensorType
from opscope.ir.op import shape_of
from opscope.readers.formats.openvino import elements
from opscope.readers.input.source import opened
from opscope.running.program import Slice
from opscope.running.sliced import Cutter
from opscope.running.tensors import Array, dtype_named
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError

_Port = tuple[str, str]
"""The ids of a layer and of one of its ports."""

_NO_OPS = "Parameter", "Const", "Result"
_TYPES = {
    elements.dtype_name(it): it
    for it in "boolean bf16 f16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64".split()  # noqa: SIM905
}


class IrCutter(Cutter):
    def __init__(self, wiring: Wiring, path: Path) -> None:
        self.wiring, self._weights = wiring, path.with_suffix(".bin")
        with opened(path) as source:
            self.net = elements.parse(source)
        layers = {it.get("id"): it for it in self.net.findall("layers/layer")}
        sources = {
            (it.get("to-layer"), it.get("to-port")): layers[it.get("from-layer")]
            for it in self.net.findall("edges/edge")
        }
        ops = (it for it in layers.values() if it.get("type") not in _NO_OPS)
        self.layers = dict(zip(wiring.model.main.nodes, ops, strict=False))
        self.constants = {
            id: sources[layer.get("id"), port.get("id")]
            for node, layer in self.layers.items()
            for id, port in zip(
                wiring.model.nodes[node].operands, layer.findall("input/port"), strict=False
            )
            if id is not None and id not in wiring.passed
        }

    def literal(self, value: int) -> Array | None:
        type = self.wiring.model.values[value].type
        if not (value in self.constants and isinstance(type, TensorType) and type.dtype in _TYPES):
            return None
        content = self.content(self.constants[value])
        return np.frombuffer(content, dtype_named(type.dtype or "")).reshape(type.shape)  # type: ignore[arg-type]

    def files(self, part: Slice, stem: str, *, keeps_names: bool) -> dict[str, bytes]:
        draft = _Draft(self, part, keeps_names)
        return {f"{stem}.xml": tostring(draft.net), f"{stem}.bin": bytes(draft.weights)}

    def content(self, constant: Element) -> bytes:
        data = constant.findall("data")[0]
        with self._weights.open("rb") as file:
            file.seek(int(data.attrib["offset"]))
            if len(content := file.read(size := int(data.attrib["size"]))) < size:
                raise OpscopeError(f"{self._weights}: it is cut short, or of another model")
        return content


class _Draft:
    def __init__(self, cutter: IrCutter, part: Slice, keeps_names: bool) -> None:
        self._cutter, self._wiring, self._keeps_names = cutter, cutter.wiring, keeps_names
        self.net = Element("net", name="slice", version=cutter.net.get("version", "11"))
        self.weights = bytearray()
        self._layers, self._edges = SubElement(self.net, "layers"), SubElement(self.net, "edges")
        self._ports: dict[int | None, _Port] = {}
        for id, array in part.inputs.items():
            sizes = shape_of(self._wiring.model, id) if part.keeps_sizes_open else None
            shape = [it if isinstance(it, int) else -1 for it in sizes or array.shape]
            self._add_source("Parameter", id, array, shape)
        for id, array in part.fixed.items():
            self._store(self._add_source("Const", id, array, [*array.shape]), array.tobytes())
        for op in part.ops:
            self._add_op(op)
        for id in part.outputs:
            layer = Element("layer", name=f"{self._wiring.name(id)}/result", type="Result")
            SubElement(SubElement(layer, "input"), "port", id="0")
            self._add(layer, [id], [])

    def _add_source(self, type: str, id: int, array: Array, shape: list[int]) -> Element:
        if array.dtype.name not in _TYPES:
            raise OpscopeError(f"a tensor of {array.dtype} cannot be fed to OpenVINO")
        name, dtype = self._wiring.name(id), _TYPES[array.dtype.name]
        layer = Element("layer", name=name, type=type)
        SubElement(layer, "data", element_type=dtype, shape=",".join(map(str, shape)))
        port = SubElement(SubElement(layer, "output"), "port", id="0", precision=dtype)
        port.set("names", name.replace(",", "\\,"))
        for size in shape:
            SubElement(port, "dim").text = str(size)
        self._add(layer, [], [id])
        return layer

    def _add_op(self, op: Node) -> None:
        for id in (it for it in dict.fromkeys(op.operands) if it not in self._ports):
            self._add(self._copied(self._cutter.constants[id or 0]), [], [id])
        layer, written = self._copied(self._cutter.layers[op.id]), self._wiring.model.nodes[op.id]
        for data in layer.findall("data") if op is not written else ():
            for name, it in op.attributes.items():
                if it != written.attributes.get(name):
                    data.set(name, ",".join(map(str, it if type(it) is tuple else [it])).lower())
        self._add(layer, [*op.operands], [*op.results])

    def _copied(self, layer: Element) -> Element:
        layer = copy.deepcopy(layer)
        for constant in (it for it in layer.iter("layer") if it.get("type") == "Const"):
            self._store(constant, self._cutter.content(constant))
        return layer

    def _store(self, constant: Element, content: bytes) -> None:
        self.weights += bytes(-len(self.weights) % 8)
        place = {"offset": str(len(self.weights)), "size": str(len(content))}
        constant.findall("data")[0].attrib |= place
        self.weights += content

    def _add(self, layer: Element, operands: list[int | None], made: list[int | None]) -> None:
        number = str(len(self._layers))
        layer.attrib = {"version": "opset1"} | layer.attrib | {"id": number}
        self._layers.append(layer)
        for id, port in zip(operands, layer.findall("input/port"), strict=True):
            ends = "from-layer", "from-port", "to-layer", "to-port"
            link = *self._ports[id], number, port.attrib["id"]
            SubElement(self._edges, "edge", dict(zip(ends, link, strict=True)))
        for id, port in zip(made, layer.findall("output/port"), strict=True):
            self._ports[id] = number, port.attrib["id"]
            if not self._keeps_names:
                port.attrib.pop("names", None)
        if not self._keeps_names:
            layer.set("name", f"layer {number}")
            layer[:] = [it for it in layer if it.tag != "rt_info"]

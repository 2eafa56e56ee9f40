"""The layers and edges of an OpenVINO model, with its small constants from the `.bin`."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from opscope.ir import Model, TensorType, Value
from opscope.ir.importer import Importer
from opscope.ir.model import MADE_FROM
from opscope.ir.nesting import Walk, run_nested
from opscope.ir.scopes import ScopePath
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.openvino import elements, hints, ops, weights_file
from opscope.readers.formats.openvino.meanings import TIME
from opscope.readers.formats.torch.scopes import levels_of
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_INPUTS, _OUTPUTS = ("Parameter", "Input"), ("Result", "Output")
_BODIES = {"body": "", "then_body": "then_", "else_body": "else_"}
"""The prefix of the element that maps the ports of each kind of body."""
_TORCH_NAME = re.compile(r"(?:__module\.([^/]*)/)?(?:aten|prim|quantized)::")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
_OLDEST_VERSION = 10
_FIRST_OPSET = "opset1"


def read(source: Source) -> Model:
    net = elements.parse(source)
    if net.tag != "net" or net.find("layers") is None:
        raise OpscopeError("XML without <net> and <layers>, so no OpenVINO model")
    version = elements.setting("", net.get("version", ""))
    if isinstance(version, int) and version < _OLDEST_VERSION:
        raise OpscopeError(f"OpenVINO IR of version {version}; convert the model again with ovc")
    main = Importer(net.get("name", "main"))
    run_nested(_Reader(source).add_graph(net, main))
    runtime = net.find("rt_info/Runtime_version")
    producer = {} if runtime is None else {"producer": f"openvino {runtime.get('value', '')}"}
    return main.finish(
        format="openvino", metadata=producer, traits=ops.traits, derive=[_decompressed]
    )


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._graphs = 0

    def add_graph(self, graph: Element, into: Importer, first: tuple[str, ...] = ()) -> Walk:
        """Add a net or a body. The parameters and results with the ids in `first` lead."""
        prefix, self._graphs = f"{self._graphs}:", self._graphs + 1
        details = hints.of_graph(graph)
        outputs = count()
        sources: dict[tuple[str | None, str | None], str] = {}
        for edge in graph.findall("edges/edge"):
            target = edge.get("to-layer"), edge.get("to-port")
            if target in sources:
                raise OpscopeError(f"two edges lead to port {target[1]} of layer {target[0]}")
            sources[target] = f"{prefix}{edge.get('from-layer')}:{edge.get('from-port')}"
        for layer in _with_ends_in_order(graph, first):
            id, op, name = layer.get("id"), layer.get("type", "unknown"), layer.get("name", "")
            operands = [sources.pop((id, p.get("id")), None) for p in layer.findall("input/port")]
            if None in operands:
                raise OpscopeError(f"no edge leads to an input of the layer {quoted(name)}")
            ports = {
                f"{prefix}{id}:{port.get('id')}": port for port in layer.findall("output/port")
            }
            settings = {} if (data := layer.find("data")) is None else dict(data.attrib)
            if op in _OUTPUTS:
                into.output(*filter(None, operands))
                position, own = next(outputs), _of_an_end(layer, settings)
                details |= {f"result {position} {key}": text for key, text in own.items()}
            elif op in (*_INPUTS, "Const") and len(ports) == 1 and not operands:
                self._add_source(into, layer, *ports.popitem(), settings)
            else:
                bodies = {tag: into.body(tag) for tag in _BODIES if layer.find(tag) is not None}
                for tag, body in bodies.items():
                    yield self.add_graph(layer.findall(tag)[0], body, _carried(layer))
                _add_op(into, layer, operands, ports, settings, bodies)
        if sources:
            layer_id, port_id = next(iter(sources))
            raise OpscopeError(
                f"an edge leads to port {port_id} of layer {layer_id}: there is none"
            )
        into.describe_graph(details=details)

    def _add_source(
        self, into: Importer, layer: Element, key: str, port: Element, settings: dict[str, str]
    ) -> None:
        """Add a parameter or a constant."""
        type, contents = elements.declared_type(settings, port), Contents()
        if layer.get("type") == "Const":
            contents = self._contents(settings.pop("offset", ""), settings.pop("size", ""), type)
            tensors.add(into, key, type, contents)
        else:
            into.input(key, type)
        details = _of_an_end(layer, settings)
        into.describe_value(
            key, label=layer.get("name", ""), digest=contents.digest, details=details
        )

    def _contents(self, offset: str, size: str, type: TensorType) -> Contents:
        if not offset:
            self._source.note_unread("a runtime graph holds no weights")
        if not offset or not tensors.is_wanted(type, self._source.hashing):
            return Contents()

        def read(file: BinaryIO) -> Contents:
            file.seek(int(offset))
            return tensors.of_file(file, int(size), type)

        return self._source.from_sidecar(weights_file(self._source), read) or Contents()


def _decompressed(model: Model) -> Iterator[Value]:
    """Yield the results of the Converts that widen a float16 constant, with its elements."""
    for node in model.nodes.values():
        match node.op, node.operands, node.results:
            case "Convert", (int(source),), (int(result),):
                stored, widened = model.values[source], model.values[result]
                dtypes = [getattr(value.type, "dtype", None) for value in (stored, widened)]
                if stored.kind == "constant" and dtypes == ["float16", "float32"]:
                    yield replace(widened, data=stored.data)


def _add_op(
    into: Importer,
    layer: Element,
    operands: list[str | None],
    ports: dict[str, Element],
    settings: dict[str, str],
    bodies: dict[str, Importer],
) -> None:
    op, name = layer.get("type", "unknown"), layer.get("name", "")
    originals = tuple(filter(None, settings.pop(ops.ORIGINALS, "").split(",")))
    attributes = {key: elements.setting(key, text) for key, text in settings.items() if text}
    attributes |= {MADE_FROM: originals} if originals else {}
    scopes = map(_scope, originals if TIME in settings else [name])
    into.op(
        op,
        operands,
        list(ports),
        type=[elements.port_type(port) for port in ports.values()],
        name=name,
        roles=ops.roles(op, len(operands)),
        attributes=attributes,
        scope=next((scope for scope in scopes if scope is not None), None),
        bodies={_BODIES[tag].rstrip("_") or tag: body for tag, body in bodies.items()},
    )
    details: dict[str, Any] = {"version": layer.get("version", "")} | hints.of_layer(layer)
    details |= {tag: _port_map(layer, tag) for tag in bodies}
    into.describe_op(details=details)
    for index, (key, port) in enumerate(ports.items()):
        stated = _UNESCAPED_COMMA.split(port.get("names", ""))[-1].replace("\\,", ",")
        into.describe_value(key, label=stated or (f"{name}:{index}" if index else name))


def _of_an_end(layer: Element, settings: dict[str, str]) -> dict[str, str]:
    """Return the details of a parameter, a constant or a result, which become no ops."""
    found = {key: text for key, text in settings.items() if key not in ops.INCIDENTAL}
    if (version := layer.get("version", _FIRST_OPSET)) != _FIRST_OPSET:
        found["version"] = version
    return found | hints.of_layer(layer)


def _carried(layer: Element) -> tuple[str, ...]:
    """Return the ids of the parameters and the results that a loop's back edges join, in pairs."""
    edges = layer.findall("back_edges/edge")
    pairs = sorted((edge.get("to-layer", ""), edge.get("from-layer", "")) for edge in edges)
    return tuple(id for pair in pairs for id in pair)


def _with_ends_in_order(graph: Element, first: tuple[str, ...]) -> list[Element]:
    ranks = {id: rank for rank, id in enumerate(first)}
    return sorted(graph.findall("layers/layer"), key=lambda it: _rank(it, ranks))


def _rank(layer: Element, ranks: dict[str, int]) -> tuple[int, int]:
    op = layer.get("type")
    side = 0 if op in _INPUTS else 2 if op in _OUTPUTS else 1
    return side, ranks.get(layer.get("id", ""), len(ranks)) if side != 1 else 0


def _port_map(layer: Element, tag: str) -> str:
    """Return how an op's ports lead to those of a body, by positions and not by ids."""
    carried = _carried(layer)
    ends = _with_ends_in_order(layer.findall(tag)[0], carried)
    inner = {
        end.get("id"): position
        for kinds in (_INPUTS, _OUTPUTS)
        for position, end in enumerate(it for it in ends if it.get("type") in kinds)
    }
    outer = {
        port.get("id"): position
        for side in ("input", "output")
        for position, port in enumerate(layer.findall(f"{side}/port"))
    }
    links = []
    for link in layer.findall(f"{_BODIES[tag]}port_map/*"):
        rest = dict(link.attrib)
        own, other = inner.get(rest.pop("internal_layer_id", "")), rest.pop("external_port_id", "")
        facts = "".join(f" {key}={value}" for key, value in sorted(rest.items()))
        links.append(f"{link.tag} {own} is {outer.get(other, other)}{facts}")
    back = [f"carried {[inner.get(id) for id in carried]}"] if carried else []
    return "; ".join(sorted(links) + back)


def _scope(name: str) -> ScopePath | None:
    """Return the module in a name as the converter of PyTorch, ONNX or TensorFlow leaves it."""
    if from_torch := _TORCH_NAME.match(name):
        return levels_of(from_torch[1] or "")
    return name.rpartition("/")[0] if "/" in name else None

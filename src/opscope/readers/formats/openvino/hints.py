"""What a model says besides its ops and their wiring. Much of it steers the runtime's precision."""

from collections.abc import Container
from xml.etree.ElementTree import Element

from opscope.readers.common.unread import opaque

_OF_PROVENANCE = {"fused_names", "weightless_cache_attribute", "Runtime_version", "MO_version"}
_OF_PROVENANCE |= {
    "OpenVINO Runtime",
    "conversion_parameters",
    "legacy_frontend",
    "optimum",
    "nncf",
}
_OF_A_NET = ("layers", "edges", "rt_info", "meta_data", "quantization_parameters")
_OF_A_LAYER = {"data", "input", "output", "rt_info", "back_edges", "body", "port_map"}
_OF_A_LAYER |= {"then_body", "else_body", "then_port_map", "else_port_map"}
_USUAL_VERSION = "11"
_KNOWN_ATTRIBUTES = {
    **dict.fromkeys(("layers", "edges", "back_edges", "dim", "rt_info"), ()),
    **dict.fromkeys(("port_map", "then_port_map", "else_port_map"), ()),
    "edge": ("from-layer", "from-port", "to-layer", "to-port"),
}


def of_graph(graph: Element) -> dict[str, str]:
    """Return the details of a net or a body, such as its `runtime_options`."""
    found = _others(graph, ("name", "version"), _OF_A_NET) | _runtime_info(graph)
    found |= _of_structure(graph) if graph.tag == "net" else {}
    if (version := graph.get("version", _USUAL_VERSION)) != _USUAL_VERSION:
        found["IR version"] = version
    return found


def of_layer(layer: Element) -> dict[str, str]:
    """Return the details of a layer and of its ports."""
    found = _others(layer, ("id", "name", "type", "version", "output_names"), _OF_A_LAYER)
    found |= _runtime_info(layer)
    for side in ("input", "output"):
        for ports in layer.findall(side):
            found |= {f"{side} {name}": it for name, it in _others(ports, (), ("port",)).items()}
        for position, port in enumerate(layer.findall(f"{side}/port")):
            own = _others(port, ("id", "precision", "names"), ("dim", "rt_info"))
            own |= _runtime_info(port)
            found |= {f"{side} {position} {name}": text for name, text in own.items()}
    return found


def _of_structure(net: Element) -> dict[str, str]:
    """Return a detail for the attributes of elements that only give the file its structure."""
    unknown = [
        (element.tag, name, text)
        for element in net.iter()
        if (known := _KNOWN_ATTRIBUTES.get(element.tag)) is not None
        for name, text in element.items()
        if name not in known
    ]
    return {"unknown attributes": opaque(unknown)} if unknown else {}


def _others(element: Element, attributes: Container[str], tags: Container[str]) -> dict[str, str]:
    """Return the attributes and the children of an element, but for these."""
    found = {name: text for name, text in element.items() if name not in attributes}
    for child in element:
        if child.tag not in tags:
            inside = [(it.tag, it.attrib, (it.text or "").strip()) for it in child.iter()]
            found[child.tag] = opaque((found.get(child.tag), inside))
    return found


def _runtime_info(owner: Element) -> dict[str, str]:
    """Return the hints to the runtime, such as a layout or that an op must stay precise."""
    found: dict[str, list[str]] = {}
    for hint in owner.findall("rt_info/*"):
        if (name := hint.get("name", hint.tag)) in _OF_PROVENANCE:
            continue
        words = found.setdefault(f"rt_info {name}", [])
        for part in hint.iter():
            words += [] if part is hint else [part.get("name", part.tag)]
            words += (
                text if key == "value" else f"{key}={text}"
                for key, text in sorted(part.items())
                if key != "name" and (key, text) != ("version", "0")
            )
    return {name: " ".join(words) for name, words in found.items()}

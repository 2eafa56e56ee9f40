"""OpenVINO's IR with its weights, and the graph of its runtime."""

import io
import zipfile
from pathlib import Path
from random import Random
from xml.etree import ElementTree

from tools.mutation import mutators
from tools.mutation.mutators import Mutation
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/openvino"
_SOURCES = "(Const|Parameter|Input)"


def _samples() -> list[bytes]:
    """Return each model with its weights, under the one name that the target opens."""
    samples = []
    for model in sorted(_DATA.glob("*.xml")):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in sorted(_DATA.glob(f"{model.stem}.*")):
                archive.write(file, f"model{file.suffix}")
        samples.append(packed.getvalue())
    return samples


def _in_xml(content: bytes, random: Random) -> Mutation:
    """Change or drop an attribute, a text or an element, or add an attribute.

    The place is the path, with the type of each layer: `layers/Add/input/port@precision changed`.
    Each path is as likely as any other, however often it occurs.
    """
    root = ElementTree.fromstring(content)
    places: dict[str, list[tuple[ElementTree.Element, ElementTree.Element, str]]] = {}
    pending = [("", root, root)]
    for path, parent, element in pending:
        texts = [""] if (element.text or "").strip() else []
        for part in (*(f"@{name}" for name in element.attrib), *texts, "/"):
            places.setdefault(path + part, []).append((parent, element, part))
        pending += [(f"{path}/{_step(child)}", element, child) for child in element]
    place = random.choice(sorted(places))
    parent, element, part = random.choice(places[place])
    _, other, _ = random.choice(places[place])
    drops, name = random.random() < 0.2, part[1:]
    if part == "/" and drops and element is not root:
        parent.remove(element)
    elif part == "/":
        element.set("unheard", "1")
    elif not part:
        element.text = _changed(element.text or "", other.text or "", random)
    elif drops:
        place += " (empty)" if element.attrib.pop(name) == "" and element.tag == "data" else ""
    else:
        element.set(name, _changed(element.attrib[name], other.attrib[name], random))
    was_changed = ElementTree.tostring(root) != ElementTree.tostring(
        ElementTree.fromstring(content)
    )
    action = "dropped" if drops and part else "changed"
    return Mutation(f"{place} {action}", ElementTree.tostring(root) if was_changed else content)


def _step(element: ElementTree.Element) -> str:
    return element.get("type" if element.tag == "layer" else "name", element.tag)


def _changed(text: str, other: str, random: Random) -> str:
    if other != text and random.random() < 0.4:
        return other
    has_a_word = any(map(str.isalnum, text))
    return mutators.token(text.encode(), random).content.decode() if has_a_word else f"{text}1"


TARGETS = [
    Target(
        "openvino",
        _samples,
        mutators.zip_member(lambda name: _in_xml if name.endswith(".xml") else mutators.byte),
        {
            "names": r"@(name|names|output_names) ",
            "what made the model": r"^model.xml: /rt_info/((OpenVINO Runtime|Runtime_version"
            r"|conversion_parameters)\b| dropped)|/fused_names\b|@originalLayersNames ",
            "measured times and the order that they were taken in": r"@exec(TimeMcs|Order) ",
            "ids of layers and ports": r"(?<!/edge)@id ",
            "types that are stated twice": rf"(/input|/{_SOURCES}/output)/port(/dim/?|@precision) "
            rf"|/{_SOURCES}/data(/|@shape|@element_type) dropped",
            "a type that one file leaves out, and is inferred": r"/output/port@precision dropped",
            "spelled-out defaults": r"(/(Const|Parameter|Result)|/rt_info/\w+|: )@version dropped"
            r"|body/rt_info/ dropped|\(empty\) dropped",
        },
        main_file="model.xml",
    )
]

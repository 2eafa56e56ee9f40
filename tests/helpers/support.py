"""Where the test files are, and ways to look into a drawing."""

import importlib
import json
import os
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest

import opscope
from opscope.analysis.flow import Flow

REPO = Path(__file__).parents[2]
DATA = REPO / "tests/data"
BERT = REPO / "examples/bert.onnx.gz"
CORPUS = Path(os.environ.get("OPSCOPE_CORPUS", "OPSCOPE_CORPUS is not set"))
BUNDLED = DATA / "corpus"
COMMAND = [sys.executable, "-m", "opscope"]
SVG = "{http://www.w3.org/2000/svg}"


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        missing(f"the package {module}")


def is_bundled(name):
    """Return whether the repository has this file of the corpus, or all of this inner folder."""
    return "/" in name and (BUNDLED / name).exists()


def corpus(name):
    if (CORPUS / "manifest.json").exists():
        return CORPUS / name
    if not is_bundled(name):
        missing("the corpus, named by OPSCOPE_CORPUS")
    return BUNDLED / name


@cache
def manifest():
    return {entry["file"]: entry for entry in json.loads(corpus("manifest.json").read_text())}


READ_FORMATS = ("onnx", "pt2", "fx-dot", "torchfuzz-dot", "paddle", "mind", "acl", "armnn")
READ_FORMATS += ("hlo", "mlir", "tflite")


def corpus_files(*formats):
    """Return the names of the files in these formats, or else one name that needs the corpus."""
    if (CORPUS / "manifest.json").exists():
        known = {name: entry["format"] for name, entry in manifest().items()}
    else:
        known = json.loads((BUNDLED / "formats.json").read_text())
    return [name for name, format in known.items() if format.startswith(formats)] or ["no corpus"]


def wiring(model, *, ordered=True, rename=str, graphs=None):
    """Each op with all that it depends on, in a form that two readings of one graph share."""
    codes = {}

    def code(id):
        if id is None:
            return None
        value = model.values[id]
        if value.producer is None:
            return value.kind if value.kind in ("constant", "function") else rename(value.name)
        results = model.nodes[value.producer].results
        return codes[value.producer], results.index(id) if ordered else None

    found = Counter()
    for node in Flow(model).order:
        operands = [code(id) for id in node.operands]
        operands = tuple(operands if ordered else sorted(set(operands), key=repr))
        codes[node.id] = hash((node.op, operands))
        if graphs is None or any(node.id in graph.nodes for graph in graphs):
            found[node.op, codes[node.id]] += 1
    return found


def nodes_by_scope(model):
    """The op types in each scope path."""
    found = {}
    for node in model.nodes.values():
        found.setdefault(model.scope_path(node.scope), set()).add(node.op)
    return found


def op(model, op_type):
    return next(node for node in model.nodes.values() if node.op == op_type)


def value(model, name):
    return next(value for value in model.values.values() if value.name == name)


def sources(model, node):
    """For each operand: its producer's type, or its name if it has none."""
    values = [model.values[id] for id in node.operands]
    return [v.name if v.producer is None else model.nodes[v.producer].op for v in values]


def chain(builder, value, *ops, scope=None, **options):
    for op in ops:
        value = builder.op(op, [value], scope=scope, **options)
    return value


def titles(source, **options):
    """The title of each group, open or closed."""
    return [text for group in Svg(source, **options).groups for text in Svg.text_of(group)[:1]]


class Svg:
    """A drawing as a reader of the SVG sees it."""

    def __init__(self, source, **options):
        self.source = opscope.draw(source, **options).text("svg")
        self.root = ElementTree.fromstring(self.source)
        self.boxes = {g.get("data-id"): g for g in self.root.iter(f"{SVG}g") if g.get("data-id")}
        self.ops, self.groups, self.values, self.tags = (
            [box for box in self.boxes.values() if box.get("class") == kind]
            for kind in ("op", "group", "value", "tag")
        )
        self.paths = [path for path in self.root.iter(f"{SVG}path") if path.get("class") == "edge"]
        self.texts = self.text_of(self.root)

    @staticmethod
    def text_of(element):
        return ["".join(text.itertext()) for text in element.iter(f"{SVG}text")]

    def name(self, id):
        box = self.boxes[id]
        return box.get("data-op") or (self.text_of(box) or [""])[0]

    @property
    def edges(self):
        return sorted(
            (self.name(p.get("data-from")), self.name(p.get("data-to"))) for p in self.paths
        )

    def card(self, op):
        (box,) = (box for box in self.ops if box.get("data-op") == op)
        return self.text_of(box)

    def arrivals(self, box):
        """The names of a box's sources, by where their edges arrive, from left to right."""
        arriving = [path for path in self.paths if path.get("data-to") == box.get("data-id")]
        return [self.name(path.get("data-from")) for path in sorted(arriving, key=end_x)]


def end_x(path):
    commands = re.findall(r"([MLCV])([^MLCV]+)", path.get("d"))
    return next(float(numbers.split()[-2]) for kind, numbers in commands[::-1] if kind != "V")

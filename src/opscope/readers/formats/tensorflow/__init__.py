"""TensorFlow: GraphDefs and SavedModels, binary and as text, and Grappler's dumps."""

import re

from opscope.readers.common.protobuf import leading_fields
from opscope.readers.descriptor import FileReader, Format, Late
from opscope.readers.input.source import Source

_COMMENTS = r"(?:\s|#.*)*+"
_GRAPH_TEXT = re.compile(rf"{_COMMENTS}(node|library|versions)\s*:?\s*[{{<]")
_SAVED_TEXT = re.compile(rf"{_COMMENTS}(saved_model_schema_version\s*:|meta_graphs\s*:?\s*[{{<])")
_OP = re.compile(rb"_*[A-Za-z][\w>]*")
_NODE = _NAME = _VERSION = 1
_OP_FIELD = _META_GRAPH = 2


def _is_graph_def(source: Source) -> bool:
    """Look for a first node that starts with a name and an op, as there is no magic number."""
    if _GRAPH_TEXT.match(source.head_text()):
        return True
    match next(leading_fields(source.head), None):
        case (number, bytes(node)) if number == _NODE:
            fields = leading_fields(node)
            (first, name), (second, op) = (next(fields, (0, None)) for _ in range(2))
            is_named = (first, second) == (_NAME, _OP_FIELD) and name is not None and op is not None
            return is_named and bool(_OP.fullmatch(op or b""))
    return False


def _is_saved_model(source: Source) -> bool:
    """Look for version 1 and then a meta graph, which starts with its meta info or its graph."""
    if _SAVED_TEXT.match(source.head_text()):
        return True
    fields = leading_fields(source.head)
    (first, version), (second, graph) = (next(fields, (0, None)) for _ in range(2))
    starts = (first, second) == (_VERSION, _META_GRAPH) and version is None
    return starts and source.head[1] == 1 and graph is not None and graph[:1] in (b"\n", b"\x12")


def is_text(source: Source) -> bool:
    head = source.head_text()
    return bool(_GRAPH_TEXT.match(head) or _SAVED_TEXT.match(head))


_TRAITS = Late("tensorflow.ops:traits_of_saved")
_CHECKPOINT = "a TensorFlow checkpoint, which holds weights but no graph; open a SavedModel"

GRAPH_DEF = Format(
    name="graphdef",
    traits=_TRAITS,
    reader=FileReader(_is_graph_def, Late("tensorflow.files:read_graph_def")),
    dump_folder=Late("tensorflow.dumps:in_folder"),
    live_classes={
        ("tensorflow", "GraphDef"): Late("tensorflow.files:from_graph_def"),
        ("tensorflow", "Graph"): Late("tensorflow.files:from_graph"),
        ("tensorflow", "ConcreteFunction"): Late("tensorflow.files:from_concrete_function"),
    },
)
SAVED_MODEL = Format(
    name="saved-model",
    traits=_TRAITS,
    reader=FileReader(_is_saved_model, Late("tensorflow.files:read_saved_model")),
    main_file="saved_model.pb*",
    sidecars={"variables.index": _CHECKPOINT, ".ckpt.index": _CHECKPOINT, "-of-00001": _CHECKPOINT},
    without_weights="the variables of a SavedModel are not read",
)

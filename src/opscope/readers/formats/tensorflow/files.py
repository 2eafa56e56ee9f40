"""GraphDefs, meta graphs and SavedModels in files, and the files that go with them."""

from pathlib import Path

from opscope.ir import Model
from opscope.readers.common.protobuf import texts
from opscope.readers.common.unread import unknown_fields
from opscope.readers.formats.tensorflow import messages, meta_graphs
from opscope.readers.formats.tensorflow.context import MAIN, Context
from opscope.readers.formats.tensorflow.convert import Converter
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import some

_READER = "the TensorFlow reader"
_VARIABLES = "variables/variables"
_IN_A_SAVED_MODEL = (
    *("variables/*", "assets/**/*", "assets.extra/**/*"),
    *("fingerprint.pb", "keras_metadata.pb"),
)


def read_graph_def(source: Source) -> Model:
    graph = messages.read("GraphDef", source)
    context = Context(graph_details={MAIN: unknown_fields(graph, _READER)})
    return Converter(graph, source, context).run("graphdef")


def read_meta_graph(source: Source) -> Model:
    meta = messages.read("MetaGraphDef", source)
    if not meta.HasField("graph_def"):
        raise OpscopeError("a meta graph with no graph; save it again")
    details = unknown_fields(meta, _READER)
    return meta_graphs.convert(meta, source, "meta-graph", _checkpoint(source), details)


def read_saved_model(source: Source) -> Model:
    saved = messages.read("SavedModel", source)
    if not any(meta.HasField("graph_def") for meta in saved.meta_graphs):
        raise OpscopeError("a SavedModel with no graph; save it again")
    details = unknown_fields(saved, _READER)
    meta, *others = sorted(saved.meta_graphs, key=lambda it: "serve" not in it.meta_info_def.tags)
    tags = [",".join(sorted(texts(other.meta_info_def.tags))) for other in others]
    if others:
        warn(f"only one meta graph is shown, and not those with the tags {some(tags)}")
    for own, other in zip(tags, others, strict=True):
        details[f"meta graph {own}"] = meta_graphs.digest(other, source)
    return meta_graphs.convert(meta, source, "saved-model", _VARIABLES, details)


def files_of_meta_graph(source: Source) -> list[str]:
    starts = f"{_checkpoint(source)}.data-", f"{_checkpoint(source)}.index"
    beside = [path.name for path in source.folder.iterdir() if path.name.startswith(starts)]
    return [*beside, _checkpoint(source), "checkpoint"]  # version 1 is one file, with no ending


def files_of_saved_model(source: Source) -> list[str]:
    found = (path for pattern in _IN_A_SAVED_MODEL for path in source.folder.glob(pattern))
    return [path.relative_to(source.folder).as_posix() for path in found]


def _checkpoint(meta_graph: Source) -> str:
    return Path(meta_graph.name).name.removesuffix(".gz").removesuffix(".meta")

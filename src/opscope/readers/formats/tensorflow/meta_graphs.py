"""A MetaGraphDef: a graph with its signatures, collections, saver, assets and objects."""

from collections.abc import Iterator, Mapping
from typing import Any

from opscope.ir import Model, TensorType
from opscope.ir.model import SIGNATURE
from opscope.readers.common.protobuf import by_key, text, texts
from opscope.readers.common.tensors import Contents
from opscope.readers.common.unread import opaque
from opscope.readers.formats.tensorflow import messages, objects, saver, signatures
from opscope.readers.formats.tensorflow.context import MAIN, Context, Held
from opscope.readers.formats.tensorflow.convert import Converter
from opscope.readers.formats.tensorflow.ports import Port
from opscope.readers.input import streams
from opscope.readers.input.source import Source

_ASSETS = "saved_model_assets"
# These list what is in the graph anyway, for code that goes on to train it or to add to it.
_FOR_TRAINING = (
    *("variables", "trainable_variables", "model_variables", "local_variables", "metric_variables"),
    *("moving_average_variables", "global_step", "savers", "cond_context", "while_context"),
    *("update_ops", "summaries", "losses", "regularization_losses"),
)


def convert(
    meta: Any, source: Source, format: str, checkpoint: str, details: Mapping[str, Any]
) -> Model:
    """Return a meta graph's model, with the variables in the checkpoint of this prefix."""
    context = Context(ops=meta.meta_info_def.stripped_op_list.op)
    tags = sorted(texts(meta.meta_info_def.tags))
    context.describe_graph(MAIN, {**details, "tags": tags} if tags else details)
    chosen, others = signatures.describe(by_key(meta.signature_def), source, context)
    _describe_collections(by_key(meta.collection_def), context)
    _describe_assets(meta, source, context)
    captured = objects.describe(meta, source, context)
    saver.describe(meta, source, checkpoint, captured, context)
    metadata = {
        "producer": f"tensorflow {text(meta.meta_info_def.tensorflow_version)}".strip(),
        SIGNATURE: chosen,
        "other signatures": ", ".join(others),
    }
    converter = Converter(meta.graph_def, source, context)
    return converter.run(format, {key: value for key, value in metadata.items() if value})


def digest(meta: Any, source: Source) -> str:
    """Return a hash of a meta graph that is not shown, with its constants and without its files."""
    alone = Source("<bytes>", source.stream())  # which has no files beside it
    alone.hashing = "everything"
    model = convert(meta, alone, "", "", {})
    return opaque((model.graphs, model.nodes, model.values))


def _describe_collections(collections: Mapping[str, Any], context: Context) -> None:
    for name, collection in collections.items():
        if name in _FOR_TRAINING or name == _ASSETS:
            continue
        for position, reference in enumerate(texts(collection.node_list.value)):
            context.describe_node(reference, f"item {position} of collection {name}")
        if not collection.HasField("node_list"):
            context.describe_graph(
                MAIN, {f"collection {name}": opaque(collection.SerializeToString())}
            )


def _describe_assets(meta: Any, source: Source, context: Context) -> None:
    """Make each node that is fed the path of an asset a constant, with the file as its contents."""
    nodes = {text(node.name): node for node in meta.graph_def.node}
    for asset in _assets(meta):
        if (node := nodes.get(name := Port.of(text(asset.tensor_info.name)).node)) is None:
            continue
        context.describe_node(text(asset.tensor_info.name), "asset")
        messages.set_type(node, "Const", messages.DT_STRING, ())
        is_wanted = source.hashing == "everything"
        path = f"assets/{text(asset.filename)}"
        found = source.from_sidecar(path, streams.digest) if is_wanted else None
        contents = Contents(None, found or "")
        context.held[MAIN, name] = [Held("value", TensorType("string", ()), contents)]


def _assets(meta: Any) -> Iterator[Any]:
    """Yield the assets, which version 1 keeps in a collection."""
    yield from meta.asset_file_def
    for entry in meta.collection_def:
        packed = entry.value.any_list.value if entry.key == _ASSETS else ()
        yield from (messages.schema().parse("AssetFileDef", it.value) for it in packed)

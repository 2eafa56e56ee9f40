"""A Core ML model, with the models of a pipeline side by side in one graph."""

from collections.abc import Iterator
from typing import Any

from opscope.ir import Model
from opscope.ir.importer import Importer
from opscope.ir.nesting import run_nested
from opscope.readers.common.protobuf import found_in, text, texts
from opscope.readers.common.unread import unknown_fields
from opscope.readers.formats.coreml import features, messages, ops
from opscope.readers.formats.coreml.networks import Networks
from opscope.readers.formats.coreml.programs import Programs, blob_file
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_FIRST_KIND_OF_MODEL = 200
_IN_A_PACKAGE = ("Data", "com.apple.CoreML")
_TOOLS = "com.github.apple.coremltools."


def read(source: Source) -> Model:
    root = messages.schema().read("Model", source)
    main = Importer(names="mutable")
    details: dict[str, Any] = unknown_fields(root, "the Core ML reader")
    description = root.description
    if root.HasField("mlProgram"):
        details |= Programs(source).add_whole(root.mlProgram, description, main)
    else:
        for feature in description.input:
            main.input(text(feature.name), messages.feature_type(feature.type))
        details |= _add_stages(root, main, source)
        main.output(*(text(feature.name) for feature in description.output))
    main.describe_graph(details=details)
    return main.finish(format="coreml", metadata=_metadata(root), traits=ops.traits)


def named_files(source: Source) -> Iterator[str]:
    """Yield the files of weights, and the manifest of the package that the model is in."""
    if source.folder.absolute().parts[-2:] == _IN_A_PACKAGE:
        yield "../../Manifest.json"
    places = found_in(messages.schema().read("Model", source), "MIL_Value_BlobFileValue")
    yield from dict.fromkeys(map(blob_file, places))


def _add_stages(root: Any, graph: Importer, source: Source) -> dict[str, Any]:
    """Add a model, or each one in a pipeline, and return what they say besides their ops."""
    details: dict[str, Any] = {}
    pending: list[tuple[Any, tuple[str, ...], str]] = [(root, (), "")]
    while pending:
        model, scope, place = pending.pop()
        kinds = [pair for pair in model.ListFields() if pair[0].number >= _FIRST_KIND_OF_MODEL]
        if not kinds:
            raise OpscopeError("a Core ML description with no model; save or download it again")
        (field, stage), description = kinds[0], model.description
        inputs, outputs = (
            features.positions(feature.name for feature in side)
            for side in (description.input, description.output)
        )
        facts = features.details(description, inputs, outputs, typed=model is root)
        facts["kind of model"] = " and ".join(kind.name for kind, _ in kinds)
        if field.name.startswith("pipeline"):
            pipeline = stage if field.name == "pipeline" else stage.pipeline
            names = texts(pipeline.names)
            names += [f"model{index}" for index in range(len(names), len(pipeline.models))]
            stages = enumerate(zip(pipeline.models, names, strict=False))
            pending += reversed(
                [(inner, (*scope, name), f"{place}model{at}/") for at, (inner, name) in stages]
            )
        elif field.name == "mlProgram":
            facts |= Programs(source).add_stage(stage, description, graph, scope)
        elif field.name.startswith("neuralNetwork"):
            networks = Networks(source, description, scope)
            run_nested(networks.add_layers(stage.layers, graph))
            facts |= networks.finish(stage, graph)
        else:
            Networks(source, description, scope).add_as_one_op(field.name, stage, graph)
        details |= {place + name: value for name, value in facts.items()}
    return details


def _metadata(root: Any) -> dict[str, str]:
    stated = root.description.metadata
    own = {text(entry.key): text(entry.value) for entry in stated.userDefined}
    version = own.pop(f"{_TOOLS}version", "")
    metadata = {
        "producer": version and f"coremltools {version}",
        "specification": str(root.specificationVersion),
        "doc": text(stated.shortDescription),
        "author": text(stated.author),
        "license": text(stated.license),
    }
    metadata |= {key.removeprefix(_TOOLS): value for key, value in sorted(own.items())}
    return {key: value for key, value in metadata.items() if value}

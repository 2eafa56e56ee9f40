"""The formats that opscope reads: the built-in ones, then those of other packages."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from opscope.readers.descriptor import FileReader, Format, Late, no_weights_in
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# Detection goes in this order, so the formats that are found by a search of the text come late.
_BUILT_IN = (
    "saved:JSON",
    "tflite:TFLITE",
    "executorch:EXECUTORCH",
    "xla:HLO_PROTO",
    "onnx:ORT",
    "onnx:ONNX",
    "tfjs:TFJS",
    "keras:KERAS",
    "coreml:CORE_ML",
    "tensorflow:SAVED_MODEL",
    "torch:PT2",
    "paddle:PDMODEL",
    "paddle:PIR_JSON",
    "mindspore:MINDIR",
    "tensorflow:GRAPH_DEF",
    "tensorflow:META_GRAPH",
    "tensorboard:EVENTS",
    "onnx:PRINTED",
    "openvino:OPENVINO",
    "tensorrt:TENSORRT",
    "torchscript:TORCHSCRIPT",
    "xla:HLO",
    "jaxpr:JAXPR",
    "mlir:MLIR",
    "dot:DOT",
    "mindspore:IR_TEXT",
    "paddle:PIR_TEXT",
    "torch:FX_TEXT",
    "torch:TORCHFUZZ",
    "mindspore:DOT",
    "torch:FX_DOT",
    "paddle:DOT",
    "dot:ARM_COMPUTE",
    "dot:ARM_NN",
    "torch:FX",
    "networkx:NETWORKX",
)


def built_in() -> Iterator[Format]:
    """Yield the built-in formats, each imported only when it is reached."""
    return (Late(path).resolve() for path in _BUILT_IN)


def third_party() -> Iterator[Format]:
    """Yield the formats under the entry point group `opscope.readers`, which is slow to scan."""
    return map(_plugin, _plugins().values())


def of_files() -> Iterator[Format]:
    """Yield the formats that have a reader of files, in the order of detection."""
    yield from (format for format in built_in() if format.reader)
    yield from third_party()


def names() -> list[str]:
    """Return the names that `--input-format` takes."""
    return [*(format.name for format in built_in() if format.reader), *_plugins()]


def named(name: str) -> Format:
    """Return the format of files that has this name."""
    if format := next((f for f in built_in() if f.name == name and f.reader), None):
        return format
    if point := _plugins().get(name):
        return _plugin(point)
    raise OpscopeError(f"unknown input format {quoted(name)}; choose from {', '.join(names())}")


@cache
def of_model(name: str) -> Format:
    """Return the format that `Model.format` names, or a blank one if it is not built in."""
    return next((it for it in built_in() if it.name == name), Format(name=name))


def _plugin(point: "EntryPoint") -> Format:
    module = point.load()
    digests = getattr(module, "digests", None)
    return Format(
        name=point.name,
        reader=FileReader(
            module.detect, module.read, digests, getattr(module, "named_files", None)
        ),
        main_file=getattr(module, "MAIN_FILE", ""),
        without_weights="" if digests else no_weights_in(f"what the {point.name} reader gives"),
    )


@cache
def _plugins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="opscope.readers")}

"""TFLite."""

from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

import tflite
from flatbuffers import flexbuffers

from tools.mutation import flatbuffer
from tools.mutation.mutators import Mutation
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data"
_UNIONS = {"Details": "QuantizationDetails"}
_UNIONS |= dict.fromkeys(("ArraySegments", "ArrayIndices"), "SparseIndexVector")


def _samples() -> list[Path]:
    real = sorted(_DATA.glob("tflite/*.tflite"))
    newer = ("read-tflite-case/case", "diff-tflite-many-scales/channels_a")
    return [*real, *real, *(_DATA / f"faults/{name}.tflite" for name in newer)]


def _remark(model: Any, table: Any) -> str:
    """Return what decides whether some of a table's fields are in use."""
    if isinstance(table, tflite.Buffer):
        entries = map(model.Metadata, range(model.MetadataLength()))
        places = {model.Buffers(entry.Buffer())._tab.Pos for entry in entries}
        return "metadata" if table._tab.Pos in places else ""
    if isinstance(table, tflite.Tensor):
        is_dynamic = table.ShapeSignatureLength() and table.ShapeSignature(0) == -1
        is_empty = not (model.BuffersLength() and model.Buffers(table.Buffer()).DataLength())
        return ("dynamic batch " if is_dynamic else "") + ("no contents" if is_empty else "")
    if isinstance(table, tflite.QuantizationParameters):
        return "one scale" if table.ScaleLength() <= 1 else ""
    return ""


def _mutate(content: bytes, random: Random) -> Mutation:
    """Change a field. The place says so if custom options still decode to the same values."""
    place, mutated = flatbuffer.field(tflite, "Model", _UNIONS, _remark)(content, random)
    if place.startswith("Operator.CustomOptions changed"):
        with suppress(Exception):
            place += "same values" if _custom_options(content) == _custom_options(mutated) else ""
    return Mutation(place, mutated)


def _custom_options(content: bytes) -> list[object]:
    graph = tflite.Model.GetRootAs(content).Subgraphs(0)
    operators = map(graph.Operators, range(graph.OperatorsLength()))
    stored = (one.CustomOptionsAsNumpy() for one in operators if one.CustomOptionsLength())
    return [flexbuffers.Loads(bytes(options)) for options in stored]


TARGETS = [
    Target(
        "tflite",
        _samples,
        _mutate,
        {
            "names, and the signature of a lone subgraph": (
                r"^(Tensor|SubGraph|TensorMap)\.Name|SignatureDef(?!\.SubgraphIndex)"
            ),
            "metadata": r"""(?x) ^Model\.(Version|Description|Metadata) | ^Metadata\.
                | DebugMetadataIndex | ^Buffer\..*;\ metadata | ^Model\.Buffers\ shortened""",
            "the runtime version that a built-in op needs": r"^OperatorCode\.Version",
            "the first size of a dynamic dimension": r"^Tensor\.Shape changed at 0; dynamic",
            "has_rank, which older files lack": r"^Tensor\.HasRank",
            "fields that the runtime ignores, given the others": r"""(?x) \(was\ empty\)
                | ^Buffer\.(Offset|Size)\ set | LargeCustomOptions\w+\ set
                | (Options2?|Details)Type\ (set|changed) | CustomOptionsFormat\ set
                | BuiltinCode\ (changed|set) | QuantizedDimension.*one\ scale
                | ^Tensor\.Buffer.*no\ contents | Inputs\ shortened\ \(was\ -1\)
                | ^Model\.Buffers\ dropped | ^Tensor\.ShapeSignature\ dropped | same\ values""",
        },
    )
]

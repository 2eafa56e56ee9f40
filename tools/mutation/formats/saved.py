"""opscope's own JSON."""

import json
from pathlib import Path

import opscope
from opscope.readers import read
from opscope.readers.input.options import WITH_WEIGHTS
from tools.mutation.mutators import json_value
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data"
_SOURCES = ("onnx/legacy_scripted_loop_if.onnx", "tflite/quantized_cnn.tflite")


def _samples() -> list[bytes]:
    models = (read(_DATA / name, WITH_WEIGHTS) for name in _SOURCES)
    documents = [json.loads(opscope.draw(model).text("json")) for model in models]
    for traits in (traits for document in documents for traits in document["traits"].values()):
        traits.pop("headline", None)  # these long lists would draw most of the mutations
        traits.pop("neutral", None)
    return [json.dumps(document).encode() for document in documents]


TARGETS = [
    Target(
        "json",
        _samples,
        json_value,
        {
            "names, scopes and source lines": r"^scopes\.|\.(name|scope|source|origin|roles\.\*) =",
            "the ids of graphs": r"^graphs\.\*\.id",
            "traits, which are opscope's notes on op types": r"^traits\.",
            "an omitted last operand": r"operands\.\* = None",
            "what one file does not know, which is owned up to": r"""(?x)
                ^(has_details|ordered_operands|format)\ = | type\.dtype\ =""",
            "a tag that can only have one value": r"attributes\.\w+\.type\.kind",
            "metadata": r"^metadata\.",
        },
    )
]

"""TensorFlow.js: a `model.json` with a Keras model or a GraphDef, and its shards of weights."""

import re

from opscope.readers.descriptor import FileReader, Format, Late
from opscope.readers.input.source import Source

_FORMAT = re.compile(r'\s*\{\s*"format"\s*:\s*"(graph|layers)-model"')


def _detect(source: Source) -> bool:
    is_named = bool(_FORMAT.match(source.head_text()))
    return is_named or source.is_json_with("modelTopology", "weightsManifest")


TFJS = Format(
    name="tfjs",
    reader=FileReader(
        _detect, Late("tfjs.models:read"), named_files=Late("tfjs.models:named_files")
    ),
)

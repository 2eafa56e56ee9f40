"""OpenVINO's IR, and the graph that its runtime executes."""

import re
from pathlib import PurePath

from opscope.readers.descriptor import FileReader, Format, Late, for_any_model
from opscope.readers.input.source import Source

_START = re.compile(r"\s*<(\?xml|!|net\b)")
_NET = re.compile(r"<net[\s>]")


def _detect(source: Source) -> bool:
    head = source.head_text()
    return bool(_START.match(head) and _NET.search(head)) and "<layers" in head


def weights_file(source: Source) -> str:
    return PurePath(source.name.removesuffix(".gz")).stem + ".bin"


OPENVINO = Format(
    name="openvino",
    meanings=Late("openvino.meanings:TABLE"),
    stored_types="claims",
    revised=3,
    traits=for_any_model(Late("openvino.ops:traits")),
    reader=FileReader(
        _detect, Late("openvino.convert:read"), named_files=lambda it: [weights_file(it)]
    ),
    sidecars={".bin": "a file of weights, without a graph; for OpenVINO, open the .xml beside it"},
)

"""Core ML: ML programs, neural networks and pipelines, as `.mlmodel` or `.mlpackage`."""

from opscope.readers.common.protobuf import leading_fields
from opscope.readers.descriptor import FileReader, Format, Late, for_any_model
from opscope.readers.input.source import Source

_VERSION, _DESCRIPTION = 1, 2
_IN_A_DESCRIPTION = (1, 10, 13, 20, 21, 100)


def _detect(source: Source) -> bool:
    """Look for a version and then a description that starts with a named input or function."""
    fields = leading_fields(source.head)
    (first, version), (second, description) = (next(fields, (0, None)) for _ in range(2))
    if (first, second) != (_VERSION, _DESCRIPTION) or version is not None or not description:
        return False
    number, feature = next(leading_fields(description), (0, None))
    if number != _IN_A_DESCRIPTION[0] or feature is None:
        return number in _IN_A_DESCRIPTION[1:]
    # A SavedModel has its meta info here, which has no type in field 3.
    inside = dict(leading_fields(feature))
    return bool(inside.get(1)) and 3 in inside and inside.keys() <= {1, 2, 3}


CORE_ML = Format(
    name="coreml",
    meanings=Late("coreml.meanings:TABLE"),
    revised=3,
    traits=for_any_model(Late("coreml.ops:traits")),
    reader=FileReader(
        _detect, Late("coreml.convert:read"), named_files=Late("coreml.convert:named_files")
    ),
    main_file="Data/com.apple.CoreML/*.mlmodel",
    sidecars={
        "weight.bin": "the weights of a Core ML model; open the .mlpackage that they are in",
    },
)

"""What a model's description says of its inputs, outputs and states, apart from their names."""

from collections.abc import Iterable, Mapping
from typing import Any

from opscope.readers.common.protobuf import text
from opscope.readers.formats.coreml import messages

_PREDICTIONS = ("predictedFeatureName", "predictedProbabilitiesName")
_IN_A_TYPE = {"multiArrayType.shape", "multiArrayType.dataType"}
_IN_A_TYPE |= {"imageType.width", "imageType.height", "imageType.colorSpace"}


def positions(names: Iterable[str | bytes]) -> dict[str, int]:
    return {text(name): position for position, name in enumerate(names)}


def details(
    description: Any, inputs: Mapping[str, int], outputs: Mapping[str, int], *, typed: bool = False
) -> dict[str, Any]:
    """Return all that is declared, such as the default of an optional input, by position.

    Args:
        typed: Whether the graph's inputs have their types from here, which need no repeating.
    """
    found: dict[str, Any] = {}
    for side, places in (("input", inputs), ("state", inputs), ("output", outputs)):
        for feature in getattr(description, side):
            name, fields = text(feature.name), dict(messages.flattened(feature.type))
            is_plain = typed and side == "input" and fields.keys() <= _IN_A_TYPE
            prefix = f"declared {side} {places.get(name, name)}"
            found |= {} if is_plain else {f"{prefix} {key}": it for key, it in fields.items()}
    names = {key: text(getattr(description, key)) for key in _PREDICTIONS}
    return found | {key: outputs.get(name, name) for key, name in names.items() if name}

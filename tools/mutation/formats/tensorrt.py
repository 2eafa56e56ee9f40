"""The layers of a TensorRT engine."""

from pathlib import Path

from tools.mutation import mutators
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/tensorrt"

TARGETS = [
    Target(
        "tensorrt",
        lambda: sorted(_DATA.glob("*.graph.json*")),
        mutators.json_value,
        {
        },
    )
]

"""TorchScript's printed graphs."""

from pathlib import Path

from tools.mutation import mutators
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/torchscript"

TARGETS = [
    Target(
        "torchscript",
        lambda: sorted(_DATA.glob("*.txt")),
        mutators.token,
        {
        },
    )
]

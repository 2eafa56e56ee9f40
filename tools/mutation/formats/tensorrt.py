"""The layers of a TensorRT engine."""

import json
import re
from pathlib import Path
from random import Random

from tools.mutation import mutators
from tools.mutation.mutators import Mutation
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/tensorrt"
_EMPTY = re.compile(r'\{("Type": "[^"]*", )?"Count": 0\}')


def _in_json(content: bytes, random: Random) -> Mutation:
    """Change a leaf, and add to its place if it is in empty weights, or only its case changed."""
    place, mutated = mutators.json_value(content, random)
    before, after = (json.dumps(json.loads(it)) for it in (content, mutated))
    if before.lower() == after.lower():
        return Mutation(f"{place} in another case", mutated)
    is_empty = _EMPTY.sub("", before) == _EMPTY.sub("", after)
    return Mutation(f"{place} of nothing" if is_empty else place, mutated)


TARGETS = [
    Target(
        "tensorrt",
        lambda: sorted(_DATA.glob("*.graph.json*")),
        _in_json,
        {
            "names, and the ops that a layer came from": r"^Layers\.\*\.(Name|Metadata) ",
            "spelled-out defaults": r"\.Location = 'Device'",
            "the type of no weights": r"\.Type = .* of nothing$",
            "how a dtype is spelled": r"\.Type = .* in another case$",
        },
    )
]

"""Core ML's packages, with their weights, and its single files."""

import struct
from pathlib import Path
from random import Random

from opscope.readers.formats.coreml import messages
from tools.mutation import mutators, protobuf
from tools.mutation.mutators import Mutation, Mutator
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/coreml"
_BLOB = struct.Struct("<IIQQ")
_SENTINEL, _ALIGNMENT = 0xDEADBEEF, 64
_in_a_model = protobuf.field(messages.schema().message("Model").DESCRIPTOR)


def _in_weights(content: bytes, random: Random) -> Mutation:
    """Change a byte, and say whether it is one of a tensor."""
    place, mutated = mutators.byte(content, random)
    at = int(place.split()[1])
    starts = range(0, len(content) - _BLOB.size, _ALIGNMENT)
    headers = (_BLOB.unpack_from(content, start) for start in starts)
    is_data = any(mark == _SENTINEL and 0 <= at - start < size for mark, _, size, start in headers)
    return Mutation(f"{place} {'of a tensor' if is_data else 'between tensors'}", mutated)


def _mutator_for(name: str) -> Mutator | None:
    return {".mlmodel": _in_a_model, ".bin": _in_weights}.get(Path(name).suffix)


_HARMLESS = {
}

TARGETS = [
    Target(
        "coreml-package",
        lambda: sorted(_DATA.glob("*.mlpackage")),
        mutators.zip_member(_mutator_for),
        _HARMLESS,
        main_file=".",
    ),
    Target("coreml", lambda: sorted(_DATA.glob("*.mlmodel")), _in_a_model, _HARMLESS),
]

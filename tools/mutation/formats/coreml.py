"""Core ML's packages, with their weights, and its single files."""

import struct
from pathlib import Path
from random import Random

from google.protobuf.message import DecodeError

from opscope.readers.common.protobuf import found_in
from opscope.readers.formats.coreml import messages
from tools.mutation import mutators, protobuf
from tools.mutation.mutators import Mutation, Mutator
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/coreml"
_BLOB = struct.Struct("<IIQQ")
_SENTINEL, _ALIGNMENT = 0xDEADBEEF, 64
_Model = messages.schema().message("Model")


def _in_a_model(content: bytes, random: Random) -> Mutation:
    """Change a field, and add to its place the note or the kind of op that it is in."""
    place, mutated = protobuf.field(_Model.DESCRIPTOR)(content, random)
    try:
        before, after = map(_Model.FromString, (content, mutated))
    except DecodeError:
        return Mutation(place, mutated)
    for kind in ("MIL_Program", "MIL_Operation"):
        for old, new in zip(found_in(before, kind), found_in(after, kind), strict=False):
            if lost := [entry.key for entry in old.attributes if entry not in new.attributes]:
                return Mutation(f"{place} at {lost[0]}", mutated)
            if kind == "MIL_Operation" and old.outputs != new.outputs:
                return Mutation(f"{place} of {old.type}", mutated)
    return Mutation(place, mutated)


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
    "metadata": r"description\.metadata\b| at buildInfo$",
    "the version of the specification": r"\bspecificationVersion ",
    "settings for training": r"\.updateParams\b",
    "names": r"(layers|models\.description\.input)\.name |functions\.key | at name$",
    "types that are stated twice": r"\.outputs\.type\b.* of const$",
    "a type that one file leaves out, and is inferred": r"operations\.outputs\.type\S* dropped",
    # A classifier's scores are by default its last layer's, which the sample calls so.
    "spelled-out defaults": r"dropped \(was (0|b'')\)|ProbabilityLayerName dropped \(was b'scores'",
    "the headers and the padding of weights": r" between tensors$",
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

"""A meta graph's signatures. One gives the model its ends, and the others mark their nodes."""

from collections.abc import Iterator, Mapping
from typing import Any

from opscope.readers.common.protobuf import by_key, text
from opscope.readers.formats.tensorflow import messages
from opscope.readers.formats.tensorflow.context import MAIN, Context, Signature
from opscope.readers.input.source import Source

_DEFAULT = "serving_default"


def describe(
    signatures: Mapping[str, Any], source: Source, context: Context
) -> tuple[str, list[str]]:
    """Tell the context of these SignatureDefs. Return the chosen one's name, and the others'."""
    public = [name for name in signatures if not name.startswith("__")]
    chosen = _DEFAULT if _DEFAULT in public else min(public, default="")
    ends = {
        name: Signature(_tensors(proto.inputs), _tensors(proto.outputs))
        for name, proto in signatures.items()
    }
    context.signature = ends.pop(chosen, None)
    places = context.places_of_keys()
    for name, signature in ends.items():
        for side, tensors in zip(("input", "output"), signature, strict=True):
            for key, reference in tensors.items():
                part = f"{side} {places.get(key, key)} of signature {name}"
                context.describe_node(reference, part)
    for name, proto in signatures.items():
        context.describe_graph(MAIN, dict(_settings(f"signature {name}", proto, source)))
    return chosen, [name for name in public if name != chosen]


def _settings(subject: str, proto: Any, source: Source) -> Iterator[tuple[str, Any]]:
    """Yield all that a signature says besides its tensors."""
    yield subject, text(proto.method_name) or "present"
    for key, tensor in by_key(proto.defaults).items():
        yield f"default of {key} in {subject}", messages.digest(tensor, source)
    for key, info in (*by_key(proto.inputs).items(), *by_key(proto.outputs).items()):
        if info.HasField("composite_tensor"):
            type = info.composite_tensor.type_spec
            yield f"type of {key} in {subject}", messages.digest(type, source)


def _tensors(entries: Any) -> dict[str, str]:
    """Return the references of a signature's tensors by name, with a sparse one in its parts."""
    found, pending = dict[str, str](), list(by_key(entries).items())[::-1]
    while pending:
        name, info = pending.pop()
        found |= {name: text(info.name)} if info.name else {}
        found |= {f"{name}.{part.name}": text(it) for part, it in info.coo_sparse.ListFields()}
        parts = enumerate(info.composite_tensor.components)
        pending += reversed([(f"{name}[{index}]", part) for index, part in parts])
    return found

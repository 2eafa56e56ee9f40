"""opscope's own JSON."""

import re

from msgspec.structs import replace

from opscope.ir import Model, OpTraits
from opscope.ir.importer import apply
from opscope.ir.traits import tabulate
from opscope.readers import registry
from opscope.readers.descriptor import (
    FileReader,
    Format,
    Printout,
)
from opscope.readers.input.source import Source

# An older file lacks these, or has only some of them.
_MEANING = (
    *("kind", "version", "writes", "aliases", "effects", "carries"),
    *("defaults", "element_defaults", "incidental", "loads", "stores"),
)


def detect(source: Source) -> bool:
    head = source.head_text().lstrip()
    # A tool that sorts keys moves the version far back, but then these two come first.
    ours = r'"opscope"\s*:\s*\d|^\{\s*"format"\s*:\s*"[^"]*"\s*,\s*"graphs"\s*:'
    return head.startswith("{") and re.search(ours, head) is not None


def read(source: Source) -> Model:
    from opscope.ir import storage

    model = storage.decode(source.text(), lambda name: registry.of_model(name).revised)
    return model if model.has_details else _with_current_traits(model)


def _with_current_traits(model: Model) -> Model:
    """Return an older model with what its format now knows about the meaning of its ops."""
    format = registry.of_model(model.format)
    if format.traits is None:
        return model
    if format.upgrade:
        apply(format.upgrade, model)
    lookup = format.traits(model)

    def traits(domain: str, op: str) -> OpTraits | None:
        saved, current = model.traits.get(op), lookup(domain, op)
        if saved is None or current is None:
            return current or saved
        return replace(saved, **{field: getattr(current, field) for field in _MEANING})

    used = {(node.domain, node.op) for node in model.nodes.values()}
    return replace(model, traits=tabulate(used, traits))


JSON = Format(
    name="json",
    reader=FileReader(detect, read),
    without_weights="saved JSON holds no weights",
    printout=Printout(r'\{\s*"opscope"', own_lines=""),
)

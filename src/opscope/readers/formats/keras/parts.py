"""The layers inside a layer, such as an RNN's cells, as its configuration lists them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from opscope.readers.formats.keras import classes, config
from opscope.support import limits


class Part(NamedTuple):
    entry: Mapping[str, Any]
    folder: tuple[str, ...] = ()
    """Where an archive has it below the outermost layer."""
    names: tuple[str, ...] = ()
    """Its name, after those of the inner layers around it."""

    @property
    def op(self) -> str:
        """Its class, if that is Keras's own."""
        return "" if classes.is_custom_layer(self.entry) else classes.origin_of(self.entry).name


def of_layer(entry: Mapping[str, Any]) -> list[Part]:
    """Return a layer and all that it wraps, each before those inside it."""
    found, pending = [], [Part(entry)]
    while pending:
        found.append(part := pending.pop())
        limits.DEPTH.check(len(part.names))
        pending += [
            Part(inner, (*part.folder, *folder), (*part.names, config.name_of(inner)))
            for folder, inner in _wrapped(part)
        ][::-1]
    return found


def folders_for(kinds: Iterable[str]) -> Iterator[str]:
    """Yield the folder of each item of a list, given the names of their classes."""
    earlier = Counter[str]()
    for kind in kinds:
        name = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
        yield f"{name}_{earlier[name]}" if earlier[name] else name
        earlier[name] += 1


def letters(name: str) -> str:
    """Return what a class and its folder have in common, as `ReLU` and `re_lu` do."""
    return re.sub(r"[\W_]", "", name).lower()


def _wrapped(part: Part) -> Iterator[tuple[tuple[str, ...], Mapping[str, Any]]]:
    own = part.entry["config"]
    for key in sorted(own, key=lambda key: (key == "backward_layer", key)):
        if config.is_a_layer(value := own[key], key):
            is_forward = (part.op, key) == ("Bidirectional", "layer")
            yield ("forward_layer" if is_forward else key,), value
        items = [it for it in value if config.is_a_layer(it)] if isinstance(value, list) else []
        folders = folders_for(classes.origin_of(it).name for it in items)
        yield from (((key, folder), it) for folder, it in zip(folders, items, strict=True))

"""Puts into words what differs between two paired ops or values, and counts what is unknown."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from opscope.analysis import signatures
from opscope.analysis.signatures import Mismatch, contents, exact
from opscope.compare.result import Uncompared
from opscope.ir import (
    Attribute,
    Model,
    Node,
    SequenceType,
    TensorLiteral,
    TensorType,
    TupleType,
    Type,
    Value,
)
from opscope.ir.literals import attribute_text, data_text
from opscope.ir.model import CONTENTS_OF, STORED_AS, Details
from opscope.readers import registry
from opscope.support.words import ELLIPSIS, shorten

_LONGEST_VALUE = 60
_CONTEXT = 12
_SYMBOL = re.compile(r"\b[^\W\d]\w*\b(?!\()")


class Difference(NamedTuple):
    text: str
    kind: Literal["type", "setting", "wiring"] = "setting"
    sizes: tuple[tuple[object, object], ...] = ()
    """If only sizes, or integers that could be sizes, differ: each before and after."""
    weight: Value | None = None
    """The old weight, if it is the contents of one that differ."""


def changed(subject: str, old: str, new: str) -> str:
    """Return `subject: old → new`, with long texts cut around the place where they part."""
    texts = [shorten(text, _LONGEST_VALUE) for text in (old, new)]
    if texts[0] == texts[1] and old != new:
        parting = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
        start = max(0, next(parting, min(len(old), len(new))) - _CONTEXT)
        texts = [shorten(ELLIPSIS + text[start:], _LONGEST_VALUE) for text in (old, new)]
    return f"{subject}: {texts[0]} → {texts[1]}"


class Differ:
    """Compares the parts of two models by the rules of `analysis/signatures.py`."""

    def __init__(self, old: Model, new: Model, is_ignored: Callable[[str], bool]) -> None:
        self._old, self._new, self._is_ignored = old, new, is_ignored
        self._same_format = old.format == new.format
        self.strict = self._same_format and old.has_details == new.has_details
        """Whether one reader made both, so that what one lacks is absent and not unknown."""
        self.uncompared = Uncompared()
        same_form = old.metadata.get(STORED_AS) == new.metadata.get(STORED_AS)
        self._of_one_form = () if same_form else registry.of_model(old.format).details_of_one_form

    def of_ops(self, old: Node, new: Node) -> Iterator[Difference]:
        """Yield the differences between the signatures of two ops of one type."""
        settings = self._settings(self._old, old), self._settings(self._new, new)
        yield from self._of_attributes(*settings, complete=self._same_format)
        yield from self.of_details(old.details, new.details)
        yield from self._of_texts("domain", old.domain, new.domain)
        yield from self._of_texts("target", old.device, new.device)
        yield from self._of_texts("strategy", old.strategy, new.strategy)
        was, now = self._old.traits_of(old).version, self._new.traits_of(new).version
        if was != now and was and now:
            yield Difference(changed("op version", str(was), str(now)))

    def note_unknown_attributes(self, nodes: Iterable[Node]) -> None:
        """Count the large tensors among these ops' attributes whose contents were not hashed."""
        self.uncompared.constants.update(
            (node.id, name)
            for node in nodes
            for name, value in node.attributes.items()
            if type(value) is TensorLiteral and value.data is None and not node.details
        )

    def of_details(self, old: Details, new: Details, subject: str = "") -> Iterator[Difference]:
        if old or new:
            sides = dict(old), dict(new)
            for name in (sides[0].keys() ^ sides[1].keys()).intersection(self._of_one_form):
                self.uncompared.attributes.add(name)
                del sides[name in sides[1]][name]
            for difference in self._of_attributes(*sides, complete=self.strict):
                yield Difference(subject + difference.text)

    def of_values(self, subject: str, old: Value, new: Value) -> list[Difference]:
        """Return the differences in all but the contents of two values."""
        found = self.of_types(subject, old.type, new.type, old.id)
        if old.details or new.details or old.device != new.device:
            found += self.of_details(old.details, new.details, subject)
            found += self._of_texts(f"{subject}target", old.device, new.device)
        return found

    def of_types(
        self, subject: str, old: Type | None, new: Type | None, value: int
    ) -> list[Difference]:
        if old == new:
            return []
        found = signatures.mismatches(old, new, strict=self.strict, renaming=True)
        differences = [Difference(_worded(subject, one), "type", one.sizes) for one in found]
        if not differences and _unknowns(old) != _unknowns(new):
            self.uncompared.types.add(value)
        return differences

    def of_inputs(self, olds: list[Value], news: list[Value]) -> Iterator[list[Difference]]:
        """Yield the differences of each pair of the model's inputs.

        An input's unknown size is no gap in what the file knows: it says that any size will do.
        And symbols may have other names, but must tie the same sizes together.
        """
        ties = _numbered_symbols(olds), _numbered_symbols(news)
        for old, new, *tied in zip(olds, news, *ties, strict=True):
            if self._same_format:
                old, new = _with_any(old), _with_any(new)
            found = self.of_values("", old, new)
            if not found and self._same_format and tied[0] != tied[1] and all(tied):
                dims = (getattr(value.type, "dims", "") for value in (old, new))
                text = f"{changed('shape', *dims)}, which ties other sizes together"
                found.append(Difference(text))
            yield found

    def of_contents(self, subject: str, old: Value, new: Value) -> Iterator[Difference]:
        a, b = contents(old), contents(new)
        weight = old if _is_learned(old) else None
        if old.data is not None and new.data is not None:
            if a != b and (self._same_format or old.data != new.data):
                texts = data_text(old.data, old.type), data_text(new.data, new.type)
                sizes = () if weight else _integers(old.data, new.data)
                yield Difference(changed(subject, *texts), sizes=sizes, weight=weight)
        elif not (a or b) and old.origin and new.origin and old.origin != new.origin:
            yield Difference(changed(subject, old.origin, new.origin))  # only names tell them apart
        elif not (a and b) or (a != b and not self._are_hashed_alike(old, new)):
            self.uncompared.add_literal(old)
        elif a != b and not (old.digest and old.digest == new.digest):
            yield Difference(f"{subject}: the contents differ", weight=weight)

    def _are_hashed_alike(self, old: Value, new: Value) -> bool:
        """Return whether equal contents would be spelled alike. Digests are of row-major bytes."""
        return self._same_format or bool(old.digest and new.digest)

    def _settings(self, model: Model, node: Node) -> dict[str, Attribute]:
        """Return an op's settings. A form that loses positions may have set a default by one."""
        found = model.settings_of(node)
        if self._same_format or model.ordered_operands:
            return found
        return {name: value for name, value in found.items() if name in node.attributes}

    def _of_attributes(
        self, old: Mapping[str, Attribute], new: Mapping[str, Attribute], complete: bool
    ) -> Iterator[Difference]:
        """Yield the differences. Unless both are `complete`, what one lacks is unknown there."""
        for name in {**old, **new}:
            a, b, in_both = old.get(name), new.get(name), name in old and name in new
            if self._is_ignored(name) or (in_both and self._are_equal(a, b)):
                continue
            if not in_both and (not complete or name.startswith(CONTENTS_OF)):
                self.uncompared.attributes.add(name)
                continue
            texts = (attribute_text(side[name]) if name in side else "unset" for side in (old, new))
            yield Difference(changed(name, *texts), sizes=_integers(a, b))

    def _of_texts(self, subject: str, old: str, new: str) -> Iterator[Difference]:
        if old != new and (self._same_format or (old and new)):
            yield Difference(changed(subject, old or "unset", new or "unset"))
        elif old != new:
            self.uncompared.attributes.add(subject)

    def _are_equal(self, a: Attribute, b: Attribute) -> bool:
        return exact(a) == exact(b) or (not self._same_format and a == b)


def _is_learned(value: Value) -> bool:
    """Return whether a literal is a weight, or a large constant of floats as JAX makes of one."""
    dtype = getattr(value.type, "dtype", None) or ""
    return value.kind == "weight" or (value.data is None and "float" in dtype)


def _worded(subject: str, mismatch: Mismatch) -> str:
    path, field, *types, _ = mismatch
    name = "dims" if field == "shape" else field
    parts = (type if field == "type" else getattr(type, name) for type in types)
    return changed(f"{subject}{path}{field}", *map(_part_text, parts))


def _part_text(part: object) -> str:
    return attribute_text(part) if isinstance(part, tuple) else str(part or "none")


def _unknowns(type: Type | None) -> Hashable:
    """Return which parts of a type are not stated."""
    if isinstance(type, TupleType):
        return tuple(map(_unknowns, type.items))
    if isinstance(type, SequenceType):
        return (_unknowns(type.item),)
    if not isinstance(type, TensorType):
        return type is None
    sizes = None if type.shape is None else [size is None for size in type.shape]
    stated = type.dtype, type.layout, type.quantization, type.sharding, type.details
    return str(sizes), *(part is None for part in stated)


def _with_any(value: Value) -> Value:
    if not isinstance(value.type, TensorType) or not value.type.shape:
        return value
    shape = tuple("any" if size is None else size for size in value.type.shape)
    return replace(value, type=replace(value.type, shape=shape))


def _numbered_symbols(inputs: list[Value]) -> list[list[str]]:
    """Return the shapes with each symbol numbered by its first use, and each unknown size anew."""
    numbers: dict[str, int] = {}

    def numbered(size: int | str | None) -> str:
        text = f"unknown{len(numbers)}" if size is None else str(size)
        return _SYMBOL.sub(lambda name: f"s{numbers.setdefault(name[0], len(numbers))}", text)

    return [[*map(numbered, getattr(value.type, "shape", None) or ())] for value in inputs]


def _integers(a: Attribute, b: Attribute) -> tuple[tuple[object, object], ...]:
    if not (isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b)):
        return ()
    pairs = tuple((x, y) for x, y in zip(a, b, strict=True) if x != y)
    return pairs if all(type(n) is int for pair in pairs for n in pair) else ()

"""Decodes each distinct op into its `Meaning`, by a table with a row for each type of op."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, Self

from opscope.ir.kinds import Kind, kind_named
from opscope.ir.meaning import Meaning, Operand
from opscope.ir.model import Model, Node, positional
from opscope.ir.traits import OpTraits

Arguments = dict[str, Any]
Conversion = Callable[[Arguments], object]
"""Turns the arguments that are still in a framework's words into terms, or into another `kind`.

What it leaves that is no term makes the op opaque, and so does an error about a value.
"""

_PARAMETER = re.compile(r"(\*)?(~)?([^:=]+)(?::(\w+)|=(.*))?")
_ITEM = re.compile(r"(.+)\[(\d{1,6})\]")
_POSITION = re.compile(r"#(\d{1,6})")


class Row(NamedTuple):
    kind: Kind
    signature: str | None
    conversions: tuple[Conversion, ...]
    fixed: Arguments


def row(kind: Kind, signature: str = "data", *conversions: Conversion, **fixed: Any) -> Row:
    """Return the description of a type of op.

    Args:
        signature: Its parameters in order. Those after a `;` go only by name.
            `axes` is a term, `dim|axis:axes` has other names for it, and `*data` takes many.
            `~seed` has no bearing on shapes, counts or idioms.
            `alpha=1` is understood only with that value.
        fixed: Arguments that hold unless the op gives them, and `gives` for `Meaning.gives`.
    """
    return Row(kind, signature, conversions, fixed)


def broad(kind: Kind, **fixed: Any) -> Row:
    """Return the row for a type of op of which only the kind is known."""
    return Row(kind, None, (), fixed)


class Table:
    """The rows of one format.

    Args:
        rows: By the names of their types of op, with spaces between them. `Softmax-11` is the
            row for one version of a type.
        usual: The rows for other types, by the kind in their traits.
        key: Gives the names under which to look for a domain and a type, the best first.
        harmless: Matches the attributes and operands that bear on no op's shapes, counts or idioms.
        by_role: Whether operands go by their roles, as their positions leave out other arguments.
    """

    def __init__(
        self,
        rows: Mapping[str, Row],
        usual: Mapping[Kind, Row],
        *,
        key: Callable[[str, str], tuple[str, ...]] = lambda domain, op: (op,),
        harmless: str = "",
        by_role: bool = False,
    ) -> None:
        self._rows = {name: row for names, row in rows.items() for name in names.split()}
        self._usual, self._key, self._harmless, self._by_role = usual, key, harmless, by_role

    def row(self, domain: str, op: str) -> Row | None:
        return next(filter(None, map(self._rows.get, self._key(domain, op))), None)

    def kind(self, domain: str, op: str) -> Kind:
        return found.kind if (found := self.row(domain, op)) else Kind.UNKNOWN

    def context(self, model: Model, node: Node) -> Hashable:
        """Return what else bears on an op's meaning, besides its type, roles and attributes."""
        return None

    @classmethod
    def like(cls, other: "Table") -> Self:
        """Return a table of this class with the rows of another."""
        return cls(
            other._rows, other._usual, key=other._key, harmless=other._harmless, by_role=True
        )

    def decode(self, model: Model, node: Node) -> Meaning:
        """Return what one op means."""
        return self.decode_by(self._row_for(node, model.traits_of(node)), model, node)

    def decode_by(self, row: Row, model: Model, node: Node) -> Meaning:
        if row.signature is None:
            first = {"data": Operand(0)} if node.operands and node.operands[0] is not None else {}
            arguments: Arguments = first | row.fixed
            return Meaning(row.kind, arguments, arguments.pop("gives", ""))
        given, unknown = self._bound(model, node, _parameters(row.signature))
        arguments = row.fixed | given
        try:
            for convert in row.conversions:
                convert(arguments)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            return Meaning(row.kind, unknown=tuple(node.attributes) or (node.op,), is_broad=False)
        kind, gives = arguments.pop("kind", row.kind), arguments.pop("gives", "")
        unknown += sorted(arguments.keys() - kind.terms - set(re.findall(r"\w+", gives)))
        return Meaning(kind, arguments, gives, tuple(unknown), is_broad=False)

    def _row_for(self, node: Node, traits: OpTraits) -> Row:
        kind = kind_named(traits.kind)
        own = self.row(node.domain, f"{node.op}-{traits.version}") if traits.version else None
        own = own or self.row(node.domain, node.op)
        if kind is Kind.CALL and own and own.kind is not kind:  # a function named like an op
            own = None
        return own or self._usual.get(kind) or broad(kind)

    def _bound(
        self, model: Model, node: Node, parameters: "_Parameters"
    ) -> tuple[Arguments, list[str]]:
        """Return an op's arguments by the terms of its signature, and the names of the rest."""
        defaults = dict(model.traits_of(node).defaults)
        arguments: Arguments = {}
        items: dict[str, dict[int, Any]] = {}
        unknown = []
        for name, parameter, index, value in self._given(model, node, parameters):
            if parameter is None or parameter.only is not None:
                is_usual = name in defaults and defaults[name] == value
                is_allowed = parameter.allows(value) if parameter else is_usual
                if not (is_allowed or self._is_harmless(name, value)):
                    unknown.append(name)
            elif parameter.term and index is None:
                arguments[parameter.term] = value
            elif parameter.term and index is not None:
                items.setdefault(parameter.term, {})[index] = value
        for term, indexed in items.items():  # operands take their places among the numbers
            listed = arguments.get(term)
            merged = dict(enumerate(listed if type(listed) is tuple else ())) | indexed
            arguments[term] = tuple(merged[index] for index in sorted(merged))
        return arguments, unknown

    def _given(
        self, model: Model, node: Node, parameters: "_Parameters"
    ) -> Iterator[tuple[str, "_Parameter | None", int | None, Any]]:
        """Yield each argument's name, its parameter, its index if that takes many, and itself."""
        settings = model.settings_of(node)
        roles = [node.role(at) for at in range(len(node.operands))]
        places = [int(it[1]) for it in map(_POSITION.fullmatch, (*settings, *roles)) if it]
        total = max(places, default=0) + 1
        for name, value in settings.items():
            if value is not None:
                is_stray = not self._by_role and _POSITION.fullmatch(name)
                yield name, *((None, None) if is_stray else parameters.named(name, total)), value
        count = len(roles)
        while not self._by_role and count and self._is_harmless(roles[count - 1], Operand(0)):
            count -= 1
        for at, role in enumerate(roles[:count]):
            if node.operands[at] is not None:
                place = parameters.named(role, total) if self._by_role else parameters.at(at, count)
                yield role or positional(at), *place, Operand(at)

    def _is_harmless(self, name: str, value: Any) -> bool:
        is_a_stray_operand = type(value) is Operand and _POSITION.fullmatch(name)
        return bool(re.fullmatch(self._harmless, name)) and not is_a_stray_operand


def describe(model: Model, table: Table) -> list[Meaning]:
    """Give the ops of a model that nobody else has yet their meanings, and return each once.

    Equal ops end up with one meaning and one dict of attributes, by which later steps know them.
    """
    spelled: dict[str, dict[str, Any]] = {}
    shared: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}  # the first keeps its id in use
    meanings: dict[Hashable, Meaning] = {}
    empty: dict[str, Any] = {}
    has_context = type(table).context is not Table.context
    for node in model.nodes.values():
        if not (own := node.attributes):
            attributes = empty
        elif seen := shared.get(id(own)):
            attributes = seen[1]
        else:
            attributes = spelled.setdefault(repr(own), own)  # in which 1 is not 1.0
            shared[id(own)] = own, attributes
        operands = node.operands
        given = tuple([it is None for it in operands]) if None in operands else len(operands)
        key = (
            node.op,
            node.domain,
            node.roles,
            id(attributes),
            given,
            has_context and table.context(model, node),
        )
        if (meaning := meanings.get(key)) is None:
            meaning = meanings[key] = table.decode(model, node)
        node.attributes, node.meaning = attributes, meaning
    return list(meanings.values())


class _Parameter(NamedTuple):
    term: str
    """It is empty if the parameter has no bearing."""
    only: str | None
    takes_many: bool

    def allows(self, value: Any) -> bool:
        items = value if type(value) is tuple else (value,)
        words = {str(int(it) if it in (0, 1) else it).lower() for it in items}
        return words <= set((self.only or "").lower().split("|"))


_Place = tuple[_Parameter | None, int | None]


class _Parameters(NamedTuple):
    in_order: list[_Parameter]
    by_name: dict[str, _Parameter]

    def at(self, position: int, count: int) -> _Place:
        """Return the parameter at a position. With the `count` of all, some may follow a `*`."""
        star = next((at for at, it in enumerate(self.in_order) if it.takes_many), None)
        if star is None or position < star:
            return next(iter(self.in_order[position:]), None), None
        after = len(self.in_order) - star - 1
        if position >= count - after:
            return self.in_order[position - count], None
        return self.in_order[star], position - star

    def named(self, name: str, count: int) -> _Place:
        if name in self.by_name:
            return self.by_name[name], None
        item = _ITEM.fullmatch(name)
        stem = item[1] if item else name
        position = _POSITION.fullmatch(stem)
        parameter, index = (
            self.at(int(position[1]), count) if position else (self.by_name.get(stem), None)
        )
        return parameter, int(item[2]) if item else index


@cache
def _parameters(signature: str) -> _Parameters:
    found = _Parameters([], {})
    for is_by_name, listed in enumerate(signature.split(";")):
        for match in filter(None, map(_PARAMETER.fullmatch, listed.split())):
            star, is_ignored, names, term, only = match.groups()
            term = "" if is_ignored else term or names.partition("|")[0]
            parameter = _Parameter(term, only, bool(star))
            found.by_name.update(dict.fromkeys(names.split("|"), parameter))
            if not is_by_name:
                found.in_order.append(parameter)
    return found

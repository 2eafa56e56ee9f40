"""Sizes as formulas in the open sizes of a model's inputs, such as `(height + 1)//2`.

A formula is a sum of products in one canonical form, so equal sizes are mostly equal objects.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from opscope.ir.op import UNKNOWN

Size = Any
"""An int, a `Formula` or UNKNOWN."""

UNNAMED = "\0"
"""How the names start that inference makes up, only to tell unknown sizes apart."""

_MOST_TERMS = 12
_LONGEST_TEXT = 400
_LARGEST = 2**64


class _Atom(NamedTuple):
    """A symbol, or a `//`, `min` or `max` that does not simplify."""

    text: str
    function: str = ""
    arguments: tuple[Size, ...] = ()


_Product = tuple[_Atom, ...]
_Terms = dict[_Product, int]


class Formula:
    """A size that depends on symbols. Arithmetic on it gives an int where they cancel."""

    __slots__ = ("symbols", "terms", "text")

    def __init__(self, terms: _Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: _rank(term[0])))
        self.text = _text(self.terms)
        self.symbols: frozenset[str] = frozenset().union(
            *(_symbols_in(atom) for product in terms for atom in product)
        )

    def __eq__(self, other: object) -> bool:
        return type(other) is Formula and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text

    def __add__(self, other: Size) -> Size:
        return _sum(self, other)

    def __mul__(self, other: Size) -> Size:
        return _product(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _quotient(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self


def symbol(name: str) -> Formula:
    return Formula({(_Atom(name),): 1})


def is_symbol(size: Size) -> bool:
    return type(size) is Formula and size.text in size.symbols


def is_named(size: Size) -> bool:
    """Return whether a size is a number, or follows from sizes that have names."""
    return type(size) is int or (type(size) is Formula and UNNAMED not in size.text)


def is_at_least(a: Size, b: Size) -> bool:
    """Return whether `a >= b` is sure, given that each symbol is 1 or more."""
    return a is not UNKNOWN and _lower_bound(a - b) >= 0


def minimum(a: Size, b: Size) -> Size:
    return _extreme("min", a, b)


def maximum(a: Size, b: Size) -> Size:
    return _extreme("max", a, b)


def ceiling(size: Size, divisor: Size) -> Size:
    return (size + divisor - 1) // divisor


def substituted(size: Size, value_of: Callable[[str], Size]) -> Size:
    """Return a size with other sizes in the places of its symbols."""

    def atom(it: _Atom) -> Size:
        if not it.function:
            return value_of(it.text)
        a, b = (substituted(argument, value_of) for argument in it.arguments)
        return a // b if it.function == "//" else _extreme(it.function, a, b)

    if type(size) is not Formula:
        return size
    return sum(math.prod(map(atom, product), start=n) for product, n in size.terms.items())


def _terms(size: Size) -> _Terms:
    return size.terms if type(size) is Formula else {(): size}


def _size(terms: Iterable[tuple[_Product, int]]) -> Size:
    """Return the sum of these terms. One that has grown beyond reading is UNKNOWN."""
    merged: _Terms = {}
    for product, factor in terms:
        merged[product] = merged.get(product, 0) + factor
    merged = {product: factor for product, factor in merged.items() if factor}
    if len(merged) > _MOST_TERMS or any(abs(factor) > _LARGEST for factor in merged.values()):
        return UNKNOWN
    if not any(merged):
        return merged.get((), 0)
    formula = Formula(merged)
    return formula if len(formula.text) <= _LONGEST_TEXT else UNKNOWN


def _are_sizes(*sizes: Size) -> bool:
    return all(type(size) in (int, Formula) for size in sizes)


@lru_cache(maxsize=4096, typed=True)
def _sum(a: Size, b: Size) -> Size:
    return _size([*_terms(a).items(), *_terms(b).items()]) if _are_sizes(a, b) else UNKNOWN


@lru_cache(maxsize=4096, typed=True)
def _product(a: Size, b: Size) -> Size:
    if not _are_sizes(a, b):
        return UNKNOWN
    return _size(
        (tuple(sorted(p + q)), m * n) for p, m in _terms(a).items() for q, n in _terms(b).items()
    )


@lru_cache(maxsize=4096, typed=True)
def _quotient(a: Size, b: Size) -> Size:
    if not _are_sizes(a, b):
        return UNKNOWN
    if type(b) is int:
        return _over_a_number(a, b) if b > 0 else _over_a_number(-a, -b)
    if (exact := _exact_quotient(a, b)) is not None:
        return exact
    shared = reduce(_shared, [*_terms(a), *b.terms])
    if (common := _size([(shared, math.gcd(*_terms(a).values(), *b.terms.values()))])) != 1:
        return (a // common) // (b // common)
    return _call("//", a, b)


def _over_a_number(a: Formula, divisor: int) -> Size:
    """Return a quotient as what divides evenly, plus the quotient of the rest."""
    parts = {product: divmod(factor, divisor) for product, factor in a.terms.items()}
    constant = parts.pop((), (0, 0))
    whole = _size((product, n) for product, (n, rest) in parts.items() if not rest) + constant[0]
    if not (left := {product: a.terms[product] for product, (_, rest) in parts.items() if rest}):
        return whole
    common = math.gcd(divisor, *left.values())
    rest = _size((product, n // common) for product, n in left.items())
    offset, divisor = constant[1] // common, divisor // common
    match list(rest.terms.items()):
        case [((_Atom(_, "//", (inner, int(first))),), 1)]:
            return whole + (inner + offset * first) // (first * divisor)
    return whole + _call("//", rest + offset, divisor)


def _exact_quotient(a: Size, b: Size) -> Size | None:
    """Return `a / b` by long division, if that leaves no rest."""
    found, (lead, lead_factor) = 0, next(iter(_terms(b).items()))
    for _ in range(_MOST_TERMS + 1):
        if a == 0 or a is UNKNOWN:
            return found if a == 0 else None
        product, factor = next(iter(_terms(a).items()))
        if factor % lead_factor or _shared(product, lead) != lead:
            return None
        term = _size([(_without(product, lead), factor // lead_factor)])
        found, a = found + term, a - term * b
    return None


def _shared(a: _Product, b: _Product) -> _Product:
    return _without(a, _without(a, b))


def _without(product: _Product, atoms: _Product) -> _Product:
    rest = list(product)
    for atom in atoms:
        if atom in rest:
            rest.remove(atom)
    return tuple(rest)


@lru_cache(maxsize=4096, typed=True)
def _extreme(function: str, a: Size, b: Size) -> Size:
    if not _are_sizes(a, b):
        return UNKNOWN
    for large, small in (a, b), (b, a):
        if is_at_least(large, small):
            return small if function == "min" else large
    return _call(function, *sorted((a, b), key=str))


def _call(function: str, a: Size, b: Size) -> Size:
    if not _are_sizes(a, b):
        return UNKNOWN
    if function == "//":
        text = "//".join(
            str(it) if type(it) is int or is_symbol(it) else f"({it})" for it in (a, b)
        )
    else:
        text = f"{function}({a}, {b})"
    return _size([((_Atom(text, function, (a, b)),), 1)])


@lru_cache(maxsize=4096, typed=True)
def _lower_bound(size: Size) -> float:
    if type(size) is not Formula:
        return size if type(size) is int else -math.inf
    for product, factor in size.terms.items():
        if len(product) == 1 and product[0].function in ("min", "max"):
            rest = _size(term for term in size.terms.items() if term[0] != product)
            bounds = [_lower_bound(rest + factor * it) for it in product[0].arguments]
            return min(bounds) if (product[0].function == "min") == (factor > 0) else max(bounds)
    total = 0.0
    for product, factor in size.terms.items():
        least = [_least(atom) for atom in product]
        if product and factor < 0:
            return _bound_without_a_quotient(size, product)
        if min(least, default=0) < 0:
            return -math.inf
        total += factor * math.prod(least)
    return total


def _bound_without_a_quotient(size: Formula, product: _Product) -> float:
    """Return a bound for a sum that takes a quotient away, as `n - n//2` does."""
    match product:
        case (_Atom(_, "//", (inner, int(divisor))),):
            rest = _size(term for term in size.terms.items() if term[0] != product)
            bound = _lower_bound(rest * divisor + size.terms[product] * inner)
            return math.ceil(bound / divisor) if math.isfinite(bound) else bound
    return -math.inf


def _least(atom: _Atom) -> float:
    if not atom.function:
        return 0 if atom.text.startswith(UNNAMED) else 1
    a, b = map(_lower_bound, atom.arguments)
    if atom.function != "//":
        return min(a, b) if atom.function == "min" else max(a, b)
    if a < 0 or b < 0:
        return -math.inf
    return a // b if type(atom.arguments[1]) is int else 0


def _rank(product: _Product) -> tuple[int, list[str]]:
    return -len(product), [atom.text for atom in product]


def _symbols_in(atom: _Atom) -> Iterable[str]:
    inner = (it.symbols for it in atom.arguments if type(it) is Formula)
    return frozenset().union(*inner) if atom.function else [atom.text]


def _text(terms: _Terms) -> str:
    text = ""
    for product, factor in sorted(terms.items(), key=lambda term: term[1] < 0):
        is_alone = len(product) == 1 and (factor == 1 or (factor == -1 and bool(text)))
        names = [
            f"({it.text})" if _needs_brackets(it, is_alone, len(terms) == 1) else it.text
            for it in product
        ]
        if abs(factor) != 1 or not names:
            names.insert(0, str(abs(factor)))
        sign = (" - " if text else "-") if factor < 0 else " + " if text else ""
        text += sign + "*".join(names)
    return text


def _needs_brackets(atom: _Atom, is_a_term: bool, is_the_only_term: bool) -> bool:
    if atom.function:
        return atom.function == "//" and not is_a_term
    return not (atom.text.isidentifier() or (is_a_term and is_the_only_term))

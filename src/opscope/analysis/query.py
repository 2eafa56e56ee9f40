"""The query language of `find`, `--mark`, `--around`, `--from` and `--to`."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import get_args

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, TensorType, Value
from opscope.ir.dtypes import full_dtype
from opscope.ir.literals import attribute_text
from opscope.ir.sharding import Sharding
from opscope.support.errors import OpscopeError
from opscope.support.phases import phase
from opscope.support.words import quoted

FIELDS = (
    *("op", "name", "scope", "value", "dtype", "shape", "attr", "source", "id", "idiom", "class"),
    *("detail", "sharding"),
)
_ROUNDS: dict[str | None, list[tuple[str, ...]]] = {
    None: [
        ("op", "name", "scope", "value"),
        ("idiom",),
        ("class", "shape", "dtype", "attr", "source", "fact"),
        ("operand shape",),
        ("detail",),
    ],
    "op": [("op",), ("idiom",)],
    "shape": [("shape",), ("operand shape",)],
}
"""A term searches the first of its rounds of fields in which some op of the model answers to it."""
_ID = re.compile(r"%\d+")
_BRACKETED = r"[\[(][A-Za-z0-9_?,\ ]*[\])]"
_TERM = re.compile(
    rf"""(?P<alternative>or:(?!:))?(?P<negated>not:(?!:))?(?:(?P<field>{"|".join(FIELDS)}):(?!:))?
    (?: /(?P<regex>.+?)/(?=\s|$) | "(?P<phrase>[^"]+)"(?=\s|$) |
      (?P<word>{_BRACKETED}(?=\s|$)|\S+) )""",
    re.VERBOSE,
)
_SCOPE_SEPARATOR = "[./]"
_NUMBERED = ("name", "value", "scope", "source", "fact", "attr")
_SIGILS = {"name": "%", "value": "%", "fact": "%@"}
_PRINTED_TYPES = (
    re.compile(r"(?P<dtype>[a-z]\w*)\[(?P<dims>[\d?,]*)\](?:\{.*\})?"),
    re.compile(r"(?:tensor<|(?=[\d?]+x))(?P<dims>(?:[\d?]+x)*)(?P<dtype>[a-z]+\d\w*)>?"),
)
"""As in `f32[8,16]{1,0}` and `tensor<8x16xf32>`."""
_WHOLE_DTYPE = re.compile(r"(?i)(b?float|q?u?int|complex)(2|4|8|16|32|64|128)(_e\d+m\d+\w*)?")
_NUMBER = r"-?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_COMPARISON = re.compile(rf"([^\s=<>]+?)([<>]=?|:[lg][te]:)({_NUMBER})")
_ELEMENT = re.compile(rf"{_NUMBER}|-?inf")
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RELATIONS |= {f":{relation.__name__}:": relation for relation in _RELATIONS.values()}

_Test = Callable[[str], object]


@phase("searching")
def find(model: Model, query: str) -> list[Node]:
    """Return the ops that match every term, or one of its alternatives, in program order."""
    clauses = _clauses(query)
    if not clauses:
        raise OpscopeError("the query is empty; try one like op:MatMul")
    texts = _fields(model)

    def matching(term: re.Match[str], nodes: list[Node]) -> set[int]:
        def hits(fields: Iterable[str], among: Iterable[Node]) -> Iterator[int]:
            tests = [(_test(term, field), texts[field]) for field in fields]
            if fields == ("idiom",) and not any(map(tests[0][0], _idiom_names())):
                return iter(())  # which spares the search for them
            return (n.id for n in among if any(any(map(test, of(n))) for test, of in tests))

        found: set[int] = set()
        for fields in _rounds(term):
            found = set(hits(fields, nodes))
            others = model.nodes.values() if len(nodes) < len(model.nodes) else ()
            if found or next(hits(fields, others), None) is not None:
                break
        return {node.id for node in nodes} - found if term["negated"] else found

    nodes = list(model.nodes.values())
    for clause in clauses:
        ids = set[int]().union(*(matching(term, nodes) for term in clause))
        nodes = [node for node in nodes if node.id in ids]
    return nodes


def find_values(model: Model, query: str) -> list[Value]:
    """Return the values whose names match, if the query can be about a name at all."""
    clauses = [
        [_test(t, "value") for t in clause if t["field"] in (None, "value") and not t["negated"]]
        for clause in _clauses(query)
    ]
    values = model.values.values() if all(clauses) else ()
    return [v for v in values if all(any(test(v.name) for test in tests) for tests in clauses)]


def why_nothing_matches(query: str) -> str:
    """Return a line for a query without hits, with a hint if a term seems to name a field."""
    words = (term["word"] or "" for term in _TERM.finditer(query) if not term["field"])
    guess = next(filter(None, (re.match(r"(\w+):(?!:)", word) for word in words)), None)
    hint = f"; {quoted(guess[1])} is no field, the fields are {', '.join(FIELDS)}" if guess else ""
    return f"no op matches {quoted(query)}{hint}"


def _idiom_names() -> tuple[str, ...]:
    from opscope.analysis.idioms import Name

    return get_args(Name)


def _rounds(term: re.Match[str]) -> list[tuple[str, ...]]:
    if not term["field"] and _ID.fullmatch(term["word"] or ""):
        return [("id", "name", "value")]
    if not term["field"] and _type_pattern(term["word"] or ""):
        return [("type",), *_ROUNDS[None]]
    return _ROUNDS.get(term["field"], [(term["field"],)])


def _clauses(query: str) -> list[list[re.Match[str]]]:
    """Split a query into terms, and put each `or:` term with the one before it."""
    clauses: list[list[re.Match[str]]] = []
    for term in _TERM.finditer(query):
        if term["alternative"] and clauses:
            clauses[-1].append(term)
        else:
            clauses.append([term])
    return clauses


def in_scope(model: Model, path: str) -> list[Node]:
    """Return the ops in each scope whose path holds these whole levels, parted by `/` or `.`."""
    levels = _scope_pattern(path.strip("/"))
    pattern = re.compile(f"(^|{_SCOPE_SEPARATOR}){levels}($|{_SCOPE_SEPARATOR})")
    inside = {
        index for index in range(len(model.scopes)) if pattern.search(model.scope_path(index))
    }
    return [node for node in model.nodes.values() if node.scope in inside]


def _scope_pattern(path: str) -> str:
    return _SCOPE_SEPARATOR.join(map(re.escape, re.split(_SCOPE_SEPARATOR, path)))


def _test(term: re.Match[str], field: str) -> _Test:
    search = _pattern(term, field).search
    comparison = field == "attr" and _COMPARISON.fullmatch(term["phrase"] or term["word"] or "")
    if not comparison:
        return search
    wanted, holds, bound = comparison[1].lower(), _RELATIONS[comparison[2]], float(comparison[3])

    def compares(attribute: str) -> object:
        """Return whether the attribute is such a number, or a list that has one."""
        name, _, text = attribute.partition("=")
        elements = re.findall(r"[^\[\], ]+", text) if name.lower() == wanted else []
        numbers = elements if all(map(_ELEMENT.fullmatch, elements)) else []
        return any(holds(float(number), bound) for number in numbers) or search(attribute)

    return compares


def _pattern(term: re.Match[str], field: str) -> re.Pattern[str]:
    if term["regex"]:
        try:
            return re.compile(term["regex"])
        except (re.error, OverflowError) as error:
            raise OpscopeError(f"bad regex in the query {quoted(term[0])}: {error}") from None
    text = term["phrase"] or term["word"]
    pattern = re.escape(text)
    if field == "scope":
        pattern = _scope_pattern(text)
    elif field in ("shape", "operand shape"):
        pattern = _shape_pattern(text)
    elif field == "id":
        pattern = f"^{re.escape(text.removeprefix('%'))}$"
    elif field == "sharding":
        pattern = f"^{pattern}$"
    elif field == "dtype":
        pattern = _dtype_pattern(text)
    elif field == "type":
        pattern = _type_pattern(text)
    elif text[0] in _SIGILS.get(field, "") and text[1:] and not _ID.fullmatch(text):
        pattern = f"^(?:.*{text[0]})?{re.escape(text[1:])}"  # readers drop the % of %while.25
    if re.search(r"=-?\d+$" if field == "attr" else r"\d$", text) and field in _NUMBERED:
        pattern += r"(?!\d)"  # layers.3 is not layers.31
    return re.compile(pattern, re.IGNORECASE)


def _dtype_pattern(text: str) -> str:
    """Return a pattern for a dtype, which may have a short name such as `f32`."""
    name = full_dtype(text)
    if not _WHOLE_DTYPE.fullmatch(name):
        return re.escape(name)
    return rf"^{name}(?![a-z\d])"  # int8 is not uint8, but float8 is float8_e5m2


def _type_pattern(text: str) -> str:
    """Return a pattern for a tensor's type as HLO or MLIR prints it, and nothing for other text."""
    parts = next(filter(None, (form.fullmatch(text) for form in _PRINTED_TYPES)), None)
    if not parts or (dtype := full_dtype(parts["dtype"])) == parts["dtype"]:
        return ""
    dims = "×".join(re.findall(r"[\d?]+", parts["dims"])) or "scalar"
    return f"^{re.escape(dtype)} {re.escape(dims)}$"


def _shape_pattern(text: str) -> str:
    """Return a pattern for some sides of a shape, or in brackets for all of them."""
    is_whole = re.fullmatch(_BRACKETED, text)
    sides = (text[1:-1].replace(" ", "").removesuffix(",") or "scalar") if is_whole else text
    pattern = re.escape(sides).replace(",", "×").replace("x", "[x×]")
    if is_whole:
        return f"^{pattern}$"
    return rf"(?<!\d){pattern}(?!\d)" if text[-1].isdigit() else rf"(?<!\d){pattern}"


def _fields(model: Model) -> dict[str, Callable[[Node], Iterable[str]]]:
    scope_path = cache(model.scope_path)

    def values(ids: Iterable[int | None]) -> list[Value]:
        return [model.values[id] for id in ids if id is not None]

    def tensors(among: list[Value]) -> list[TensorType]:
        return [value.type for value in among if isinstance(value.type, TensorType)]

    def shapes(node: Node) -> list[str]:
        weights = [value for value in values(node.operands) if value.kind == "weight"]
        return [type.dims for type in tensors(values(node.results) + weights)]

    @cache
    def classes(scope: int | None) -> list[str]:
        levels = model.scope_chain(scope)
        return list(filter(None, (model.scopes[level].class_name for level in levels)))

    def facts(node: Node) -> Iterable[str]:
        bodies = (model.graphs[body].name for body in node.bodies.values())
        return filter(None, (node.domain, node.instance, node.device, node.strategy, *bodies))

    def answered_for(node: Node) -> list[Value]:
        """Return the op's results, and its operands that no op makes."""
        return values(node.results) + [it for it in values(node.operands) if it.producer is None]

    @cache
    def idioms() -> dict[int, str]:
        from opscope.analysis.idioms import idiom_names

        return idiom_names(Flow(model))

    @cache
    def shardings() -> dict[int, Sharding]:
        from opscope.analysis.sharding import shardings_of

        return shardings_of(Flow(model))

    def sharding_words(node: Node) -> Iterator[str]:
        known = filter(None, (shardings().get(it.id) for it in answered_for(node)))
        return (word for it in known for word in it.words())

    return {
        "sharding": sharding_words,
        "idiom": lambda node: [idioms()[node.id]] if node.id in idioms() else [],
        "op": lambda node: [node.op],
        "name": lambda node: [node.name],
        "scope": lambda node: [scope_path(node.scope)],
        "value": lambda node: [value.name for value in answered_for(node)],
        "dtype": lambda node: [type.dtype or "" for type in tensors(values(node.results))],
        "shape": shapes,
        "type": lambda node: [f"{it.dtype} {it.dims}" for it in tensors(answered_for(node))],
        "operand shape": lambda node: [type.dims for type in tensors(values(node.operands))],
        "class": lambda node: classes(node.scope),
        "fact": facts,
        "attr": lambda node: [f"{k}={attribute_text(v)}" for k, v in node.attributes.items()],
        "detail": lambda node: [f"{k}={attribute_text(v)}" for k, v in node.details],
        "source": lambda node: [node.source],
        "id": lambda node: [str(node.id)],
    }

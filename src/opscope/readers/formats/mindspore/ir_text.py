"""The `.ir` files of `save_graphs`, and the `analyze_fail.ir` of a failed compile."""

import re
from collections import Counter
from dataclasses import dataclass

from opscope.ir import Attribute, Model, ScalarType, Type
from opscope.readers.common import printed
from opscope.readers.common.tracebacks import source_line
from opscope.readers.formats.mindspore import anf
from opscope.readers.formats.mindspore.printed_values import constant, type_of
from opscope.readers.input.source import Source
from opscope.support import limits
from opscope.support.errors import OpscopeError, warn
from opscope.support.scanner import Scanner, split_list, within_op_limit
from opscope.support.words import quoted, some

_ENTRY = re.compile(r"^# ?IR entry *: @(.*)$", re.MULTILINE)
_INSTANCE_HEADER = re.compile(r"^subgraph instance: .*\n(?:#.*\n)*subgraph @", re.MULTILINE)
_ENTRY_PARAMETER = re.compile(r"^%para(\d+)_(.*?) ?: (?=<)", re.MULTILINE)
_COUNT = re.compile(
    r"^(?:# Total (subgraphs)|Total number of (cnodes)) ?: (\d{1,18})", re.MULTILINE
)
_FAILURE_ARROW = re.compile(r"^#-+> \d+$", re.MULTILINE)
_FUNCTION = re.compile(
    r"^subgraph @(?=.*\) \{$)(\S+?)(?: parent: \[(?:subgraph @)?(.*?)\])?\((.*)\) \{$", re.MULTILINE
)
# The flags of a function that decide what it computes, until the compiler has applied them.
_MODES = re.compile(r"^(fp16|bf16|fp32|training) ?: 1$", re.MULTILINE)
_STATEMENT = re.compile(r"^(?:  (?:%(\d+)\((.*?)\) = |(?=Return\())|\}$)", re.MULTILINE)
_OWNER = re.compile(r"\$\([^()\n]*\):")  # of a node that belongs to an enclosing graph
_CALLEE = re.compile(
    r"call (@[^(\n]+)|(%\d+|%para[^(\n]*?)(?:\[@.*?\])?(?=\()|([^({\n$]+)(?:\{(.*?)\}(?=\())?"
)
_PARAMETER = re.compile(r"(?:%|\$\(@(?P<graph>.*):)para(?P<number>\d+)_(?P<name>.*?)\)?")
_CANDIDATES = re.compile(r"\[@.*?\](?=\()")
_CAPTURED = re.compile(r"\$\(@([^:\n]*):(.*)\)")
_INSTANCE = re.compile(r"\{instance name: ([^}]*)\}")
_ATTRIBUTES = re.compile(r"(\w+): (?=\{)")
_TYPES = re.compile(r"^ {6}: (?=\()", re.MULTILINE)
_KERNEL = re.compile(r"^ {6}: (\((?:<|\) ->).*)", re.MULTILINE)
_SCOPE = re.compile(
    r"#(?: Fullname with scope: \((.*)/[^/\n]*\)|(?: Scope|scope): \((.*)\))$", re.MULTILINE
)


@dataclass
class _Printed:
    """An application whose arguments are still text, since they may refer ahead."""

    function: anf.Function
    application: anf.Application
    callee: str
    arguments: list[str]
    types: list[Type | None]


class _Functions:
    """The subgraphs of a dump, and the parameters that a name can mean inside each."""

    def __init__(self) -> None:
        self.all: list[anf.Function] = []
        self._latest: dict[str, anf.Function] = {}
        self._parents: dict[str, str] = {}
        self._by_number: dict[str, anf.Parameter] = {}
        self._by_name: dict[tuple[str, str], anf.Parameter] = {}

    def declare(self, name: str, parent: str | None, is_empty: bool) -> anf.Function:
        """Return a header's function. A name may come twice: as a stub, or as another instance."""
        known = self._latest.get(name)
        if known is None or (known.applications and not is_empty):
            known = anf.Function(f"{name} {len(self.all)}" if known else name, name)
            self._latest[name] = known
            self.all.append(known)
        if parent:
            self._parents[known.key] = parent
        return known

    def key(self, name: str) -> str:
        return self._latest[name].key if name in self._latest else name

    def index_parameters(self) -> None:
        """Give each parameter its own key. In the dump of a failed compile, they share numbers."""
        uses = Counter(p.key for function in self.all for p in function.parameters)
        for function in self.all:
            for position, parameter in enumerate(function.parameters):
                self._by_name[function.key, parameter.name] = parameter
                if uses[parameter.key] == 1 and parameter.key != "para0":
                    self._by_number[parameter.key] = parameter
                else:
                    parameter.key = f"{function.key}:parameter {position}"

    def parameter(self, use: re.Match[str], user: anf.Function) -> anf.Parameter | None:
        """Return the parameter of that number, or else of that name in the nearest function."""
        found = self._by_number.get(f"para{use['number']}")
        key = self.key(use["graph"]) if use["graph"] else user.key
        for _ in range(0 if found else limits.DEPTH.default):
            if (found := self._by_name.get((key, use["name"]))) or key not in self._parents:
                break
            key = self.key(self._parents[key])
        return found or self._by_name.get((self.all[0].key, use["name"]))


def detect(source: Source) -> bool:
    head = source.head_text()
    return bool(_ENTRY.search(head) or _INSTANCE_HEADER.search(head))


def read(source: Source) -> Model:
    text = "\n".join(line.rstrip() for line in within_op_limit(source.text()).split("\n"))
    functions = _Functions()
    statements: list[_Printed] = []
    headers = list(_FUNCTION.finditer(text))
    start = 0
    for header in headers:
        function = functions.declare(header[1], header[2], text.startswith("\n}", header.end()))
        function.details |= dict.fromkeys(_MODES.findall(text, start, header.start()), True)
        start = header.end()
        declared = filter(None, map(_PARAMETER.fullmatch, split_list(header[3])))
        function.parameters = function.parameters or [
            anf.Parameter(f"para{found['number']}", found["name"]) for found in declared
        ]
        statements += _statements(text, header.end(), function)
    entry = _ENTRY.search(text)  # without this line, the first subgraph is the entry
    main = next((f for f in functions.all if not entry or f.name == entry[1].strip()), None)
    if main is None:
        raise OpscopeError("the entry subgraph is missing; is the file cut short?")
    _check_counts(text, source.name, {"subgraphs": len(headers), "nodes": len(statements)})
    main.parameters = _entry_parameters(text) or main.parameters
    functions.all.sort(key=lambda function: function is not main)
    _resolve(statements, functions)
    return anf.build(functions.all, "mindspore-ir")


def _check_counts(text: str, file: str, found: dict[str, int]) -> None:
    """Hold the dump to the numbers in its header. That of a failed compile holds only a part."""
    for count in () if _FAILURE_ARROW.search(text) else _COUNT.finditer(text):
        things, stated = count[1] or "nodes", int(count[3])
        claim = f"states {stated:,} {things}, but holds {found[things]:,}"
        if stated > found[things]:
            raise OpscopeError(f"it {claim}; is the file cut short?")
        if 0 < stated < found[things]:
            warn(f"{file} {claim}")


def _entry_parameters(text: str) -> list[anf.Parameter]:
    parameters = []
    for found in _ENTRY_PARAMETER.finditer(text):
        end = text.find("\n", found.end())
        type = type_of(f"<{Scanner(text, found.end(), end).bracketed('<', angles=True)}>")
        is_weight = "has_default" in text[found.end() : end]
        parameters.append(anf.Parameter(f"para{found[1]}", found[2], type, is_weight))
    return parameters


def _statements(text: str, start: int, function: anf.Function) -> list[_Printed]:
    statements = []
    head = _STATEMENT.search(text, start)
    while head and head[0] != "}":
        if next_head := _STATEMENT.search(text, head.end() + 1):
            statements.append(_statement(text, head, next_head.start(), function))
        head = next_head
    if head is None:
        raise Scanner(text, len(text)).expected(f"the end of {quoted(function.name)}")
    return statements


def _statement(text: str, head: re.Match[str], end: int, function: anf.Function) -> _Printed:
    scanner = Scanner(text, head.end(), end)
    callee, primitive = "", ""
    details: dict[str, Attribute] = {}
    scanner.match(_OWNER)
    if scanner.accept("$"):
        callee = f"$({scanner.bracketed('(')})"
        scanner.match(_CANDIDATES)
    else:
        found = scanner.require(_CALLEE, "an op or a callee")
        callee, primitive = found[1] or found[2] or "", found[3] or ""
        details |= {"function": found[4]} if found[4] else {}
    arguments = split_list(scanner.bracketed("("))
    instance = scanner.match(_INSTANCE)
    attributes: dict[str, Attribute] = {}
    while heading := scanner.match(_ATTRIBUTES):
        section = attributes if heading[1] == "primitive_attrs" else details
        section |= printed.pairs(scanner.bracketed("{"), ":")

    types, type = [], None
    if signature := _TYPES.search(text, scanner.position - 7, end):
        scanner.jump(signature.end())
        types = [type_of(item) for item in split_list(scanner.bracketed("("), angles=True)]
        type = type_of(scanner.bracketed("(")) if scanner.accept("->") else None
    comments = text[scanner.position : end]
    if signature and (kernel := _KERNEL.search(text, signature.end(), end)):
        details["kernel"] = kernel[1]  # the dtypes and formats that a backend chose
    scope = _SCOPE.search(comments)
    application = anf.Application(
        f"{function.key}:%{head[1]}",
        head[2] or "",
        anf.Primitive(primitive, attributes, instance[1] if instance else ""),
        [],
        type,
        (scope[1] or scope[2] or "") if scope else "",
        source_line(comments),
        details,
    )
    if head[1] is not None:
        function.applications.append(application)
    return _Printed(function, application, callee, arguments, types)


def _resolve(statements: list[_Printed], functions: _Functions) -> None:
    """Replace the text of each argument and callee by what it refers to."""
    functions.index_parameters()
    by_name: dict[tuple[str, str], list[anf.Application]] = {}
    for function in functions.all:
        for application in function.applications:
            by_name.setdefault((function.key, application.name), []).append(application)
    doubtful: dict[str, None] = {}

    def argument(text: str, function: anf.Function, type: Type | None) -> anf.Argument:
        if found := _PARAMETER.fullmatch(text):
            if parameter := functions.parameter(found, function):
                parameter.type = parameter.type or type  # only the entry's are declared with one
            return parameter.key if parameter else text
        if text.startswith("%"):
            return f"{function.key}:{text}"
        if text.startswith("@"):
            return anf.FunctionValue(functions.key(text[1:]))
        if captured := _CAPTURED.fullmatch(text):
            named = by_name.get((functions.key(captured[1]), captured[2]), [])
            candidates = [a for a in named if a.type == type] or named
            if len(candidates) > 1:
                doubtful[captured[2]] = None
            return candidates[0].key if candidates else text
        literal = constant(text)
        # Older releases print a number's width only among the op's types.
        are_scalars = isinstance(literal.type, ScalarType) and isinstance(type, ScalarType)
        return literal._replace(type=type) if are_scalars else literal

    for statement in statements:
        function, application = statement.function, statement.application
        types = [*statement.types, *[None] * len(statement.arguments)]
        application.arguments = [
            argument(text, function, type)
            for text, type in zip(statement.arguments, types, strict=False)
        ]
        if statement.callee:
            application.callee = argument(statement.callee, function, None)
        if application.key.endswith(":%None"):
            function.results = application.arguments
    if doubtful:
        warn(
            f"several nodes fit the captured {some(list(doubtful))}, so the first is taken; "
            "the .dot dump has the exact edges"
        )

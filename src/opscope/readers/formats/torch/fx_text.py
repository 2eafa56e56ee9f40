"""An FX graph as `print_readable()` prints it, alone or in a log. It is parsed and never run."""

import ast
import re
import warnings
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any

from opscope.ir import Importer, Model
from opscope.readers.formats.torch import calls, expressions, ops, printouts
from opscope.readers.formats.torch.plain_lines import CallTemplate, CallTemplates, Line
from opscope.readers.formats.torch.printouts import Forward, Printout
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError, warn
from opscope.support.scanner import error_at, within_op_limit
from opscope.support.words import quoted

_SOURCE = re.compile(r"\s*#\s(?:File:\s(.+?:\d+)\b|No stacktrace)")
_WEIGHT = re.compile(r"^[pb]_[a-z_]|_parameters_")
_LIFTED_BUFFER = re.compile(r"b_[a-z_]")
_BODY = re.compile(
    r"(?:\w+_graph|submod|(?:repeated_)?subgraph|wrap_body|(?:cond|body)_(?:true|false|fn))_?\d+"
)
_LAYER_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")
_WORD = re.compile(r"\w+")
_FREED_AT_ONCE = re.compile(r"\s*+(\w++) = .* \1 = None$")

_Statement = ast.stmt | Line


def detect(source: Source) -> bool:
    return printouts.holds_one(source.head_text())


def read(source: Source) -> Model:
    if not (found := printouts.split(within_op_limit(source.text()))):
        raise OpscopeError("no FX graph in it; a printed graph starts with `def forward(`")
    if len(found) > 1:
        warn(f"{source.name} holds {len(found)} graphs; only the first is read")
    return parse(found[0])


def parse(printout: Printout) -> Model:
    builder, catalog = Importer(printout.title), ops.Catalog()
    pending, templates = [(printout.forward, builder)], CallTemplates(catalog)
    warnings.filterwarnings("ignore", module=expressions.FILE_NAME)  # about odd escapes in strings
    while pending:
        pending += _ForwardReader(*pending.pop(), catalog, templates).run()
    return builder.finish(format="fx-text", traits=catalog.traits)


class _ForwardReader:
    def __init__(
        self, forward: Forward, builder: Importer, catalog: ops.Catalog, templates: CallTemplates
    ) -> None:
        self._forward, self._builder, self._catalog = forward, builder, catalog
        self._signature, self._statements = self._parse_around_plain_lines(templates)
        self._noted: set[tuple[CallTemplate, bool]] = set()
        self._sources = _sources(forward.lines)
        self._names: dict[str, str] = {}  # what each variable is called in the model
        self._weights: set[str] = set()
        self._submodules: dict[str, str] = {}  # the variables that hold one
        self._bodies: calls.Bodies[Forward] = calls.Bodies(builder, self._submodule_uses())

    def run(self) -> list[tuple[Forward, Importer]]:
        """Add the function's statements, and return the bodies that are still to be read."""
        statements = iter(self._add_inputs())
        for statement in statements:
            if isinstance(statement, Line) and self._add_plain(statement):
                continue
            statement = self._tree_of(statement)
            try:
                match statement:
                    case ast.Return(returned):
                        self._add_outputs(returned)
                        return self._bodies.pending
                    case ast.Assign(_, ast.Constant(None)) | ast.Expr(ast.Constant()):
                        pass  # a variable is freed
                    case ast.AugAssign(changed) | ast.Assign([ast.Subscript(changed)]):
                        naming = self._tree_of(next(statements, statement))  # `x += y;  iadd = x`
                        if ast.unparse(getattr(naming, "value", None) or naming) != ast.unparse(
                            changed
                        ):
                            raise self._not_fx(naming)
                        self._add_call(naming, statement)
                    case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                        self._add_assignment(statement, value)
                    case _:
                        raise self._not_fx(statement)
            except (RecursionError, ValueError):  # from printing an absurd expression or number
                raise self._not_fx(statement) from None
        last = self._statements[-1]
        raise self._error(last.lineno, 1, "the graph ends without a return; is the text cut short?")

    def _parse_around_plain_lines(
        self, templates: CallTemplates
    ) -> tuple[ast.arguments, list[_Statement]]:
        rest, runs = templates.cut(self._forward)
        with suppress(OpscopeError):
            function, statements = self._parse(rest), list[_Statement]()
            for statement in function.body:
                is_run = isinstance(statement, ast.Pass) and statement.lineno in runs
                statements += runs.pop(statement.lineno) if is_run else [statement]
            if not runs:  # or else some were inside a string, brackets or a block
                return function.args, statements
        function = self._parse(self._forward.lines)
        return function.args, list(function.body)

    def _tree_of(self, statement: _Statement) -> ast.stmt:
        if not isinstance(statement, Line):
            return statement
        function = self._parse(["def forward():", self._forward.lines[statement.lineno - 1]])
        function.body[0].lineno = statement.lineno
        return function.body[0]

    def _parse(self, lines: list[str]) -> ast.FunctionDef:
        code = "\n".join((lines[0].lstrip(), *lines[1:]))
        try:
            function = ast.parse(code, expressions.FILE_NAME).body[0]
        except SyntaxError as error:
            cause = f"{error.msg}; is the text cut short or rewrapped?"
            raise self._error(error.lineno or 1, error.offset or 1, cause) from None
        except (RecursionError, MemoryError, ValueError) as error:
            raise self._error(1, 1, f"Python cannot parse this function ({error})") from None
        assert isinstance(function, ast.FunctionDef)
        if "\\u" in code or "\\U" in code:
            _spell_out_surrogates(function)
        return function

    def _submodule_uses(self) -> Counter[str]:
        uses: Counter[str] = Counter()
        held: dict[str, str] = {}
        for statement in self._statements if self._forward.submodules else ():
            if isinstance(statement, Line):
                text = self._forward.lines[statement.lineno - 1]
                if held.keys().isdisjoint(_WORD.findall(text)):
                    continue
            match tree := self._tree_of(statement):
                case ast.Assign([ast.Name(name)], value) if path := expressions.attribute_path(
                    value
                ):
                    held[name] = path
                case _:
                    for node in ast.walk(tree):
                        match node:
                            case ast.Name(name, ast.Load()) if name in held:
                                uses[held[name]] += 1
                            case ast.Call(function):
                                uses[expressions.attribute_path(function)] += 1
        return uses

    def _add_inputs(self) -> list[_Statement]:
        """Add the inputs, and return the statements that do more than unpack or rename them."""
        signature = self._signature
        declared = (*signature.args[1:], signature.vararg, *signature.kwonlyargs, signature.kwarg)
        inputs = {one.arg: one.annotation for one in declared if one}
        defaults = dict(
            zip((one.arg for one in signature.args[::-1]), signature.defaults[::-1], strict=False)
        )
        annotations: dict[str, ast.expr] = {}
        rest: list[_Statement] = []
        for statement in self._statements:
            match statement:
                case Line():
                    rest.append(statement)
                case ast.AnnAssign(ast.Name(name), annotation, None):
                    annotations[name] = annotation
                case ast.Assign([ast.Tuple(items)]) if not rest:  # from a pytree
                    names = (item.id for item in items if isinstance(item, ast.Name))
                    inputs = {name: annotations.get(name) for name in names}
                case ast.Assign([ast.Name(name)], ast.Name(given)) if given in inputs and not rest:
                    self._names[given] = self._names[name] = name
                case _:
                    rest.append(statement)
        for given, written in inputs.items():
            name = self._names.setdefault(given, given)
            add = self._builder.weight if _WEIGHT.search(name) else self._builder.input
            type, details = expressions.annotated(written)
            if given in defaults:
                details = details | {"default": expressions.argument(defaults[given], str)}
            self._describe(
                add(name, type), details | (calls.BUFFER if _LIFTED_BUFFER.match(name) else {})
            )
        return rest

    def _add_plain(self, line: Line) -> bool:
        """Add a line's op, unless a variable is no value, as `math` in `math.floor(x)`."""
        names, name, template, call = self._names, line.name, line.template, line.template.call
        if template.is_method and line.variables[0] not in names:
            return False
        if "torch" in names or not self._submodules.keys().isdisjoint(line.variables):
            return False
        variables = list(map(names.get, line.variables, line.variables))
        type, returns = None, line.annotation is not None or name not in self._unused
        if line.annotation is not None:
            type, details = expressions.annotated_with(line.annotation)
            self._describe(name, details)
        if (template, returns) not in self._noted:
            self._noted.add((template, returns))
            call.note(self._catalog, returns=returns)
        names[name] = name
        self._builder.op(
            call.op,
            [variables[place] for place in template.places],
            name,
            type=type,
            name=name,
            roles=call.roles,
            attributes=call.attributes,
            source=self._sources[line.lineno - 1],
        )
        if call.details:
            self._builder.describe_op(details=call.details)
        return True

    def _add_assignment(self, statement: ast.stmt, value: ast.expr) -> None:
        name, annotation = self._target(statement)
        if isinstance(value, ast.Name):
            self._names[name] = self._names.get(value.id, value.id)
        elif not (path := expressions.attribute_path(value)):
            self._add_call(statement, value)
        elif path in self._forward.submodules:
            self._submodules[name] = path
        else:
            self._names[name] = path
            if path not in self._weights:
                type, details = expressions.annotated(annotation)
                self._weights.add(self._builder.weight(path, type))
                self._describe(path, details | (calls.BUFFER if ops.is_buffer(path) else {}))
                if _BODY.fullmatch(path):
                    warn(
                        f"the body {quoted(path)} is not in the text, so it is drawn as a weight; "
                        "is the text cut short, or not from print_readable()?"
                    )

    def _add_call(self, statement: ast.stmt, call: ast.expr | ast.stmt) -> None:
        name, annotation = self._target(statement)
        if not (applied := expressions.application(call, self._names)):
            raise self._not_fx(statement)
        given = [(key, expressions.argument(node, self._use)) for key, node in applied.arguments]
        if applied.module and applied.module in self._forward.submodules:
            given.append(("", self._body(applied.module)))
        sorted_call = calls.sort_arguments(applied.op, given, self._catalog.schema(applied.op))
        sorted_call.details |= ops.defined_in(applied.defined_in)
        if applied.module and not sorted_call.bodies:  # its path is all that tells what it does
            sorted_call.details["module"] = _LAYER_NUMBER.sub("", applied.module)
        type, details = expressions.annotated(annotation)
        self._names[name] = name
        self._describe(name, details)
        sorted_call.add_to(
            self._builder,
            self._catalog,
            [name],
            returns=annotation is not None or name not in self._unused,
            type=type,
            name=name,
            scope=applied.module.replace(".", "/") or None,
            source=self._sources[statement.lineno - 1],
        )

    def _describe(self, name: str, details: dict[str, Any]) -> None:
        if details:
            self._builder.describe_value(name, details=details)

    @cached_property
    def _unused(self) -> set[str]:
        """The variables that are freed in the line that sets them."""
        return {found[1] for line in self._forward.lines if (found := _FREED_AT_ONCE.match(line))}

    def _add_outputs(self, returned: ast.expr | None) -> None:
        match returned:
            case ast.Call(ast.Attribute(attr="tree_unflatten"), [flat, _]):
                returned = flat
        outputs = [expressions.argument(returned, self._use)] if returned else [None]
        self._builder.describe_graph(details=calls.add_outputs(self._builder, outputs))

    def _use(self, name: str) -> Any:
        if name in self._submodules:
            return self._body(self._submodules[name])
        return calls.Use(self._names.get(name, name))

    def _body(self, path: str) -> calls.Body:
        return self._bodies.of(path, self._forward.submodules[path])

    def _target(self, statement: ast.stmt) -> tuple[str, ast.expr | None]:
        match statement:
            case ast.Assign([ast.Name(name)]):
                return name, None
            case ast.AnnAssign(ast.Name(name), annotation):
                return name, annotation
        raise self._not_fx(statement)

    def _not_fx(self, statement: ast.stmt) -> OpscopeError:
        cause = "not a statement that FX prints; for a module's own source, use torch.export"
        return self._error(statement.lineno, statement.col_offset + 1, cause)

    def _error(self, line: int, column: int, cause: str) -> OpscopeError:
        forward = self._forward
        margin = forward.margins[min(line, len(forward.margins)) - 1]
        column += margin + (forward.indent if line == 1 else 0)
        return error_at(forward.first_line + line - 1, column, cause)


def _spell_out_surrogates(tree: ast.AST) -> None:
    """Escape lone surrogates, which Python's strings may hold but no file can."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = node.value.encode(errors="backslashreplace").decode()


def _sources(lines: list[str]) -> list[str]:
    """Return, for each line, the `file:line` of the last comment above it that gives one."""
    sources, current = [], ""
    for line in lines:
        if "#" in line and (comment := _SOURCE.match(line)):
            current = comment[1] or ""
        sources.append(current)
    return sources

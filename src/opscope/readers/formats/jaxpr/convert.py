"""Makes a model of a parsed jaxpr."""

import re
from collections.abc import Mapping
from functools import lru_cache

from opscope.ir import Attribute, Importer, Model, OpaqueType, TensorType, TokenType, Type
from opscope.ir.dtypes import full_dtype
from opscope.ir.kinds import Kind
from opscope.readers.common import printed
from opscope.readers.formats.jaxpr import meanings, ops, syntax
from opscope.readers.formats.jaxpr.syntax import Equation, Jaxpr
from opscope.readers.formats.xla import constants, finish
from opscope.readers.input.source import Source
from opscope.support.errors import warn
from opscope.support.scanner import split_list

_ARRAY = re.compile(r"(key<\w+>|\w+)(<\w+>)?\[([^\[\]]*)\](\{.*\})?")
_REF = re.compile(r"(\w*Ref(?:<[^<>]*>)?)\{(.*)\}")
_VARIABLE = re.compile(syntax.VARIABLE)
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:u?int|float)\d+\(([^()]*)\)")
_ADDRESS = re.compile(r" at 0x[0-9a-fX]+")
_DIMENSION_NUMBERS = re.compile(r"\w+DimensionNumbers\((\w+=.*)\)")
_ROLES = {"jaxpr": "body", "call_jaxpr": "body", "body_jaxpr": "body", "cond_jaxpr": "condition"}


def read(source: Source) -> Model:
    return parse(source.text())


def parse(text: str, metadata: Mapping[str, str] = {}) -> Model:
    main = _Converter(syntax.parse(text)).run()
    return finish.build(main, "jaxpr", metadata, ops.traits, has_relative_stacks=True)


class _Converter:
    def __init__(self, jaxpr: Jaxpr) -> None:
        settings = {}
        if call := _only_a_jit(jaxpr):  # JAX lowers that as the program itself
            jaxpr, settings = call.bodies["jaxpr"], dict(call.parameters)
        self._main = Importer(settings.pop("name", "main"))
        self._main.describe_graph(details=_attributes(tuple(settings.items())))
        self._builders = {jaxpr: self._main}
        self._pending = [jaxpr]

    def run(self) -> Importer:
        while self._pending:
            self._fill(self._pending.pop())
        return self._main

    def _fill(self, jaxpr: Jaxpr) -> None:
        builder = self._builders[jaxpr]
        names = _Names(builder)
        for name, type in jaxpr.constants:
            builder.weight(names.written(name), _type(type))
        for name, type in jaxpr.inputs:
            builder.input(names.written(name), _type(type))
        if builder is self._main:  # their letters shift with each `let`, and diffs go by names
            for stem, binders in ("const_", jaxpr.constants), ("%arg", jaxpr.inputs):
                for place, (name, _) in enumerate(binders):
                    builder.describe_value(f"%{name}", label=f"{stem}{place}", origin=name)
        for equation in jaxpr.equations:
            primitive, stack = equation.primitive, equation.stack
            builder.op(
                primitive,
                [names.read(atom) for atom in equation.operands],
                [names.written(name) for name, _ in equation.results],
                type=[_type(type) for _, type in equation.results],
                roles=ops.roles(primitive, len(equation.operands)),
                attributes=_attributes(tuple(equation.parameters.items())),
                source=equation.source,
                origin="" if stack is None else f"{stack}/{primitive}".removeprefix("/"),
                bodies=self._bodies(equation),
            )
        builder.output(*names.returned(jaxpr.outputs))

    def _bodies(self, equation: Equation) -> dict[str, Importer]:
        """Return an equation's graphs: a function if it is called or shared, and else a body."""
        bodies = {}
        for key, jaxpr in equation.bodies.items():
            role = _ROLES.get(key) or key.replace("branches", "branch").removesuffix("_jaxpr")
            if jaxpr not in self._builders:
                is_called = meanings.TABLE.kind("", equation.primitive) is Kind.CALL
                make = self._main.function if is_called or jaxpr.uses > 1 else self._main.body
                self._builders[jaxpr] = make(equation.parameters.get("name", role))
                self._pending.append(jaxpr)
            bodies[role] = self._builders[jaxpr]
        return bodies


def _only_a_jit(jaxpr: Jaxpr) -> Equation | None:
    """Return the one equation in the jaxpr of a jitted function."""
    match jaxpr.equations:
        case [Equation("jit" | "pjit") as call] if [*call.bodies] == ["jaxpr"]:
            taken, made = ([name for name, _ in it] for it in (jaxpr.inputs, call.results))
            is_whole = (taken, made) == (call.operands, jaxpr.outputs) and not jaxpr.constants
            return call if is_whole and call.bodies["jaxpr"].uses == 1 else None
    return None


class _Names:
    """The names of one graph's variables and literals. A % marks them as made up.

    A `_` may be used after all, as the results of a jit are printed with the names of its call's.
    """

    def __init__(self, builder: Importer) -> None:
        self._builder = builder
        self._literals: set[str] = set()
        self._dropped: list[str] = []

    def written(self, name: str) -> str:
        if name != "_":
            return f"%{name}"
        self._dropped.append(key := f"_{len(self._dropped)}")
        self._builder.describe_value(key, label="%_")
        return key

    def read(self, atom: str) -> str:
        if atom == "_" and self._dropped[1:]:
            warn(
                "several variables are printed as '_', and each use takes the latest; "
                "for exact names, use pretty_print(custom_pp_eqn_rules=False)"
            )
        if atom == "_":
            return self._dropped[-1] if self._dropped else atom
        if _VARIABLE.fullmatch(atom):
            return f"%{atom}"
        if atom not in self._literals:
            self._literals.add(atom)
            _add_literal(self._builder, atom)
        return atom

    def returned(self, atoms: list[str]) -> list[str]:
        """Return the outputs. The caller drops each `_`, so the last few may stand for those."""
        dropped = iter(self._dropped[-atoms.count("_") :])
        return [next(dropped, atom) if atom == "_" else self.read(atom) for atom in atoms]


def _add_literal(builder: Importer, atom: str) -> None:
    text, _, type_text = atom.partition(":")
    type = _type(type_text)
    data = None if text == "[...]" else constants.contents(text, type).data or (text,)
    builder.constant(atom, data, type or TensorType(None, ()))
    builder.describe_value(atom, label=f"%{text}")


@lru_cache(maxsize=4096)
def _attributes(parameters: tuple[tuple[str, str], ...]) -> dict[str, Attribute]:
    """Return the parameters that are set. Some versions of JAX print those that are None."""
    found: dict[str, Attribute] = {}
    for key, written in parameters:
        text = _ADDRESS.sub("", _NUMPY_SCALAR.sub(r"\1", written))
        if fields := _DIMENSION_NUMBERS.fullmatch(text):
            found |= printed.pairs(fields[1], "=")
            continue
        match key, printed.literal(text):
            case "dimension_numbers", (summed, ((), ())):
                found["contracting_dims"] = summed
            case "dimension_numbers", (summed, batch):
                found |= {"contracting_dims": summed, "batch_dims": batch}
            case "padding", tuple(pairs) if set(pairs) == {(0, 0)}:
                pass
            case _, value if value is not None:
                found[key] = value
    return found


@lru_cache(maxsize=1024)
def _type(text: str) -> Type | None:
    """Return the type for `f32[8@data,4]`, whose first axis is sharded, or for `Ref{f32[8]}`."""
    if text in ("", "Tok"):
        return TokenType() if text else None
    ref = _REF.fullmatch(text)
    if not (array := _ARRAY.fullmatch(ref[2] if ref else text)):
        return OpaqueType(text)
    dtype, memory, sizes, varying = array.groups("")
    axes = [size.partition("@") for size in split_list(sizes)]
    return TensorType(
        full_dtype(re.sub(r"^(f\d)_", r"\1", dtype)),  # JAX writes f8_e5m2
        printed.dims(",".join(size for size, _, _ in axes)),
        sharding=f"P({', '.join(it or 'None' for *_, it in axes)})" if "@" in sizes else None,
        details=" ".join(filter(None, (ref and ref[1], memory, varying))) or None,
    )

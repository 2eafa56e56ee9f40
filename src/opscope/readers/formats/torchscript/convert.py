"""A TorchScript graph as a model. Constants become attributes, and a module's tensors weights."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opscope.ir import Attribute, Model, OpaqueType, TensorType, Type
from opscope.ir.importer import Importer
from opscope.ir.model import BUFFER, CONTENTS_OF
from opscope.ir.nesting import Walk, run_nested
from opscope.readers.common.tensors import is_weight
from opscope.readers.formats.torch.calls import placement
from opscope.readers.formats.torch.ops import Catalog, is_buffer
from opscope.readers.formats.torch.scopes import module_scope
from opscope.readers.formats.torchscript import ops, syntax
from opscope.readers.formats.torchscript.stored import Stored, Values
from opscope.readers.formats.torchscript.syntax import Block, Statement
from opscope.readers.input.source import Code, Source

_MODULE = "__torch__."
_BLOCKS = {"prim::If": ("then", "else"), "prim::Loop": ("body",)}
_NUMBERED = re.compile(r"_\d+$")
_GET, _SET = "prim::GetAttr", "prim::SetAttr"
_CALLS_OUT = ("^", "prim::CallFunction", "prim::CallMethod", "prim::PythonOp")
_GIVES_ITEMS_BACK = ("aten::__getitem__", "aten::meshgrid", "aten::broadcast_tensors")
_PACKED = re.compile(r"(Packed|Cell)ParamsBase$|OpContext$")


def read(source: Source) -> Model:
    values = Values()
    model = Converter(source.text(), "graph", values).run()
    for gap in values.gaps:
        source.note_unread(gap)
    return model


class _Constant(NamedTuple):
    value: Attribute
    type: Type
    details: Mapping[str, str] = {}
    """What the value leaves out, by the first words of each detail's name."""


class Converter:
    def __init__(self, text: str, name: str, values: Values) -> None:
        self._root, self._subgraphs = syntax.parse(text)
        self._main, self._catalog = Importer(name, names="mutable"), Catalog()
        self._values = values
        self._assigned = _assigned([self._root, *self._subgraphs.values()])
        self._types: dict[str, str] = {}
        self._modules: dict[str, str] = {}
        """The path of the module that each such value is."""
        self._classes: dict[str, str] = {}
        self._constants: dict[str, _Constant] = {}
        self._aliases: dict[str, str] = {}
        self._tuples: dict[str, list[str]] = {}
        self._lists: dict[str, list[str]] = {}
        """The roles of the items of each list."""
        self._members: dict[str, str] = {}
        self._by_memory: dict[object, str] = {}
        self._labels: dict[str, str] = {}

    def run(self) -> Model:
        inputs = self._root.inputs
        if (first := next(iter(inputs), "")) and inputs[first].startswith(_MODULE):
            self._modules[first] = ""
            del inputs[first]
        run_nested(self._add_block(self._root, self._main))
        return self._main.finish(
            format="torchscript", traits=ops.lookup(self._catalog), labels=self._labels
        )

    def _add_block(self, block: Block, graph: Importer) -> Walk:
        for name, type in block.inputs.items():
            self._forget(graph.input(name, syntax.type_of(type)))
        self._describe(block.inputs, graph)
        for statement in block.statements:
            for name in statement.results:
                self._forget(name)
            if self._takes_no_op(statement):
                continue
            bodies, roles = {}, _BLOCKS.get(statement.op, ())
            inner = [*statement.blocks, *filter(None, [self._subgraphs.pop(statement.op, None)])]
            for index, own in enumerate(inner):
                role = roles[index] if index < len(roles) else f"block {index}"
                bodies[role] = graph.body(role)
                known = self._constants, self._aliases, self._modules
                if index == len(statement.blocks):  # a subgraph has names of its own
                    self._constants, self._aliases, self._modules = {}, {}, {}
                yield self._add_block(own, bodies[role])
                self._constants, self._aliases, self._modules = known
            self._add_op(statement, graph, bodies)
            self._see_through_tuples(statement)
        graph.output(*(self._value(name, graph) for name in block.outputs))

    def _see_through_tuples(self, statement: Statement) -> None:
        """Let users take what a tuple was made of, as inlining leaves one for each module."""
        if statement.op == "prim::TupleConstruct" and self._constants.keys().isdisjoint(
            statement.operands
        ):
            items = [self._aliases.get(name, name) for name in statement.operands]
            self._tuples |= dict.fromkeys(statement.results, items)
        elif statement.op == "prim::TupleUnpack" and statement.operands:
            items = self._tuples.get(statement.operands[0], [])
            self._aliases |= zip(statement.results, items, strict=False)

    def _forget(self, name: str) -> None:
        for table in (self._constants, self._aliases, self._modules, self._tuples):
            table.pop(name, None)

    def _describe(self, values: dict[str, str], graph: Importer) -> None:
        self._types |= values
        for name, printed in values.items():
            if details := placement(syntax.device_of(printed)):
                graph.describe_value(name, details=details)

    def _takes_no_op(self, statement: Statement) -> bool:
        """Note a constant, a submodule or a weight, and return whether the statement was one."""
        if len(statement.results) != 1 or statement.blocks:
            return False
        ((name, printed),) = statement.results.items()
        self._types[name] = printed
        if statement.op == "prim::Constant" and statement.attributes.keys() <= {"value"}:
            self._note_constant(name, printed, statement.attributes.get("value"))
            return True
        path = self._path(statement)
        if statement.op != _GET or path is None or statement.attributes["name"] in self._assigned:
            return False
        if printed.startswith(_MODULE):
            self._modules[name], self._classes[path] = path, printed.rpartition(".")[2]
        else:
            self._aliases[name] = self._member(path, syntax.type_of(printed))
        return True

    def _note_constant(self, name: str, printed: str, stated: str | None) -> None:
        type = syntax.type_of(printed)
        if stated is None:
            self._constants[name] = _Constant(None, type)
        elif stated == "<Tensor>" or stated.startswith("object("):
            stored = self._values.constant(name, type)
            stored = stored._replace(details=placement(syntax.device_of(printed)))
            label = f"%{name}" if name.isdigit() else name
            is_learned = isinstance(stored.type, TensorType) and is_weight(stored.type)
            self._aliases[name] = self._add_stored(label, stored, is_learned)
        else:
            details = {}
            if isinstance(type, TensorType):
                details["type of"] = syntax.without_requires_grad(printed)
            if not syntax.is_exact(stated, printed) and (digest := self._values.digest(name)):
                details[CONTENTS_OF] = digest
            self._constants[name] = _Constant(syntax.constant(stated, printed), type, details)

    def _path(self, statement: Statement) -> str | None:
        """Return the path of the attribute of a module that the statement reads or sets."""
        owner = self._modules.get(next(iter(statement.operands), ""))
        if statement.op not in (_GET, _SET) or owner is None or "name" not in statement.attributes:
            return None
        return f"{owner}.{syntax.literal(statement.attributes['name'])}".removeprefix(".")

    def _member(self, path: str, type: Type) -> str:
        """Return the value of a module's attribute, which a tied weight shares with another."""
        if path not in self._members:
            stored = self._values.attribute(path, type)
            if is_buffer(path):
                stored = stored._replace(details={**stored.details, **dict([BUFFER])})
            key = self._by_memory.get(stored.memory) if stored.memory else None
            key = key or self._add_stored(path, stored, isinstance(stored.type, TensorType))
            self._members[path] = self._by_memory[stored.memory] = key
        return self._members[path]

    def _add_stored(self, label: str, stored: Stored, is_learned: bool) -> str:
        key, (data, digest) = f"stored {len(self._labels)}", stored.contents
        self._labels[key] = label or "self"
        if is_learned or _PACKED.search(str(stored.type)):
            self._main.weight(key, stored.type)
        else:
            self._main.constant(key, data, stored.type)
        self._main.describe_value(key, digest=digest, origin=stored.origin, details=stored.details)
        return key

    def _value(self, name: str, graph: Importer) -> str:
        """Return the value for a name, and make one for a constant or a module that needs it."""
        if name in self._constants:
            value, type, details = self._constants[name]
            graph.describe_value(name, details={f"{key} value": it for key, it in details.items()})
            return graph.constant(name, "None" if value is None else value, type)
        if name in self._modules:
            path = self._modules[name]
            return self._member(path, OpaqueType(self._classes.get(path, "module")))
        return self._aliases.get(name, name)

    def _sorted_out(
        self, op: str, statement: Statement, graph: Importer, keeps_constants: bool
    ) -> tuple[dict[str, str | None], dict[str, Attribute], dict[str, Attribute]]:
        """Return an op's operands by role, its attributes and its details."""
        operands: dict[str, str | None] = {}
        attributes = {name: syntax.literal(text) for name, text in statement.attributes.items()}
        details: dict[str, Attribute] = {}
        last = self._types.get(statement.operands[-1], "") if statement.operands else ""
        roles = ops.roles(op, len(statement.operands), isinstance(syntax.type_of(last), TensorType))
        for role, name in zip(roles, statement.operands, strict=True):
            if not operands and (path := self._path(statement)) is not None:
                held = next(iter(statement.results.values()), last)
                operands[role] = self._member(path, syntax.type_of(held))
            elif name not in self._constants or keeps_constants:
                operands[role] = self._value(name, graph)
            elif (constant := self._constants[name]).value is None and not role.startswith("#"):
                operands[role] = None  # which keeps `bias` from taking the place of `weight`
            else:
                value = constant.value
                attributes[role] = syntax.dtype_name(value) if role == "dtype" else value
                details |= {f"{key} {role}": it for key, it in constant.details.items()}
        while operands and operands[next(reversed(operands))] is None:
            operands.popitem()
        return operands, attributes, details

    def _add_op(self, statement: Statement, graph: Importer, bodies: dict[str, Importer]) -> None:
        op = _NUMBERED.sub("", statement.op) if bodies and not statement.blocks else statement.op
        operands, attributes, details = self._sorted_out(op, statement, graph, bool(bodies))
        if op.startswith(_CALLS_OUT):
            self._values.gaps.append(Code(op))
        items = list(attributes.values())
        is_a_list = op == "prim::ListConstruct" and not operands
        is_flat = all(isinstance(item, int | float) for item in items)
        types = [syntax.type_of(type) for type in statement.results.values()]
        if is_a_list and is_flat:
            types[:1] = [TensorType(None, (len(items),))]
        paths = [level.removeprefix("__module.") for level in statement.scope.split("/") if level]
        given = [role for role, name in operands.items() if name]
        self._catalog.note(op.replace("::", "."), given, attributes, returns=True)
        if op == "prim::ListConstruct":
            self._lists |= dict.fromkeys(statement.results, given)
        elif (
            op in _GIVES_ITEMS_BACK and statement.operands
        ):  # other lists, such as a concat's, would only add links
            for role in self._lists.get(statement.operands[0], ()):
                self._catalog.note_alias("prim.ListConstruct", role)
        graph.op(
            op,
            list(operands.values()),
            list(statement.results),
            type=types,
            roles=list(operands),
            attributes=attributes,
            scope=module_scope((path, self._classes.get(path, "")) for path in paths),
            source=statement.source.rpartition(":")[0],
            bodies=bodies,
            value=tuple(items) if is_a_list and is_flat else None,
        )
        graph.describe_op(details=details)
        self._describe(statement.results, graph)


def _assigned(blocks: Iterable[Block]) -> set[str]:
    """Return the names of the attributes that are set. Each read of one stays an op."""
    pending, names = list(blocks), set()
    for block in pending:
        for statement in block.statements:
            pending += statement.blocks
            if statement.op == _SET:
                names.add(statement.attributes.get("name", ""))
    return names

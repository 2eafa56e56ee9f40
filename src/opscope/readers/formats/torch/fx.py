"""A live `torch.fx.Graph` as a model."""

import operator
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
from torch import fx

from opscope.ir import Dim, Importer, Model, ScalarType, TensorType, TupleType, Type
from opscope.ir.scopes import ScopePath
from opscope.readers.common.tracebacks import source_line
from opscope.readers.formats.torch import calls, contents, dtensors, groups, internals, ops
from opscope.readers.formats.torch.programs import Program
from opscope.readers.formats.torch.scopes import module_scope
from opscope.readers.input.source import Hashing

PRODUCER = f"pytorch {torch.__version__}"

_SCALARS = (
    ("bool", (bool, torch.SymBool)),
    ("int", (int, torch.SymInt)),
    ("float", (float, torch.SymFloat)),
)
_ENUMS = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)
_SETTINGS = (bool, int, float, str, tuple)


def convert(graph: fx.Graph, name: str, hashing: Hashing, program: Program | None = None) -> Model:
    """Return the model of a graph. In a `program`, ops list their results as in a `.pt2` file."""
    builder, catalog = Importer(name), ops.Catalog()
    pending = _GraphReader(graph, builder, catalog, hashing, program is not None).run(program)
    while pending:
        pending += _GraphReader(*pending.pop(), catalog, hashing, program is not None).run(None)
    metadata = {"producer": PRODUCER} | groups.metadata()
    labels = program.labels if program else None
    return builder.finish(format="fx", metadata=metadata, traits=catalog.traits, labels=labels)


class _GraphReader:
    def __init__(
        self,
        graph: fx.Graph,
        builder: Importer,
        catalog: ops.Catalog,
        hashing: Hashing,
        is_exported: bool,
    ) -> None:
        self._graph, self._builder, self._catalog = graph, builder, catalog
        self._hashing, self._is_exported = hashing, is_exported
        fetched = (node for node in graph.nodes if node.op == "get_attr")
        uses = (
            str(node.target)
            for node in fetched
            if isinstance(self._target(node), fx.GraphModule)
            for user in node.users
            for given in _inputs(user)
            if given is node
        )
        self._bodies: calls.Bodies[fx.Graph] = calls.Bodies(builder, Counter(uses))
        self._names: dict[fx.Node, str] = {}
        self._weights: dict[object, str] = {}

    def run(self, program: Program | None) -> list[tuple[fx.Graph, Importer]]:
        """Add the graph's nodes, and return the bodies that are still to be read."""
        details = {}
        if program:
            used = {node.name for node in self._graph.nodes if node.users}
            details = program.add_inputs(self._builder, used)
        for node in self._graph.nodes:
            if node.op == "placeholder":
                if not program:
                    self._add_placeholder(node)
            elif node.op == "get_attr":
                self._add_attribute(node)
            elif node.op == "output":
                details |= calls.add_outputs(self._builder, self._argument(node.args))
            elif node not in self._names:
                self._add_call(node)
        self._builder.describe_graph(details=details)
        return self._bodies.pending

    def _add_placeholder(self, node: fx.Node) -> None:
        example = example_of(node)
        add = (
            self._builder.weight if isinstance(example, torch.nn.Parameter) else self._builder.input
        )
        add(node.name, type_of(example))
        default = {"default": self._argument(node.args[0])} if node.args else {}
        self._builder.describe_value(node.name, details=placement_of(example) | default)

    def _add_attribute(self, node: fx.Node) -> None:
        target = self._target(node)
        if target is None:
            self._names[node] = self._weight(str(node.target), example_of(node), is_own=False)
        elif not isinstance(target, fx.GraphModule):
            self._names[node] = self._weight(str(node.target), target)

    def _weight(self, name: str, tensor: object, *, is_own: bool = True) -> str:
        """Return a weight's name, adding it once. It `is_own` if it is no mere example of one."""
        is_tensor = is_own and isinstance(tensor, torch.Tensor)
        key = id(tensor) if is_tensor else name
        if key not in self._weights:
            value = tensor if isinstance(tensor, int | float | str) else None
            self._weights[key] = self._builder.weight(name, type_of(tensor), value=value)
            is_buffer = is_tensor and not isinstance(tensor, torch.nn.Parameter)
            details = placement_of(tensor) | (calls.BUFFER if is_buffer else {})
            is_hashed = is_own and value is None and self._hashing == "everything"
            digest = contents.digest(tensor) if is_hashed else ""
            self._builder.describe_value(name, digest=digest, details=details)
        return self._weights[key]

    def _add_call(self, node: fx.Node) -> None:
        op, scope, details = _op_name(node), scope_of(node), _origin_of_target(node)
        given = [*(("", value) for value in node.args), *node.kwargs.items()]
        if node.op == "call_module" and (module := self._target(node)) is not None:
            op, scope = type(module).__name__, scope or str(node.target).replace(".", "/")
            constants = getattr(module, "__constants__", ())
            given += [(name, getattr(module, name)) for name in constants]
            for role, tensor in _weights_of(module):
                given.append((role, calls.Use(self._weight(f"{node.target}.{role}", tensor))))
            details = {k: v for k, v in _settings(module).items() if k not in constants}
        elif internals.is_overload(node.target):
            self._catalog.learn(node.target)
        arguments = [(name, self._argument(value)) for name, value in given]
        call = calls.sort_arguments(op, arguments, self._catalog.schema(op))
        call.details |= details | groups.details_of_group(call.attributes)
        results, examples = self._results(node)
        call.add_to(
            self._builder,
            self._catalog,
            results,
            returns=bool(node.users) or example_of(node) is not None,
            type=list(map(type_of, examples)),
            name=node.name,
            scope=scope,
            source=source_line(node.meta.get("stack_trace") or ""),
        )
        for name, example in zip(results, examples, strict=True):
            if placement := placement_of(example):
                self._builder.describe_value(name, details=placement)

    def _results(self, node: fx.Node) -> tuple[list[str], list[Any]]:
        """Return the name and an example of each result."""
        example = example_of(node)
        picks = [user for user in node.users if user.target is operator.getitem]
        if not (self._is_exported and isinstance(example, list | tuple)) or len(picks) < len(
            node.users
        ):
            unused = example is None and not node.users and "val" in node.meta
            return ([], []) if unused else ([node.name], [example])
        results = [f"{node.name}_unused_{index}" for index in range(len(example))]
        by_index = {pick.args[1]: pick.name for pick in reversed(picks)}
        for pick in picks:
            index = pick.args[1]
            assert isinstance(index, int)
            results[index] = self._names[pick] = by_index[index]
        return results, list(example)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, fx.Node):
            if value.op == "get_attr" and isinstance(body := self._target(value), fx.GraphModule):
                return self._bodies.of(str(value.target), body.graph)
            return calls.Use(self._names.get(value, value.name))
        if isinstance(value, slice):
            return calls.Items("slice", map(self._argument, (value.start, value.stop, value.step)))
        if isinstance(value, dict):
            return calls.Items("dict", (self._argument(list(item)) for item in value.items()))
        if isinstance(value, tuple):
            return calls.Items("tuple", map(self._argument, value))
        if isinstance(value, list):
            return [self._argument(item) for item in value]
        return plain(value)

    def _target(self, node: fx.Node) -> Any:
        found: Any = self._graph.owning_module
        for name in str(node.target).split("."):
            found = getattr(found, name, None)
        return found


def _inputs(node: fx.Node) -> list[fx.Node]:
    """Return the nodes among a node's arguments, with repeats."""
    found: list[fx.Node] = []
    fx.node.map_arg((node.args, node.kwargs), found.append)
    return found


def _op_name(node: fx.Node) -> str:
    target = node.target
    if internals.is_higher_order(target):
        return f"higher_order.{target.name()}"
    if isinstance(target, str) or internals.is_overload(target) or internals.is_overloaded(target):
        return str(target)
    return str(getattr(target, "__name__", type(target).__name__))


def _origin_of_target(node: fx.Node) -> dict[str, Any]:
    if node.op == "call_method":
        return ops.defined_in(ops.METHOD)
    is_op = internals.is_overload(node.target) or internals.is_higher_order(node.target)
    if node.op != "call_function" or is_op:
        return {}
    try:
        return ops.defined_in(internals.qualified_name(node.target).rpartition(".")[0])
    except (AttributeError, RuntimeError):  # a callable without a name or a module
        return {}


def _weights_of(module: torch.nn.Module) -> Iterator[tuple[str, Any]]:
    """Yield a module's parameters and buffers, and the packed weights of a quantized one."""
    yield from chain(module.named_parameters(), module.named_buffers())
    for path, inner in module.named_modules():
        for name, value in vars(inner).items():
            if internals.script_class(value):
                yield f"{path}.{name}".lstrip("."), value


def _settings(module: torch.nn.Module) -> dict[str, Any]:
    """Return the plain attributes of a module and of those in it, such as `training`."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, inner in module.named_modules()
        for name, value in vars(inner).items()
        if isinstance(value, _SETTINGS) and not name.startswith("_")
    }


def scope_of(node: fx.Node) -> ScopePath | None:
    """Return an op's scope. A backward op has its forward op's, under `backward`."""
    meta = node.meta
    stack = meta.get("fwd_nn_module_stack") or meta.get("nn_module_stack")
    backward = "fwd_nn_module_stack" in meta or meta.get("partitioner_tag") == "is_backward"
    if not stack:
        return None
    modules = ((path, getattr(kind, "__name__", str(kind))) for path, kind in stack.values())
    return (("backward",) if backward else ()) + module_scope(modules)


def example_of(node: fx.Node) -> Any:
    meta = node.meta
    return next((meta[k] for k in ("val", "example_value", "tensor_meta") if k in meta), None)


def type_of(example: Any) -> Type | None:
    if hasattr(example, "dtype") and hasattr(example, "shape"):  # a tensor, or ShapeProp's record
        strided = getattr(example, "layout", torch.strided) == torch.strided
        strides = example.stride() if callable(example.stride) and strided else example.stride
        return TensorType(
            _enum_name(example.dtype),
            tuple(map(_dim, example.shape)),
            strides=tuple(map(_dim, strides)) if strided else None,
            sharding=dtensors.placement(example) or None,
        )
    if isinstance(example, list | tuple):
        return TupleType(tuple(map(type_of, example)))
    return next((ScalarType(name) for name, types in _SCALARS if isinstance(example, types)), None)


def placement_of(example: Any) -> dict[str, Any]:
    if not isinstance(example, torch.Tensor):
        return {}
    return calls.placement(str(example.device), _enum_name(example.layout))


def plain(argument: Any) -> Any:
    """Return an argument that is no tensor as an attribute holds it."""
    return _enum_name(argument) if isinstance(argument, _ENUMS) else argument


def _enum_name(member: object) -> str:
    return str(member).removeprefix("torch.")


def _dim(size: Any) -> Dim:
    if type(size) is int:
        return size
    text = str(size)  # int() would add a guard to a symbolic size
    return int(text) if text.isdigit() else text

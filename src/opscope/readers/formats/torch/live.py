"""PyTorch's own objects."""

import copy
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import fx
from torch.export.graph_signature import ConstantArgument

from opscope.ir import Model, TensorType
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.torch import contents, exporting, groups, internals
from opscope.readers.formats.torch.eager import autograd, distributed, nests, owners, runs
from opscope.readers.formats.torch.eager.state import Undo
from opscope.readers.formats.torch.fx import convert, example_of, placement_of, type_of
from opscope.readers.formats.torch.programs import Placeholder, Program
from opscope.readers.input.live import tracing
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Hashing
from opscope.support.errors import OpscopeError, one_line


def from_program(program: Any, options: ReadOptions) -> Model:
    """Trace a module or a function: by export where that works, and else by running it once."""
    if not callable(program):
        return autograd.of_tensors(nests.tensors_in({"": program}))
    program = internals.uncompiled(program)
    is_module = isinstance(program, torch.nn.Module)
    name = type(program).__name__ if is_module else getattr(program, "__name__", "function")
    arguments = options.example_inputs(f"{name} is a {'module' if is_module else 'function'}")
    program = initialised(program, name, arguments)
    if options.trace == "export":
        if is_module and distributed.is_parallel(program, arguments):
            raise OpscopeError(
                f'torch.export would miss the collectives of {name}; drop trace="export"'
            )
        try:
            return _from_program(exporting.export(program, arguments), name, options.hashing)
        except Exception as error:
            cause, advice = one_line(error), exporting.advice_on(error)
            raise OpscopeError(
                f"torch.export could not trace {name} ({cause}); {advice}"
            ) from error
    if not options.must_run and (exported := _exported(program, arguments)):
        return _from_program(exported, name, options.hashing)
    with tracing(f"{name} does not run on these args", _advice_on_running(arguments)):
        run = runs.of_call(
            program, name, arguments, backward=options.backward, hashing=options.hashing
        )
    return run.model


def initialised(module: Any, name: str, arguments: nests.Arguments) -> Any:
    """Return a lazy module's copy after its first call, and any other program as it is."""
    is_module = isinstance(module, torch.nn.Module)
    tensors = chain(module.parameters(), module.buffers()) if is_module else ()
    if not any(map(torch.nn.parameter.is_lazy, tensors)):
        return module
    with tracing(f"{name} does not run on these args", "check them"), Undo():
        module, (args, kwargs) = copy.deepcopy((module, nests.told_apart(arguments)))
        module(*args, **kwargs)
    return module


def _exported(program: Any, arguments: nests.Arguments) -> Any:
    """Return None where export fails, would miss collectives, or may lose a function's weights."""
    is_module = isinstance(program, torch.nn.Module)
    if is_module and distributed.is_parallel(program, arguments):
        return None
    if not is_module and (
        groups.is_running() or owners.modules_among(owners.variables_of(program))
    ):
        return None
    try:
        exported = exporting.export(program, arguments, whole=True)
    except Exception:  # the run will say so if the fault is the program's
        return None
    return exported if is_module or not (exported and exported.constants) else None


def _advice_on_running(arguments: nests.Arguments) -> str:
    if any(tensor.is_meta for _, tensor in nests.tensors_in({"": arguments})):
        return "code that reads a tensor's values needs real tensors, not meta ones"
    return "check them"


def from_exported(program: torch.export.ExportedProgram, options: ReadOptions) -> Model:
    if options.must_run:
        return from_program(program.module(), options)
    return _from_program(program, "main", options.hashing)


def _from_program(exported: torch.export.ExportedProgram, name: str, hashing: Hashing) -> Model:
    signature, structures = exported.graph_signature, {}
    nodes = exported.graph.find_nodes(op="placeholder")
    stored = exported.state_dict | exported.constants
    with suppress(NotImplementedError):  # for a container that has no name to be saved under
        treespec_dumps = internals.pytree().treespec_dumps
        structures["input structure"] = treespec_dumps(exported.call_spec.in_spec)
        structures["output structure"] = treespec_dumps(exported.call_spec.out_spec)
    program = Program(
        [
            _placeholder(node, spec, stored.get(spec.target), hashing)
            for node, spec in zip(nodes, signature.input_specs, strict=True)
        ],
        [(spec.kind.name.lower(), spec.target or "") for spec in signature.output_specs],
        {
            str(size): (_bound(bounds.lower), _bound(bounds.upper))
            for size, bounds in exported.range_constraints.items()
        },
        structures,
    )
    return convert(exported.graph, name, hashing, program)


def _placeholder(node: fx.Node, spec: Any, stored: Any, hashing: Hashing) -> Placeholder:
    kind = spec.kind.name.lower().replace("constant_tensor", "tensor_constant")
    example = example_of(node)
    one = Placeholder(
        node.name, kind, type_of(example), spec.target or "", details=placement_of(example)
    )
    if isinstance(spec.arg, ConstantArgument):
        one.details["value"] = spec.arg.value
    elif stored is not None:
        one.tensor = id(stored)
        if kind == "tensor_constant" and isinstance(one.type, TensorType):
            one.contents = contents.contents_of(stored, one.type)
        elif hashing == "everything":
            one.contents = Contents(digest=contents.digest(getattr(stored, "real_obj", stored)))
    return one


def _bound(number: Any) -> int | None:
    return int(number) if getattr(number, "is_Integer", False) else None


def from_graph_module(module: fx.GraphModule, options: ReadOptions) -> Model:
    """Return a module's graph. Example arguments give shapes to one that has none."""
    if options.must_run:
        return from_program(module, options)
    name = type(module).__name__
    if options.args is not None:
        from torch.fx.passes.fake_tensor_prop import FakeTensorProp

        module = fx.GraphModule(module, copy.deepcopy(module.graph))  # shares the weights
        args, _ = options.example_inputs(name)
        with tracing(f"{name} does not run on these args", "fix or drop them"):
            FakeTensorProp(module, internals.new_fake_mode()).propagate(*args)
    return convert(module.graph, name, options.hashing)


def from_graph(graph: fx.Graph, options: ReadOptions) -> Model:
    return convert(graph, "graph", options.hashing)

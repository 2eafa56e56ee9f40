"""The object graph of version 2, from which `tf.saved_model.load` rebuilds Python's objects.

It says which attribute calls which function, and on which variables. Objects go by their paths,
such as `encoder/kernel`, as they do in a checkpoint.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from opscope.ir.model import ENTRY_POINT
from opscope.readers.common.protobuf import by_key, text, texts
from opscope.readers.common.unread import opaque
from opscope.readers.formats.tensorflow import messages
from opscope.readers.formats.tensorflow.context import MAIN, Context
from opscope.readers.formats.tensorflow.ports import Port
from opscope.readers.input.source import Source

_LONGEST_PATH = 1000

MADE_FROM_A_SET = ("_all_variables", "_misc_assets")
"""Lists that only keep objects alive. Keras's `export` writes them in an order of chance."""


def describe(meta: Any, source: Source, context: Context) -> set[str] | None:
    """Tell the context of the objects. Return the paths of those that functions capture."""
    objects = meta.object_graph_def.nodes
    if not objects:
        return None
    functions = by_key(meta.object_graph_def.concrete_functions)
    paths = _paths(objects)
    traces = (name for id, path in paths.items() for _, name in _functions_of(objects[id], path))
    bound = [id for name in traces if name in functions for id in functions[name].bound_inputs]
    nameless = dict.fromkeys(id for id in bound if id not in paths and 0 <= id < len(objects))
    paths |= {id: f"#{number}" for number, id in enumerate(nameless)}
    captures = {
        name: [paths.get(id, "") for id in function.bound_inputs]
        for name, function in functions.items()
    }
    described = set()
    for id, path in paths.items():
        if objects[id].HasField("constant"):
            context.describe_node(text(objects[id].constant.operation), f"object {path}")
        for entry_point, name in _functions_of(objects[id], path):
            if name in functions and name not in described:
                described.add(name)
                details = {ENTRY_POINT: entry_point, "captures": captures[name]}
                context.describe_graph(name, details | _structures(functions[name], path, source))
    compared = {path: objects[id] for id, path in paths.items()}
    facts = [(path, _facts(meta, compared[path], paths, source)) for path in sorted(compared)]
    context.describe_graph(MAIN, {"objects": opaque(facts)})
    return {path for own in captures.values() for path in own}


def _paths(objects: Sequence[Any]) -> dict[int, str]:
    """Return the shortest path of each object. Some, only functions know."""
    paths, pending = {0: ""}, [0]
    for id in pending:
        for child in objects[id].children:
            if child.local_name in MADE_FROM_A_SET:
                continue
            if child.node_id not in paths and 0 <= child.node_id < len(objects):
                name = text(child.local_name).replace(".", "..").replace("/", ".S")
                path = f"{paths[id]}/{name}" if id else name
                paths[child.node_id] = path if len(path) < _LONGEST_PATH else opaque(path)
                pending.append(child.node_id)
    for id in pending:
        for slot in objects[id].slot_variables:
            if 0 <= slot.slot_variable_node_id < len(objects):
                variable = paths.get(slot.original_variable_node_id)
                path = f"{variable}/.OPTIMIZER_SLOT/{paths[id]}/{text(slot.slot_name)}"
                paths.setdefault(slot.slot_variable_node_id, path)
    return paths


def _functions_of(object: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yield a name for each trace of an object that is a function, and its name in the library."""
    for number, name in enumerate(texts(object.function.concrete_functions)):
        yield f"{path}, trace {number}", name
    if object.HasField("bare_concrete_function"):
        yield path, text(object.bare_concrete_function.concrete_function_name)


def _structures(function: Any, path: str, source: Source) -> dict[str, str]:
    """Return how a function's arguments and results nest, unless a SignatureDef says so."""
    if path.startswith("signatures/") or "_default_save_signature" in path:
        return {}
    return {
        "structure of the arguments": messages.digest(
            function.canonicalized_input_signature, source
        ),
        "structure of the results": messages.digest(function.output_signature, source),
    }


def _facts(meta: Any, object: Any, paths: dict[int, str], source: Source) -> list[object]:
    """Return what an object says of itself, without the names that each run makes up anew."""
    assets, index = meta.asset_file_def, object.asset.asset_file_def_index
    is_an_asset = object.HasField("asset") and 0 <= index < len(assets)
    keywords = texts(object.bare_concrete_function.argument_keywords)
    return [
        sorted((text(child.local_name), paths.get(child.node_id, "")) for child in object.children),
        sorted(
            (text(child.local_name), paths.get(child.node_id, "")) for child in object.dependencies
        ),
        (object.user_object.identifier, object.registered_name, object.registered_saver),
        object.serialized_user_proto.value,
        (object.variable.dtype, messages.shape_of(object.variable.shape)),
        (object.HasField("variable"), object.HasField("resource"), object.resource.device),
        (
            len(object.function.concrete_functions),
            messages.digest(object.function.function_spec, source),
        ),
        (object.bare_concrete_function.allowed_positional_arguments, _ranks(keywords)),
        is_an_asset and Port.of(text(assets[index].tensor_info.name)).node,
    ]


def _ranks(names: list[str]) -> list[int]:
    return sorted(range(len(names)), key=names.__getitem__)

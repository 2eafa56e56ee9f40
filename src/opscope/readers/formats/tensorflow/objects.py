"""The object graph of version 2, from which `tf.saved_model.load` rebuilds Python's objects.

It says which attribute calls which function, and on which variables. Objects go by their paths,
such as `encoder/kernel`, as they do in a checkpoint.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from opscope.ir.model import ENTRY_POINT
from opscope.readers.common.protobuf import by_key, text, texts
from opscope.readers.common.unread import opaque
from opscope.readers.formats.tensorflow import messages
from opscope.readers.formats.tensorflow.context import MAIN, Context
from opscope.readers.input.source import Source

_LONGEST_PATH = 1000
_TRACE = re.compile(r"(^|/)trace_\d+$")
_OF_KERAS = "_default_save_signature"  # its results have the names of layers

MADE_FROM_A_SET = ("_all_variables", "_misc_assets")
"""Lists that only keep objects alive. Keras's `export` writes them in an order of chance."""


def describe(meta: Any, source: Source, context: Context) -> set[str] | None:
    """Tell the context of the objects. Return the paths of those that functions capture."""
    objects, assets = meta.object_graph_def.nodes, meta.asset_file_def
    if not objects:
        return None
    functions = by_key(meta.object_graph_def.concrete_functions)
    paths, places = _paths(objects, functions), context.places_of_keys()
    digest = partial(messages.digest, source=source, aliases=places)
    captures = {
        name: [paths.get(id, "") for id in function.bound_inputs]
        for name, function in functions.items()
    }
    firsts: dict[str, str] = {}
    callees: list[tuple[str, str]] = []  # several objects may call one function
    for id, path in paths.items():
        one = objects[id]
        if one.HasField("constant"):
            context.describe_node(text(one.constant.operation), f"object {path}")
        if one.HasField("asset") and 0 <= (at := one.asset.asset_file_def_index) < len(assets):
            context.describe_node(text(assets[at].tensor_info.name), f"object {path}")
        for entry_point, name in _functions_of(one, path):
            if function := functions.pop(name, None):
                details = {ENTRY_POINT: entry_point, "captures": captures[name]}
                if _OF_KERAS not in path:
                    details["arguments"] = digest(function.canonicalized_input_signature)
                    details["results"] = digest(function.output_signature)
                context.describe_graph(name, details)
                firsts[name] = entry_point
            callees.append((entry_point, firsts.get(name, "")))
    facts = [
        (path, _facts(objects[id], paths), _calling(objects[id], path, places, digest))
        for id, path in sorted(paths.items(), key=lambda item: item[1])
    ]
    context.describe_graph(MAIN, {"objects": opaque((facts, sorted(callees)))})
    return {path for own in captures.values() for path in own}


def _paths(objects: Sequence[Any], functions: Mapping[str, Any]) -> dict[int, str]:
    """Return each object's shortest path. One without gets a number, in the order of its use."""
    paths: dict[int, str] = {}
    in_sets: list[int] = []

    def add(start: int, path: str) -> None:
        """Name an object, and all below it that have no name yet."""
        pending = [(start, path)]
        for id, path in pending:
            if id in paths or not 0 <= id < len(objects):
                continue
            paths[id] = path if len(path) < _LONGEST_PATH else opaque(path)
            for name, child in _children(objects[id]):
                if id or name not in MADE_FROM_A_SET:
                    pending.append((child, f"{paths[id]}/{name}" if id else name))
                elif 0 <= child < len(objects):
                    in_sets.extend(item.node_id for item in objects[child].children)

    add(0, "")
    for id, optimizer in list(paths.items()):
        for slot in objects[id].slot_variables:
            variable = paths.get(slot.original_variable_node_id)
            path = f"{variable}/.OPTIMIZER_SLOT/{optimizer}/{text(slot.slot_name)}"
            add(slot.slot_variable_node_id, path)
    traces = [name for id, path in paths.items() for _, name in _functions_of(objects[id], path)]
    bound = [id for name in traces if name in functions for id in functions[name].bound_inputs]
    nameless = dict.fromkeys(id for id in (*bound, *in_sets) if id not in paths)
    for number, id in enumerate(nameless):
        add(id, f"#{number}")
    return paths


def _functions_of(one: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yield a name for each trace of an object that is a function, and its name in the library."""
    for number, name in enumerate(texts(one.function.concrete_functions)):
        yield f"{path}, trace {number}", name
    if one.HasField("bare_concrete_function"):
        yield path, text(one.bare_concrete_function.concrete_function_name)


def _children(one: Any) -> Iterator[tuple[str, int]]:
    """Yield the name and the id of each object that belongs to this one."""
    for child in one.children:
        yield text(child.local_name).replace(".", "..").replace("/", ".S"), child.node_id
    for name, saveable in by_key(one.saveable_objects).items():
        yield f".save {name}", saveable.save_function
        yield f".restore {name}", saveable.restore_function


def _facts(one: Any, paths: Mapping[int, str]) -> list[Any]:
    """Return what an object says of itself, without the names that each run makes up anew."""
    variable = one.variable
    return [
        sorted((name, paths.get(id, "")) for name, id in _children(one)),
        sorted((text(it.local_name), paths.get(it.node_id, "")) for it in one.dependencies),
        [field.name for field, _ in one.ListFields()],
        (one.user_object.identifier, one.registered_name, one.registered_saver),
        (one.serialized_user_proto.value, one.resource.device),
        (variable.dtype, messages.shape_of(variable.shape), variable.trainable, variable.device),
        (variable.synchronization, variable.aggregation),
    ]


def _calling(
    one: Any, path: str, places: Mapping[str, str], digest: Callable[[Any], str]
) -> list[Any]:
    """Return how Python calls an object that is a function. Nobody calls a `trace_0` by name."""
    traced, bare = one.function, one.bare_concrete_function
    if one.HasField("function"):
        return [len(traced.concrete_functions), digest(traced.function_spec)]
    if not one.HasField("bare_concrete_function") or _TRACE.search(path):
        return []
    keywords = [places.get(name, name) for name in texts(bare.argument_keywords)]
    return [bare.allowed_positional_arguments, keywords, digest(bare.function_spec)]

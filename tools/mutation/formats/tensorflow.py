"""TensorFlow's GraphDefs, meta graphs and SavedModels, with their checkpoints and assets."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError, Message

from opscope import OpscopeError
from opscope.readers.common.schemas import declare
from opscope.readers.formats.tensorflow import definitions, messages, sstable
from tools.mutation import mutators, protobuf
from tools.mutation.mutators import Mutation, Mutator
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/tensorflow"
_ENTRY = "1 dtype:int32 2 shape:bytes 3 shard:int32 4 offset:int64 5 size:int64 7 slices:bytes*"
_HEADER = "1 shards:int32 2 endianness:int32"

_IN_A_GRAPH = {
    "names": r"""(?x) \.node(_def)?\[\w*\]\.name\ was | \.dim\.name | \.control_output
        | control_ret\[.*\]\.key | \[(shared_name|debug_name|frame_name|_user_specified_name)\]""",
    "versions": r"\.versions\b",
    "colocation, and where a constant is defined": r"attr\[_class\]|\[Const\]\.device",
    "notes of the tracer": r"""(?x) \[(_has_manual_control_dependencies | _construction_context
        | _acd_function_control_output | _gradient_op_type)\]""",
    "types that are stated twice": r"""(?x) \[_(in|out)put_shapes\] | \.experimental_type
        | \[Const\]\.attr\[dtype\] | \.handle_data | output_arg\.type | input_arg\.type\ was\ 20
        | \.arg_attr\[\d*\](\.key|(\.value)?\ dropped) | \[Placeholder\]\.attr\[shape\]\ dropped""",
    "spelled-out defaults": r"""(?x) as\ it\ was$ | \]\.attr\[\w+\]\ at\ its\ default
        | \.(shape|list|tensor_shape)\ dropped\ and\ empty
        | _val\ was\ \[([^,]+)(,\ \2)+\],\ now\ \[\2(,\ \2)*\] | stripped_default_attrs
        | \[dilations\]\.value\.list\.i\ was\ \[1(,\ 1)+\],\ now\ \[(1(,\ 1)*)?\]
        | _(val|content)\ was\ zeros | \.size\ was\ -1,\ now\ -2""",
    "an effect that an output waits for anyway": r"\.control_ret\[.*\] dropped",
}
_IN_A_META_GRAPH = _IN_A_GRAPH | {
    "versions": r"\.versions?\b|_version was",
    "declarations of TensorFlow's own ops": r"\.stripped_op_list|meta: \.meta_info_def dropped",
    "names": _IN_A_GRAPH["names"] + r"| tensor_spec_value\.name | \.variable\.name",
    "a signature's types": r"signature_def.*\.value\.(dtype|tensor_shape)",
    "how checkpoints are written": r"""(?x) saver_def\.(max_to_keep|sharded|keep_\w+|version)
        | \[Const\].*string_val\ was\ \[b.\\n""",
    "checksums, and the names in a checkpoint": r"that changes no tensor",
    "collections for training": r"collection_def\[(trainable_)?variables\]",
    "how Python would call a trace": r"of a trace$",
}


def _parsed(name: str, content: bytes, is_text: bool = False) -> Any:
    root = messages.schema().message(name)()
    return text_format.Parse(content, root) if is_text else root.FromString(content)


def _first_difference(old: Any, new: Any) -> str:
    """Return the path to what differs, with the keys of maps and the ops of nodes."""
    path, op = "", ""
    while field := next((it for it in old.DESCRIPTOR.fields if _differs(old, new, it.name)), None):
        path += f".{field.name}"
        before, after = getattr(old, field.name), getattr(new, field.name)
        if not field.message_type:
            is_zeros = field.name.endswith(("_val", "_content")) and not (any(before) or after)
            return f"{path} was {'zeros' if is_zeros else repr(before)[:80]}, now {after!r:.80}"
        if isinstance(before, Message):
            if not new.HasField(field.name):
                return f"{path} dropped" + ("" if before.ByteSize() else " and empty")
            old, new = before, after
            continue
        pairs = zip([*before, None], [*after, None], strict=False)
        old, new = next(pair for pair in pairs if pair[0] != pair[1])
        is_a_node = hasattr(old, "input")
        op = old.op if is_a_node else op
        path += f"[{op}]" if is_a_node else f"[{old.key}]" if hasattr(old, "key") else ""
        if len(before) != len(after):
            return f"{path} {'at its default' if _is_default(op, old) else 'dropped'}"
    return f"{path} as it was"


def _differs(old: Any, new: Any, name: str) -> bool:
    before, after = getattr(old, name), getattr(new, name)
    return before != after or (
        isinstance(before, Message) and old.HasField(name) != new.HasField(name)
    )


def _is_default(op: str, entry: Any) -> bool:
    defaults = (definitions.known(op) or definitions.Definition()).defaults
    if not hasattr(entry, "key") or entry.key not in defaults:
        return False
    value = messages.attribute(entry.value)
    return defaults[entry.key] == (list(value) if isinstance(value, tuple) else value)


def _message(name: str, *, is_text: bool = False) -> Mutator:
    """Return a mutator whose places say which attribute of which op is hit."""

    def mutate(content: bytes, random: Random) -> Mutation:
        on_the_wire = protobuf.field(messages.schema().message(name).DESCRIPTOR)
        place, mutated = (mutators.token if is_text else on_the_wire)(content, random)
        with suppress(DecodeError, text_format.ParseError, ValueError):
            old, new = (_parsed(name, it, is_text) for it in (content, mutated))
            place = _first_difference(old, new)
            if "bare_concrete_function" in place and _only_traces_differ(old, new):
                place += " of a trace"
        return Mutation(place, mutated)

    return mutate


def _only_traces_differ(old: Any, new: Any) -> bool:
    before, after = (it.meta_graphs[0].object_graph_def.nodes for it in (old, new))
    traces = {it.node_id for one in before for it in one.children if "trace_" in it.local_name}
    names = (
        [it.bare_concrete_function.concrete_function_name for it in side]
        for side in (before, after)
    )
    pairs = enumerate(zip(before, after, strict=False))
    return next(names) == next(names) and all(a == b or id in traces for id, (a, b) in pairs)


def _with_files(name: str) -> Mutator:
    """Return a mutator for the folder of a model. Its graph gets most of the changes."""
    graph = mutators.zip_member(
        lambda it: _message(name) if it.endswith(("model.pb", ".meta")) else None
    )

    def mutate(content: bytes, random: Random) -> Mutation:
        (kind,) = random.choices(("", ".data-", ".index", "assets/"), (14, 3, 2, 1))
        if not kind or kind.encode() not in content.rpartition(b"PK\3\4")[2]:  # the list of members
            return graph(content, random)
        flip = mutators.zip_member(lambda it: mutators.byte if kind in it else None)
        place, mutated = flip(content, random)
        is_idle = _stored(content) == _stored(mutated)
        return Mutation(f"{place} that changes no tensor" if is_idle else place, mutated)

    return mutate


def _stored(folder: bytes) -> object:
    """Return the assets and a checkpoint's tensors, less checksums and the objects' names."""
    with zipfile.ZipFile(io.BytesIO(folder)) as archive:
        files = {name: archive.read(name) for name in sorted(archive.namelist())}
    found, shards, (index,) = (
        [files[it] for it in files if kind in it] for kind in ("assets/", ".data-", ".index")
    )
    parse = declare("check", {"Entry": _ENTRY})
    try:
        table = sstable.read(index)
        header = declare("check", {"Header": _HEADER})(table.pop(b""))
        table.pop(b"_CHECKPOINTABLE_OBJECT_GRAPH", None)
        for key, it in ((key, parse(entry)) for key, entry in table.items()):
            found += [key, it.dtype, it.shape, *it.slices, shards[it.shard][it.offset :][: it.size]]
    except (ValueError, LookupError, OpscopeError):
        return None
    return header.shards, header.endianness, found


def _graph_defs() -> list[Path | bytes]:
    with_a_loop = _parsed("GraphDef", (_DATA / "v1_training_loop.pbtxt").read_bytes(), is_text=True)
    return [_DATA / "resnetish_frozen.pb", with_a_loop.SerializeToString()]


TARGETS = [
    Target("graphdef", _graph_defs, _message("GraphDef"), _IN_A_GRAPH),
    Target(
        "graphdef-text",
        lambda: sorted(_DATA.glob("*.pbtxt")),
        _message("GraphDef", is_text=True),
        _IN_A_GRAPH,
    ),
    Target(
        "meta-graph",
        lambda: [_DATA / "checkpoint"],
        _with_files("MetaGraphDef"),
        _IN_A_META_GRAPH,
        "model.ckpt.meta",
    ),
    Target(
        "saved-model",
        lambda: [_DATA / name for name in ("module", "sharded", "while_cond_saved_model")],
        _with_files("SavedModel"),
        _IN_A_META_GRAPH,
        ".",
    ),
]

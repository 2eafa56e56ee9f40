"""Paddle's own objects."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from opscope.ir import Model
from opscope.ir.importer import apply
from opscope.readers import load, read
from opscope.readers.formats.paddle import parameters, pir_text
from opscope.readers.input.live import noting_unread, tracing
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.streams import digest_of
from opscope.support.words import quoted


def from_program(program: Any, options: ReadOptions) -> Model:
    """Read a program, whose weights are in the scope in which an executor would run it."""
    import paddle

    def in_scope(name: str) -> Any:
        variable = paddle.static.global_scope().find_var(name)
        return None if variable is None else variable.get_tensor()

    return _with_weights(program, in_scope, options)


def from_layer(layer: Any, options: ReadOptions) -> Model:
    """Trace a layer on tensors or `InputSpec`s. Saving, unlike `to_static`, leaves it as it is."""
    import paddle

    if hasattr(layer, "program"):  # from paddle.jit.load
        held = {it.name: it.get_tensor() for it in (*layer.parameters(), *layer.buffers())}
        return _with_weights(layer.program(), held.get, options)
    name = type(layer).__name__
    args, _ = options.example_inputs(f"{name} is a layer")
    with tempfile.TemporaryDirectory() as folder:
        advice = "check that it runs on these args, or draw a sublayer"
        with tracing(f"paddle.jit.save could not trace {name}", advice):
            paddle.jit.save(layer, str(Path(folder, "layer")), input_spec=list(args))
        saved = next(p for p in Path(folder).iterdir() if p.suffix in (".json", ".pdmodel"))
        return read(saved, ReadOptions(hashing=options.hashing))


def _with_weights(program: Any, tensor_named: Callable[[str], Any], options: ReadOptions) -> Model:
    import numpy

    is_legacy = hasattr(program, "desc")
    model = load(program.desc.serialize_to_string()) if is_legacy else pir_text.parse(str(program))
    if options.hashing != "everything":
        return model
    digests, unread = {}, []
    for name in (value.name for value in model.values.values() if value.kind == "weight"):
        if (tensor := tensor_named(name)) is not None and tensor._is_initialized():
            digests[name] = digest_of(numpy.array(tensor).tobytes())
        else:
            unread.append(f"{quoted(name)} has no value in Paddle's global scope")
    apply(partial(parameters.hashed_weights, digests), model)
    return noting_unread(model, unread)

"""JAX's own objects. Each is printed, and read as that text."""

from typing import Any

import jax  # type: ignore[import-not-found]

from opscope.ir import Model
from opscope.readers.formats import mlir
from opscope.readers.formats.jaxpr import convert
from opscope.readers.formats.xla import hlo
from opscope.readers.input.live import tracing
from opscope.readers.input.options import ReadOptions
from opscope.support.errors import OpscopeError

_PRODUCER = {"producer": f"jax {jax.__version__}"}


def from_function(function: Any, options: ReadOptions) -> Model:
    """Lower a function for arrays or `ShapeDtypeStruct`s. A jitted one keeps its settings."""
    name = getattr(function, "__name__", type(function).__name__)
    args, kwargs = options.example_inputs(f"{name} is a function")
    advice = "check that it runs on these args, or pass jax.jit(function, static_argnums=...)"
    with tracing(f"jax.jit could not trace {name}", advice):
        jitted = function if hasattr(function, "lower") else jax.jit(function, keep_unused=True)
        lowered = jitted.lower(*args, **kwargs)
    return from_lowered(lowered, options)


def from_jaxpr(jaxpr: Any, options: ReadOptions) -> Model:
    return convert.parse(jaxpr.pretty_print(source_info=True, name_stack=True), _PRODUCER)


def from_traced(traced: Any, options: ReadOptions) -> Model:
    return from_lowered(traced.lower(), options)


def from_lowered(lowered: Any, options: ReadOptions) -> Model:
    return mlir.parse(lowered.as_text(debug_info=True), _PRODUCER)


def from_exported(exported: Any, options: ReadOptions) -> Model:
    return mlir.parse(exported.mlir_module(), _PRODUCER)


def from_compiled(compiled: Any, options: ReadOptions) -> Model:
    if not (text := compiled.as_text()):
        raise OpscopeError("this backend does not give out its compiled HLO; pass the lowered form")
    return hlo.parse(text, _PRODUCER)

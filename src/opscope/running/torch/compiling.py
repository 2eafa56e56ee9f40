"""How a program was compiled, so that its slices can be compiled in the same way."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from opscope.readers.formats.torch.internals import private


class Compiler(NamedTuple):
    """The arguments of `torch.compile`."""

    backend: str | Callable[..., Any] = "inductor"
    options: dict[str, Any] | None = None
    dynamic: bool | None = None

    def __call__(self, function: Callable[..., Any]) -> Any:
        return torch.compile(function, **self._asdict())

    @property
    def name(self) -> str:
        return (
            self.backend
            if isinstance(self.backend, str)
            else getattr(self.backend, "__name__", "a backend")
        )

    def code(self, function: str) -> str:
        """Return the call as Python. The user must import a backend that is a function."""
        backend = repr(self.name) if isinstance(self.backend, str) else self.name
        given = ((key, it) for key, it in self._asdict().items() if key != "backend")
        more = "".join(f", {key}={it!r}" for key, it in given if it not in (None, {}))
        return f"torch.compile({function}, backend={backend}{more})"


def compiler_of(program: Any) -> Compiler | None:
    """Return how a program, or else the first of its modules that is compiled, was compiled."""
    modules = program.modules() if isinstance(program, torch.nn.Module) else ()
    calls = (vars(it).get(name) for it in modules for name in ("forward", "_compiled_call_impl"))
    compiled = (it for it in (program, *calls) if hasattr(it, "_torchdynamo_orig_callable"))
    for function in filter(inspect.isfunction, compiled):
        context = inspect.getclosurevars(function).nonlocals.get("self")
        if callback := getattr(context, "callback", None):
            backend = private("torch._dynamo.eval_frame:innermost_backend")(callback)
            dynamic, name = getattr(backend, "dynamic", None), getattr(backend, "compiler_name", "")
            if name == "inductor":
                return Compiler(name, dict(backend.config), dynamic)
            is_registered = name in torch.compiler.list_backends(exclude_tags=())
            own = name if is_registered else getattr(backend, "compiler_fn", backend)
            return Compiler(own, getattr(backend, "kwargs", {}).get("options"), dynamic)
    return None

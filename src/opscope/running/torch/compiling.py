"""How a program was compiled, so that its slices can be compiled in the same way."""

import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from opscope.readers.formats.torch.internals import private

_LITERALS = bool, int, float, str, type(None)
_ASK = 'raise SystemExit("import your backend here, under the name backend")'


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

    def setup(self) -> list[str]:
        """Return the lines of Python that `code` needs, as far as they can be written."""
        lines = [f"# Add the option {it!r}." for it in self._options(are_literals=False)]
        if self.backend == "inductor":
            changed = private("torch._inductor.config:codegen_config")().splitlines()
            lines += ["import torch._inductor.config", *changed] if changed else []
        elif not isinstance(self.backend, str):
            module = getattr(self.backend, "__module__", "")
            is_found = getattr(sys.modules.get(module), self.name, None) is self.backend
            is_importable = is_found and module != "__main__"
            lines.append(f"from {module} import {self.name} as backend" if is_importable else _ASK)
        return lines

    def code(self, function: str) -> str:
        """Return the call as Python."""
        backend = repr(self.backend) if isinstance(self.backend, str) else "backend"
        given = {"options": self._options(are_literals=True), "dynamic": self.dynamic}
        more = "".join(f", {key}={it!r}" for key, it in given.items() if it not in (None, {}))
        return f"torch.compile({function}, backend={backend}{more})"

    def _options(self, *, are_literals: bool) -> dict[str, Any]:
        given = (self.options or {}).items()
        return {key: it for key, it in given if isinstance(it, _LITERALS) == are_literals}


@contextmanager
def noticing_compiled_code(answers: list[bool]) -> Iterator[None]:
    """Add whether Dynamo ran any compiled code in the block. It falls back without a word."""
    if "torch._dynamo" not in sys.modules:
        yield
        return
    counters, hits = private("torch._dynamo.utils:counters"), list[bool]()
    set_hook = torch._C._dynamo.eval_frame.set_guard_complete_hook

    def counts() -> tuple[int, int]:
        return counters["frames"]["ok"], counters["stats"]["unique_graphs"]

    def note(is_a_hit: bool) -> bool:
        hits.append(users_own(is_a_hit) if users_own else is_a_hit)
        return hits[-1]

    before, users_own = counts(), set_hook(note)
    try:
        yield
    finally:
        set_hook(users_own)
    answers.append(any(hits) or all(map(operator.gt, counts(), before)))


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

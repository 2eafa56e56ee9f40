"""Records a Python process from its first call of `torch.compile`. Python runs this at start-up.

Nothing of PyTorch or opscope is imported before then, since a script may first set its environment.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _AfterImport:
    """A finder for `sys.meta_path` that hands a module to a function once it has been imported."""

    def __init__(self, name: str, then: Callable[[Any], None]) -> None:
        self._name, self._then, self._is_searching = name, then, False

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                self._then(module)

            spec.loader.exec_module = execute_and_tell
        return spec  # type: ignore[no-any-return]


def _start_at_first_compile(torch: Any) -> None:
    original, is_waiting = torch.compile, True

    @wraps(original)
    def compile(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_waiting
        if is_waiting:
            torch.compile, is_waiting = original, False
            try:
                from opscope.recording.processes import record_this_process
            except ImportError as error:
                print(f"opscope: warning: cannot record {sys.executable}: {error}", file=sys.stderr)
            else:
                record_this_process()
        return original(*args, **kwargs)

    torch.compile = compile


def _run_the_one_that_this_hides() -> None:
    sys.path[:] = [it for it in sys.path if it != os.path.dirname(__file__)]  # noqa: PTH120
    own = sys.modules.pop(__name__)
    with suppress(ImportError):
        import_module(__name__)
    sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _AfterImport("torch", _start_at_first_compile))
    _run_the_one_that_this_hides()

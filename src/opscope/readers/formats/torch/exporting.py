"""Runs `torch.export` on modules and functions, and says what to do where it refuses."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import torch

from opscope.readers.formats.torch.eager import nests, owners
from opscope.readers.formats.torch.eager.state import Undo


def export(program: Callable[..., Any], arguments: nests.Arguments) -> Any:
    """Return the exported program, and leave the given one as it was."""
    module = program if isinstance(program, torch.nn.Module) else _as_module(program)
    with Undo() as undo, _quiet():
        undo.keep(module)
        undo.keep_arguments(arguments)
        return torch.export.export(module, *nests.told_apart(arguments), strict=False)


def advice_on(error: Exception) -> str:
    if "Cache" in str(error):
        return 'pass use_cache=False, or draw one run with trace="eager"'
    if "data-dependent" in str(error):
        return 'write branches on tensor values with torch.cond, or draw one run with trace="eager"'
    return 'check that it runs on these args, or draw one run with trace="eager"'


def _as_module(function: Callable[..., Any]) -> torch.nn.Module:
    module = torch.nn.Module()
    module.forward = function
    for name, inner in owners.modules_among(owners.variables_of(function)).items():
        module.add_module(f"{name}_" if hasattr(module, name) else name, inner)
    return module


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the partial graphs and stack traces that a failing export prints."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)

"""`opscope.record`, which dumps the graph after each pass of a running compiler."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from opscope.readers import read
from opscope.readers.input.options import WITH_WEIGHTS
from opscope.recording import folders, graphs, switches
from opscope.recording.naming import name_of
from opscope.support.errors import OpscopeError, one_line
from opscope.support.files import AnyPath

_Pass = TypeVar("_Pass", bound=Callable[..., Any])


class Recorder:
    """One run of dumps, from `record`. It stands for its folder wherever a path is wanted."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent.absolute()  # the program may change its working folder
        self._is_on = switches.dumping_is_on()
        self._lock = threading.RLock()
        self._undo = ExitStack()
        self._has_failed = False
        self._run: Path | None = None
        self._kept: dict[Path, Any] = {}
        """The graphs of `torch.compile` by the paths of their dumps, for `passes` to verify."""

    @property
    def folder(self) -> Path:
        """The folder of this run. It is made when first needed."""
        with self._lock:
            if self._run is None and self._is_on:
                self._run = folders.new_run(self._parent)
            return self._run or self._parent

    def snapshot(self, graph: object, name: str) -> None:
        """Dump anything that `load` reads, or an onnx-ir model, as it is after a pass.

        Args:
            graph: The graph. One that cannot be read gives a warning, and no error.
            name: The name of the pass.
        """
        if self._is_on:
            with self._guarded(name):
                self._own.add(graphs.as_model(graph) or read(graph, WITH_WEIGHTS), name)

    def watch(self, passes: _Pass) -> _Pass:
        """Dump the graph after each call of a pass, or after each pass of a pass manager.

        A function is wrapped, so this serves as a decorator. A manager is changed in place.

        Args:
            passes: A pass, or a manager that lists its passes in `passes`.

        Returns:
            The wrapped pass, or the manager itself.
        """
        if not self._is_on:
            return passes
        if not hasattr(passes, "passes"):
            return cast(_Pass, self._watched(passes))
        with self._guarded(name_of(passes)):
            self._watch_manager(passes)
        return passes

    def __enter__(self) -> Self:
        if self._is_on and "torch" in sys.modules:
            with self._guarded("torch.compile"):
                from opscope.recording import inductor

                self._undo.enter_context(
                    inductor.watching(lambda: self.folder, self._guarded, self._kept)
                )
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._undo.close()
        if self._is_on and not (self._run or self._has_failed or error_type):
            switches.notice(
                "nothing was recorded; for torch.compile, import torch before the with block, "
                "and call the compiled function inside the block"
            )

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    @cached_property
    def _own(self) -> folders.GraphFolder:
        return folders.GraphFolder(self.folder / "main")

    @contextmanager
    def _guarded(self, what: str) -> Iterator[None]:
        """Turn any failure in the block into one warning, so that the user's program goes on."""
        with self._lock:
            try:
                yield
            except Exception as error:
                if not self._has_failed:
                    cause = str(error) if isinstance(error, OpscopeError) else one_line(error)
                    switches.notice(f"could not record {what}, and maybe later passes: {cause}")
                self._has_failed = True

    def _watched(self, a_pass: Callable[..., Any]) -> Callable[..., Any]:
        name = name_of(a_pass) or "lambda"

        @wraps(a_pass, updated=())
        def watched(*args: Any, **kwargs: Any) -> Any:
            given = (*args, *kwargs.values())
            with self._guarded(name):
                if model := next(filter(None, map(graphs.as_model, given)), None):
                    self._own.add(model, f"before {name}", only_if_changed=True)
            result = a_pass(*args, **kwargs)
            with self._guarded(name):
                # A pass that works in place returns anything but a graph.
                model = next(filter(None, map(graphs.as_model, (result, *given))), None)
                if model is None:
                    raise OpscopeError("it neither takes nor returns a graph; use snapshot()")
                self._own.add(model, name)
            return result

        watched.__name__ = name
        return watched

    def _watch_manager(self, manager: Any) -> None:
        if hasattr(manager, "solve_constraints") and not manager._validated:
            manager.solve_constraints()  # they name the passes themselves, not our wrappers
        if hasattr(manager, "validate"):
            manager.validate()
        own = manager.passes
        manager.passes = type(own)(map(self.watch, own))
        originals = dict(zip(map(id, manager.passes), own, strict=True))

        @self._undo.callback
        def restore() -> None:
            manager.passes = type(own)(originals.get(id(p), p) for p in manager.passes)


def record(folder: AnyPath | None = None) -> Recorder:
    """Dump graphs into a new `run_NNN` in `folder`, for `passes` to read.

    In a `with` block, that includes every pass of `torch.compile`, in any thread. A dump that
    fails gives a warning, and never an error.

    Args:
        folder: Where the runs go. The default is `$OPSCOPE_DUMP_DIR`, or else `opscope_dumps`.

    Returns:
        The recorder, which can also `watch` other passes and take a `snapshot`.

    Example:
        ```python
        with opscope.record("dumps") as run:
            torch.compile(model)(x)
        print(opscope.passes(run).text())
        ```
    """
    return Recorder(switches.default_folder() if folder is None else Path(folder))

"""`opscope.DrawPass`."""

import inspect
import re
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any

from opscope.api.drawing import Drawing, draw
from opscope.api.output import format_of, known_format
from opscope.recording import graphs, switches
from opscope.support import files
from opscope.support.errors import OpscopeError

_Nodes = Iterable[object]


class DrawPass:
    """A compiler pass that draws the graph it is given and returns it untouched.

    Args:
        path: The picture to write. After `graph.svg`, later calls write `graph-2.svg` and so on.
        mark: A query, some nodes or their names, or a function that picks those from the graph.
        **options: Those of `draw`.

    Raises:
        OpscopeError: The path is missing, has no known format, or cannot be written.

    Example:
        >>> graph_module = opscope.DrawPass("graph.svg", mark="op:addmm")(graph_module)
    """

    # What the pass managers of onnx-ir ask of a pass.
    in_place = True
    changes_input = False

    def __init__(
        self,
        path: files.AnyPath | None = None,
        *,
        mark: str | _Nodes | Callable[[Any], _Nodes] | None = None,
        **options: Any,
    ) -> None:
        if not path:
            raise OpscopeError("DrawPass needs the path of a picture, such as graph.svg")
        inspect.signature(draw).bind(None, path, **options)  # fail here, not deep in a compile
        self._path, self._mark, self._options = Path(path).absolute(), mark, options
        self._calls = count(1)
        self._is_on = switches.dumping_is_on()
        if format := options.get("format"):
            known_format(format, Drawing)
        else:
            format_of(self._path, Drawing)
        if self._is_on:
            files.check_writable(self._path)

    def __call__(self, graph: Any) -> Any:
        given = graphs.unwrapped(graph)
        if self._is_on:
            call = next(self._calls)
            path = self._path if call == 1 else self._path.with_stem(f"{self._path.stem}-{call}")
            drawn = graphs.as_model(given, "constants") if graphs.is_onnx_ir(given) else given
            draw(drawn, path, mark=self._query(given), **self._options)
        if graphs.is_onnx_ir(given):
            from onnx_ir.passes import PassResult

            return PassResult(given, modified=False)
        return graph

    def _query(self, graph: object) -> str | None:
        mark = self._mark(graph) if callable(self._mark) else self._mark
        if mark is None or isinstance(mark, str):
            return mark
        names = [re.escape(str(getattr(node, "name", node))) for node in mark]
        return f"name:/^({'|'.join(names)})$/" if names else None

"""Turns scope paths into rows of `Model.scopes`."""

from opscope.ir.model import ROOT_SCOPE, Scope
from opscope.support import limits
from opscope.support.errors import OpscopeError

ScopePath = str | tuple[str | tuple[str, str], ...]
"""A path such as `"encoder/layer.0"`, or a tuple of names or (name, class name) pairs."""


class ScopeTable:
    def __init__(self) -> None:
        self.scopes = [Scope("")]
        self._depths, self._deepest = [0], limits.DEPTH.current()
        self._children: dict[tuple[int, str], int] = {}
        self._by_path: dict[tuple[int, ScopePath], int] = {}

    def index(self, path: ScopePath, below: int = ROOT_SCOPE) -> int:
        if (scope := self._by_path.get((below, path))) is None:
            scope = below
            for level in filter(None, path.split("/") if isinstance(path, str) else path):
                name, class_name = (level, "") if isinstance(level, str) else level
                parent, scope = scope, self._children.setdefault((scope, name), len(self.scopes))
                if scope == len(self.scopes):
                    self.scopes.append(Scope(name, parent, class_name))
                    self._depths.append(self._depths[parent] + 1)
            if self._depths[scope] > self._deepest:
                raise OpscopeError(limits.DEPTH.refusal())
            self._by_path[below, path] = scope
        return scope

"""Scopes, from name stacks in `Node.origin`, such as `jit(f)/transpose(jvp(loss))/div`."""

import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache

from opscope.ir import Graph, Importer, Model, Node
from opscope.ir.model import ROOT_SCOPE
from opscope.ir.scopes import ScopePath

_PROGRAM = re.compile(r"(?:p?jit|pmap)\([^/]*\)/")
_TRANSFORM = re.compile(r"(?:transpose|jvp|vmap)\(")
_JIT = re.compile(r"p?jit\((.*)\)")
_BACKWARD = re.compile(r"(?<![^/(])transpose\(")
# Fused ops join their stacks with ; or in brackets, and old versions of JAX add [parameters].
_REST = re.compile(r";|(?<![^/])\(|\[\w+=")
# Bodies are groups already.
_CONTROL = re.compile(
    r"(?<![^/])(?:while/(?:body|cond)|cond/branch_\d+_fun|closed_call|shard_map|jit\(main\))/"
)
# Most stacks have only names, each alone in its transforms.
_NAME = r"(?!(?:while|cond|closed_call|shard_map)\b)[\w.]*+"
_PLAIN = re.compile(rf"(?:(?:transpose\(jvp\({_NAME}\)\)|jvp\({_NAME}\)|{_NAME})/)*+\w*+")
_BRACKET = re.compile(r"((?<![^/(])\w+\(|[()])")


def assign(importer: Importer, model: Model, *, is_relative: bool) -> None:
    """Give a new model's ops their scopes. A stack starts at the program, or else at the caller.

    A jaxpr's stacks are relative: none of them names the program.
    """
    nodes = model.nodes

    @lru_cache(maxsize=4096)
    def scope_of(stack: str, start: int) -> int:
        return importer.scope_index(_path(stack, not start), start)

    stacks = (nodes[id].origin for id in model.main.nodes)
    program = next((found[0] for stack in stacks if (found := _PROGRAM.match(stack))), "")
    starts: dict[int, int] = {}  # by op with bodies: the scope at which its stack starts
    for graph, callers in _callers_first(model):
        if len(callers) == 1:
            inherited = callers[0].scope or ROOT_SCOPE
        else:
            inherited = model.common_scope(one.scope or ROOT_SCOPE for one in callers)
        for node in map(nodes.__getitem__, graph.nodes):
            stack, start = node.origin, inherited
            if not is_relative and stack.startswith(program):
                stack, start = stack[len(program) :], ROOT_SCOPE
            elif graph.kind == "body" and stack.startswith(f"{callers[0].origin}/"):
                start = starts[callers[0].id]
            if node.bodies:
                starts[node.id] = start
            if "/" in node.origin or (stack and start):
                op = stack.rpartition("/")[2]  # a scope's ops share the work
                node.scope = scope_of(stack[: -len(op)] if op.isidentifier() else stack, start)


def _callers_first(model: Model) -> Iterator[tuple[Graph, list[Node]]]:
    """Yield each graph with the ops that call it. Recursive ones come last."""
    callers: dict[int, list[Node]] = {id: [] for id in model.graphs}
    callees: dict[int, list[int]] = {}
    for graph in model.graphs.values():
        for node in map(model.nodes.__getitem__, graph.nodes):
            for id in node.bodies.values() if node.bodies else ():
                callers[id].append(node)
                callees.setdefault(graph.id, []).append(id)
    waiting = {id: len(nodes) for id, nodes in callers.items()}
    ready = deque(id for id, count in waiting.items() if not count)
    remaining = (id for id in model.graphs if id in waiting)
    while waiting:
        del waiting[own := ready.popleft() if ready else next(remaining)]
        yield model.graphs[own], callers.pop(own)
        for id in callees.get(own, ()):
            if id in waiting:
                waiting[id] -= 1
                if not waiting[id]:
                    ready.append(id)


def _path(stack: str, from_root: bool) -> ScopePath:
    """Return a stack's scope, without the op itself. A backward op is in `backward/`."""
    if _PLAIN.fullmatch(stack):
        levels = _TRANSFORM.sub("", stack).replace(")", "").split("/")[:-1]
        return (("backward",) if from_root and "transpose(" in stack else ()) + tuple(levels)
    stack = _REST.split(stack, maxsplit=1)[0]
    *levels, _ = _CONTROL.sub("", _without_transforms(stack)).split("/")
    named = ((jit[1], "jit") if (jit := _JIT.fullmatch(level)) else level for level in levels)
    return (("backward",) if from_root and bool(_BACKWARD.search(stack)) else ()) + tuple(named)


def _without_transforms(stack: str) -> str:
    """Return `loss/div` for `transpose(jvp(loss))/div`."""
    kept: list[str] = []
    is_transform: list[bool] = []
    for piece in _BRACKET.split(stack):
        if piece.endswith("("):
            is_transform.append(bool(_TRANSFORM.fullmatch(piece)))
            kept.append("" if is_transform[-1] else piece)
        elif not (piece == ")" and is_transform and is_transform.pop()):
            kept.append(piece)
    return "".join(kept)

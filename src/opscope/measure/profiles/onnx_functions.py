"""Finds the ops of local functions by what ONNX Runtime calls them once it has inlined them."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind

Inlined = tuple[Node, tuple[int, ...]]
"""An op, and the ids of the calls that lead to it."""

_PREFIX = "_inlfunc_"
_TOKEN = re.compile(r"_token_(\d+)_")


def inlined_ops(model: Model) -> Iterator[Inlined]:
    """Yield the ops of the main graph's functions, in the order in which the runtime adds them."""
    pending: deque[Inlined] = deque((model.nodes[id], ()) for id in model.main.nodes)
    while pending:
        call, callers = pending.popleft()
        if model.traits_of(call).kind == Kind.CALL and call.id not in callers:
            ids = (id for body in call.bodies.values() for id in model.graphs[body].nodes)
            inner = [(model.nodes[id], (*callers, call.id)) for id in ids]
            pending += inner
            yield from inner


def by_inlined_name(model: Model, names: Iterable[str]) -> dict[str, Inlined]:
    """Return the ops for names such as `_inlfunc_Block_token_3_matmul`.

    The first call of a function has no token, and those of the others count up.
    """
    copies: dict[str, list[Inlined]] = defaultdict(list)
    for node, callers in inlined_ops(model):
        copies[f"{_PREFIX}{model.nodes[callers[-1]].op}_{node.name}"].append((node, callers))
    seen = defaultdict(list)
    for name in names:
        if name in copies:
            seen[name].append((-1, name))
        elif name.startswith(_PREFIX) and (token := _TOKEN.search(name)):
            seen[_TOKEN.sub("_", name, count=1)].append((int(token[1]), name))
    found: dict[str, Inlined] = {}
    for plain, tokens in seen.items():
        ops = copies.get(plain, [])
        if len(ops) != len(tokens):  # some were optimised away, so any call may be meant
            ops = [(node, ()) for node, _ in ops[:1] for _ in tokens]
        found |= {name: op for (_, name), op in zip(sorted(tokens), ops, strict=False)}
    return found

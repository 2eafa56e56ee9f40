"""Going through graphs inside graphs, in order and without recursion."""

from collections.abc import Iterator

from opscope.support import limits

Walk = Iterator["Walk"]
"""Works through one graph, and yields the walk of each body where it would call that."""


def run_nested(walk: Walk) -> None:
    walks, deepest = [walk], limits.DEPTH.current()
    while walks:
        if inner := next(walks[-1], None):
            if len(walks) > deepest:
                limits.DEPTH.check(len(walks))
            walks.append(inner)
        else:
            walks.pop()

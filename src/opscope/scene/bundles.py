"""Merges the many edges between two closed groups, as between a forward and a backward pass."""

from opscope.scene.scene import Box, Edge

_FEWEST_IN_A_BUNDLE = 4
_FIRST_FREE_PORT = 1 << 42


def bundle(edges: list[Edge]) -> list[Edge]:
    between: dict[tuple[Box, Box], list[Edge]] = {}
    for edge in edges:
        if _is_closed_group(edge.source) and _is_closed_group(edge.target):
            between.setdefault((edge.source, edge.target), []).append(edge)
    bundled: set[Edge] = set()
    bundles = []
    for port, ((source, target), parallel) in enumerate(between.items(), _FIRST_FREE_PORT):
        if len(parallel) >= _FEWEST_IN_A_BUNDLE:
            bundled.update(parallel)
            bundles.append(Edge(source, port, target, port, label=f"{len(parallel):,} values"))
    return [edge for edge in edges if edge not in bundled] + bundles


def _is_closed_group(box: Box) -> bool:
    return box.kind == "group" and box.children is None

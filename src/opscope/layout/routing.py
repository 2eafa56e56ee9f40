"""Turns an edge's corner points into lines and curves."""

import math

from opscope.layout.buses import BUS_HEIGHT
from opscope.layout.geometry import Route

Point = tuple[float, float]

TURN_RADIUS = 6.0


def smooth(points: list[Point]) -> Route:
    """Return a route whose bends leave and arrive vertically, and so stay between two rows."""
    route: Route = [points[0]]
    x, y = points[0]
    downwards = True
    for next_x, next_y in points[1:]:
        if abs(next_x - x) <= 0.02:
            if abs(next_y - y) <= 0.02:
                continue
            if len(route) > 1 and len(route[-1]) == 2:
                route.pop()
            route.append((x, next_y))
            next_x = x
        elif abs(next_y - y) <= 0.02 and abs(next_x - x) > 2 * TURN_RADIUS + 0.02:
            route += _wide_turn(x, y, next_x, downwards)
            downwards = not downwards
        elif abs(next_y - y) <= 0.02:
            turn = y + (4 / 3 if downwards else -4 / 3) * TURN_RADIUS
            route.append((x, turn, next_x, turn, next_x, y))
            downwards = not downwards
        elif abs(next_y - y - BUS_HEIGHT) <= 1e-6:
            route += _bar(x, y, next_x, next_y)
        else:
            pull = (next_y - y) * 0.62
            route.append((x, y + pull, next_x, next_y - pull, next_x, next_y))
        x, y = next_x, next_y
    return route


def _bar(x: float, y: float, next_x: float, next_y: float) -> Route:
    """Return a level run between two corners, so wide that a fork does not look like a crossing."""
    across = math.copysign(min(BUS_HEIGHT, abs(next_x - x)) / 2, next_x - x)
    level, near = (y + next_y) / 2, BUS_HEIGHT / 4
    return [
        (x, level - near, x + across / 2, level, x + across, level),
        (next_x - across, level),
        (next_x - across / 2, level, next_x, level + near, next_x, next_y),
    ]


def _wide_turn(x: float, y: float, next_x: float, downwards: bool) -> Route:
    """Return two round corners with a straight run between them."""
    across = math.copysign(TURN_RADIUS, next_x - x)
    far = y + (TURN_RADIUS if downwards else -TURN_RADIUS)
    return [
        (x, far, x, far, x + across, far),
        (next_x - across, far),
        (next_x, far, next_x, far, next_x, y),
    ]

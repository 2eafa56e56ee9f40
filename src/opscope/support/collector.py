"""Sparing Python's cycle collector its work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """Pause the collector, which would scan a large graph's objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def abandon(thing: object) -> None:
    """Leave an object to the collector, which the command never runs: freeing a graph is slow."""
    cycle = [thing]
    cycle.append(cycle)

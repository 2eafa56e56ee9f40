"""The DOT language. Knows nothing about ML."""

from opscope.dot.builder import Cluster, Digraph
from opscope.dot.quoting import Html

__all__ = ["Cluster", "Digraph", "Html"]

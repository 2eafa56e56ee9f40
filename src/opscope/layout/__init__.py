"""Boxes and edges in, coordinates out. Knows nothing about ML."""

from opscope.layout.engine import lay_out
from opscope.layout.geometry import ROOT, Box, Edge, Layout, Rect, Route

__all__ = ["ROOT", "Box", "Edge", "Layout", "Rect", "Route", "lay_out"]

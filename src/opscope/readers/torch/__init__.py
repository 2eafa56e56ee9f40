"""PyTorch: `.pt2` archives, FxGraphDrawer's DOT, and live modules and graphs."""

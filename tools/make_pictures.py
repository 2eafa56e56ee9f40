"""Redraw the pictures in the docs."""

from pathlib import Path

import opscope

REPO = Path(__file__).parent.parent
PICTURES = REPO / "docs/pictures"

if __name__ == "__main__":
    bert = opscope.load(REPO / "examples/bert.onnx.gz")
    for theme in ("light", "dark"):
        opscope.draw(bert, PICTURES / f"bert-{theme}.svg", depth=2, theme=theme)

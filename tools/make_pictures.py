"""Redraw the pictures in the docs."""

from pathlib import Path

import opscope

REPO = Path(__file__).parent.parent
DUMPS = REPO / "examples/dumps"
PICTURES = REPO / "docs/pictures"

if __name__ == "__main__":
    bert = opscope.load(REPO / "examples/bert.onnx.gz")
    for theme in ("light", "dark"):
        opscope.draw(bert, PICTURES / f"bert-{theme}.svg", depth=2, theme=theme)
    onnx = REPO / "tests/data/onnx"
    opscope.diff(onnx / "legacy_cnn.onnx", onnx / "qdq_cnn.onnx", PICTURES / "diff.svg")
    gallery = {
        "model": {"source": DUMPS / "paddle.pdmodel", "around": "id:0"},
        "dag": {"source": DUMPS / "torchfuzz.dot"},
        "ir": {"source": DUMPS / "mindspore.ir"},
        "bipartite": {"source": DUMPS / "paddle.pdmodel", "around": "id:0", "radius": 2},
        "tensors": {"source": DUMPS / "armnn.dot"},
    }
    for style, options in gallery.items():
        opscope.draw(output=PICTURES / f"style-{style}.svg", style=style, **options)

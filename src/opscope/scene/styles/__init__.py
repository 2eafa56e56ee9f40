"""A style turns ops and values into cards and edges. Each works on every input."""

from opscope.scene.options import StyleName
from opscope.scene.styles.base import Style
from opscope.scene.styles.bipartite import BipartiteStyle
from opscope.scene.styles.dag import DagStyle
from opscope.scene.styles.ir import IrStyle
from opscope.scene.styles.model import ModelStyle
from opscope.scene.styles.tensors import TensorsStyle

STYLES: dict[StyleName, type[Style]] = {
    "model": ModelStyle,
    "dag": DagStyle,
    "ir": IrStyle,
    "bipartite": BipartiteStyle,
    "tensors": TensorsStyle,
}

"""What the ops of Core ML's programs and the layers of its neural networks mean."""

import re

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.decoding import Arguments, Table
from opscope.ir.meaning import Meaning
from opscope.ir.model import Details
from opscope.ir.usual import ARITHMETIC
from opscope.readers.formats.coreml.network_rows import GRU_LAYER, HARMLESS, NETWORK
from opscope.readers.formats.coreml.program_rows import PROGRAM

_BORDER = re.compile(r"(?:.*\.)?borderAmounts\[([01])\](?:\.(start|end)EdgeSize)?")


class _Table(Table):
    def context(self, model: Model, node: Node) -> Details:
        return node.details

    def decode(self, model: Model, node: Node) -> Meaning:
        """Return an op's meaning. A layer's blobs may stand for tensors of five axes."""
        if "operands" in dict(node.details):  # only the ops of programs have this
            return super().decode(model, node)
        own = {name: it for name, it in node.attributes.items() if not _BORDER.fullmatch(name)}
        for name, size in node.attributes.items():
            if (border := _BORDER.fullmatch(name)) and border[2]:
                sizes = list(own.get("borders", (0,) * 4))
                sizes[int(border[1]) + 2 * (border[2] == "end")] = size
                own["borders"] = tuple(sizes)
        own = {
            name: it for name, it in own.items() if not name.endswith("Amounts") or it is not True
        }
        layer = replace(node, attributes=own)
        meaning = (
            self.decode_by(GRU_LAYER, model, layer)
            if node.op == "gru"
            else super().decode(model, layer)
        )
        is_exact = any(name.endswith("arrayInputShapeMapping") for name, _ in model.main.details)
        more: Arguments = {"dtype": "float32"}
        more |= {"axes": -3} if node.op == "softmax" else {}
        more |= {} if is_exact else {"lifted": 5 if "gates" in meaning.arguments else 3}
        return replace(meaning, arguments=meaning.arguments | more)


TABLE = _Table(PROGRAM | NETWORK, ARITHMETIC, harmless=HARMLESS, by_role=True)

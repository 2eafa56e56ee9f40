"""What ops mean in a dump that has lost the order of their operands, and most of their settings."""

from opscope.ir import Model, Node
from opscope.ir.decoding import Row, Table
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Meaning, Operand
from opscope.ir.op import shape_of

_PRODUCTS = Kind.CONV, Kind.CONV_TRANSPOSE, Kind.LINEAR, Kind.MATMUL
_POOLS = Kind.POOL, Kind.AVERAGE_POOL, Kind.MAX_POOL
_KEEPS_THE_BATCH = "data[0] ..."


class Unordered(Table):
    """Finds the part that each operand plays where that does not depend on their order."""

    def context(self, model: Model, node: Node) -> tuple[int, ...]:
        """Return the positions of an op's weights, the one of the highest rank first."""
        weights = {
            at: -len(shape_of(model, id) or ())
            for at, id in enumerate(node.operands)
            if id is not None and model.values[id].kind == "weight"
        }
        return tuple(sorted(weights, key=weights.__getitem__))

    def decode_by(self, row: Row, model: Model, node: Node) -> Meaning:
        kind, weights = row.kind, self.context(model, node)
        computed = [at for at in range(len(node.operands)) if at not in weights]
        operands = list(map(Operand, (*computed, *weights)))
        if kind in _PRODUCTS:
            if len(computed) != 1 or not weights or "transposed " in (row.signature or ""):
                return Meaning(kind)
            parts = dict(zip(("data", "weight", "bias"), operands, strict=False))
            fixed = {term: it for term, it in row.fixed.items() if term != "gives"}
            return Meaning(kind, fixed | parts, _KEEPS_THE_BATCH, is_broad=False)
        keeps = kind in _POOLS or kind.category in ("activation", "normalization", "elementwise")
        parts = dict(
            zip(
                ("data", "other") if kind in (Kind.ADD, Kind.MUL) else ("data",),
                operands,
                strict=False,
            )
        )
        is_whole = len(parts) == len(operands) and not node.attributes
        is_exact = is_whole and kind in (Kind.ADD, Kind.MUL, Kind.RESHAPE, Kind.IDENTITY)
        return Meaning(kind, parts, _KEEPS_THE_BATCH if keeps else "", is_broad=not is_exact)

"""The shardings in ONNX's device configurations."""

import re
from math import prod

from opscope.ir.op import shape_of
from opscope.ir.sharding import Axis, Mesh, Sharding
from opscope.readers.distribution import Distribution

_KEY = re.compile(r"sharding of (operand|result) (\d+) on ")
_SPLIT = re.compile(r"axis (-?\d+) in ([^,;]*)")


class OnnxDistribution(Distribution):
    is_one_program = True
    is_local = False

    def shardings(self) -> dict[int, Sharding]:
        """A value that its producer and a user place differently has its producer's sharding."""
        found: dict[int, Sharding] = {}
        for node in self.model.nodes.values() if self.model.main.details else ():
            for key, text in node.details:
                if place := _KEY.match(key):
                    id = (node.operands if place[1] == "operand" else node.results)[int(place[2])]
                    if id is not None and (shape := shape_of(self.model, id)):
                        found.setdefault(id, _sharding(str(text), len(shape)))
        return found


def _sharding(text: str, rank: int) -> Sharding:
    counts = {
        int(axis) % rank: prod(map(int, re.findall(r"(\d+) shards", parts)))
        for axis, parts in _SPLIT.findall(text)
    }
    splits = ((Axis("", counts[at]),) if counts.get(at, 1) > 1 else () for at in range(rank))
    return Sharding(Mesh(), tuple(splits))

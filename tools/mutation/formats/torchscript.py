"""TorchScript's printed graphs."""

import re
from pathlib import Path
from random import Random

from tools.mutation import mutators
from tools.mutation.mutators import Mutation
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data/torchscript"
_CONSTANT = re.compile(r"%(\d+) : (\S+ = prim::(?:Constant\S*|ListConstruct)\([%\d, ]*\))")
_OPERAND = re.compile(r"[( ]%«(\d+)→(\d+)»[,)]")


def _in_a_graph(content: bytes, random: Random) -> Mutation:
    """Change a token, and add to its place if an op now takes another constant of one value."""
    place, mutated = mutators.token(content, random)
    constants, swap = dict(_CONSTANT.findall(content.decode())), _OPERAND.search(place)
    is_equal = swap and swap[1] in constants and constants[swap[1]] == constants.get(swap[2])
    return Mutation(place + (" for an equal one" if is_equal else ""), mutated)


TARGETS = [
    Target(
        "torchscript",
        lambda: sorted(_DATA.glob("*.txt")),
        _in_a_graph,
        {
            "scopes and source lines": r"(, scope: | # ).*«",
            "names": r"%[\w.]*«[^»]*»[\w.]* : |«block\d→block\d»",
            "classes of modules whose code is inlined": r" : __torch__\.[\w.]*«",
            "requires_grad": r"requires_grad=«|«(strides|device)→requires_grad»",
            "strides of size 1": r"\(1, [\d, ]*strides=\[«",
            "types that a value states again": r" : «(int|float|bool|NoneType)→\w+»(\[\])? = prim::"
            r"(Constant|ListConstruct)",
            "how true is spelled": r"bool = prim::Constant\[value=«1→2»",
            "one constant for an equal one": r" for an equal one$",
        },
    )
]

"""Finds what an author wrote as one word and an exporter spelled out, such as a LayerNorm.

Each idiom is written once, against kinds of op. A near miss stays raw: it is the bug that someone
is looking for.
"""

from opscope.analysis.flow import Flow
from opscope.analysis.folding import Folding, fold
from opscope.analysis.idioms import (
    attention,
    formulas,
    heads,
    integer_products,
    linear,
    preparations,
    rearranging,
    rotary,
)
from opscope.analysis.idioms.search import Idiom, Name, Search
from opscope.analysis.training import as_its_author_sees_it, weights_among_inputs
from opscope.support.phases import phase

__all__ = ["Idiom", "Name", "find_idioms", "idiom_names"]

# A later idiom may take in earlier ones, as attention does its softmax.
_FINDERS = (
    formulas.find,
    rotary.find,
    heads.find_repeats,
    attention.find,
    preparations.find_masks,
    preparations.find_rotary_tables,
    integer_products.find,
    linear.find,
    rearranging.find,
)


@phase("finding idioms")
def find_idioms(folding: Folding) -> list[Idiom]:
    search = Search(folding)
    for find in _FINDERS:
        find(search)
    return search.idioms()


def idiom_names(flow: Flow) -> dict[int, str]:
    """Return the name of the idiom that each op is in, as the default picture finds them."""
    seen = as_its_author_sees_it(flow, weights_among_inputs(flow))
    return {
        op.id: idiom.name for idiom in find_idioms(fold(seen, simplify=True)) for op in idiom.ops
    }

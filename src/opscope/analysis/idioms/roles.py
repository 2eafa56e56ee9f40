"""The names of operands that only their order tells apart, such as queries and keys."""

from opscope.ir import Node
from opscope.ir.kinds import Kind

_NAMES = {
    Kind.ATTENTION: {"data": "q", "key": "k", "value": "v", "mask": "mask", "past_key": "past k"},
    Kind.ATTENTION_LAYER: {"data": "q", "key": "k", "value": "v", "mask": "mask"},
    Kind.ROTARY_EMBEDDING: {"data": "x"},
}
_SPELLINGS = {
    "past_value": "past v",
    "key_padding_mask": "pads",
    "attention_bias": "bias",
    "seqlens_k": "lengths",
    "total_sequence_length": "total",
    "cos_cache": "cos",
    "sin_cache": "sin",
    "position_ids": "ids",
}

NAMED_KINDS = _NAMES.keys()
"""The kinds of op and idiom whose cards name their ports."""


def port_name(op: Node, position: int) -> str:
    """Return what an author calls an operand of an op of one of those kinds."""
    for term, name in _NAMES[op.meaning.kind].items():
        if op.meaning.positions(term) == [position]:
            return name
    return _SPELLINGS.get(role := op.role(position), role)

"""DOT files: the dialects of the frameworks' dumpers, and any other graph."""

import re

from opscope.dot import parser
from opscope.errors import warn
from opscope.ir import Model
from opscope.readers.source import Source
from opscope.readers.structure import expecting
from opscope.scanner import within_op_limit

_EDGE = re.compile(r'\n[ \t]*+[\w":]++ ?->')


def detect(source: Source) -> bool:
    return parser.starts_like_dot(source.head_text())


def read(source: Source) -> Model:
    from opscope.readers import torchfuzz
    from opscope.readers.dot import arm_compute, arm_nn, plain
    from opscope.readers.mindspore import dot as mindspore
    from opscope.readers.paddle import dot as paddle
    from opscope.readers.torch import dot as fx

    graph, *others = parser.parse(within_op_limit(source.text(), _EDGE))
    if others:
        warn(f"{source.name} holds {len(others) + 1} graphs; only the first is read")
    for dialect in (torchfuzz, mindspore, fx, paddle, arm_compute, arm_nn):
        if graph.nodes and dialect.is_dialect(graph):
            with expecting("a framework's DOT"):
                model: Model = dialect.from_dot(graph)
                return model
    return plain.from_dot(graph)

"""MLIR text: the generic form of any dialect, and the usual form of StableHLO and its kin."""

import re
from collections.abc import Mapping

from opscope.ir import Model
from opscope.readers.descriptor import IN_PROGRAM_ORDER, FileReader, Format, Late, Log, Printout
from opscope.readers.input.source import Source
from opscope.support.scanner import SPACE_AND_COMMENTS, within_op_limit

_FIRST = re.compile(
    SPACE_AND_COMMENTS.pattern
    + r"""(?xm:
        [#!][\w.$-]+\s*=\s*(?:loc\(|[#!]?[\w.]+<|[\[{]|\S+\ :\ |[fi]\d+$)
      | (?:\w+\.)?module\s*(?:[@{]|attributes)
      | (?:\w+\.)?func\s+(?:\w+\s+)?@
      | (?:%[^=\n]+=\s*)?"\w+\.[\w.]+"\(
      | %[\w$.:,%\ -]+=\ [a-z]\w*\.[a-z][\w.]*[\ (].*\ :[ ]
      | [a-z]\w*\.[a-z][\w.]*\ (?:[\w"]+\ )*@[\w"]
    )"""
)


def detect(source: Source) -> bool:
    return bool(_FIRST.match(source.head_text()))


def read(source: Source) -> Model:
    return parse(within_op_limit(source.text()))


def parse(text: str, metadata: Mapping[str, str] = {}) -> Model:
    from opscope.readers.formats.mlir.convert import Converter

    return Converter(text).run(metadata)


MLIR = Format(
    name="mlir",
    meanings=Late("xla.meanings:TABLE"),
    distribution=Late("xla.distribution:XlaDistribution"),
    donations=Late("xla.donations:donations"),
    respelling=Late("xla.devices:with_listed_groups"),
    traits=Late("mlir.memory:traits_of_saved"),
    upgrade=Late("xla.constants:without_digests"),
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(detect, read),
    printout=Printout(
        r'[#!][\w.$-]+ = |module (?:[@{]|attributes)|"builtin\.module"\(|func\.func ',
        own_lines=r"[#!][\w.$-]+ *=|\{-#|%\w|"
        r'module\b *(?:[@{]|attr)|[\w.]+ (?:\w+ )?@|"\w+\.[\w.]+"\(',
    ),
    log=Log(r"IR\sDump", Late("mlir.log:dumps"), has_banners=True),
)

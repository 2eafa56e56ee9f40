"""MindSpore: `.mindir`, `.ir` text, both kinds of DOT dump, and live cells."""

from opscope.readers.descriptor import (
    DotDialect,
    FileReader,
    Format,
    Late,
    Printout,
    for_any_model,
    no_weights_in,
)

_TRAITS = for_any_model(Late("mindspore.ops:traits"))

MINDIR = Format(
    name="mindir",
    stored_types="required",
    meanings=Late("mindspore.meanings:TABLE"),
    distribution=Late("mindspore.distribution:MindSporeDistribution"),
    traits=_TRAITS,
    reader=FileReader(
        Late("mindspore.mindir:detect"),
        Late("mindspore.mindir:read"),
        named_files=Late("mindspore.mindir:named_files"),
    ),
    live_classes={("mindspore", "Cell"): Late("mindspore.live:from_cell")},
)
IR_TEXT = Format(
    name="mindspore-ir",
    meanings=Late("mindspore.meanings:TABLE"),
    distribution=Late("mindspore.distribution:MindSporeDistribution"),
    traits=_TRAITS,
    reader=FileReader(Late("mindspore.ir_text:detect"), Late("mindspore.ir_text:read")),
    without_weights=no_weights_in("MindSpore's .ir dumps"),
    printout=Printout(r"# ?IR entry"),
    dump_folder=Late("mindspore.dumps:in_folder"),
    dump_subfolder="verbose_ir_files",
)
DOT = Format(
    name="mindspore-dot",
    meanings=Late("mindspore.meanings:TABLE"),
    distribution=Late("mindspore.distribution:MindSporeDistribution"),
    traits=_TRAITS,
    dot_dialect=DotDialect(Late("mindspore.dot:is_dialect"), Late("mindspore.dot:from_dot")),
)

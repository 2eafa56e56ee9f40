"""DOT files: the dialects of the frameworks' dumpers, and any other graph."""

from opscope.readers.descriptor import (
    DotDialect,
    FileReader,
    Format,
    Late,
    Printout,
    for_any_model,
    no_weights_in,
)

_FIRST_WORDS = r"(?:strict )?(?:di)?graph\b[^{\n]{0,200}\s?\{"

DOT = Format(
    name="dot",
    reader=FileReader(Late("dot.reader:detect"), Late("dot.reader:read")),
    without_weights=no_weights_in("DOT files"),
    printout=Printout(
        _FIRST_WORDS, own_lines=rf'{_FIRST_WORDS}|(?:\w+|"[^"\n]*") *(?:->|\[\w+ *=)'
    ),
    lossy_endings=(".dot", ".gv"),
)
ARM_COMPUTE = Format(
    name="acl-dot",
    meanings=Late("dot.meanings:ARM_COMPUTE"),
    traits=for_any_model(Late("dot.arm_compute:traits")),
    dot_dialect=DotDialect(Late("dot.arm_compute:is_dialect"), Late("dot.arm_compute:from_dot")),
)
ARM_NN = Format(
    name="armnn-dot",
    meanings=Late("dot.meanings:ARM_NN"),
    traits=for_any_model(Late("dot.arm_nn:traits")),
    dot_dialect=DotDialect(Late("dot.arm_nn:is_dialect"), Late("dot.arm_nn:from_dot")),
)

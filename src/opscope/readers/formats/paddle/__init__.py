"""PaddlePaddle: `.pdmodel`, PIR as JSON and as text, DOT dumps, and live programs and layers."""

from opscope.readers.descriptor import (
    IN_PROGRAM_ORDER,
    DotDialect,
    FileReader,
    Format,
    Late,
    Log,
    Printout,
    for_any_model,
    no_weights_in,
)

_TRAITS = for_any_model(Late("paddle.ops:traits"))
_PARAMETERS = Late("paddle.parameters:named_files")
_WEIGHTS = "Paddle weights, without the graph; open the .json or .pdmodel of paddle.jit.save"

PDMODEL = Format(
    name="paddle-pdmodel",
    stored_types="required",
    meanings=Late("paddle.meanings:TABLE"),
    traits=_TRAITS,
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(
        Late("paddle.pdmodel:detect"), Late("paddle.pdmodel:read"), named_files=_PARAMETERS
    ),
    sidecars={".pdiparams": _WEIGHTS, ".pdparams": _WEIGHTS},
)
PIR_JSON = Format(
    name="paddle-pir-json",
    stored_types="required",
    meanings=Late("paddle.meanings:TABLE"),
    traits=_TRAITS,
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(
        Late("paddle.pir_json:detect"), Late("paddle.pir_json:read"), named_files=_PARAMETERS
    ),
    printout=Printout(r'\{\s*"base_code"', own_lines=""),
)
PIR_TEXT = Format(
    name="paddle-pir-text",
    meanings=Late("paddle.meanings:TABLE"),
    traits=_TRAITS,
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(Late("paddle.pir_text:detect"), Late("paddle.pir_text:read")),
    without_weights=no_weights_in("printed Paddle programs"),
    printout=Printout(r'\{\s*\([%\w, ]*\) = "'),
    log=Log(r'IRPrinting|\) = "', Late("paddle.dumps:in_log"), has_banners=True),
    live_classes={
        ("paddle", "Program"): Late("paddle.live:from_program"),
        ("paddle", "Layer"): Late("paddle.live:from_layer"),
    },
)
DOT = Format(
    name="paddle-dot",
    meanings=Late("paddle.meanings:UNORDERED"),
    traits=_TRAITS,
    dot_dialect=DotDialect(Late("paddle.dot:is_dialect"), Late("paddle.dot:from_dot")),
    dump_folder=Late("paddle.dumps:in_folder"),
)

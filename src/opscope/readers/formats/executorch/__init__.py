"""ExecuTorch programs. The file is mapped, so weights stay on disk."""

from opscope.readers.descriptor import IN_PROGRAM_ORDER, FileReader, Format, Late

EXECUTORCH = Format(
    name="executorch",
    meanings=Late("executorch.meanings:TABLE"),
    revised=3,
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(
        lambda source: source.head[4:8] == b"ET12",
        Late("executorch.convert:convert"),
        named_files=Late("executorch.storage:data_files"),
    ),
    sidecars={".ptd": "the weights of an ExecuTorch program; open the .pte file beside it"},
)

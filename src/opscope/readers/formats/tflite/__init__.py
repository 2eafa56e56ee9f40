"""TFLite (LiteRT) flatbuffers. The file is mapped, so weights stay on disk."""

from opscope.readers.descriptor import FileReader, Format, Late, for_any_model

TFLITE = Format(
    name="tflite",
    meanings=Late("tflite.meanings:TABLE"),
    stored_types="claims",
    revised=3,
    traits=for_any_model(Late("tflite.ops:traits")),
    reader=FileReader(
        lambda source: source.head[4:8] == b"TFL3",
        Late("tflite.convert:convert"),
        named_files=Late("tflite.records:external_files"),
    ),
)
